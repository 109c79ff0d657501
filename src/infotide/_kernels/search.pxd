"""The nearest centre under KL divergence: screened in float32, settled in float64.

D(g||c) = -H(g) - g . ln c, so the nearest centre has the least cost x . (ceiling - ln c), for the
gene's raw values x and any ceiling. With one that no ln c exceeds, every term is positive, so the
cost's rounding error is a known small share of the cost however flat the profiles are. Only centres
within that share of the least are compared again. screening.pxd works out the costs.
"""

from cython cimport floating
from libc.float cimport FLT_EPSILON
from libc.math cimport INFINITY, isfinite, isnan
from libc.stdint cimport uint64_t, uintptr_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

from infotide._kernels.profiles cimport EMPTY, GAPPED, Status, read_row
from infotide._kernels.simd cimport (
    DOUBLE_LANES, FLOAT_LANES, VECTOR_BYTES, count_bits, doubles, floats, if_less, lane, lane_min,
    lane_numbers, lane_sum, lanes_at_most, log, lowest_bit, round_up, smaller, vdouble, vfloat,
)

cdef extern from *:
    const float UNDERFLOW "1e-30f"  # the least slack: it covers values too small for float32

cdef enum:
    TILE_GENES = 6  # by two vectors of nodes makes twelve sums, which stay in registers
    UNSURE = -2  # in place of a node, where float32 cannot tell


cdef struct Gene:
    Status status
    double* values  # zero at the gaps and past the end
    double total, scale  # the sum of the values, and its reciprocal
    Py_ssize_t* gaps
    Py_ssize_t n_gaps


cdef struct Search:
    Py_ssize_t n_nodes, n_vectors, n_times, padded_times
    double* centers  # [node, padded time]
    vfloat* depths  # ceiling - ln c; each rule lays these two out to suit itself
    vfloat* rough_centers
    float relative_error

    # The tile of genes being screened.
    float* rough_rows
    vfloat* costs  # [vector of nodes, gene]
    float slacks[TILE_GENES]  # what the costs may be out by, beyond their relative error

    Gene gene  # the one being looked at in float64
    void* room  # for the rule's own use
    void* memory


cdef inline void* carve(uintptr_t* cursor, Py_ssize_t n_bytes) noexcept nogil:
    cdef uintptr_t start = cursor[0]
    cursor[0] += round_up(n_bytes, VECTOR_BYTES)
    return <void*> start


cdef inline uintptr_t lay_out(Search* search, uintptr_t cursor, Py_ssize_t room) noexcept nogil:
    cdef Py_ssize_t padded = search.padded_times
    search.centers = <double*> carve(&cursor, search.n_nodes * padded * sizeof(double))
    search.depths = <vfloat*> carve(&cursor, search.n_vectors * padded * VECTOR_BYTES)
    search.rough_centers = <vfloat*> carve(&cursor, search.n_vectors * padded * VECTOR_BYTES)
    search.rough_rows = <float*> carve(&cursor, TILE_GENES * padded * sizeof(float))
    search.costs = <vfloat*> carve(&cursor, search.n_vectors * TILE_GENES * VECTOR_BYTES)
    search.gene.values = <double*> carve(&cursor, padded * sizeof(double))
    search.gene.gaps = <Py_ssize_t*> carve(&cursor, padded * sizeof(Py_ssize_t))
    search.room = carve(&cursor, room)
    return cursor


cdef inline bint open_search(
    Search* search, const double* centers, Py_ssize_t n_nodes, Py_ssize_t n_times, Py_ssize_t room
) noexcept nogil:
    """Copy ``centers``, which are positive and sum to one. Return False if out of memory."""
    search.n_nodes, search.n_vectors = n_nodes, round_up(n_nodes, FLOAT_LANES) // FLOAT_LANES
    search.n_times, search.padded_times = n_times, round_up(n_times, FLOAT_LANES)
    search.memory = calloc(lay_out(search, 0, room) + VECTOR_BYTES, 1)
    if not search.memory:
        return False
    lay_out(search, <uintptr_t> search.memory + -(<uintptr_t> search.memory) % VECTOR_BYTES, room)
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


cdef inline Status read_gene(Search* search, const floating* row) noexcept nogil:
    cdef Gene* gene = &search.gene
    cdef Py_ssize_t t, n_gaps = 0, n_times = search.n_times
    cdef Py_ssize_t* gaps = gene.gaps
    gene.status = read_row(row, n_times, gene.values, &gene.total)
    if gene.status == GAPPED:
        for t in range(n_times):
            gaps[n_gaps] = t
            n_gaps += isnan(row[t]) != 0
        if n_gaps == n_times - 1:
            gene.status = EMPTY  # one point has no shape
    gene.n_gaps, gene.scale = n_gaps, 1 / gene.total
    return gene.status


cdef inline void pick_tile(Search* search, Py_ssize_t* nodes) noexcept nogil:
    """From the tile's costs to its nodes, the genes side by side so that none waits."""
    cdef vfloat[TILE_GENES] limits, votes
    cdef const vfloat* costs = search.costs
    cdef Py_ssize_t r, v, node, n_vectors = search.n_vectors, spare = n_vectors * FLOAT_LANES
    for r in range(TILE_GENES):
        limits[r], votes[r] = floats(INFINITY), floats(0)
    for v in range(n_vectors):
        for r in range(TILE_GENES):
            limits[r] = smaller(limits[r], costs[v * TILE_GENES + r])
    for r in range(TILE_GENES):
        limits[r] = limit_above(search, r, lane_min(limits[r]))

    # Each node under the limit votes spare + its number, so a lone vote names the winner, and
    # two add up to more than any one. No branch has to guess where the winner is.
    cdef vfloat ballots = lane_numbers() + floats(spare)
    for v in range(n_vectors):
        for r in range(TILE_GENES):
            votes[r] += if_less(costs[v * TILE_GENES + r], limits[r], ballots, floats(0))
        ballots += floats(FLOAT_LANES)
    for r in range(TILE_GENES):
        node = <Py_ssize_t> lane_sum(votes[r]) - spare
        nodes[r] = node if <size_t> node < <size_t> search.n_nodes else UNSURE


cdef inline Py_ssize_t pick_one(const Search* search, Py_ssize_t r) noexcept nogil:
    """The node of the tile's rth gene, by the shortest chain of steps."""
    cdef vfloat limit = limit_of(search, r)
    cdef Py_ssize_t v, n_close = 0, node = 0
    cdef uint64_t close
    for v in range(search.n_vectors):
        close = lanes_at_most(search.costs[v * TILE_GENES + r], limit)
        n_close += count_bits(close)
        node += (close != 0) * (v * FLOAT_LANES + lowest_bit(close | 1 << FLOAT_LANES))
    return node if n_close == 1 and node < search.n_nodes else UNSURE


cdef inline vfloat limit_of(const Search* search, Py_ssize_t r) noexcept nogil:
    """No centre that costs more than this can be the nearest to the tile's rth gene."""
    cdef vfloat least = search.costs[r]
    cdef Py_ssize_t v
    for v in range(1, search.n_vectors):
        least = smaller(least, search.costs[v * TILE_GENES + r])
    return limit_above(search, r, lane_min(least))


cdef inline vfloat limit_above(const Search* search, Py_ssize_t r, vfloat cost) noexcept nogil:
    return cost * floats(1 + search.relative_error) + floats(search.slacks[r])


cdef inline Py_ssize_t settle(const Search* search, Py_ssize_t r) noexcept nogil:
    """The nearest node to the gene just read, which is the tile's rth; the lowest on a tie."""
    cdef vfloat limit = limit_of(search, r)
    cdef double candidate, least = INFINITY
    cdef Py_ssize_t v, node, winner = 0
    cdef uint64_t close
    for v in range(search.n_vectors):
        close = lanes_at_most(search.costs[v * TILE_GENES + r], limit)
        if not isfinite(lane(limit, 0)):  # float32 can rule out nothing
            close = (1 << FLOAT_LANES) - 1
        while close:
            node = v * FLOAT_LANES + lowest_bit(close)
            close &= close - 1
            candidate = divergence(search, node) if node < search.n_nodes else INFINITY
            if candidate < least:
                least, winner = candidate, node
    return winner


cdef inline double divergence(const Search* search, Py_ssize_t node) noexcept nogil:
    """D(gene||centre) in float64, over the gene's observed points."""
    cdef const double* center = center_of(search, node)
    cdef vdouble g, total = doubles(0), mass = doubles(observed_mass(search, center))
    cdef Py_ssize_t t
    for t from 0 <= t < search.n_times by DOUBLE_LANES:
        g = (<vdouble*> (search.gene.values + t))[0] * doubles(search.gene.scale)
        total += g * log(g * mass / (<vdouble*> (center + t))[0])
    return max(lane_sum(total), 0.0)


cdef inline double observed_mass(const Search* search, const double* center) noexcept nogil:
    """The centre's share of the time points at which the gene is observed."""
    cdef const Gene* gene = &search.gene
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


cdef inline double fill_gaps(Search* search, Py_ssize_t node) noexcept nogil:
    """Give the gene's gaps what the centre expects there, and return the centre's observed mass."""
    cdef Gene* gene = &search.gene
    cdef const double* center = center_of(search, node)
    cdef double mass = observed_mass(search, center)
    cdef Py_ssize_t i
    for i in range(gene.n_gaps):
        gene.values[gene.gaps[i]] = center[gene.gaps[i]] * (gene.total / mass)
    return mass
