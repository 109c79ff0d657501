"""The nearest centre under KL divergence: screened in float32, settled in float64.

D(g||c) = -H(g) - g . ln c, so the nearest centre has the least cost g . (ceiling - ln c), for any
ceiling. With one that no ln c exceeds, every term is positive, so the cost's rounding error is a
known small fraction of the cost however flat the profiles are. Only centres within that fraction
of the least are compared again.
"""

from cython cimport floating
from libc.float cimport FLT_EPSILON
from libc.math cimport INFINITY
from libc.stdint cimport uint64_t, uintptr_t
from libc.stdlib cimport calloc, free

from infotide._kernels.profiles cimport EMPTY, GAPPED, Status, find_gaps, read_profile
from infotide._kernels.simd cimport (
    DOUBLE_LANES, FLOAT_LANES, VECTOR_BYTES, doubles, floats, lane, lane_min, lane_sum,
    lanes_at_most, larger, log, lowest_bit, round_up, smaller, store_floats, vdouble, vfloat,
)

cdef enum:
    TILE_GENES = 6  # by two vectors of nodes: twelve sums, which stay in registers


cdef struct Gene:
    Status status
    double* shares  # zero at the gaps and past the end
    float* rough_shares
    Py_ssize_t* gaps
    Py_ssize_t n_gaps
    vfloat* costs  # one for each node


cdef struct Search:
    Py_ssize_t n_nodes, n_vectors, n_times, padded_times
    double* centers  # [node, padded time]
    vfloat* depths  # ceiling - ln c, as [vector of nodes, time]
    vfloat* rough_centers  # c, likewise
    float relative_error, absolute_error
    Gene genes[TILE_GENES]
    double* scratch  # one profile's room
    void* memory


cdef inline void* carve(char** cursor, Py_ssize_t n_bytes) noexcept nogil:
    cursor[0] += round_up(n_bytes, VECTOR_BYTES)
    return cursor[0] - round_up(n_bytes, VECTOR_BYTES)


cdef inline char* lay_out(Search* search, char* cursor) noexcept nogil:
    cdef Py_ssize_t r, padded = search.padded_times
    cdef Py_ssize_t table_bytes = search.n_vectors * search.n_times * VECTOR_BYTES
    search.centers = <double*> carve(&cursor, search.n_nodes * padded * sizeof(double))
    search.depths = <vfloat*> carve(&cursor, table_bytes)
    search.rough_centers = <vfloat*> carve(&cursor, table_bytes)
    search.scratch = <double*> carve(&cursor, padded * sizeof(double))
    for r in range(TILE_GENES):
        search.genes[r].shares = <double*> carve(&cursor, padded * sizeof(double))
        search.genes[r].rough_shares = <float*> carve(&cursor, padded * sizeof(float))
        search.genes[r].gaps = <Py_ssize_t*> carve(&cursor, padded * sizeof(Py_ssize_t))
        search.genes[r].costs = <vfloat*> carve(&cursor, search.n_vectors * VECTOR_BYTES)
    return cursor


cdef inline bint open_search(
    Search* search, const double* centers, Py_ssize_t n_nodes, Py_ssize_t n_times, bint moving
) noexcept nogil:
    """Prepare to search ``centers``, which are positive and sum to one. False if out of memory.

    Centres that will be ``moving`` get a ceiling of zero, which holds wherever they go.
    """
    search.n_nodes, search.n_vectors = n_nodes, round_up(n_nodes, FLOAT_LANES) // FLOAT_LANES
    search.n_times, search.padded_times = n_times, round_up(n_times, FLOAT_LANES)
    search.memory = calloc(<uintptr_t> lay_out(search, NULL) + VECTOR_BYTES, 1)
    if not search.memory:
        return False
    lay_out(search, <char*> search.memory + -(<uintptr_t> search.memory) % VECTOR_BYTES)
    # Two costs are compared, each with n_times + 2 roundings of half an epsilon and a rounded log.
    search.relative_error = (n_times + 8) * FLT_EPSILON
    search.absolute_error = 2 * FLT_EPSILON if moving else 1e-13

    cdef Py_ssize_t node, t, i
    cdef double* peaks = search.scratch
    cdef double* center
    cdef vdouble depth
    for t in range(search.padded_times):
        peaks[t] = 1 if moving else 0
    for node in range(n_nodes):
        center = center_of(search, node)
        for t in range(search.padded_times):
            center[t] = centers[node * n_times + t] if t < n_times else 1
            peaks[t] = max(peaks[t], center[t])
    for node in range(n_nodes):
        center = center_of(search, node)
        for t from 0 <= t < n_times by DOUBLE_LANES:
            depth = log((<vdouble*> (peaks + t))[0] / (<vdouble*> (center + t))[0])
            for i in range(min(<Py_ssize_t> DOUBLE_LANES, n_times - t)):
                cell(search, search.depths, node, t + i)[0] = lane(depth, i)
                cell(search, search.rough_centers, node, t + i)[0] = center[t + i]
    for node in range(n_nodes, search.n_vectors * FLOAT_LANES):
        for t in range(n_times):
            cell(search, search.depths, node, t)[0] = 1e30  # spare lanes never win
    return True


cdef inline void close_search(Search* search) noexcept nogil:
    free(search.memory)


cdef inline double* center_of(const Search* search, Py_ssize_t node) noexcept nogil:
    return search.centers + node * search.padded_times


cdef inline float* cell(
    const Search* search, vfloat* table, size_t node, Py_ssize_t t
) noexcept nogil:
    return <float*> (table + node // FLOAT_LANES * search.n_times + t) + node % FLOAT_LANES


cdef inline void read_gene(const floating* row, Py_ssize_t n_times, Gene* gene) noexcept nogil:
    cdef Py_ssize_t t
    gene.status = read_profile(row, n_times, gene.shares)
    gene.n_gaps = find_gaps(row, n_times, gene.gaps) if gene.status == GAPPED else 0
    if gene.status == GAPPED and gene.n_gaps == n_times - 1:
        gene.status = EMPTY  # one point has no shape
    for t from 0 <= t < n_times by DOUBLE_LANES:
        store_floats(gene.rough_shares + t, (<vdouble*> (gene.shares + t))[0])


cdef inline void screen(
    Search* search, Py_ssize_t n_genes, Py_ssize_t first, Py_ssize_t n_vectors
) noexcept nogil:
    """Costs of the first genes at some vectors of nodes. Pass constants, so the loops unroll."""
    cdef vfloat[12] sums
    cdef const vfloat* depths = search.depths + first * search.n_times
    cdef Py_ssize_t r, c, t
    for r in range(n_genes * n_vectors):
        sums[r] = floats(0)
    for t in range(search.n_times):
        for r in range(n_genes):
            for c in range(n_vectors):
                sums[r * n_vectors + c] += (
                    floats(search.genes[r].rough_shares[t]) * depths[c * search.n_times + t]
                )
    for r in range(n_genes):
        for c in range(n_vectors):
            search.genes[r].costs[first + c] = sums[r * n_vectors + c]


cdef inline void screen_tile(Search* search) noexcept nogil:
    cdef Py_ssize_t first
    for first in range(0, search.n_vectors - 1, 2):
        screen(search, TILE_GENES, first, 2)
    if search.n_vectors % 2:
        screen(search, TILE_GENES, search.n_vectors - 1, 1)


cdef inline void screen_first_gene(Search* search) noexcept nogil:
    cdef Py_ssize_t first = 0
    while first + 8 <= search.n_vectors:
        screen(search, 1, first, 8)
        first += 8
    if first + 4 <= search.n_vectors:
        screen(search, 1, first, 4)
        first += 4
    if first + 2 <= search.n_vectors:
        screen(search, 1, first, 2)
        first += 2
    if first < search.n_vectors:
        screen(search, 1, first, 1)


cdef inline vfloat allow_for_gaps(const Search* search, Gene* gene) noexcept nogil:
    """Add ln(each centre's observed mass) to the costs, and return the error that this brings."""
    cdef vfloat mass, least = floats(1)
    cdef Py_ssize_t v, i
    for v in range(search.n_vectors):
        mass = floats(1)
        for i in range(gene.n_gaps):
            mass -= search.rough_centers[v * search.n_times + gene.gaps[i]]
        mass = larger(mass, floats(1e-20))
        least = smaller(least, mass)
        gene.costs[v] += log(mass)
    least = lane_min(least)
    return floats(search.relative_error) * (floats(2) / least - floats(1))


cdef inline Py_ssize_t nearest_node(const Search* search, Gene* gene) noexcept nogil:
    """The float64 arg-min for a gene that has been screened; the lowest node on a tie."""
    cdef vfloat limit = floats(search.absolute_error), least = floats(INFINITY)
    cdef Py_ssize_t v, first, n_close = 0, winner = 0
    cdef uint64_t close
    if gene.n_gaps:
        limit += allow_for_gaps(search, gene)
    for v in range(search.n_vectors):
        least = smaller(least, gene.costs[v])
    limit += lane_min(least) * floats(1 + search.relative_error)

    # Without branches, since no predictor can guess the winner.
    for first from 0 <= first < search.n_vectors by 64 // FLOAT_LANES:
        close = 0
        for v in range(min(first + 64 // FLOAT_LANES, search.n_vectors) - 1, first - 1, -1):
            close = close << FLOAT_LANES | lanes_at_most(gene.costs[v], limit)
        n_close += (close != 0) + (close & (close - 1) != 0)
        winner += (close != 0) * (first * FLOAT_LANES + lowest_bit(close | <uint64_t> 1 << 63))
    if n_close == 1 and winner < search.n_nodes:
        return winner
    return settle(search, gene, lane(limit, 0))


cdef inline Py_ssize_t settle(const Search* search, const Gene* gene, float limit) noexcept nogil:
    cdef double candidate, least = INFINITY
    cdef Py_ssize_t v, node, winner = 0
    cdef uint64_t close
    for v in range(search.n_vectors):
        close = lanes_at_most(gene.costs[v], floats(limit))
        while close:
            node = v * FLOAT_LANES + lowest_bit(close)
            close &= close - 1
            candidate = divergence(search, gene, node) if node < search.n_nodes else INFINITY
            if candidate < least:
                least, winner = candidate, node
    return winner


cdef inline double observed_mass(
    const Search* search, const Gene* gene, const double* center
) noexcept nogil:
    """The centre's share of the time points at which the gene is observed."""
    cdef double mass = 1
    cdef Py_ssize_t i, t
    for i in range(gene.n_gaps):
        mass -= center[gene.gaps[i]]
    if mass < 0.01:  # the subtraction has lost digits: add up the rest instead
        mass, i = 0, 0
        for t in range(search.n_times):
            if i < gene.n_gaps and gene.gaps[i] == t:
                i += 1
            else:
                mass += center[t]
    return mass


cdef inline double divergence(
    const Search* search, const Gene* gene, Py_ssize_t node
) noexcept nogil:
    """D(gene||centre) in float64, over the gene's observed points."""
    cdef const double* center = center_of(search, node)
    cdef vdouble g, c, total = doubles(0), mass = doubles(observed_mass(search, gene, center))
    cdef Py_ssize_t t
    for t from 0 <= t < search.n_times by DOUBLE_LANES:
        g, c = (<vdouble*> (gene.shares + t))[0], (<vdouble*> (center + t))[0]
        total += g * log(g * mass / c)
    return max(lane_sum(total), 0.0)
