"""The online rule's screen: one gene against centres that move, in float32.

The nearest centre has the least cost x . -ln c, for the gene's raw values x. Every term is
positive, so the cost's rounding error is a known small share of the cost. A gene with gaps also
pays ln(the centre's observed mass), which rescales the centre. Each centre lies along the lanes,
so that it is quick to rewrite.
"""

from libc.float cimport FLT_EPSILON
from libc.math cimport NAN
from libc.stdint cimport uint64_t

from infotide._kernels.arena cimport Arena, take
from infotide._kernels.profiles cimport SMALLEST_MASS
from infotide._kernels.search cimport Search, list_close, settle
from infotide._kernels.simd cimport (
    FLOAT_LANES, VECTOR_BYTES, count_bits, floats, lane, lane_min, lane_sums, lanes_at_most,
    larger, log, lowest_bit, narrow, round_up, smaller, vdouble, vfloat,
)


cdef struct Moving:
    Py_ssize_t n_vectors, row  # vectors of nodes, and of time points
    vfloat* centers  # [node, vector of times]
    vfloat* depths  # -ln c, likewise
    vfloat* values
    vfloat* observed  # one where the gene is, and zero at its gaps
    vfloat* costs


cdef inline void place_moving(void* screen, Arena* arena, const Search* search) noexcept nogil:
    cdef Moving* moving = <Moving*> screen
    moving.n_vectors = round_up(search.n_nodes, FLOAT_LANES) // FLOAT_LANES
    moving.row = search.padded_times // FLOAT_LANES
    moving.centers = <vfloat*> take(arena, moving.n_vectors * search.padded_times * VECTOR_BYTES)
    moving.depths = <vfloat*> take(arena, moving.n_vectors * search.padded_times * VECTOR_BYTES)
    moving.values = <vfloat*> take(arena, moving.row * VECTOR_BYTES)
    moving.observed = <vfloat*> take(arena, moving.row * VECTOR_BYTES)
    moving.costs = <vfloat*> take(arena, moving.n_vectors * VECTOR_BYTES)


cdef inline void store_moving(
    const Moving* moving, Py_ssize_t v, vdouble low, vdouble high
) noexcept nogil:
    """Set vector ``v`` of the centres."""
    cdef vfloat rough = narrow(low, high)
    moving.centers[v], moving.depths[v] = rough, -log(rough)


cdef inline void free_centers(const Moving* moving, const Search* search) noexcept nogil:
    cdef const vdouble* centers = <vdouble*> search.centers
    cdef Py_ssize_t v
    for v in range(search.n_nodes * moving.row):
        store_moving(moving, v, centers[2 * v], centers[2 * v + 1])
    for v in range(search.n_nodes * moving.row, moving.n_vectors * search.padded_times):
        moving.depths[v], moving.centers[v] = floats(1e10), floats(1)  # spare lanes never win


cdef inline vfloat dot_rows(
    const vfloat* table, const vfloat* values, Py_ssize_t row
) noexcept nogil:
    """The products of ``values`` with a vector's worth of rows of ``table``."""
    cdef vfloat[FLOAT_LANES] sums
    cdef Py_ssize_t node, v
    for node in range(FLOAT_LANES):
        sums[node] = values[0] * table[node * row]
    for v in range(1, row):
        for node in range(FLOAT_LANES):
            sums[node] += values[v] * table[node * row + v]
    return lane_sums(sums)


cdef inline double charge_for_gaps(const Moving* moving, const Search* search) noexcept nogil:
    """Add ln(observed mass) to the costs, and return the lowest of those logs."""
    cdef float* observed = <float*> moving.observed
    cdef vfloat shift, least = floats(0)
    cdef Py_ssize_t v, t
    for t in range(search.n_times):
        observed[t] = 1
    for t in range(search.gene.n_gaps):
        observed[search.gene.gaps[t]] = 0
    for v in range(moving.n_vectors):
        shift = dot_rows(moving.centers + v * search.padded_times, moving.observed, moving.row)
        shift = log(larger(shift, floats(SMALLEST_MASS)))
        least = smaller(least, shift)
        moving.costs[v] += floats(search.gene.total) * shift
    return lane(lane_min(least), 0)


cdef inline Py_ssize_t settle_under(
    const Moving* moving, const Search* search, float limit
) noexcept nogil:
    """The nearest of the nodes that cost no more than ``limit``. NaN rules out none."""
    cdef const float* costs = <float*> moving.costs
    return settle(search, list_close(search, 0, 0, search.n_nodes, costs, 1, limit), True)


cdef inline Py_ssize_t nearest_moving(
    const Moving* moving, const Search* search, Py_ssize_t guess
) noexcept nogil:
    """The nearest node to the gene just read. A right ``guess`` only makes it quicker."""
    cdef Py_ssize_t v, n_close = 0, node = 0
    cdef const vdouble* values = <vdouble*> search.gene.values
    cdef vfloat* costs = moving.costs
    cdef double total = search.gene.total
    for v in range(moving.row):
        moving.values[v] = narrow(values[2 * v], values[2 * v + 1])
    for v in range(moving.n_vectors):
        costs[v] = dot_rows(moving.depths + v * search.padded_times, moving.values, moving.row)

    # Two costs are compared, each with n_times + 2 roundings of half an epsilon and a rounded log.
    # The slack covers values too small for float32, and centres rounded before their logs.
    cdef float error = (search.n_times + 8) * FLT_EPSILON
    cdef double slack = 1e-30 + 2 * FLT_EPSILON * total
    if search.gene.n_gaps:
        slack += total * error * (1 - 2 * charge_for_gaps(moving, search))
    if not total < 1e30:
        return settle_under(moving, search, NAN)

    # The processor bets on this branch, and moves the guessed node while the costs are checked.
    cdef vfloat limit = floats((<float*> costs)[guess] * (1 + error) + <float> slack)
    for v in range(moving.n_vectors):
        n_close += count_bits(lanes_at_most(costs[v], limit))
    if n_close == 1:
        return guess

    limit, n_close = costs[0], 0
    for v in range(1, moving.n_vectors):
        limit = smaller(limit, costs[v])
    limit = lane_min(limit) * floats(1 + error) + floats(slack)
    cdef uint64_t close
    for v in range(moving.n_vectors):
        close = lanes_at_most(costs[v], limit)
        n_close += count_bits(close)
        node += (close != 0) * (v * FLOAT_LANES + lowest_bit(close | 1 << FLOAT_LANES))
    if n_close == 1 and node < search.n_nodes:
        return node
    return settle_under(moving, search, lane(limit, 0))
