"""Fixed centres, rounded to 16 bits for the batch rule's screen.

The nearest centre has the least cost g . d, with depths d = ln(m / c) below a typical centre m.
Because g sums to one, any reference r that sums to less gives the same cost as

    (g - r) . (d + r . d / (1 - sum r)).

With r just under m, both factors are as small as the profiles are flat, so the error of rounding
them is a known small share of the costs' spread.
"""

from libc.float cimport FLT_EPSILON
from libc.math cimport M_SQRT2, exp, fabs, log, sqrt

from infotide._kernels.arena cimport Arena, take
from infotide._kernels.search cimport Search, center_of, dot, logs_of, take_logs
from infotide._kernels.simd cimport FLOAT_LANES, coarse, coarsen, round_up, vfloat
from infotide._kernels.tiles cimport LENGTH, Coder

cdef enum:
    TILE_NODES = 4  # by two vectors of genes makes eight sums, which stay in registers
    FAR = 3  # times the typical length: such a centre gets its own scale, to spare the others'


cdef struct Depths:
    Py_ssize_t n_nodes, n_vectors
    coarse* rounded  # [tile of nodes, pair of times, node, time]
    float scale  # units in a nat
    float* stretches  # by node, how much coarser its own units are
    bint* has_far  # by tile of nodes
    float error, error_by_scale  # of a cost: the first, plus the second times the gene's scale
    float* ballots

    # For gaps: the centres times sqrt 2, as [vector of nodes, time]. Shares subtract exactly.
    bint has_shares
    vfloat* shares
    vfloat* remainders

    double* exact  # [node, padded time]
    double* sizes  # by node
    double* typical
    double* typical_logs


cdef inline void place_depths(Depths* depths, Arena* arena, const Search* search) noexcept nogil:
    cdef Py_ssize_t times = search.padded_times, nodes = round_up(search.n_nodes, FLOAT_LANES)
    depths.n_nodes, depths.n_vectors = search.n_nodes, nodes // FLOAT_LANES
    depths.has_shares = False
    depths.rounded = <coarse*> take(arena, nodes * times * sizeof(coarse))
    depths.stretches = <float*> take(arena, nodes * sizeof(float))
    depths.has_far = <bint*> take(arena, nodes // TILE_NODES * sizeof(bint))
    depths.ballots = <float*> take(arena, nodes * sizeof(float))
    depths.shares = <vfloat*> take(arena, nodes * times * sizeof(float))
    depths.remainders = <vfloat*> take(arena, nodes * times * sizeof(float))
    depths.exact = <double*> take(arena, search.n_nodes * times * sizeof(double))
    depths.sizes = <double*> take(arena, search.n_nodes * sizeof(double))
    depths.typical = <double*> take(arena, times * sizeof(double))
    depths.typical_logs = <double*> take(arena, times * sizeof(double))


cdef inline void fix_centers(Depths* depths, Coder* coder, Search* search) noexcept nogil:
    """Round the centres about the genes' reference, or about a new one if it no longer suits."""
    cdef Py_ssize_t node, t
    for node in range(search.n_nodes):
        take_logs(center_of(search, node), search.n_times, logs_of(search, node))
    cdef double divergence = average_centers(depths, search, 1)
    divergence = average_centers(depths, search, divergence)

    # Falling short of m by the centres' spread keeps both factors shortest.
    cdef double spread = min(sqrt(divergence), 1.0), rest = 1
    for t in range(search.n_times if coder.is_written else 0):
        rest -= coder.reference[t]
    coder.is_written &= 0.5 * spread < rest < 2 * spread
    if not coder.is_written:
        for t in range(search.padded_times):
            coder.reference[t] = (1 - spread) * depths.typical[t] if t < search.n_times else 0
    lift_depths(depths, search, coder.reference)
    round_centers(depths, search)


cdef inline double geometric_mean(const double* values, Py_ssize_t size) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(size):
        total += log(values[i])
    return exp(total / size)


cdef inline double average_centers(
    Depths* depths, const Search* search, double usual
) noexcept nogil:
    """Set m to a mean in which centres count little if they lay far beyond the ``usual``
    divergence from the last m. Return the usual divergence from this one.
    """
    cdef Py_ssize_t node, t, n_times = search.n_times
    cdef double* typical = depths.typical
    cdef double weight, total = 0
    for t in range(n_times):
        typical[t] = 0
    for node in range(search.n_nodes):
        weight = 1 / (usual + depths.sizes[node])
        total += weight
        for t in range(n_times):
            typical[t] += weight * center_of(search, node)[t]
    for t in range(n_times):
        typical[t] /= total
    take_logs(typical, n_times, depths.typical_logs)
    total = dot(typical, depths.typical_logs, n_times)
    for node in range(search.n_nodes):
        depths.sizes[node] = max(total - dot(typical, logs_of(search, node), n_times), 1e-8)
    return geometric_mean(depths.sizes, search.n_nodes)


cdef inline void lift_depths(
    Depths* depths, const Search* search, const float* reference
) noexcept nogil:
    """Work out d + r . d / (1 - sum r), and choose the scales."""
    cdef Py_ssize_t node, t, n_times = search.n_times
    cdef double* exact_reference = depths.typical
    cdef double* exact
    cdef double lift, size, rest = 1, largest = 0
    for t in range(n_times):
        exact_reference[t] = reference[t]
        rest -= reference[t]
    for node in range(search.n_nodes):
        exact = depths.exact + node * search.padded_times
        for t in range(n_times):
            exact[t] = depths.typical_logs[t] - logs_of(search, node)[t]
        lift = dot(exact_reference, exact, n_times) / rest
        for t in range(n_times):
            exact[t] += lift
        # At a size of LENGTH each element fits 16 bits, and a product 31.
        size = sqrt(dot(exact, exact, n_times)) / 2
        for t in range(n_times):
            size = max(size, fabs(exact[t]))
        depths.sizes[node] = size + 1e-7  # which covers the rounding of the logs

    size = FAR * geometric_mean(depths.sizes, search.n_nodes)
    for node in range(search.n_nodes):
        largest = max(largest, min(depths.sizes[node], size))
    depths.scale = LENGTH / largest
    for node in range(search.n_nodes):
        depths.stretches[node] = max(depths.sizes[node] / largest, 1.0)
        depths.has_far[node // TILE_NODES] |= depths.stretches[node] > 1

    # Each factor is out by at most a half in each element, and g by float32's rounding.
    cdef double relative = (n_times + 16) * FLT_EPSILON * LENGTH
    depths.error = 0.505 * sqrt(n_times) * 3 * LENGTH + relative * LENGTH
    depths.error_by_scale = relative * sqrt(dot(exact_reference, exact_reference, n_times))


cdef inline void round_centers(Depths* depths, const Search* search) noexcept nogil:
    cdef Py_ssize_t node, source, t, n_times = search.n_times
    cdef const double* exact
    cdef coarse* rounded
    cdef double scale
    for node in range(round_up(search.n_nodes, TILE_NODES)):
        source = min(node, search.n_nodes - 1)  # a spare node repeats the last, and has no vote
        depths.ballots[node] = search.n_nodes + node if node == source else 0
        depths.stretches[node] = depths.stretches[source]
        exact = depths.exact + source * search.padded_times
        scale = <double> depths.scale / depths.stretches[node]
        rounded = depths.rounded + (node - node % TILE_NODES) * round_up(n_times, 2)
        rounded += 2 * (node % TILE_NODES)
        for t from 0 <= t < n_times by 2:
            rounded[t * TILE_NODES] = coarsen(exact[t] * scale)
            rounded[t * TILE_NODES + 1] = coarsen(exact[t + 1] * scale)


cdef inline void split_shares(Depths* depths, const Search* search) noexcept nogil:
    cdef Py_ssize_t node, t, cell, n_times = search.n_times
    cdef double share, whole
    depths.has_shares = True
    for node in range(round_up(search.n_nodes, TILE_NODES)):
        for t in range(n_times):
            share = <float> M_SQRT2 * center_of(search, min(node, search.n_nodes - 1))[t]
            whole = <int> (share / FLT_EPSILON) * <double> FLT_EPSILON
            cell = (node // FLOAT_LANES * n_times + t) * FLOAT_LANES + node % FLOAT_LANES
            (<float*> depths.shares)[cell] = whole
            (<float*> depths.remainders)[cell] = share - whole
