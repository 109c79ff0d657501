"""The Kohonen update under KL divergence, online and in batch.

Centres are positive, sum to one and are held in float64. A row with no profile has label -1.
"""

from cpython.pycapsule cimport PyCapsule_New
from cython cimport floating
from libc.math cimport NAN
from libc.stdint cimport int32_t

from infotide._kernels.profiles cimport EMPTY, INVALID, SMALLEST_SHARE
from infotide._kernels.screening cimport (
    fix_centers, free_centers, screen_fixed, screen_moving, store_moving,
)
from infotide._kernels.search cimport (
    TILE_GENES, Gene, Search, center_of, close_search, divergence, observed_mass, open_search,
    pick_nodes, read_gene, unpad,
)
from infotide._kernels.simd cimport DOUBLE_LANES, FLOAT_LANES, doubles, larger, prefetch, vdouble


cdef inline double fill_gaps(const Search* search, Gene* gene, Py_ssize_t node) noexcept nogil:
    """Give the gaps what the centre expects there, and return the centre's observed mass.

    This is an EM step, so a gene pulls no centre away from where it is at that gene's gaps.
    """
    cdef const double* center = center_of(search, node)
    cdef double mass = observed_mass(search, gene, center)
    cdef Py_ssize_t i
    for i in range(gene.n_gaps):
        gene.values[gene.gaps[i]] = center[gene.gaps[i]] * (gene.total / mass)
    return mass


# The online rule.

cdef inline void pull(Search* search, Gene* gene, Py_ssize_t node, double rate) noexcept nogil:
    """c += rate (g - c), and the node's new logs."""
    cdef double mass = fill_gaps(search, gene, node) if gene.n_gaps else 1
    cdef vdouble kept = doubles(1 - rate), gained = doubles(rate * mass * gene.scale), low, high
    cdef vdouble* c = <vdouble*> center_of(search, node)
    cdef const vdouble* x = <vdouble*> gene.values
    cdef Py_ssize_t v, row = <size_t> search.padded_times // FLOAT_LANES
    for v in range(row):
        low = larger(kept * c[2 * v] + gained * x[2 * v], doubles(SMALLEST_SHARE))
        high = larger(kept * c[2 * v + 1] + gained * x[2 * v + 1], doubles(SMALLEST_SHARE))
        c[2 * v], c[2 * v + 1] = low, high
        store_moving(search, node * row + v, low, high)


cdef struct Schedule:
    double rate, rate_decay, neighbor_share, neighbor_fade


cdef int present(
    const floating* rows, const Py_ssize_t* order, Py_ssize_t n_steps, double* centers,
    Py_ssize_t n_nodes, Py_ssize_t n_times, const int32_t* neighbors, Py_ssize_t n_neighbors,
    Schedule now,
) noexcept nogil:
    """Return 0, or -1 at an invalid row, or -2 if out of memory; centres then stay as they were."""
    cdef Py_ssize_t i, j, winner, neighbor
    cdef Search search
    cdef Gene* gene = search.genes
    if not open_search(&search, centers, n_nodes, n_times):
        return -2
    free_centers(&search)
    for i in range(n_steps):
        if order and i + 4 < n_steps:
            for j in range(0, n_times + 7, 8):
                prefetch(rows + order[i + 4] * n_times + j)
        read_gene(rows + (order[i] if order else i) * n_times, n_times, gene)
        if gene.status == INVALID:
            close_search(&search)
            return -1
        if gene.status == EMPTY:
            continue
        screen_moving(&search, gene)
        pick_nodes(&search, gene, 1, &winner)
        pull(&search, gene, winner, now.rate)
        for j in range(n_neighbors if now.neighbor_share > 0 else 0):
            neighbor = neighbors[winner * n_neighbors + j]
            if neighbor >= 0:
                pull(&search, gene, neighbor, now.rate * now.neighbor_share)
        now.rate *= now.rate_decay
        now.neighbor_share -= now.neighbor_fade
    unpad(&search, search.centers, centers)
    close_search(&search)
    return 0


def train_online(
    const floating[:, ::1] X, const Py_ssize_t[::1] order, double[:, ::1] centers,
    const int32_t[:, ::1] neighbors, double rate, double rate_decay, double neighbor_share,
    double neighbor_fade,
):
    """Present the rows that ``order`` lists, moving ``centers`` in place.

    The winner moves by ``rate``, and the nodes in its row of ``neighbors`` (-1 for none) by
    ``neighbor_share`` of that. Each step multiplies the one by ``rate_decay`` and lowers the other
    by ``neighbor_fade``.
    """
    cdef int outcome
    with nogil:
        outcome = present(
            &X[0, 0], &order[0], order.shape[0], &centers[0, 0], centers.shape[0], X.shape[1],
            &neighbors[0, 0], neighbors.shape[1],
            Schedule(rate, rate_decay, neighbor_share, neighbor_fade),
        )
    if outcome:
        raise ValueError("X changed during the fit.") if outcome == -1 else MemoryError()


# The batch rule: the best centre is the mean of its genes, so an epoch sums them by node.

cdef struct Outputs:  # each may be NULL
    int32_t* labels
    double* divergences
    double* errors  # these three by node
    double* largest
    double* farthest


cdef inline void add_gene(
    const Search* search, const Gene* gene, Py_ssize_t node, double weight
) noexcept nogil:
    cdef vdouble* sums = <vdouble*> (search.sums + node * search.padded_times)
    cdef const vdouble* values = <vdouble*> gene.values
    cdef vdouble share = doubles(weight * gene.scale)
    cdef size_t v
    for v in range((<size_t> search.n_times + DOUBLE_LANES - 1) // DOUBLE_LANES):
        sums[v] += share * values[v]


cdef void note_misfit(
    const Search* search, Gene* gene, Py_ssize_t node, double weight, double misfit, Outputs* out
) noexcept nogil:
    cdef Py_ssize_t t
    out.errors[node] += weight * misfit
    if misfit > out.largest[node] and weight > 0:
        out.largest[node] = misfit
        for t in range(search.n_times):
            out.farthest[node * search.n_times + t] = gene.values[t] * gene.scale


cdef Py_ssize_t assign_rows(
    Search* search, const floating* rows, const double* weights, Py_ssize_t n_rows, Outputs* out
) noexcept nogil:
    """Find each row's node and add it to the sums. Return the first invalid row, or -1."""
    cdef Py_ssize_t top, r, height, n_times = search.n_times
    cdef Py_ssize_t[TILE_GENES] nodes
    cdef double[TILE_GENES] misfits
    cdef Gene* genes = search.genes
    cdef double weight
    fix_centers(search)
    for top from 0 <= top < n_rows by TILE_GENES:
        height = min(<Py_ssize_t> TILE_GENES, n_rows - top)
        for r in range(height):
            read_gene(rows + (top + r) * n_times, n_times, &genes[r])
            if genes[r].status == INVALID:
                return top + r
        for r in range(height, TILE_GENES):
            genes[r].status = EMPTY
        screen_fixed(search, height)
        pick_nodes(search, genes, TILE_GENES, nodes)

        for r in range(height if out.errors or out.divergences else 0):
            misfits[r] = divergence(search, &genes[r], nodes[r]) if nodes[r] >= 0 else NAN
            if out.divergences:
                out.divergences[top + r] = misfits[r]
        for r in range(height):
            if out.labels:
                out.labels[top + r] = nodes[r]
            if nodes[r] < 0:
                continue
            weight = weights[top + r] if weights else 1
            if genes[r].n_gaps:
                fill_gaps(search, &genes[r], nodes[r])
            add_gene(search, &genes[r], nodes[r], weight)
            if out.errors:
                note_misfit(search, &genes[r], nodes[r], weight, misfits[r], out)
    return -1


def assign(
    const floating[:, ::1] X, const double[::1] weights, const double[:, ::1] centers,
    int32_t[::1] labels, double[:, ::1] sums, double[::1] errors=None, double[::1] largest=None,
    double[:, ::1] farthest=None,
):
    """Assign the rows to their nearest centres. Return the first invalid row, or -1.

    ``weights`` and ``labels`` may be None. By node, ``sums`` receives the weighted profiles,
    ``errors`` gains the weighted divergences, and ``largest`` and ``farthest`` keep the divergence
    and the profile of the gene that fits worst.
    """
    cdef Search search
    cdef Py_ssize_t invalid
    cdef const double* row_weights = NULL
    cdef Outputs out = Outputs(NULL, NULL, NULL, NULL, NULL)
    if weights is not None:
        row_weights = &weights[0]
    if labels is not None:
        out.labels = &labels[0]
    if errors is not None:
        out.errors, out.largest, out.farthest = &errors[0], &largest[0], &farthest[0, 0]
    if not open_search(&search, &centers[0, 0], centers.shape[0], X.shape[1]):
        raise MemoryError
    with nogil:
        invalid = assign_rows(&search, &X[0, 0], row_weights, X.shape[0], &out)
        unpad(&search, search.sums, &sums[0, 0])
    close_search(&search)
    return invalid


# The C interface; infotide/capi.pxd gives the contract.

cdef int nearest_centers(
    const double* rows, Py_ssize_t n_rows, const double* centers, Py_ssize_t n_nodes,
    Py_ssize_t n_times, int32_t* labels, double* divergences,
) noexcept nogil:
    cdef Search search
    cdef Outputs out = Outputs(labels, divergences, NULL, NULL, NULL)
    if not open_search(&search, centers, n_nodes, n_times):
        return -2
    cdef Py_ssize_t invalid = assign_rows(&search, rows, NULL, n_rows, &out)
    close_search(&search)
    return 0 if invalid < 0 else -1


cdef int kohonen_update(
    const double* rows, Py_ssize_t n_rows, double* centers, Py_ssize_t n_nodes, Py_ssize_t n_times,
    const int32_t* neighbors, Py_ssize_t n_neighbors, double rate, double neighbor_rate,
) noexcept nogil:
    cdef Schedule steady = Schedule(rate, 1, neighbor_rate / rate, 0)
    return present(rows, NULL, n_rows, centers, n_nodes, n_times, neighbors, n_neighbors, steady)


nearest_centers_capsule = PyCapsule_New(<void*> nearest_centers, "nearest_centers", NULL)
kohonen_update_capsule = PyCapsule_New(<void*> kohonen_update, "kohonen_update", NULL)
