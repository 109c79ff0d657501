"""The Kohonen update under KL divergence, online and in batch.

Centres are positive, sum to one and are held in float64. A row with no profile has label -1.
"""

from cython cimport floating
from libc.math cimport NAN
from libc.stdint cimport int32_t

from infotide._kernels.profiles cimport EMPTY, INVALID, SMALLEST_SHARE
from infotide._kernels.search cimport (
    TILE_GENES, Gene, Search, cell, center_of, close_search, divergence, nearest_node,
    observed_mass, open_search, read_gene, screen_first_gene, screen_tile,
)
from infotide._kernels.simd cimport (
    DOUBLE_LANES, FLOAT_LANES, doubles, larger, log, round_up, store_floats, vdouble, vfloat,
)


cdef inline double fill_gaps(const Search* search, Gene* gene, Py_ssize_t node) noexcept nogil:
    """Give the gaps what the centre expects there, and return the centre's observed mass.

    This is an EM step, so a gene pulls no centre away from where it is at that gene's gaps.
    """
    cdef const double* center = center_of(search, node)
    cdef double mass = observed_mass(search, gene, center)
    cdef Py_ssize_t i
    for i in range(gene.n_gaps):
        gene.shares[gene.gaps[i]] = center[gene.gaps[i]] / mass
    return mass


# The online rule.

cdef inline void pull(Search* search, Gene* gene, Py_ssize_t node, double rate) noexcept nogil:
    """c += rate (g - c), and then the node's new logs."""
    cdef double* center = center_of(search, node)
    cdef vdouble c, mass = doubles(fill_gaps(search, gene, node) if gene.n_gaps else 1)
    cdef Py_ssize_t t
    for t from 0 <= t < search.n_times by DOUBLE_LANES:
        c = (<vdouble*> (center + t))[0]
        c += doubles(rate) * (mass * (<vdouble*> (gene.shares + t))[0] - c)
        (<vdouble*> (center + t))[0] = larger(c, doubles(SMALLEST_SHARE))

    cdef float* rough = <float*> search.scratch
    cdef float* depth = rough + search.padded_times
    for t from 0 <= t < search.n_times by DOUBLE_LANES:
        store_floats(rough + t, (<vdouble*> (center + t))[0])
    for t from 0 <= t < search.n_times by FLOAT_LANES:
        (<vfloat*> (depth + t))[0] = -log((<vfloat*> (rough + t))[0])
    cdef float* depths = cell(search, search.depths, node, 0)
    cdef float* roughs = cell(search, search.rough_centers, node, 0)
    for t in range(search.n_times):
        depths[t * FLOAT_LANES] = depth[t]
        roughs[t * FLOAT_LANES] = rough[t]


def train_online(
    const floating[:, ::1] X, double[:, ::1] centers, const int32_t[:, ::1] neighbors,
    double rate, double rate_decay, double neighbor_share, double neighbor_fade,
):
    """Present the rows in order, moving ``centers`` in place.

    The winner moves by ``rate``, and the nodes in its row of ``neighbors`` (-1 for none) by
    ``neighbor_share`` of that. Each step multiplies the one by ``rate_decay`` and lowers the other
    by ``neighbor_fade``.
    """
    cdef Py_ssize_t i, j, winner, n_times = X.shape[1]
    cdef Search search
    cdef Gene* gene = &search.genes[0]
    if not open_search(&search, &centers[0, 0], centers.shape[0], n_times, True):
        raise MemoryError
    with nogil:
        for i in range(X.shape[0]):
            read_gene(&X[i, 0], n_times, gene)
            if gene.status >= EMPTY:
                continue
            screen_first_gene(&search)
            winner = nearest_node(&search, gene)
            pull(&search, gene, winner, rate)
            for j in range(neighbors.shape[1] if neighbor_share > 0 else 0):
                if neighbors[winner, j] >= 0:
                    pull(&search, gene, neighbors[winner, j], rate * neighbor_share)
            rate *= rate_decay
            neighbor_share -= neighbor_fade
        for i in range(centers.shape[0]):
            for j in range(n_times):
                centers[i, j] = center_of(&search, i)[j]
    close_search(&search)


# The batch rule: the best centre is the mean of its genes, so an epoch sums them by node.

cdef struct Outputs:  # each may be NULL
    int32_t* labels
    double* divergences
    double* sums  # [node, padded time]
    double* errors
    double* largest
    double* farthest  # [node, time]


cdef inline void tally(
    const Search* search, Gene* gene, Py_ssize_t node, double weight, Py_ssize_t i, Outputs* out
) noexcept nogil:
    cdef Py_ssize_t t
    cdef double misfit = divergence(search, gene, node) if out.errors or out.divergences else 0
    if out.divergences:
        out.divergences[i] = misfit
    if gene.n_gaps:
        fill_gaps(search, gene, node)
    if out.sums:
        for t from 0 <= t < search.n_times by DOUBLE_LANES:
            (<vdouble*> (out.sums + node * search.padded_times + t))[0] += (
                doubles(weight) * (<vdouble*> (gene.shares + t))[0]
            )
    if out.errors:
        out.errors[node] += weight * misfit
        if misfit > out.largest[node] and weight > 0:
            out.largest[node] = misfit
            for t in range(search.n_times):
                out.farthest[node * search.n_times + t] = gene.shares[t]


cdef Py_ssize_t assign_rows(
    Search* search, const floating* rows, const double* weights, Py_ssize_t n_rows, Outputs* out
) noexcept nogil:
    """Find each row's node and add it to the outputs. Return the first invalid row, or -1."""
    cdef Py_ssize_t top, r, i, height, n_times = search.n_times
    cdef Py_ssize_t[TILE_GENES] nodes
    cdef Gene* gene
    for top from 0 <= top < n_rows by TILE_GENES:
        height = min(<Py_ssize_t> TILE_GENES, n_rows - top)
        for r in range(height):
            read_gene(rows + (top + r) * n_times, n_times, &search.genes[r])
            if search.genes[r].status == INVALID:
                return top + r
        screen_tile(search)
        for r in range(height):
            gene = &search.genes[r]
            nodes[r] = nearest_node(search, gene) if gene.status < EMPTY else -1
        for r in range(height):
            i = top + r
            if out.labels:
                out.labels[i] = nodes[r]
            if nodes[r] >= 0:
                tally(search, &search.genes[r], nodes[r], weights[i] if weights else 1, i, out)
            elif out.divergences:
                out.divergences[i] = NAN
    return -1


def assign(
    const floating[:, ::1] X, const double[::1] weights, const double[:, ::1] centers,
    int32_t[::1] labels, double[:, ::1] sums, double[::1] errors=None, double[::1] largest=None,
    double[:, ::1] farthest=None,
):
    """Assign the rows to their nearest centres. Return the first invalid row, or -1.

    ``weights`` and each output may be None. By node, ``sums`` gains the weighted profiles and
    ``errors`` the weighted divergences; with ``errors``, ``largest`` and ``farthest`` keep the
    divergence and the profile of the gene that fits worst. ``sums`` is `padded` in time.
    """
    cdef Search search
    cdef Py_ssize_t invalid
    cdef const double* row_weights = NULL
    cdef Outputs out = Outputs(NULL, NULL, NULL, NULL, NULL, NULL)
    if weights is not None:
        row_weights = &weights[0]
    if labels is not None:
        out.labels = &labels[0]
    if sums is not None:
        out.sums = &sums[0, 0]
    if errors is not None:
        out.errors, out.largest, out.farthest = &errors[0], &largest[0], &farthest[0, 0]
    if not open_search(&search, &centers[0, 0], centers.shape[0], X.shape[1], False):
        raise MemoryError
    with nogil:
        invalid = assign_rows(&search, &X[0, 0], row_weights, X.shape[0], &out)
    close_search(&search)
    return invalid


def padded(Py_ssize_t n_times):
    """Return the width of a row of sums."""
    return round_up(n_times, FLOAT_LANES)
