"""The nearest centre under KL divergence: screened in float32, settled in float64.

D(g||c) = -H(g) - g . ln c, so the nearest centre has the least cost x . (ceiling - ln c), for the
gene's raw values x and any ceiling. With one that no ln c exceeds, every term is positive, so the
cost's rounding error is a known small share of the cost however flat the profiles are. Only centres
within that share of the least are compared again.
"""

from cython cimport floating
from libc.float cimport FLT_EPSILON
from libc.math cimport INFINITY, isnan
from libc.stdint cimport uint64_t, uintptr_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

from infotide._kernels.profiles cimport COMPLETE, EMPTY, GAPPED, Status, read_row
from infotide._kernels.simd cimport (
    DOUBLE_LANES, FLOAT_LANES, VECTOR_BYTES, doubles, floats, if_less, lane, lane_min, lane_numbers,
    lane_sum, lanes_at_most, log, lowest_bit, narrow, round_up, smaller, vdouble, vfloat,
)

cdef enum:
    TILE_GENES = 6  # by two vectors of nodes makes twelve sums, which stay in registers


cdef struct Gene:
    Status status
    double* values  # zero at the gaps and past the end
    double total, scale  # the sum of the values, and its reciprocal
    const float* rough_values  # the row itself, or rough_copy
    float* rough_copy
    Py_ssize_t* gaps
    Py_ssize_t n_gaps
    vfloat* costs  # one for each node; its vectors lie TILE_GENES apart
    float slack  # what the costs may be out by, beyond their relative error
    float limit  # no centre that costs more can be the nearest


cdef struct Search:
    Py_ssize_t n_nodes, n_vectors, n_times, padded_times
    double* centers  # [node, padded time]
    double* sums  # likewise
    vfloat* depths  # ceiling - ln c; each rule lays these two out to suit itself
    vfloat* rough_centers
    float relative_error
    Gene genes[TILE_GENES]
    double* scratch  # room for one profile
    void* memory


cdef inline void* carve(uintptr_t* cursor, Py_ssize_t n_bytes) noexcept nogil:
    cdef uintptr_t start = cursor[0]
    cursor[0] += round_up(n_bytes, VECTOR_BYTES)
    return <void*> start


cdef inline uintptr_t lay_out(Search* search, uintptr_t cursor) noexcept nogil:
    cdef Py_ssize_t r, padded = search.padded_times
    search.centers = <double*> carve(&cursor, search.n_nodes * padded * sizeof(double))
    search.sums = <double*> carve(&cursor, search.n_nodes * padded * sizeof(double))
    search.depths = <vfloat*> carve(&cursor, search.n_vectors * padded * VECTOR_BYTES)
    search.rough_centers = <vfloat*> carve(&cursor, search.n_vectors * padded * VECTOR_BYTES)
    search.scratch = <double*> carve(&cursor, padded * sizeof(double))
    cdef uintptr_t costs = <uintptr_t> carve(&cursor, search.n_vectors * TILE_GENES * VECTOR_BYTES)
    for r in range(TILE_GENES):
        search.genes[r].values = <double*> carve(&cursor, padded * sizeof(double))
        search.genes[r].rough_copy = <float*> carve(&cursor, padded * sizeof(float))
        search.genes[r].rough_values = search.genes[r].rough_copy
        search.genes[r].gaps = <Py_ssize_t*> carve(&cursor, padded * sizeof(Py_ssize_t))
        search.genes[r].costs = <vfloat*> (costs + r * VECTOR_BYTES)
    return cursor


cdef inline bint open_search(
    Search* search, const double* centers, Py_ssize_t n_nodes, Py_ssize_t n_times
) noexcept nogil:
    """Copy ``centers``, which are positive and sum to one. Return False if out of memory."""
    search.n_nodes, search.n_vectors = n_nodes, round_up(n_nodes, FLOAT_LANES) // FLOAT_LANES
    search.n_times, search.padded_times = n_times, round_up(n_times, FLOAT_LANES)
    search.memory = calloc(lay_out(search, 0) + VECTOR_BYTES, 1)
    if not search.memory:
        return False
    lay_out(search, <uintptr_t> search.memory + -(<uintptr_t> search.memory) % VECTOR_BYTES)
    # Two costs are compared, each with n_times + 2 roundings of half an epsilon and a rounded log.
    search.relative_error = (n_times + 8) * FLT_EPSILON
    cdef Py_ssize_t node, t
    for node in range(n_nodes):
        for t in range(search.padded_times):
            center_of(search, node)[t] = centers[node * n_times + t] if t < n_times else 1
    return True


cdef inline void close_search(Search* search) noexcept nogil:
    free(search.memory)


cdef inline void unpad(const Search* search, const double* table, double* out) noexcept nogil:
    cdef Py_ssize_t node, n_times = search.n_times
    for node in range(search.n_nodes):
        memcpy(out + node * n_times, table + node * search.padded_times, n_times * sizeof(double))


cdef inline double* center_of(const Search* search, Py_ssize_t node) noexcept nogil:
    return search.centers + node * search.padded_times


cdef inline void read_gene(const floating* row, Py_ssize_t n_times, Gene* gene) noexcept nogil:
    cdef Py_ssize_t t, n_gaps = 0
    cdef Py_ssize_t* gaps = gene.gaps
    gene.status = read_row(row, n_times, gene.values, &gene.total)
    if gene.status == GAPPED:
        for t in range(n_times):
            gaps[n_gaps] = t
            n_gaps += isnan(row[t]) != 0
        if n_gaps == n_times - 1:
            gene.status = EMPTY  # one point has no shape
    gene.n_gaps, gene.scale = n_gaps, 1 / gene.total
    if floating is float and gene.status == COMPLETE:
        gene.rough_values = <const float*> row
    else:
        copy_roughly(gene, n_times)


cdef inline void copy_roughly(Gene* gene, Py_ssize_t n_times) noexcept nogil:
    cdef const vdouble* values = <vdouble*> gene.values
    cdef vfloat* rough = <vfloat*> gene.rough_copy
    cdef size_t v
    for v in range((<size_t> n_times + FLOAT_LANES - 1) // FLOAT_LANES):
        rough[v] = narrow(values[2 * v], values[2 * v + 1])
    gene.rough_values = gene.rough_copy


cdef inline void pick_nodes(
    const Search* search, Gene* genes, Py_ssize_t n_genes, Py_ssize_t* nodes
) noexcept nogil:
    """From the genes' costs to their nearest nodes: the lowest on a tie, and -1 for no profile.

    ``n_genes`` is a constant, so that the inner loops unroll.
    """
    cdef vfloat[TILE_GENES] limits, votes
    cdef const vfloat* costs = genes[0].costs
    cdef Py_ssize_t r, v, n_vectors = search.n_vectors, spare = n_vectors * FLOAT_LANES
    for r in range(n_genes):
        limits[r], votes[r] = floats(INFINITY), floats(0)
    for v in range(n_vectors):
        for r in range(n_genes):
            limits[r] = smaller(limits[r], costs[v * TILE_GENES + r])
    for r in range(n_genes):
        limits[r] = lane_min(limits[r]) * floats(1 + search.relative_error) + floats(genes[r].slack)

    # Each node under the limit votes spare + its number, so a lone vote names the winner, and
    # two add up to more than any one. No branch has to guess where the winner is.
    cdef vfloat ballots = lane_numbers() + floats(spare)
    for v in range(n_vectors):
        for r in range(n_genes):
            votes[r] += if_less(costs[v * TILE_GENES + r], limits[r], ballots, floats(0))
        ballots += floats(FLOAT_LANES)
    for r in range(n_genes):
        nodes[r] = <Py_ssize_t> lane_sum(votes[r]) - spare
        genes[r].limit = lane(limits[r], 0)

    for r in range(n_genes):
        if genes[r].status >= EMPTY:
            nodes[r] = -1
        elif <size_t> nodes[r] >= <size_t> search.n_nodes or not fits_float32(&genes[r]):
            nodes[r] = settle(search, &genes[r])


cdef inline bint fits_float32(const Gene* gene) noexcept nogil:
    return 1e-20 < gene.total < 1e20


cdef inline Py_ssize_t settle(const Search* search, const Gene* gene) noexcept nogil:
    cdef double candidate, least = INFINITY
    cdef Py_ssize_t v, node, winner = 0
    cdef uint64_t close
    for v in range(search.n_vectors):
        close = lanes_at_most(gene.costs[v * TILE_GENES], floats(gene.limit))
        if not fits_float32(gene):
            close = (1 << FLOAT_LANES) - 1
        while close:
            node = v * FLOAT_LANES + lowest_bit(close)
            close &= close - 1
            candidate = divergence(search, gene, node) if node < search.n_nodes else INFINITY
            if candidate < least:
                least, winner = candidate, node
    return winner


cdef inline double divergence(
    const Search* search, const Gene* gene, Py_ssize_t node
) noexcept nogil:
    """D(gene||centre) in float64, over the gene's observed points."""
    cdef const double* center = center_of(search, node)
    cdef vdouble g, total = doubles(0), mass = doubles(observed_mass(search, gene, center))
    cdef Py_ssize_t t
    for t from 0 <= t < search.n_times by DOUBLE_LANES:
        g = (<vdouble*> (gene.values + t))[0] * doubles(gene.scale)
        total += g * log(g * mass / (<vdouble*> (center + t))[0])
    return max(lane_sum(total), 0.0)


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
