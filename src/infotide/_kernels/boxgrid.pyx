"""Entropies of points counted on grids of equal boxes. Only occupied boxes take any memory."""

from libc.math cimport floor, fmod, log
from libc.stdint cimport int64_t, uint32_t

import numpy as np

cdef enum:
    N_TABLED = 4096

cdef double[N_TABLED] N_LOG_N
N_LOG_N[:] = [n * log(max(n, 1)) for n in range(N_TABLED)]


cdef inline double n_log_n(int64_t n) noexcept nogil:
    return N_LOG_N[n] if n < N_TABLED else n * log(n)


def cut_axis(const double[::1] ordered, const double[::1] sizes):
    """Cut sorted values into boxes of each size, laid from the lowest value.

    Returns where each occupied box ends, one size after another; where each size's ends start;
    and the entropy at each size.
    """
    cdef Py_ssize_t k, start, stop, n = ordered.shape[0], n_boxes = 0
    cdef uint32_t[::1] ends = np.empty(sizes.shape[0] * n, np.uint32)  # mostly never touched
    cdef int64_t[::1] offsets = np.zeros(sizes.shape[0] + 1, np.int64)
    cdef double[::1] entropies = np.empty(sizes.shape[0])
    cdef double total
    with nogil:
        for k in range(sizes.shape[0]):
            start, total = 0, 0
            while start < n:
                stop = end_of_box(&ordered[0], start, n, sizes[k])
                total += n_log_n(stop - start)
                ends[n_boxes] = start = stop
                n_boxes += 1
            offsets[k + 1] = n_boxes
            entropies[k] = (n_log_n(n) - total) / n
    return np.array(ends[:n_boxes]), np.asarray(offsets), np.asarray(entropies)


cdef inline Py_ssize_t end_of_box(
    const double* ordered, Py_ssize_t start, Py_ssize_t n, double size
) noexcept nogil:
    # Moving the origin by whole boxes keeps a far outlier from costing precision, and the nudge
    # keeps values that were rounded to a cut on one side of it.
    cdef double origin = fmod(ordered[0], size) - 1e-9 * size
    cdef double limit = origin + size * (floor((ordered[start] - origin) / size) + 1)
    cdef Py_ssize_t middle, low = start + 1, high = n
    while low < high:
        middle = (low + high) // 2
        if ordered[middle] < limit or ordered[middle] == ordered[start]:
            low = middle + 1
        else:
            high = middle
    return low


def fill_joint_entropies(
    const uint32_t[::1] x_ends, const int64_t[::1] x_offsets,
    const uint32_t[::1] y_ends, const int64_t[::1] y_offsets,
    const int64_t[::1] x_places, double[:, :] out,
):
    """Write the joint entropy of every pair of sizes, given the cuts of `cut_axis`.

    ``x_places`` is the place in x's order of each point, in y's order.
    """
    cdef Py_ssize_t i, j, box, place, start, n_rows, n = x_places.shape[0]
    cdef uint32_t[::1] rows = np.empty(n, np.uint32), counts = np.zeros(n, np.uint32)
    cdef double total
    with nogil:
        for j in range(out.shape[1]):
            start, n_rows = 0, y_offsets[j + 1] - y_offsets[j]
            for box in range(n_rows):
                for place in range(start, y_ends[y_offsets[j] + box]):
                    rows[x_places[place]] = box
                start = y_ends[y_offsets[j] + box]
            for i in range(out.shape[0]):
                start, total = 0, 0
                for box in range(x_offsets[i], x_offsets[i + 1]):
                    total += strip_sum(&rows[start], x_ends[box] - start, &counts[0], n_rows)
                    start = x_ends[box]
                out[i, j] = (n_log_n(n) - total) / n


cdef inline double strip_sum(
    const uint32_t* rows, Py_ssize_t n, uint32_t* counts, Py_ssize_t n_rows
) noexcept nogil:
    """Sum n ln n over the boxes of one upright strip, and leave ``counts`` at zero."""
    cdef Py_ssize_t i, row
    cdef double total = 0
    for i in range(n):
        counts[rows[i]] += 1
    for i in range(min(n, n_rows)):  # visit the points or the boxes, whichever are fewer
        row = rows[i] if n < n_rows else i
        total += n_log_n(counts[row])
        counts[row] = 0
    return total
