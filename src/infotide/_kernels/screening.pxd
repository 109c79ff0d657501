"""The batch rule's screen: a coded tile of genes against fixed centres, in 16 bits.

The nearest centre has the least cost g . d, with depths d = ln(m / c) below the mean centre m.
Because g sums to one, any reference r that sums to less gives the same cost as

    (g - r) . (d + r . d / (1 - sum r)).

With r just under m, both factors are as small as the profiles are flat, so the error of rounding
them is a known small share of the costs' spread. A gene with gaps also pays ln(the centre's
observed mass), which rescales the centre.
"""

from libc.float cimport FLT_EPSILON
from libc.math cimport INFINITY, M_SQRT1_2, M_SQRT2, fabs, sqrt

from infotide._kernels.arena cimport Arena, take
from infotide._kernels.search cimport (
    UNSURE, Search, center_of, dot, logs_of, settle, take_logs,
)
from infotide._kernels.simd cimport (
    FLOAT_LANES, VECTOR_BYTES, add_products, coarse, coarsen, floats, if_less, lane, lane_min,
    larger, log, no_sum, round_up, smaller, sum_as_floats, transpose, vfloat, vpair,
    vsum,
)
from infotide._kernels.tiles cimport LENGTH, TILE_GENES, TILE_VECTORS, Coder, Tile, gene_of, time_of

cdef enum:
    TILE_NODES = 4  # eight sums, which stay in registers


cdef struct Screen:
    Py_ssize_t n_nodes, n_node_vectors
    double* mean  # and then its logs
    double* exact_depths  # [node, padded time]
    coarse* depths  # [tile of nodes, pair of times, node, time]
    vfloat* centers  # times sqrt 2, as [vector of nodes, time]
    float* ballots
    float depth_scale
    float error, error_by_scale  # of two costs: the first, plus the second times the gene's scale

    # For the tile. Costs are in units of the rounded product.
    vfloat* costs  # [node, vector of genes]
    vfloat* shifts  # ln(observed mass), as [vector of nodes, vector of genes, node]
    vfloat limits[TILE_VECTORS]  # no node that costs more can be the nearest; NaN rules out none


cdef inline void place_screen(Screen* screen, Arena* arena, const Search* search) noexcept nogil:
    cdef Py_ssize_t times = search.padded_times, nodes = round_up(search.n_nodes, FLOAT_LANES)
    screen.n_nodes, screen.n_node_vectors = search.n_nodes, nodes // FLOAT_LANES
    screen.mean = <double*> take(arena, 2 * times * sizeof(double))
    screen.exact_depths = <double*> take(arena, search.n_nodes * times * sizeof(double))
    screen.depths = <coarse*> take(arena, nodes * times * sizeof(coarse))
    screen.centers = <vfloat*> take(arena, nodes * times * sizeof(float))
    screen.ballots = <float*> take(arena, nodes * sizeof(float))
    screen.costs = <vfloat*> take(arena, nodes * TILE_VECTORS * VECTOR_BYTES)
    screen.shifts = <vfloat*> take(arena, nodes * TILE_VECTORS * VECTOR_BYTES)


# The centres, once for each pass.

cdef inline void fix_centers(Screen* screen, Coder* coder, Search* search) noexcept nogil:
    """Round the centres about the genes' reference, or about a new one if it no longer suits."""
    cdef Py_ssize_t t
    cdef double spread = measure_depths(screen, search), rest = 1
    for t in range(search.n_times if coder.is_written else 0):
        rest -= coder.reference[t]
    # Falling short of the mean by the centres' spread keeps both factors shortest.
    coder.is_written &= 0.5 * spread < rest < 2 * spread
    if not coder.is_written:
        for t in range(search.padded_times):
            coder.reference[t] = (1 - spread) * screen.mean[t] if t < search.n_times else 0
    lift_depths(screen, search, coder.reference)
    round_centers(screen, search)


cdef inline double measure_depths(Screen* screen, Search* search) noexcept nogil:
    """Work out the mean, the logs and the depths; return the centres' relative spread."""
    cdef Py_ssize_t node, t, n_times = search.n_times
    cdef double* mean = screen.mean
    cdef double* mean_logs = screen.mean + search.padded_times
    cdef double* depths
    cdef double divergence = 0
    for node in range(search.n_nodes):
        for t in range(search.padded_times):
            mean[t] += center_of(search, node)[t] * (1.0 / search.n_nodes)
    take_logs(mean, n_times, mean_logs)
    for node in range(search.n_nodes):
        take_logs(center_of(search, node), n_times, logs_of(search, node))
        depths = screen.exact_depths + node * search.padded_times
        for t in range(n_times):
            depths[t] = mean_logs[t] - logs_of(search, node)[t]
        divergence += dot(mean, depths, n_times) / search.n_nodes
    return min(sqrt(max(divergence, 1e-8)), 1.0)


cdef inline void lift_depths(
    Screen* screen, const Search* search, const float* reference
) noexcept nogil:
    """Add r . d / (1 - sum r) to the depths, and choose their scale."""
    cdef Py_ssize_t node, t, n_times = search.n_times
    cdef double* exact_reference = screen.mean
    cdef double* depths
    cdef double lift, rest = 1, longest = 0, deepest = 0
    for t in range(search.padded_times):
        exact_reference[t] = reference[t]
        rest -= reference[t]
    for node in range(search.n_nodes):
        depths = screen.exact_depths + node * search.padded_times
        lift = dot(exact_reference, depths, n_times) / rest
        for t in range(n_times):
            depths[t] += lift
            deepest = max(deepest, fabs(depths[t]))
        longest = max(longest, dot(depths, depths, n_times))
    longest = sqrt(longest) + 1e-7  # which covers the rounding of the logs
    screen.depth_scale = LENGTH / max(deepest, longest / 2)  # so that a product fits 31 bits

    # Each factor is out by at most a half in each element, and g by float32's rounding.
    cdef double length = longest * screen.depth_scale
    cdef double relative = (n_times + 8) * FLT_EPSILON * length
    screen.error = 1.01 * sqrt(n_times) * (LENGTH + length) + relative * LENGTH
    screen.error_by_scale = relative * sqrt(dot(exact_reference, exact_reference, n_times))


cdef inline void round_centers(Screen* screen, const Search* search) noexcept nogil:
    cdef Py_ssize_t node, source, t, n_times = search.n_times
    cdef const double* exact
    cdef coarse* depths
    cdef float* center
    for node in range(round_up(screen.n_nodes, TILE_NODES)):
        source = min(node, screen.n_nodes - 1)  # a spare node repeats the last, and has no vote
        screen.ballots[node] = screen.n_nodes + node if node == source else 0
        exact = screen.exact_depths + source * search.padded_times
        depths = screen.depths + (node - node % TILE_NODES) * round_up(n_times, 2)
        depths += 2 * (node % TILE_NODES)
        for t from 0 <= t < n_times by 2:
            depths[t * TILE_NODES] = coarsen(exact[t] * screen.depth_scale)
            depths[t * TILE_NODES + 1] = coarsen(exact[t + 1] * screen.depth_scale)
        center = <float*> (screen.centers + node // FLOAT_LANES * n_times) + node % FLOAT_LANES
        for t in range(n_times):
            center[t * FLOAT_LANES] = M_SQRT2 * center_of(search, source)[t]


# The genes, a tile at a time.

cdef inline void screen_tile(Screen* screen, const Coder* coder, vfloat* nodes) noexcept nogil:
    """Write each gene's nearest node, or UNSURE."""
    cdef float error_by_scale = screen.error_by_scale
    cdef Tile tile = coder.tile
    cdef Py_ssize_t c
    if coder.n_gaps:
        error_by_scale += weigh_gaps(screen, coder) * screen.depth_scale
        multiply_tile(screen, tile, coder.n_pairs, True)
    else:
        multiply_tile(screen, tile, coder.n_pairs, False)
    for c in range(TILE_VECTORS):
        screen.limits[c] += floats(screen.error) + floats(error_by_scale) * tile.scales[c]
    pick_tile(screen, nodes)


cdef inline Py_ssize_t settle_in_tile(
    const Screen* screen, const Search* search, Py_ssize_t r
) noexcept nogil:
    """The nearest node to the gene just read, which is the tile's rth."""
    return settle(search, <float*> screen.costs + r, TILE_GENES, (<float*> screen.limits)[r], False)


cdef inline void multiply_tile(
    Screen* screen, Tile tile, Py_ssize_t n_pairs, bint gapped
) noexcept nogil:
    """Write the costs, and each gene's least as its limit."""
    cdef Py_ssize_t first, n, c, _
    cdef vsum[TILE_NODES][TILE_VECTORS] sums
    cdef vfloat[TILE_VECTORS] least, units
    cdef const coarse* depths = screen.depths
    cdef const vpair* pairs
    cdef const vfloat* shifts
    cdef vfloat* costs = screen.costs
    cdef vfloat cost
    for c in range(TILE_VECTORS):
        least[c], units[c] = floats(INFINITY), tile.scales[c] * floats(screen.depth_scale)
    for first from 0 <= first < screen.n_nodes by TILE_NODES:
        pairs = tile.pairs
        for n in range(TILE_NODES):
            for c in range(TILE_VECTORS):
                sums[n][c] = add_products(no_sum(), pairs[c], depths + 2 * n)
        depths += 2 * TILE_NODES
        for _ in range(1, n_pairs):
            pairs += TILE_VECTORS
            for n in range(TILE_NODES):
                for c in range(TILE_VECTORS):
                    sums[n][c] = add_products(sums[n][c], pairs[c], depths + 2 * n)
            depths += 2 * TILE_NODES
        shifts = screen.shifts + <size_t> first // FLOAT_LANES * TILE_GENES
        shifts += <size_t> first % FLOAT_LANES
        for n in range(TILE_NODES):
            for c in range(TILE_VECTORS):
                cost = sum_as_floats(sums[n][c])
                if gapped:
                    cost += shifts[c * FLOAT_LANES + n] * units[c]
                costs[c], least[c] = cost, smaller(least[c], cost)
            costs += TILE_VECTORS
    for c in range(TILE_VECTORS):
        screen.limits[c] = least[c]


cdef inline void pick_tile(const Screen* screen, vfloat* nodes) noexcept nogil:
    """Each node under the limit votes n_nodes + its number, so a lone vote names the winner and
    two add up to more than any one. No branch has to guess where the winner is.
    """
    cdef vfloat[TILE_NODES][TILE_VECTORS] votes
    cdef const vfloat* costs = screen.costs
    cdef vfloat ballot, node
    cdef Py_ssize_t c, first, n
    for n in range(TILE_NODES):
        for c in range(TILE_VECTORS):
            votes[n][c] = floats(0)
    for first from 0 <= first < screen.n_nodes by TILE_NODES:
        for n in range(TILE_NODES):
            ballot = floats(screen.ballots[first + n])
            for c in range(TILE_VECTORS):
                votes[n][c] += if_less(costs[c], screen.limits[c], ballot, floats(0))
            costs += TILE_VECTORS
    for c in range(TILE_VECTORS):
        node = (votes[0][c] + votes[1][c]) + (votes[2][c] + votes[3][c]) - floats(screen.n_nodes)
        node = if_less(node, floats(screen.n_nodes), node, floats(UNSURE))
        nodes[c] = if_less(node, floats(0), floats(UNSURE), node)


cdef inline vfloat log_near_one(vfloat x) noexcept nogil:
    """ln x to 3e-7, between sqrt(1/2) and sqrt(2), with no division."""
    cdef vfloat u = x - floats(1), u2 = u * u
    return u * (
        floats(1.00000325) + u * floats(-0.50001965) + u2 * (
            floats(0.33303298) + u * floats(-0.24881344)
            + u2 * (floats(0.20604688) + u * floats(-0.18901951) + u2 * floats(0.11827391))
        )
    )


cdef inline float weigh_gaps(Screen* screen, const Coder* coder) noexcept nogil:
    """Work out the shifts, and return their error in nats.

    Masses are kept times sqrt 2, which shifts all costs alike and suits the quicker logarithm.
    """
    cdef Py_ssize_t r, i, _, n_vectors = screen.n_node_vectors, n_times = coder.n_times
    cdef vfloat[FLOAT_LANES] block
    cdef const vfloat* centers
    cdef vfloat* masses = screen.shifts
    cdef vfloat* mass
    cdef vfloat least = floats(M_SQRT2)
    for i from 0 <= i < n_vectors * TILE_GENES by TILE_GENES:
        for r in range(TILE_GENES):
            masses[i + r] = floats(M_SQRT2)
    for i in range(coder.n_gaps):
        mass, centers = masses + gene_of(coder.gaps[i]), screen.centers + time_of(coder.gaps[i])
        for _ in range(n_vectors):
            mass[0] -= centers[0]
            least = smaller(least, mass[0])
            mass += TILE_GENES
            centers += n_times

    cdef float lowest = max(lane(lane_min(least), 0), 1e-15)
    for i from 0 <= i < n_vectors * TILE_GENES by FLOAT_LANES:
        for r in range(FLOAT_LANES):
            block[r] = masses[i + r]
        transpose(block)
        if lowest > M_SQRT1_2:
            for r in range(FLOAT_LANES):
                masses[i + r] = log_near_one(block[r])
        else:
            for r in range(FLOAT_LANES):
                masses[i + r] = log(larger(block[r], floats(1e-15)))
    # A mass has an absolute error, which its log magnifies by 1 / mass.
    return (n_times + 8) * FLT_EPSILON * (5 / lowest - 2)
