"""The batch rule's screen: a coded tile of genes against the centres' rounded depths.

A gene with gaps also pays ln(the centre's observed mass), which rescales the centre.
"""

from libc.float cimport FLT_EPSILON
from libc.math cimport INFINITY, M_SQRT1_2, M_SQRT2
from libc.stdint cimport int32_t, uint64_t

from infotide._kernels.arena cimport Arena, take
from infotide._kernels.depths cimport TILE_NODES, Depths, place_depths, split_shares
from infotide._kernels.profiles cimport SMALLEST_MASS
from infotide._kernels.search cimport UNSURE, Search, list_close, settle
from infotide._kernels.simd cimport (
    FLOAT_LANES, VECTOR_BYTES, add_products, coarse, floats, if_less, lane, lane_min,
    lanes_at_most, larger, log, no_sum, smaller, store_integers, sum_as_floats, transpose, vfloat,
    vpair, vsum,
)
from infotide._kernels.tiles cimport TILE_GENES, TILE_VECTORS, Coder, Tile, gene_of, time_of

cdef enum:
    BLOCK = 64  # nodes. In a large map, a gene's rivals lie in few blocks, and the rest are skipped


cdef struct Screen:
    Depths depths
    # Costs are in units of the rounded product.
    vfloat* costs  # [node, vector of genes]
    vfloat* floors  # the least cost, as [block of nodes, vector of genes]
    vfloat* shifts  # ln(observed mass), as [vector of nodes, vector of genes, node]
    vfloat limits[TILE_VECTORS]  # no node that costs more can be the nearest; NaN rules out none


cdef inline void place_screen(Screen* screen, Arena* arena, const Search* search) noexcept nogil:
    cdef Py_ssize_t n_blocks = (search.n_nodes + BLOCK - 1) // BLOCK
    place_depths(&screen.depths, arena, search)
    screen.costs = <vfloat*> take(arena, screen.depths.n_vectors * TILE_GENES * VECTOR_BYTES)
    screen.floors = <vfloat*> take(arena, n_blocks * TILE_VECTORS * VECTOR_BYTES)
    screen.shifts = <vfloat*> take(arena, screen.depths.n_vectors * TILE_GENES * VECTOR_BYTES)


cdef inline uint64_t screen_tile(
    Screen* screen, const Coder* coder, const Search* search, int32_t* nodes
) noexcept nogil:
    """Write each gene's nearest node, or UNSURE, and return a bit for each that is unsure."""
    cdef Depths* depths = &screen.depths
    cdef float error_by_scale = depths.error_by_scale
    cdef vfloat[TILE_VECTORS] errors
    cdef Py_ssize_t c, start
    if coder.n_gaps:
        if not depths.has_shares:
            split_shares(depths, search)
        error_by_scale += weigh_gaps(screen, coder) * depths.scale
    for c in range(TILE_VECTORS):
        errors[c] = floats(depths.error) + floats(error_by_scale) * coder.tile.scales[c]
        screen.limits[c] = floats(INFINITY)
    for start from 0 <= start < depths.n_nodes by BLOCK:
        if coder.n_gaps:
            multiply_block(screen, coder.tile, coder.n_pairs, start, errors, True)
        else:
            multiply_block(screen, coder.tile, coder.n_pairs, start, errors, False)
    for c in range(TILE_VECTORS):
        screen.limits[c] += errors[c] + errors[c]  # two costs are compared
    return pick_tile(screen, nodes)


cdef inline Py_ssize_t settle_in_tile(
    const Screen* screen, const Search* search, Py_ssize_t r
) noexcept nogil:
    """The nearest node to the gene just read, which is the tile's rth."""
    cdef Py_ssize_t first, stop, n_close = 0
    cdef const float* costs = <float*> screen.costs + r
    cdef float limit = (<float*> screen.limits)[r]
    for first from 0 <= first < search.n_nodes by BLOCK:
        if not (<float*> floors_of(screen, first))[r] > limit:
            stop = min(first + BLOCK, search.n_nodes)
            n_close = list_close(search, n_close, first, stop, costs, TILE_GENES, limit)
    return settle(search, n_close, False)


cdef inline vfloat* floors_of(const Screen* screen, size_t node) noexcept nogil:
    return screen.floors + node // BLOCK * TILE_VECTORS


cdef inline void multiply_block(
    Screen* screen, Tile tile, Py_ssize_t n_pairs, Py_ssize_t start, const vfloat* errors,
    bint gapped,
) noexcept nogil:
    """Write the costs and floors of the block at ``start``, and lower the limits to its least."""
    cdef Py_ssize_t first, n, c, _, stop = min(start + BLOCK, screen.depths.n_nodes)
    cdef vsum[TILE_NODES][TILE_VECTORS] sums
    cdef vfloat[TILE_VECTORS] least, units
    cdef const coarse* depths = screen.depths.rounded + 2 * n_pairs * start
    cdef const vpair* pairs
    cdef const vfloat* shifts
    cdef vfloat* costs = screen.costs + start * TILE_VECTORS
    cdef vfloat* floors = floors_of(screen, start)
    cdef vfloat cost, excess, stretch = floats(1)
    cdef bint far
    for c in range(TILE_VECTORS):
        least[c], floors[c] = floats(INFINITY), floats(INFINITY)
        units[c] = tile.scales[c] * floats(screen.depths.scale)
    for first from start <= first < stop by TILE_NODES:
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
        far = screen.depths.has_far[<size_t> first // TILE_NODES]
        for n in range(TILE_NODES):
            for c in range(TILE_VECTORS):
                cost = sum_as_floats(sums[n][c])
                if far:
                    stretch = floats(screen.depths.stretches[first + n])
                    cost *= stretch
                if gapped:
                    cost += shifts[c * FLOAT_LANES + n] * units[c]
                if far:  # its error is stretched too
                    excess = (stretch - floats(1)) * errors[c]
                    costs[c], floors[c] = cost - excess, smaller(floors[c], cost - excess)
                    screen.limits[c] = smaller(screen.limits[c], cost + excess)
                else:
                    costs[c], least[c] = cost, smaller(least[c], cost)
            costs += TILE_VECTORS
    for c in range(TILE_VECTORS):
        floors[c] = smaller(floors[c], least[c])
        screen.limits[c] = smaller(screen.limits[c], least[c])


cdef inline uint64_t pick_tile(const Screen* screen, int32_t* nodes) noexcept nogil:
    """Each node under the limit votes n_nodes + its number, so a lone vote names the winner and
    two add up to more than any one. No branch has to guess where the winner is.
    """
    cdef vfloat[TILE_NODES][TILE_VECTORS] votes
    cdef const vfloat* costs = screen.costs
    cdef vfloat ballot, node, n_nodes = floats(screen.depths.n_nodes)
    cdef Py_ssize_t c, first, n
    cdef uint64_t unsure = 0
    for n in range(TILE_NODES):
        for c in range(TILE_VECTORS):
            votes[n][c] = floats(0)
    for first from 0 <= first < screen.depths.n_nodes by TILE_NODES:
        for n in range(TILE_NODES):
            ballot = floats(screen.depths.ballots[first + n])
            for c in range(TILE_VECTORS):
                votes[n][c] += if_less(costs[c], screen.limits[c], ballot, floats(0))
            costs += TILE_VECTORS
    for c in range(TILE_VECTORS):
        node = (votes[0][c] + votes[1][c]) + (votes[2][c] + votes[3][c]) - n_nodes
        node = if_less(node, n_nodes, node, floats(UNSURE))
        node = if_less(node, floats(0), floats(UNSURE), node)
        store_integers(nodes + c * FLOAT_LANES, node)
        unsure |= lanes_at_most(node, floats(UNSURE)) << c * FLOAT_LANES
    return unsure


cdef inline vfloat log_near_one(vfloat x) noexcept nogil:
    """ln x to 3e-7, between sqrt(1/2) and sqrt(2), with no division."""
    cdef vfloat u = x - floats(1), u2 = u * u
    return u * (
        floats(1.00000325) + u * floats(-0.50001965) + u2 * (
            floats(0.33303298) + u * floats(-0.24881344)
            + u2 * (floats(0.20604688) + u * floats(-0.18901951) + u2 * floats(0.11827391))
        )
    )


cdef inline vfloat take_gaps(
    const Screen* screen, const Coder* coder, const vfloat* shares
) noexcept nogil:
    """Take the centres' ``shares`` at the gaps from the masses, and return the least left."""
    cdef Py_ssize_t i, _, n_vectors = screen.depths.n_vectors, n_times = coder.n_times
    cdef vfloat least = floats(M_SQRT2)
    cdef vfloat* mass
    cdef const vfloat* share
    for i in range(coder.n_gaps):
        mass, share = screen.shifts + gene_of(coder.gaps[i]), shares + time_of(coder.gaps[i])
        for _ in range(n_vectors):
            mass[0] -= share[0]
            least = smaller(least, mass[0])
            mass += TILE_GENES
            share += n_times
    return lane_min(least)


cdef inline float weigh_gaps(Screen* screen, const Coder* coder) noexcept nogil:
    """Work out the shifts, and return their error in nats.

    Masses are kept times sqrt 2, which shifts all costs alike and suits the quicker logarithm.
    """
    cdef Py_ssize_t r, i, size = screen.depths.n_vectors * TILE_GENES
    cdef vfloat[FLOAT_LANES] block
    cdef vfloat* masses = screen.shifts
    for i from 0 <= i < size by TILE_GENES:
        for r in range(TILE_GENES):
            masses[i + r] = floats(M_SQRT2)
    cdef double n_gaps = min(coder.n_gaps, coder.n_times), error = (n_gaps + 4) * FLT_EPSILON
    cdef double lowest = lane(take_gaps(screen, coder, screen.depths.shares), 0)
    cdef bint small = lowest < M_SQRT1_2
    if small:  # a log magnifies the error of a small mass, so the shares' last digits count
        lowest = lane(take_gaps(screen, coder, screen.depths.remainders), 0)
        error += (64 + n_gaps * n_gaps * FLT_EPSILON / max(lowest, SMALLEST_MASS)) * FLT_EPSILON
    for i from 0 <= i < size by FLOAT_LANES:
        for r in range(FLOAT_LANES):
            block[r] = masses[i + r]
        transpose(block)
        if small:
            for r in range(FLOAT_LANES):
                masses[i + r] = log(larger(block[r], floats(M_SQRT2 * SMALLEST_MASS)))
        else:
            for r in range(FLOAT_LANES):
                masses[i + r] = log_near_one(block[r])
    return 2 * error
