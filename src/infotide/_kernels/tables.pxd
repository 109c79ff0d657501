"""Functions of counts, looked up in fixed point. tables.pyx fills the tables at import."""

from libc.math cimport llround, log
from libc.stdint cimport int16_t, int32_t, int64_t

cdef extern from *:
    bint likely(bint) nogil  # Cython's own hint to the compiler

cdef enum:
    ONE = 1 << 24
    N_TABLED = 4096
    N_QUANTILES = 1 << 14  # in the upper half of the normal distribution
    SCORE_SCALE = 512
    BIG_BOX = 63  # has no bias left
    FULL_WEIGHT = 2


cdef struct BoxRule:
    int64_t bias  # the mean variation under independence
    int32_t weight
    int32_t noise  # degrees of freedom, times the squared weight


cdef int32_t[N_TABLED] DIGAMMA
cdef int64_t[N_TABLED] N_DIGAMMA
cdef int64_t[N_TABLED] N_LOG_N
cdef int16_t[N_QUANTILES] NORMAL_QUANTILES
cdef BoxRule[3][BIG_BOX + 1] BOX_RULES  # by the number of sides that are cut, and of points


cdef inline int64_t digamma(int64_t n) noexcept nogil:
    return DIGAMMA[n] if n < N_TABLED else llround(ONE * log(n - 0.5))


# Out of line, which leaves the registers to the loops over small boxes.
cdef int64_t split_untabled(int64_t a, int64_t b, int64_t c, int64_t d) noexcept nogil


cdef inline int64_t split_n_digamma(
    int64_t n, int64_t a, int64_t b, int64_t c, int64_t d
) noexcept nogil:
    """The change in the sum of n digamma(n) when n is split into a, b, c and d."""
    if likely(n < N_TABLED):
        return N_DIGAMMA[a] + N_DIGAMMA[b] + N_DIGAMMA[c] + N_DIGAMMA[d] - N_DIGAMMA[n]
    return split_untabled(a, b, c, d)


cdef inline int64_t n_log_n(int64_t n) noexcept nogil:
    return N_LOG_N[n] if n < N_TABLED else llround(ONE * log(n) * n)
