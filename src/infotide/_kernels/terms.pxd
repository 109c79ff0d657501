"""KL, symmetric KL and Jensen-Shannon divergence, each a sum of one term per time point."""

from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, M_LN2

from infotide._kernels.simd cimport doubles, if_less, larger, like, log, vdouble, vector

# The metric is passed as a type, so that each gets its own compiled inner loop.
ctypedef char Kl
ctypedef short SymmetricKl
ctypedef int JensenShannon
ctypedef fused Metric:
    Kl
    SymmetricKl
    JensenShannon


cdef inline vector term(
    Metric metric, vector p, vector p_log, vector q, vector q_log
) noexcept nogil:
    """One time point's part. For Jensen-Shannon it is doubled, and the logs are p ln p, q ln q."""
    if Metric is Kl:
        return p * (p_log - q_log)
    elif Metric is SymmetricKl:
        return (p - q) * (p_log - q_log)
    else:
        return (p_log + q_log) - (p + q) * log((p + q) * like(p, 8))


# A finite stand-in for ln 0 gives 0 ln 0 = 0 without a branch. Times a positive share, at least
# 1e-30, it exceeds 1e4, which no finite divergence of doubles does, and is reported as infinite.

cdef inline vdouble log_share(vdouble share) noexcept nogil:
    """ln(16 share). The factor cancels in every term, and small logs lose less to rounding."""
    cdef vdouble lift = if_less(share, doubles(DBL_MIN), doubles(2.0 ** 68), doubles(16))
    cdef vdouble drop = if_less(share, doubles(DBL_MIN), doubles(64 * M_LN2), doubles(0))
    return if_less(doubles(0), share, log(share * lift) - drop, doubles(-1e37))


cdef inline vdouble floor_share(vdouble share) noexcept nogil:
    return if_less(doubles(0), share, larger(share, doubles(1e-30)), share)


cdef inline vector finish(Metric metric, vector total) noexcept nogil:
    """The divergence, from the sum of its terms."""
    if Metric is JensenShannon:
        total = total * like(total, 0.5)
    total = larger(like(total, 0), total)
    return if_less(like(total, 1e4), total, like(total, INFINITY), total)
