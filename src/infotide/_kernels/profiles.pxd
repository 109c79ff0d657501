"""From a row of values to its profile: each time point's share of the row's total."""

from cython cimport floating
from libc.float cimport DBL_MAX
from libc.math cimport isnan
from libc.stdint cimport uint64_t

from infotide._kernels.simd cimport (
    DOUBLE_LANES, doubles, lane_sum, lanes_at_most, larger, load_doubles, vdouble,
)

cdef extern from *:
    # No centre's share falls below this, so every divergence from a centre is finite.
    const double SMALLEST_SHARE "1e-12"

cdef enum Status:
    COMPLETE
    GAPPED  # some values are NaN
    EMPTY  # nothing above zero
    INVALID  # a negative or infinite value


cdef inline Status read_profile(
    const floating* row, Py_ssize_t n_times, double* shares
) noexcept nogil:
    """Write the profile to ``shares``, with zeros at the gaps and up to a whole vector."""
    cdef vdouble values, totals = doubles(0)
    cdef uint64_t all_lanes = (1 << DOUBLE_LANES) - 1, plain_lanes = all_lanes
    cdef Py_ssize_t t
    for t from 0 <= t < n_times by DOUBLE_LANES:
        values = load_doubles(row + t, n_times - t)
        plain_lanes &= lanes_at_most(doubles(0), values)
        values = larger(values, doubles(0))
        (<vdouble*> (shares + t))[0] = values
        totals = totals + values
    cdef double total = lane_sum(totals)

    if plain_lanes != all_lanes and has_negative(row, n_times):
        return INVALID
    if total == 0:
        return EMPTY
    if not 1e-280 < total < 1e280:  # the sum or its reciprocal could overflow
        total = scale(shares, n_times, 2.0 ** 200 if total < 1 else 2.0 ** -200)
        if total > DBL_MAX:
            return INVALID
    for t from 0 <= t < n_times by DOUBLE_LANES:
        (<vdouble*> (shares + t))[0] *= doubles(1 / total)
    return COMPLETE if plain_lanes == all_lanes else GAPPED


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


cdef inline Py_ssize_t find_gaps(
    const floating* row, Py_ssize_t n_times, Py_ssize_t* gaps
) noexcept nogil:
    """List the missing time points in ``gaps`` and return their number."""
    cdef Py_ssize_t t, n_gaps = 0
    for t in range(n_times):
        gaps[n_gaps] = t
        n_gaps += isnan(row[t]) != 0
    return n_gaps
