"""The k smallest values of a stream, in a heap with the worst on top. Ties go to the first."""

from cython cimport floating


cdef inline bint precedes(
    floating value, Py_ssize_t index, floating other_value, Py_ssize_t other_index
) noexcept nogil:
    # Unsigned, so that a vacant place, index -1, comes last.
    return value < other_value or (value == other_value and <size_t> index < <size_t> other_index)


cdef inline void replace_worst(
    floating* values, Py_ssize_t* indices, Py_ssize_t size, floating value, Py_ssize_t index
) noexcept nogil:
    cdef Py_ssize_t parent = 0, child = 1
    while child < size:
        if child + 1 < size:
            child += precedes(values[child], indices[child], values[child + 1], indices[child + 1])
        if not precedes(value, index, values[child], indices[child]):
            break
        values[parent], indices[parent] = values[child], indices[child]
        parent, child = child, 2 * child + 1
    values[parent], indices[parent] = value, index


cdef inline void sort_heap(floating* values, Py_ssize_t* indices, Py_ssize_t size) noexcept nogil:
    cdef floating value
    cdef Py_ssize_t index, last
    for last in range(size - 1, 0, -1):
        value, index = values[last], indices[last]
        values[last], indices[last] = values[0], indices[0]
        replace_worst(values, indices, last, value, index)
