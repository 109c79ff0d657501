"""The batch rule's screen: a tile of genes, across the lanes, against fixed centres, in 16 bits.

The nearest centre has the least cost g . d, with depths d = ln(m / c) below the mean centre m.
Because g sums to one, any reference r that sums to less gives the same cost as

    (g - r) . (d + r . d / (1 - sum r)).

With r just under m, both factors are as small as the profiles are flat. They are scaled to one
length and rounded, so the error is a known small share of the costs' spread. A gene with gaps also
pays ln(the centre's observed mass), which rescales the centre.
"""

from cython cimport floating
from libc.float cimport FLT_EPSILON
from libc.math cimport INFINITY, NAN, sqrt
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset

from infotide._kernels.search cimport (
    CACHE_LINE, UNSURE, Search, carve, center_of, dot, logs_of, settle, take_logs,
)
from infotide._kernels.simd cimport (
    DOUBLE_LANES, FLOAT_LANES, VECTOR_BYTES, add_products, coarse, coarsen, doubles, floats,
    if_less, if_nan, lane, lane_min, lane_sum, lanes_at_most, larger, log, lowest_bit, narrow,
    no_sum, pair_up, prefetch, root, round_up, smaller, sum_as_floats, transpose, vdouble, vfloat,
    vpair, vsum,
)

cdef enum:
    TILE_VECTORS = 2
    TILE_NODES = 4  # eight sums, which stay in registers
    LENGTH = 32000  # of both factors: every element fits 16 bits, and their product 31

cdef extern from *:
    enum:
        TILE_GENES "(2 * FLOAT_LANES)"


cdef struct Gap:
    int32_t gene, time


cdef struct Screen:
    Py_ssize_t n_nodes, n_node_vectors, n_times, n_pairs
    float* reference
    double* exact_depths  # [node, padded time]
    coarse* depths  # [tile of nodes, pair of times, node, time]
    vfloat* centers  # [vector of nodes, time]
    float* ballots
    float depth_scale, reference_length

    # The tile. Its costs are in units of the rounded product.
    vfloat* values  # [time, vector of genes]
    vpair* pairs  # [pair of times, vector of genes]
    vfloat* costs  # [node, vector of genes]
    vfloat* shifts  # ln(observed mass), as [vector of nodes, vector of genes, node]
    Gap* gaps
    Py_ssize_t n_gaps
    void* last_rows  # a copy that can be read past its end
    vfloat scales[TILE_VECTORS]  # units in a nat
    vfloat limits[TILE_VECTORS]  # no node that costs more can be the nearest; NaN rules out none


cdef inline void lay_out_screen(Screen* screen, Search* search) noexcept nogil:
    cdef Py_ssize_t times = search.padded_times, nodes = round_up(search.n_nodes, FLOAT_LANES)
    screen.n_nodes, screen.n_node_vectors = search.n_nodes, nodes // FLOAT_LANES
    screen.n_times, screen.n_pairs = search.n_times, (search.n_times + 1) // 2
    screen.reference = <float*> carve(search, times * sizeof(float))
    screen.exact_depths = <double*> carve(search, nodes * times * sizeof(double))
    screen.depths = <coarse*> carve(search, nodes * times * sizeof(coarse))
    screen.centers = <vfloat*> carve(search, nodes * times * sizeof(float))
    screen.ballots = <float*> carve(search, nodes * sizeof(float))
    screen.values = <vfloat*> carve(search, times * TILE_VECTORS * VECTOR_BYTES)
    screen.pairs = <vpair*> carve(search, screen.n_pairs * TILE_VECTORS * sizeof(vpair))
    screen.costs = <vfloat*> carve(search, nodes * TILE_VECTORS * VECTOR_BYTES)
    screen.shifts = <vfloat*> carve(search, nodes * TILE_VECTORS * VECTOR_BYTES)
    screen.gaps = <Gap*> carve(search, TILE_GENES * times * sizeof(Gap))
    screen.last_rows = carve(search, TILE_GENES * times * sizeof(double))


# The centres, once for each pass.

cdef inline void fix_centers(Screen* screen, Search* search) noexcept nogil:
    cdef Py_ssize_t node, t, n_times = search.n_times, padded = search.padded_times
    cdef double* mean = search.gene.values  # both free until the first tile
    cdef double* mean_logs = <double*> screen.last_rows
    cdef double* depths
    cdef double spread = 0, rest = 1, lift, longest = 0
    for node in range(search.n_nodes):
        for t in range(padded):
            mean[t] += center_of(search, node)[t]
    for t in range(padded):
        mean[t] /= search.n_nodes
    take_logs(mean, n_times, mean_logs)
    for node in range(search.n_nodes):
        take_logs(center_of(search, node), n_times, logs_of(search, node))
        depths = screen.exact_depths + node * padded
        for t in range(n_times):
            depths[t] = mean_logs[t] - logs_of(search, node)[t]
        spread += dot(mean, depths, n_times) / search.n_nodes

    # Falling short of the mean by the centres' relative spread keeps both factors shortest.
    spread = min(sqrt(max(spread, 1e-8)), 1.0)
    for t in range(padded):
        screen.reference[t] = (1 - spread) * mean[t] if t < n_times else 0
        mean[t] = screen.reference[t]
        rest -= mean[t]
    screen.reference_length = sqrt(dot(mean, mean, n_times))
    for node in range(search.n_nodes):
        depths = screen.exact_depths + node * padded
        lift = dot(mean, depths, n_times) / rest
        for t in range(n_times):
            depths[t] += lift
        longest = max(longest, dot(depths, depths, n_times))
    screen.depth_scale = LENGTH / (sqrt(longest) + 1e-7)  # which covers the rounding of the logs
    round_centers(screen, search)


cdef inline void round_centers(Screen* screen, const Search* search) noexcept nogil:
    cdef Py_ssize_t node, source, t
    cdef const double* exact
    cdef coarse* depths
    cdef float* center
    for node in range(round_up(screen.n_nodes, TILE_NODES)):
        source = min(node, screen.n_nodes - 1)  # a spare node repeats the last, and has no vote
        screen.ballots[node] = screen.n_nodes + node if node == source else 0
        exact = screen.exact_depths + source * search.padded_times
        depths = screen.depths + 2 * (node - node % TILE_NODES) * screen.n_pairs
        depths += 2 * (node % TILE_NODES)
        for t from 0 <= t < screen.n_times by 2:
            depths[t * TILE_NODES] = coarsen(exact[t] * screen.depth_scale)
            depths[t * TILE_NODES + 1] = coarsen(exact[t + 1] * screen.depth_scale)
        center = <float*> (screen.centers + node // FLOAT_LANES * screen.n_times)
        for t in range(screen.n_times):
            center[t * FLOAT_LANES + node % FLOAT_LANES] = center_of(search, source)[t]


# The genes, a tile at a time.

cdef inline void screen_tile(
    Screen* screen, const floating* rows, Py_ssize_t n_left, vfloat* nodes
) noexcept nogil:
    """Write the nearest node, or UNSURE, for each of the next of ``n_left`` rows."""
    cdef vfloat[TILE_VECTORS] totals
    load_tile(screen, rows, n_left)
    sum_tile(screen, totals)
    screen.n_gaps = 0
    if nan_lanes(totals[0] + totals[1]):
        list_gaps(screen)
        sum_tile(screen, totals)
        weigh_gaps(screen)
    round_tile(screen, totals)
    if screen.n_gaps:
        multiply_tile(screen, True)
    else:
        multiply_tile(screen, False)
    pick_tile(screen, nodes)


cdef inline Py_ssize_t settle_in_tile(
    const Screen* screen, const Search* search, Py_ssize_t r
) noexcept nogil:
    """The nearest node to the gene just read, which is the tile's rth."""
    return settle(search, <float*> screen.costs + r, TILE_GENES, (<float*> screen.limits)[r], False)


cdef inline vfloat load_floats(const floating* values) noexcept nogil:
    if floating is float:
        return (<const vfloat*> values)[0]
    else:
        return narrow((<const vdouble*> values)[0], (<const vdouble*> values)[1])


cdef inline void load_tile(Screen* screen, const floating* rows, Py_ssize_t n_left) noexcept nogil:
    cdef Py_ssize_t c, r, t, first, n_times = screen.n_times
    cdef Py_ssize_t reach = (TILE_GENES - 1) * n_times + round_up(n_times, FLOAT_LANES)
    cdef vfloat[FLOAT_LANES] block
    cdef vfloat* values = screen.values
    cdef const floating* source
    if n_left * n_times < reach:
        memset(screen.last_rows, 0, reach * sizeof(floating))
        memcpy(screen.last_rows, rows, min(n_left, TILE_GENES) * n_times * sizeof(floating))
        rows = <floating*> screen.last_rows
    for c in range(TILE_VECTORS):
        for first from 0 <= first < n_times by FLOAT_LANES:
            source = rows + c * FLOAT_LANES * n_times + first
            for r in range(FLOAT_LANES):
                block[r] = load_floats(source)
                source += n_times
            transpose(block)
            for t in range(FLOAT_LANES):
                values[(first + t) * TILE_VECTORS + c] = block[t]
    for c in range(TILE_VECTORS if n_times % 2 else 0):  # completes the last pair
        values[n_times * TILE_VECTORS + c] = floats(0)
    for t from 0 <= t < TILE_GENES * n_times by CACHE_LINE // sizeof(floating):
        prefetch(rows + 2 * TILE_GENES * n_times + t)


cdef inline void sum_tile(Screen* screen, vfloat* totals) noexcept nogil:
    """Sum each gene. One with a negative value or an extreme total is left to float64."""
    cdef vfloat[TILE_VECTORS] sums, lowest
    cdef const vfloat* values = screen.values
    cdef vfloat slack
    cdef Py_ssize_t c, _
    for c in range(TILE_VECTORS):
        sums[c], lowest[c] = floats(0), floats(0)
    for _ in range(screen.n_pairs):
        for c in range(TILE_VECTORS):
            lowest[c] = smaller(lowest[c], smaller(values[c], values[TILE_VECTORS + c]))
            sums[c] += values[c] + values[TILE_VECTORS + c]
        values += 2 * TILE_VECTORS
    for c in range(TILE_VECTORS):
        slack = if_less(floats(1e-25), sums[c], floats(0), floats(NAN))
        slack = if_less(sums[c], floats(1e37), slack, floats(NAN))
        totals[c], screen.limits[c] = sums[c], if_less(lowest[c], floats(0), floats(NAN), slack)


cdef inline void round_tile(Screen* screen, const vfloat* totals) noexcept nogil:
    """Turn each gene into g - r and round that; set its limit to the error of two costs."""
    cdef vfloat[2][TILE_VECTORS] squares
    cdef vfloat[TILE_VECTORS] scales
    cdef vfloat* values = screen.values
    cdef const float* reference = screen.reference
    cdef vpair* pairs = screen.pairs
    cdef vfloat part
    cdef Py_ssize_t c, pair, i, n_pairs = screen.n_pairs
    for c in range(TILE_VECTORS):
        scales[c], squares[0][c], squares[1][c] = floats(1) / totals[c], floats(0), floats(0)
    for pair in range(n_pairs):
        for i in range(2):
            for c in range(TILE_VECTORS):
                part = values[c] * scales[c] - floats(reference[2 * pair + i])
                values[c] = part
                squares[i][c] += part * part
            values += TILE_VECTORS

    # Each factor is out by at most a half in each element, and g by float32's rounding.
    cdef float rounding = 2.02 * sqrt(screen.n_times) * LENGTH
    cdef float relative = (screen.n_times + 8) * FLT_EPSILON * LENGTH
    for c in range(TILE_VECTORS):
        scales[c] = floats(LENGTH) / root(squares[0][c] + squares[1][c])
        screen.scales[c] = scales[c] * floats(screen.depth_scale)
        screen.limits[c] = screen.limits[c] * screen.scales[c] + floats(rounding) + (
            floats(relative) * (floats(LENGTH) + scales[c] * floats(screen.reference_length))
        )
    values = screen.values
    for pair in range(n_pairs):
        for c in range(TILE_VECTORS):
            pairs[c] = pair_up(values[c] * scales[c], values[TILE_VECTORS + c] * scales[c])
        pairs += TILE_VECTORS
        values += 2 * TILE_VECTORS


cdef inline void multiply_tile(Screen* screen, bint gapped) noexcept nogil:
    """Write the costs, and add each gene's least to its limit."""
    cdef Py_ssize_t first, n, c, _, n_pairs = screen.n_pairs
    cdef vsum[TILE_NODES][TILE_VECTORS] sums
    cdef vfloat[TILE_VECTORS] least
    cdef const coarse* depths = screen.depths
    cdef const vpair* pairs
    cdef const vfloat* shifts
    cdef vfloat* costs = screen.costs
    cdef vfloat cost
    for c in range(TILE_VECTORS):
        least[c] = floats(INFINITY)
    for first from 0 <= first < screen.n_nodes by TILE_NODES:
        for n in range(TILE_NODES):
            for c in range(TILE_VECTORS):
                sums[n][c] = no_sum()
        pairs = screen.pairs
        for _ in range(n_pairs):
            for n in range(TILE_NODES):
                for c in range(TILE_VECTORS):
                    sums[n][c] = add_products(sums[n][c], pairs[c], depths + 2 * n)
            pairs += TILE_VECTORS
            depths += 2 * TILE_NODES
        shifts = screen.shifts + <size_t> first // FLOAT_LANES * TILE_GENES
        shifts += <size_t> first % FLOAT_LANES
        for n in range(TILE_NODES):
            for c in range(TILE_VECTORS):
                cost = sum_as_floats(sums[n][c])
                if gapped:
                    cost += shifts[c * FLOAT_LANES + n] * screen.scales[c]
                costs[c], least[c] = cost, smaller(least[c], cost)
            costs += TILE_VECTORS
    for c in range(TILE_VECTORS):
        screen.limits[c] += least[c]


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
        node = floats(-screen.n_nodes)
        for n in range(TILE_NODES):
            node += votes[n][c]
        node = if_less(node, floats(screen.n_nodes), node, floats(UNSURE))
        nodes[c] = if_less(node, floats(0), floats(UNSURE), node)


# Gaps.

cdef inline uint64_t nan_lanes(vfloat values) noexcept nogil:
    return lanes_at_most(values, values) ^ ((1 << FLOAT_LANES) - 1)


cdef inline void list_gaps(Screen* screen) noexcept nogil:
    """List the tile's gaps, and put zeros in them."""
    cdef Py_ssize_t first, v, cell, n_gaps = 0, size = screen.n_times * TILE_VECTORS
    cdef vfloat* values = screen.values
    cdef Gap* gaps = screen.gaps
    cdef uint64_t missing
    for first from 0 <= first < size by 64 // FLOAT_LANES:
        missing = 0
        for v in range(first, min(first + 64 // FLOAT_LANES, size)):
            missing |= nan_lanes(values[v]) << (v - first) * FLOAT_LANES
            values[v] = if_nan(values[v], floats(0), values[v])
        while missing:
            cell = first * FLOAT_LANES + lowest_bit(missing)
            missing &= missing - 1
            gaps[n_gaps] = Gap(<size_t> cell % TILE_GENES, <size_t> cell // TILE_GENES)
            n_gaps += 1
    screen.n_gaps = n_gaps


cdef inline void weigh_gaps(Screen* screen) noexcept nogil:
    """Work out the shifts, and add their error in nats to the limits."""
    cdef Py_ssize_t r, v, i, t, n_vectors = screen.n_node_vectors, n_times = screen.n_times
    cdef int32_t[TILE_GENES] n_seen
    cdef vfloat[FLOAT_LANES] block
    cdef const vfloat* centers = screen.centers
    cdef vfloat* masses = screen.shifts
    cdef vfloat least = floats(1)
    for r in range(TILE_GENES):
        n_seen[r] = n_times
    for i in range(n_vectors * TILE_GENES):
        masses[i] = floats(1)
    for i in range(screen.n_gaps):
        r, t = screen.gaps[i].gene, screen.gaps[i].time
        n_seen[r] -= 1
        for v in range(n_vectors):
            masses[v * TILE_GENES + r] -= centers[v * n_times + t]
    for i from 0 <= i < n_vectors * TILE_GENES by FLOAT_LANES:
        for r in range(FLOAT_LANES):
            block[r] = larger(masses[i + r], floats(1e-15))
            least = smaller(least, block[r])
        transpose(block)
        for r in range(FLOAT_LANES):
            masses[i + r] = log(block[r])
    # A mass has an absolute error, which its log magnifies by 1 / mass.
    cdef float error = (n_times + 8) * FLT_EPSILON * (3 / lane(lane_min(least), 0) - 2)
    for r in range(TILE_GENES):
        (<float*> screen.limits)[r] += error if n_seen[r] > 1 else <float> NAN
