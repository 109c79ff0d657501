"""From a row of values to its profile: each time point's share of the row's total."""

from cython cimport floating
from libc.float cimport DBL_MAX
from libc.stdint cimport uint64_t

from infotide._kernels.simd cimport (
    DOUBLE_LANES, doubles, lane_sum, lanes_at_most, larger, load_doubles, vdouble,
)

cdef extern from *:
    # No centre's share falls below this, so every divergence from a centre is finite.
    const double SMALLEST_SHARE "1e-12"
    # Nor does its mass at a gene's observed points, or that floor would pass for a flat profile.
    const double SMALLEST_MASS "1e-6"

cdef enum Status:
    COMPLETE
    GAPPED  # some values are NaN
    EMPTY  # nothing above zero
    INVALID  # a negative or infinite value


cdef inline Status read_row(
    const floating* row, Py_ssize_t n_times, double* values, double* total
) noexcept nogil:
    """Copy the row to ``values``, with zeros at the gaps and up to a whole vector, and sum it."""
    cdef vdouble totals = doubles(0)
    cdef uint64_t all_lanes = (1 << DOUBLE_LANES) - 1, plain_lanes = all_lanes
    cdef Py_ssize_t t, whole = n_times - <size_t> n_times % DOUBLE_LANES
    for t from 0 <= t < whole by DOUBLE_LANES:
        totals += keep(load_doubles(row + t, DOUBLE_LANES), values + t, &plain_lanes)
    if whole < n_times:
        totals += keep(load_doubles(row + whole, n_times - whole), values + whole, &plain_lanes)
    total[0] = lane_sum(totals)

    if plain_lanes != all_lanes and has_negative(row, n_times):
        return INVALID
    if not 1e-280 < total[0] < 1e280:  # the sum or its reciprocal could overflow
        total[0] = scale(values, n_times, 2.0 ** 200 if total[0] < 1 else 2.0 ** -200)
        if not 0 < total[0] <= DBL_MAX:
            return INVALID if total[0] else EMPTY
    return COMPLETE if plain_lanes == all_lanes else GAPPED


cdef inline Status read_profile(
    const floating* row, Py_ssize_t n_times, double* shares
) noexcept nogil:
    """As `read_row`, but divided by the sum."""
    cdef double total
    cdef Status status = read_row(row, n_times, shares, &total)
    cdef Py_ssize_t t
    if status < EMPTY:
        for t from 0 <= t < n_times by DOUBLE_LANES:
            (<vdouble*> (shares + t))[0] *= doubles(1 / total)
    return status


cdef inline vdouble keep(vdouble values, double* target, uint64_t* plain_lanes) noexcept nogil:
    plain_lanes[0] &= lanes_at_most(doubles(0), values)
    values = larger(values, doubles(0))
    (<vdouble*> target)[0] = values
    return values


cdef inline bint has_negative(const floating* row, Py_ssize_t n_times) noexcept nogil:
    cdef vdouble worst = doubles(0)
    cdef Py_ssize_t t
    for t from 0 <= t < n_times by DOUBLE_LANES:
        worst = larger(-load_doubles(row + t, n_times - t), worst)
    return lane_sum(worst) > 0


cdef inline double scale(double* values, Py_ssize_t n_times, double factor) noexcept nogil:
    """Multiply ``values`` by ``factor`` and return their new sum."""
    cdef double total = 0
    cdef Py_ssize_t t
    for t in range(n_times):
        values[t] *= factor
        total += values[t]
    return total
