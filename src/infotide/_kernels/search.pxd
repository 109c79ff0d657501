"""The centres and one gene in float64, where the nearest centre is settled.

D(g||c) = -H(g) - g . ln c, so the nearest centre is the arg-max of a dot product. Each rule first
screens all centres in low precision, with a bound on its error: screening.pxd for fixed centres and
moving.pxd for moving ones. Only those within that bound of the best are compared again here.
"""

from cython cimport floating
from libc.math cimport INFINITY, isnan
from libc.stdint cimport uintptr_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

from infotide._kernels.arena cimport CACHE_LINE, Arena, take
from infotide._kernels.profiles cimport EMPTY, GAPPED, SMALLEST_MASS, Status, read_row
from infotide._kernels.simd cimport (
    DOUBLE_LANES, FLOAT_LANES, doubles, lane, lane_sum, log, round_up, vdouble,
)

cdef extern from *:
    const double TIE "1e-15"

cdef enum:
    UNSURE = -2  # in place of a node, where the screen cannot tell


cdef struct Gene:
    Status status
    double* values  # zero at the gaps and past the end
    double total, scale  # the sum of the values, and its reciprocal
    Py_ssize_t* gaps
    Py_ssize_t n_gaps


cdef struct Search:
    Py_ssize_t n_nodes, n_times, padded_times
    double* centers  # [node, padded time]
    double* logs  # likewise
    Py_ssize_t* close  # the nodes being settled
    Gene gene
    void* memory


ctypedef void (*Layout)(void* screen, Arena* arena, const Search* search) noexcept nogil


cdef inline void place_search(Search* search, Arena* arena) noexcept nogil:
    cdef Py_ssize_t padded = search.padded_times
    search.centers = <double*> take(arena, search.n_nodes * padded * sizeof(double))
    search.logs = <double*> take(arena, search.n_nodes * padded * sizeof(double))
    search.close = <Py_ssize_t*> take(arena, search.n_nodes * sizeof(Py_ssize_t))
    search.gene.values = <double*> take(arena, padded * sizeof(double))
    search.gene.gaps = <Py_ssize_t*> take(arena, padded * sizeof(Py_ssize_t))


cdef inline bint open_search(
    Search* search, const double* centers, Py_ssize_t n_nodes, Py_ssize_t n_times,
    Layout place_screen, void* screen,
) noexcept nogil:
    """Copy ``centers``, which are positive and sum to one. Return False if out of memory.

    The arrays of the search and of its ``screen`` start as zeros.
    """
    search.n_nodes, search.n_times = n_nodes, n_times
    search.padded_times = round_up(n_times, FLOAT_LANES)
    cdef Arena arena = Arena(NULL, 0)
    place_search(search, &arena)
    place_screen(screen, &arena, search)
    search.memory = calloc(arena.n_taken + CACHE_LINE, 1)
    if not search.memory:
        return False
    arena = Arena(<char*> search.memory + -(<uintptr_t> search.memory) % CACHE_LINE, 0)
    place_search(search, &arena)
    place_screen(screen, &arena, search)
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


cdef inline double* logs_of(const Search* search, Py_ssize_t node) noexcept nogil:
    return search.logs + node * search.padded_times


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


cdef inline double dot(const double* a, const double* b, Py_ssize_t n_times) noexcept nogil:
    """The product of two padded rows."""
    cdef vdouble total = doubles(0)
    cdef Py_ssize_t t
    for t from 0 <= t < n_times by DOUBLE_LANES:
        total += (<vdouble*> (a + t))[0] * (<vdouble*> (b + t))[0]
    return lane_sum(total)


cdef inline void take_logs(const double* values, Py_ssize_t n_times, double* logs) noexcept nogil:
    cdef Py_ssize_t t
    for t from 0 <= t < n_times by DOUBLE_LANES:
        (<vdouble*> (logs + t))[0] = log((<vdouble*> (values + t))[0])


cdef inline Py_ssize_t list_close(
    const Search* search, Py_ssize_t n_close, Py_ssize_t start, Py_ssize_t stop,
    const float* costs, Py_ssize_t stride, float limit,
) noexcept nogil:
    """Add to ``close`` the nodes of a range that cost no more than ``limit``; return its length.

    A limit of NaN rules out none.
    """
    cdef Py_ssize_t node
    cdef Py_ssize_t* close = search.close
    for node in range(start, stop):
        close[n_close] = node
        n_close += not costs[node * stride] > limit
    return n_close


cdef inline Py_ssize_t settle(const Search* search, Py_ssize_t n_close, bint moving) noexcept nogil:
    """The nearest node to the gene just read, of those listed in ``close``.

    The lowest wins a tie, which includes one that rounding would break: that differs between
    instruction sets. ``moving`` centres need new logs.
    """
    cdef double cost, least = INFINITY
    cdef Py_ssize_t i, node, winner = 0
    for i in range(n_close):
        node = search.close[i]
        if moving:
            take_logs(center_of(search, node), search.n_times, logs_of(search, node))
        cost = -dot(search.gene.values, logs_of(search, node), search.n_times) * search.gene.scale
        if search.gene.n_gaps:
            cost += lane(log(doubles(rescaling(search, node))), 0)
        winner = node if cost < least else winner
        least = min(least, cost - TIE * (1 + cost))
    return winner


cdef inline double divergence(const Search* search, Py_ssize_t node) noexcept nogil:
    """D(gene||centre), over the gene's observed points."""
    cdef const double* logs = logs_of(search, node)
    cdef vdouble g, total = doubles(0)
    cdef double mass = rescaling(search, node)
    cdef Py_ssize_t t
    for t from 0 <= t < search.n_times by DOUBLE_LANES:
        g = (<vdouble*> (search.gene.values + t))[0]
        total += g * (log(g * doubles(search.gene.scale * mass)) - (<vdouble*> (logs + t))[0])
    return max(lane_sum(total) * search.gene.scale, 0.0)


cdef inline double rescaling(const Search* search, Py_ssize_t node) noexcept nogil:
    """What the centre is divided by, to be compared over the gene's observed points."""
    return max(observed_mass(search, center_of(search, node)), SMALLEST_MASS)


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
