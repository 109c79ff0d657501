"""The Kohonen update under KL divergence, online and in batch.

Centres are positive, sum to one and are held in float64. A row with no profile has label -1.
At a gene's gaps it is given what the centre expects there. That is an EM step, so gaps pull no
centre away from where it is.
"""

from cpython.pycapsule cimport PyCapsule_New
from cython cimport floating
from libc.math cimport NAN
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memcpy

from infotide._kernels.arena cimport Arena, take
from infotide._kernels.depths cimport fix_centers
from infotide._kernels.moving cimport (
    Moving, free_centers, place_moving, nearest_moving, store_moving,
)
from infotide._kernels.profiles cimport EMPTY, INVALID, SMALLEST_MASS, SMALLEST_SHARE, Status
from infotide._kernels.screening cimport Screen, place_screen, screen_tile, settle_in_tile
from infotide._kernels.search cimport (
    UNSURE, Gene, Search, center_of, close_search, divergence, fill_gaps, open_search,
    read_gene, unpad,
)
from infotide._kernels.simd cimport (
    DOUBLE_LANES, FLOAT_LANES, doubles, floats, lanes_at_most, larger, load_integers, lowest_bit,
    prefetch, vdouble, vfloat,
)
from infotide._kernels.tiles cimport (
    TILE_GENES, Coder, gene_of, place_coder, memo_bytes, next_tile, open_memo,
    time_of,
)

import numpy as np

MASS_FLOOR = SMALLEST_MASS

cdef enum:  # outcomes
    DONE = 0
    INVALID_ROW = -1
    NO_MEMORY = -2


# The online rule.

cdef inline void pull(
    Search* search, const Moving* moving, Py_ssize_t node, double rate
) noexcept nogil:
    """c += rate (g - c), and the node's new logs."""
    cdef const Gene* gene = &search.gene
    cdef double mass = fill_gaps(search, node) if gene.n_gaps else 1
    cdef vdouble kept = doubles(1 - rate), gained = doubles(rate * mass * gene.scale), low, high
    cdef vdouble* c = <vdouble*> center_of(search, node)
    cdef const vdouble* x = <vdouble*> gene.values
    cdef Py_ssize_t v, row = moving.row
    for v in range(row):
        low = larger(kept * c[2 * v] + gained * x[2 * v], doubles(SMALLEST_SHARE))
        high = larger(kept * c[2 * v + 1] + gained * x[2 * v + 1], doubles(SMALLEST_SHARE))
        c[2 * v], c[2 * v + 1] = low, high
        store_moving(moving, node * row + v, low, high)


cdef struct Schedule:
    double rate, rate_decay, neighbor_share, neighbor_fade


cdef int present(
    const floating* rows, const Py_ssize_t* order, int32_t* winners, Py_ssize_t n_steps,
    double* centers, Py_ssize_t n_nodes, Py_ssize_t n_times, const int32_t* neighbors,
    Py_ssize_t n_neighbors, Schedule now,
) noexcept nogil:
    """Return the outcome. Unless it is DONE, the centres stay as they were.

    ``order`` and ``winners`` may both be NULL, to take the rows as they lie.
    """
    cdef Py_ssize_t i, j, row, winner, neighbor
    cdef Search search
    cdef Moving moving
    cdef Status status
    if not open_search(&search, centers, n_nodes, n_times, place_moving, &moving):
        return NO_MEMORY
    free_centers(&moving, &search)
    for i in range(n_steps):
        if order and i + 4 < n_steps:
            for j in range(0, n_times + 7, 8):
                prefetch(rows + order[i + 4] * n_times + j)
            prefetch(winners + order[i + 4])
        row = order[i] if order else i
        status = read_gene(&search, rows + row * n_times)
        if status == INVALID:
            close_search(&search)
            return INVALID_ROW
        if status == EMPTY:
            continue
        winner = nearest_moving(&moving, &search, winners[row] if order else 0)
        if order:
            winners[row] = winner
        pull(&search, &moving, winner, now.rate)
        for j in range(n_neighbors if now.neighbor_share > 0 else 0):
            neighbor = neighbors[winner * n_neighbors + j]
            if neighbor >= 0:
                pull(&search, &moving, neighbor, now.rate * now.neighbor_share)
        now.rate *= now.rate_decay
        now.neighbor_share -= now.neighbor_fade
    unpad(&search, search.centers, centers)
    close_search(&search)
    return DONE


def train_online(
    const floating[:, ::1] X, const Py_ssize_t[::1] order, int32_t[::1] winners,
    double[:, ::1] centers, const int32_t[:, ::1] neighbors, double rate, double rate_decay,
    double neighbor_share, double neighbor_fade,
):
    """Present the rows that ``order`` lists, moving ``centers`` in place.

    The winner moves by ``rate``, and the nodes in its row of ``neighbors`` (-1 for none) by
    ``neighbor_share`` of that. Each step multiplies the one by ``rate_decay`` and lowers the other
    by ``neighbor_fade``. ``winners`` keeps each row's last winner, which is tried first.
    """
    cdef int outcome
    with nogil:
        outcome = present(
            &X[0, 0], &order[0], &winners[0], order.shape[0], &centers[0, 0], centers.shape[0],
            X.shape[1], &neighbors[0, 0], neighbors.shape[1],
            Schedule(rate, rate_decay, neighbor_share, neighbor_fade),
        )
    if outcome != DONE:
        raise ValueError("X changed during the fit.") if outcome == INVALID_ROW else MemoryError()


# The batch rule: the best centre is the mean of its genes, so an epoch sums them by node.

cdef struct Epoch:
    const double* weights  # by row; any pointer here may be NULL
    int32_t* labels
    double* divergences
    double* sums  # [observed or filled in, node, time]
    double* errors  # these three by node
    double* largest
    double* farthest
    uint8_t* memo
    bint resumes  # labels hold the last epoch's, and only genes that move are summed


cdef struct Move:
    Py_ssize_t row
    int32_t source, target  # nodes, or -1


cdef struct Workspace:
    Screen screen
    Coder coder
    double* sums  # [node, padded time], of the observed values
    double* filled  # likewise, at the gaps
    Move* moves  # they wait a few tiles, while their rows come from memory
    Py_ssize_t n_moves


cdef void place_workspace(void* opaque, Arena* arena, const Search* search) noexcept nogil:
    cdef Workspace* work = <Workspace*> opaque
    place_screen(&work.screen, arena, search)
    place_coder(&work.coder, arena, search)
    work.moves = <Move*> take(arena, 2 * TILE_GENES * sizeof(Move))
    work.sums = <double*> take(arena, search.n_nodes * search.padded_times * sizeof(double))
    work.filled = <double*> take(arena, search.n_nodes * search.padded_times * sizeof(double))


cdef inline void add_gene(const Search* search, double* sums, double weight) noexcept nogil:
    cdef const vdouble* values = <vdouble*> search.gene.values
    cdef vdouble share = doubles(weight * search.gene.scale)
    cdef size_t v
    for v in range((<size_t> search.n_times + DOUBLE_LANES - 1) // DOUBLE_LANES):
        (<vdouble*> sums)[v] += share * values[v]


cdef inline void add_gaps(
    const Search* search, const Workspace* work, const int32_t* nodes, const double* weights
) noexcept nogil:
    """Add weight / observed mass at each gap. Times the centre's share, that is what it expects."""
    cdef double[TILE_GENES] masses
    cdef Py_ssize_t[TILE_GENES] starts
    cdef const int32_t* gaps = work.coder.gaps
    cdef Py_ssize_t i, r, n_gaps = work.coder.n_gaps
    for r in range(TILE_GENES):
        masses[r], starts[r] = 1, max(nodes[r], 0) * search.padded_times
    for i in range(n_gaps):
        masses[gene_of(gaps[i])] -= search.centers[starts[gene_of(gaps[i])] + time_of(gaps[i])]
    for r in range(TILE_GENES):
        masses[r] = (nodes[r] >= 0) / max(masses[r], SMALLEST_SHARE)
    for i in range(n_gaps):
        r = gene_of(gaps[i])
        work.filled[starts[r] + time_of(gaps[i])] += masses[r] * (weights[r] if weights else 1)


cdef void measure(
    Search* search, Epoch* epoch, Py_ssize_t row, Py_ssize_t node, double weight
) noexcept nogil:
    cdef double misfit = divergence(search, node) if node >= 0 else NAN
    cdef const Gene* gene = &search.gene
    cdef Py_ssize_t t
    if epoch.divergences:
        epoch.divergences[row] = misfit
    if epoch.errors and node >= 0 and weight > 0:
        epoch.errors[node] += weight * misfit
        if misfit > epoch.largest[node]:
            epoch.largest[node] = misfit
            fill_gaps(search, node)
            for t in range(search.n_times):
                epoch.farthest[node * search.n_times + t] = gene.values[t] * gene.scale


cdef inline void copy_labels(int32_t* target, const int32_t* source, size_t height) noexcept nogil:
    if height == TILE_GENES:  # a fixed size is copied without a call
        memcpy(target, source, TILE_GENES * sizeof(int32_t))
    else:
        memcpy(target, source, height * sizeof(int32_t))


cdef inline uint64_t lanes_that_differ(const int32_t* nodes, const int32_t* others) noexcept nogil:
    cdef uint64_t lanes = 0
    cdef vfloat step
    cdef Py_ssize_t r
    for r from 0 <= r < TILE_GENES by FLOAT_LANES:
        step = load_integers(nodes + r) - load_integers(others + r)
        lanes |= lanes_at_most(floats(1), step * step) << r
    return lanes


cdef inline void move_gene(
    const Search* search, Workspace* work, Move move, const double* weights
) noexcept nogil:
    """Move the gene just read from one node's sums to another's."""
    cdef double weight = weights[move.row] if weights else 1
    if move.target >= 0:
        add_gene(search, work.sums + move.target * search.padded_times, weight)
    if move.source >= 0:
        add_gene(search, work.sums + move.source * search.padded_times, -weight)


cdef inline void make_moves(
    Search* search, Workspace* work, const floating* rows, const double* weights
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(work.n_moves):
        if read_gene(search, rows + work.moves[i].row * search.n_times) < EMPTY:
            move_gene(search, work, work.moves[i], weights)
    work.n_moves = 0


cdef Py_ssize_t assign_tiles(
    Search* search, Workspace* work, const floating* rows, Py_ssize_t n_rows, Epoch* epoch
) noexcept nogil:
    """Return the first invalid row, or ``n_rows``."""
    cdef Py_ssize_t top, r, t, row, height, n_times = search.n_times
    cdef int32_t[TILE_GENES] nodes, before
    cdef bint measures = epoch.errors or epoch.divergences
    cdef uint64_t present, exact, lanes
    for r in range(TILE_GENES):
        before[r] = -1
    work.n_moves = 0
    for top from 0 <= top < n_rows by TILE_GENES:
        height = min(<Py_ssize_t> TILE_GENES, n_rows - top)
        present = (<uint64_t> 1 << height) - 1
        if epoch.resumes:
            copy_labels(before, epoch.labels + top, height)
        next_tile(&work.coder, rows + top * n_times, n_rows - top)
        exact = screen_tile(&work.screen, &work.coder, search, nodes) & present
        exact = present if measures else exact

        # Genes that only moved can wait; those that need float64 now cannot.
        lanes = lanes_that_differ(nodes, before) & present & ~exact if epoch.sums else 0
        while lanes:
            r, lanes = lowest_bit(lanes), lanes & lanes - 1
            work.moves[work.n_moves] = Move(top + r, before[r], nodes[r])
            work.n_moves += 1
            for t from 0 <= t < min(n_times + 15, 64) by 16:
                prefetch(rows + (top + r) * n_times + min(t, n_times - 1))
        while exact:
            r, exact = lowest_bit(exact), exact & exact - 1
            row = top + r
            if read_gene(search, rows + row * n_times) == INVALID:
                return row
            if search.gene.status == EMPTY:
                nodes[r] = -1
            elif nodes[r] == UNSURE:
                nodes[r] = settle_in_tile(&work.screen, search, r)
            if epoch.sums and nodes[r] != before[r]:
                move_gene(search, work, Move(row, before[r], nodes[r]), epoch.weights)
            if measures:
                measure(search, epoch, row, nodes[r], epoch.weights[row] if epoch.weights else 1)

        if epoch.labels:
            copy_labels(epoch.labels + top, nodes, height)
        if epoch.sums and work.coder.n_gaps:
            add_gaps(search, work, nodes, epoch.weights + top if epoch.weights else NULL)
        if work.n_moves >= TILE_GENES:
            make_moves(search, work, rows, epoch.weights)
    make_moves(search, work, rows, epoch.weights)
    return n_rows


cdef Py_ssize_t run_epoch(
    const floating* rows, Py_ssize_t n_rows, const double* centers, Py_ssize_t n_nodes,
    Py_ssize_t n_times, Epoch* epoch,
) noexcept nogil:
    """Return the first invalid row, or ``n_rows``, or NO_MEMORY."""
    cdef Search search
    cdef Workspace work
    if not open_search(&search, centers, n_nodes, n_times, place_workspace, &work):
        return NO_MEMORY
    open_memo(&work.coder, epoch.memo)
    fix_centers(&work.screen.depths, &work.coder, &search)
    cdef Py_ssize_t cell, n_done = assign_tiles(&search, &work, rows, n_rows, epoch)
    if epoch.sums:
        for cell in range(n_nodes * search.padded_times):
            work.filled[cell] *= search.centers[cell]
        unpad(&search, work.sums, epoch.sums)
        unpad(&search, work.filled, epoch.sums + n_nodes * n_times)
    close_search(&search)
    return n_done


def memo_size(Py_ssize_t n_rows, Py_ssize_t n_times):
    """Return the bytes that `new_memo` takes."""
    return memo_bytes(n_rows, n_times)


def new_memo(Py_ssize_t n_rows, Py_ssize_t n_times):
    """Return a place for `assign` to keep the codes of so many rows."""
    memo = np.empty(memo_bytes(n_rows, n_times), np.uint8)
    memo[0] = False
    return memo


def assign(
    const floating[:, ::1] X, const double[::1] weights, const double[:, ::1] centers,
    int32_t[::1] labels, uint8_t[::1] memo=None, bint resumes=False, double[:, :, ::1] sums=None,
    double[::1] errors=None, double[::1] largest=None, double[:, ::1] farthest=None,
    double[::1] divergences=None,
):
    """Assign the rows to their nearest centres. Return the first invalid row, or -1.

    By node, ``sums`` receives the weighted profiles: first their observed parts, then their filled
    gaps. If the epoch ``resumes`` from ``labels``, the first is the change since those labels.
    ``errors`` gains the weighted divergences, and ``largest`` and ``farthest`` keep the divergence
    and the profile of the gene that fits worst. A ``memo`` speeds up later calls on the same rows.
    All arrays but ``X`` and ``centers`` may be None.
    """
    cdef Epoch epoch = Epoch(NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, resumes)
    cdef Py_ssize_t n_done
    if weights is not None:
        epoch.weights = &weights[0]
    if labels is not None:
        epoch.labels = &labels[0]
    if divergences is not None:
        epoch.divergences = &divergences[0]
    if memo is not None:
        epoch.memo = &memo[0]
    if sums is not None:
        epoch.sums = &sums[0, 0, 0]
    if errors is not None:
        epoch.errors, epoch.largest, epoch.farthest = &errors[0], &largest[0], &farthest[0, 0]
    with nogil:
        n_done = run_epoch(
            &X[0, 0], X.shape[0], &centers[0, 0], centers.shape[0], X.shape[1], &epoch
        )
    if n_done == NO_MEMORY:
        raise MemoryError
    return n_done if n_done < X.shape[0] else -1


# The C interface; infotide/capi.pxd gives the contract.

cdef int nearest_centers(
    const double* rows, Py_ssize_t n_rows, const double* centers, Py_ssize_t n_nodes,
    Py_ssize_t n_times, int32_t* labels, double* divergences,
) noexcept nogil:
    cdef Epoch epoch = Epoch(NULL, labels, divergences, NULL, NULL, NULL, NULL, NULL, False)
    cdef Py_ssize_t n_done = run_epoch(rows, n_rows, centers, n_nodes, n_times, &epoch)
    return DONE if n_done == n_rows else NO_MEMORY if n_done == NO_MEMORY else INVALID_ROW


cdef int kohonen_update(
    const double* rows, Py_ssize_t n_rows, double* centers, Py_ssize_t n_nodes, Py_ssize_t n_times,
    const int32_t* neighbors, Py_ssize_t n_neighbors, double rate, double neighbor_rate,
) noexcept nogil:
    cdef Schedule steady = Schedule(rate, 1, neighbor_rate / rate, 0)
    return present(
        rows, NULL, NULL, n_rows, centers, n_nodes, n_times, neighbors, n_neighbors, steady
    )


nearest_centers_capsule = PyCapsule_New(<void*> nearest_centers, "nearest_centers", NULL)
kohonen_update_capsule = PyCapsule_New(<void*> kohonen_update, "kohonen_update", NULL)
