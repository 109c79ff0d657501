"""Vectors as wide as the instruction set allows, and their logarithm.

Cython takes them for scalars, so ``+ - * /`` pass through to C and act lane by lane.
"""

from cython cimport floating
from libc.math cimport M_LN2
from libc.stdint cimport int32_t, uint64_t

cdef extern from "simd.h" nogil:
    ctypedef float vfloat
    ctypedef double vdouble

ctypedef fused vector:
    vfloat
    vdouble

cdef extern from "simd.h" nogil:
    enum:
        VECTOR_BYTES
        FLOAT_LANES
        DOUBLE_LANES

    double lane(vector v, Py_ssize_t index)

    # x in every lane.
    vfloat floats(double x)
    vdouble doubles(double x)
    vector like(vector v, double x)

    # The next vector of the n_left values at p; lanes past the end are zero and are not read.
    vdouble load_doubles(const floating* p, Py_ssize_t n_left)
    vfloat narrow(vdouble low, vdouble high)
    vfloat load_integers(const int32_t* p)
    void store_integers(int32_t* p, vfloat v)

    vector if_less(vector a, vector b, vector yes, vector no)
    vector if_nan(vector a, vector yes, vector no)
    vector smaller(vector a, vector b)  # b where either is NaN
    vector larger(vector a, vector b)  # b where either is NaN
    uint64_t lanes_at_most(vector a, vector b)  # bit i tells whether a[i] <= b[i]

    double lane_sum(vector v)
    vfloat lane_sums(vfloat* v)  # lane i is the sum of v[i], which is overwritten
    vector lane_min(vector v)  # in every lane
    void transpose(vfloat* v)  # of as many vectors as there are lanes
    vfloat root(vfloat v)

    # Products of values under 2**15, each of which may be rounded to a whole number. On x86 they
    # are 16-bit integers, two to a lane, at twice the rate of floats. Sums must stay under 2**31.
    ctypedef short coarse
    ctypedef struct vpair:
        pass
    ctypedef int vsum
    coarse coarsen(double x)
    vpair pair_up(vfloat a, vfloat b)
    vsum no_sum()
    vsum add_products(vsum sum, vpair a, const coarse* b)  # sum + a[0] b[0] + a[1] b[1]
    vfloat sum_as_floats(vsum sum)

    # v = significand * 2**exponent, with the significand between sqrt(1/2) and sqrt(2).
    vector exponent(vector v)
    vector significand(vector v)

    int lowest_bit(uint64_t bits)
    int count_bits(uint64_t lane_bits)
    void prefetch(const void* address)


cdef inline Py_ssize_t round_up(Py_ssize_t n, Py_ssize_t multiple) noexcept nogil:
    return (n + multiple - 1) // multiple * multiple


cdef inline vector log(vector x) noexcept nogil:
    """ln x to a rounding error or two, for positive normal x. Zero gives a finite value."""
    # ln m = 2 atanh s = 2 s + s**3 (2/3 + 2 s**2 / 5 + ...), the series economised for |s| < 0.172.
    cdef vector m = significand(x)
    cdef vector s = (m - like(x, 1)) / (m + like(x, 1))
    cdef vector z = s * s, z2 = z * z, series
    if vector is vfloat:
        series = like(x, 0.66666685) + z * (like(x, 0.39988748) + z * like(x, 0.29581095))
    else:
        # In pairs (Estrin's scheme), which do not wait for each other.
        series = like(x, 0.18182891314269) + z * like(x, 0.15331654528864494)
        series += z2 * like(x, 0.14617220101703512)
        series = (
            like(x, 0.666666666666667) + z * like(x, 0.3999999999989895)
            + z2 * (like(x, 0.28571428626199113) + z * like(x, 0.22222211101879027))
            + (z2 * z2) * series
        )
    return exponent(x) * like(x, M_LN2) + s * (like(x, 2) + z * series)
