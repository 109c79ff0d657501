"""Dense ranks of a column, by a radix sort that looks only at the bits in which values differ."""

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

cdef extern from *:
    int __builtin_clzll(uint64_t) nogil

cdef enum:
    RADIX_BITS = 11
    CACHED_BITS = 8  # a longer column gets more buckets, so that each fits the cache
    SHORT_BUCKET = 24


cdef packed struct Keyed:
    uint64_t key
    uint32_t row


ctypedef fused Item:
    double
    Keyed


cdef inline size_t ranking_bytes(Py_ssize_t n) noexcept nogil:
    # Each round of buckets uses up six bits of the keys or more.
    return 2 * n * sizeof(Keyed) + min(48 * n, n + (12 << RADIX_BITS)) * sizeof(uint32_t)


cdef inline uint32_t rank_values(
    const double* values, Py_ssize_t n, uint32_t* runs, uint32_t* sizes, void* scratch
) noexcept nogil:
    """Number the runs of equal values from 1 upward, with 0 for NaN, and return their count.

    ``sizes`` gets the size of each run, run 0 included. ``scratch`` has `ranking_bytes`.
    """
    cdef Keyed* items = <Keyed*>scratch
    cdef Py_ssize_t i
    cdef uint32_t run = 0, size = 0
    cdef uint64_t previous = 0
    sort_into_buckets(values, n, items, items + n, <uint32_t*>(items + 2 * n))
    insertion_sort(items, n)
    sizes[0] = 0
    for i in range(n):
        run += items[i].key != previous
        size = size * (items[i].key == previous) + 1
        previous = items[i].key
        runs[items[i].row], sizes[run] = run, size
    return run


cdef inline Keyed keyed(const Item* items, Py_ssize_t i) noexcept nogil:
    """A value's key is its bits, turned so that they sort as it does, or 0 for NaN."""
    cdef int64_t bits
    cdef double value
    if Item is Keyed:
        return items[i]
    else:
        value = items[i] + 0.0  # -0 becomes +0
        memcpy(&bits, &value, sizeof(bits))
        bits ^= bits >> 63 | <int64_t>(<uint64_t>1 << 63)
        return Keyed(<uint64_t>bits if value == value else 0, <uint32_t>i)


cdef inline int bit_length(uint64_t value) noexcept nogil:
    return 64 - __builtin_clzll(value) if value else 0


cdef inline void sort_into_buckets(
    const Item* items, Py_ssize_t n, Keyed* out, Keyed* spare, uint32_t* ends
) noexcept nogil:
    """Copy ``items`` to ``out`` so that none is more than a short bucket away from its place."""
    cdef uint32_t size, start = 0
    cdef uint64_t low = keyed(items, 0).key, high = low
    cdef Py_ssize_t i, bucket
    for i in range(n):
        low = min(low, keyed(items, i).key)
        high = max(high, keyed(items, i).key)
    if Item is Keyed:
        if low == high:
            return  # ``out`` is where they came from
    cdef int n_bits = max(min(bit_length(n) + 1, <int>RADIX_BITS), bit_length(n) - CACHED_BITS)
    cdef int shift = max(bit_length(high - low) - n_bits, 0)
    cdef Py_ssize_t n_buckets = ((high - low) >> shift) + 1

    memset(ends, 0, n_buckets * sizeof(uint32_t))
    for i in range(n):
        ends[(keyed(items, i).key - low) >> shift] += 1
    for bucket in range(n_buckets):
        ends[bucket], start = start, start + ends[bucket]
    for i in range(n):
        bucket = (keyed(items, i).key - low) >> shift
        out[ends[bucket]] = keyed(items, i)
        ends[bucket] += 1

    start = 0
    for bucket in range(n_buckets):
        size = ends[bucket] - start
        if size > SHORT_BUCKET:
            memcpy(spare, out + start, size * sizeof(Keyed))
            sort_into_buckets(<const Keyed*>spare, size, out + start, spare, ends + n_buckets)
        start += size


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
