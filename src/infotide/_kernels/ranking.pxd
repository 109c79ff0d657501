"""Dense ranks of a column, by a radix sort that looks only at the bits in which values differ."""

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

cdef enum:
    RADIX_BITS = 11
    SHORT_BUCKET = 24


cdef packed struct Keyed:
    uint64_t key
    uint32_t row


cdef inline uint32_t rank_values(
    const double* values, Py_ssize_t stride, Py_ssize_t n, uint32_t* runs, uint32_t* sizes,
    Keyed* scratch,
) noexcept nogil:
    """Number the runs of equal values from 1 upward, with 0 for NaN, and return their count.

    ``sizes`` gets the size of each run, run 0 included. ``scratch`` holds ``2 * n`` items.
    """
    cdef Py_ssize_t i, n_present = 0
    cdef uint32_t run = 0, size = 0
    cdef uint64_t previous = 0  # the key of no number
    cdef double value
    for i in range(n):
        value = values[i * stride]
        scratch[n_present] = Keyed(ordered_bits(value), <uint32_t>i)
        n_present += value == value
        runs[i] = 0
    if n_present > SHORT_BUCKET:
        sort_into_buckets(scratch, scratch + n, n_present)
    insertion_sort(scratch, n_present)
    for i in range(n_present):
        run += scratch[i].key != previous
        size = size * (scratch[i].key == previous) + 1
        previous = scratch[i].key
        runs[scratch[i].row], sizes[run] = run, size
    sizes[0] = n - n_present
    return run


cdef inline uint64_t ordered_bits(double value) noexcept nogil:
    cdef int64_t bits
    value += 0.0  # -0 becomes +0
    memcpy(&bits, &value, sizeof(bits))
    return <uint64_t>bits ^ (<uint64_t>(bits >> 63) | (<uint64_t>1 << 63))


cdef inline int bit_length(uint64_t value) noexcept nogil:
    cdef int step = 32, length = 0
    while step:
        length += step * (value >> (length + step) != 0)
        step >>= 1
    return length + (value != 0)


cdef inline void sort_into_buckets(Keyed* items, Keyed* spare, Py_ssize_t n) noexcept nogil:
    """Sort ``items`` until none is more than a short bucket away from its place."""
    cdef uint32_t[1 << RADIX_BITS] ends
    cdef uint32_t size, start = 0
    cdef uint64_t low = items[0].key, high = low
    cdef Py_ssize_t i, bucket
    for i in range(n):
        low = min(low, items[i].key)
        high = max(high, items[i].key)
    if low == high:
        return
    cdef int shift = max(bit_length(high - low) - min(bit_length(n) + 1, <int>RADIX_BITS), 0)
    cdef Py_ssize_t n_buckets = ((high - low) >> shift) + 1

    memset(ends, 0, n_buckets * sizeof(uint32_t))
    for i in range(n):
        ends[(items[i].key - low) >> shift] += 1
    for bucket in range(n_buckets):
        size = ends[bucket]
        ends[bucket] = start
        start += size
    for i in range(n):
        bucket = (items[i].key - low) >> shift
        spare[ends[bucket]] = items[i]
        ends[bucket] += 1
    memcpy(items, spare, n * sizeof(Keyed))

    start = 0
    for bucket in range(n_buckets):
        if ends[bucket] - start > SHORT_BUCKET:
            sort_into_buckets(items + start, spare, ends[bucket] - start)
        start = ends[bucket]


cdef inline void insertion_sort(Keyed* items, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, place
    cdef Keyed item
    for i in range(1, n):
        if items[i].key < items[i - 1].key:
            item = items[i]
            place = i
            while place and item.key < items[place - 1].key:
                items[place] = items[place - 1]
                place -= 1
            items[place] = item
