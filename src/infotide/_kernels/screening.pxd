"""The float32 costs of search.pxd, in the layout that suits each rule.

Fixed centres lie across the lanes, as [vector of nodes, time], and six genes share each load.
Moving centres lie along the lanes, as [node, vector of times], so that one is quick to rewrite.
A gene with gaps also pays ln(the centre's observed mass), which rescales the centre.
"""

from libc.float cimport FLT_EPSILON

from infotide._kernels.search cimport TILE_GENES, Gene, Search, center_of, copy_roughly
from infotide._kernels.simd cimport (
    DOUBLE_LANES, FLOAT_LANES, floats, lane, lane_min, lane_sums, larger, log, narrow, smaller,
    vdouble, vfloat,
)


cdef inline void fix_centers(Search* search) noexcept nogil:
    """Lay the centres across the lanes, under a ceiling of each time point's highest."""
    cdef Py_ssize_t node, t, cell, n_times = search.n_times
    cdef double* peaks = search.scratch
    cdef double* logs = search.genes[0].values
    cdef const double* center
    for node in range(search.n_nodes):
        center = center_of(search, node)
        for t in range(search.padded_times):
            peaks[t] = max(peaks[t], center[t])
    for node in range(search.n_vectors * FLOAT_LANES):
        center = center_of(search, min(node, search.n_nodes - 1))
        for t from 0 <= t < n_times by DOUBLE_LANES:
            (<vdouble*> (logs + t))[0] = log(
                (<vdouble*> (peaks + t))[0] / (<vdouble*> (center + t))[0]
            )
        cell = node // FLOAT_LANES * n_times * FLOAT_LANES + node % FLOAT_LANES
        for t in range(n_times):
            # Spare lanes cost too much ever to win.
            (<float*> (search.depths + t))[cell] = logs[t] if node < search.n_nodes else 1e10
            (<float*> (search.rough_centers + t))[cell] = center[t]


cdef inline void screen_fixed(Search* search, Py_ssize_t n_genes) noexcept nogil:
    cdef Py_ssize_t first, r
    for first in range(0, search.n_vectors - 1, 2):
        screen_panel(search, first, 2)
    if search.n_vectors % 2:
        screen_panel(search, search.n_vectors - 1, 1)
    for r in range(n_genes):
        search.genes[r].slack = 1e-13 * search.genes[r].total  # for the float64 logs
        if search.genes[r].n_gaps:
            subtract_gaps(search, &search.genes[r])


cdef inline void screen_panel(Search* search, Py_ssize_t first, Py_ssize_t width) noexcept nogil:
    cdef vfloat[2][TILE_GENES] sums
    cdef const vfloat* depths = search.depths + first * search.n_times
    cdef vfloat* costs = search.genes[0].costs + first * TILE_GENES
    cdef const Gene* genes = search.genes
    cdef Py_ssize_t r, c, t, n_times = search.n_times
    for c in range(width):
        for r in range(TILE_GENES):
            sums[c][r] = floats(0)
    for t in range(n_times):
        for r in range(TILE_GENES):
            for c in range(width):
                sums[c][r] += floats(genes[r].rough_values[t]) * depths[c * n_times + t]
    for c in range(width):
        for r in range(TILE_GENES):
            costs[c * TILE_GENES + r] = sums[c][r]


cdef inline void subtract_gaps(const Search* search, Gene* gene) noexcept nogil:
    cdef Py_ssize_t v, i, n_vectors = search.n_vectors, n_times = search.n_times
    cdef Py_ssize_t n_gaps = gene.n_gaps
    cdef const Py_ssize_t* gaps = gene.gaps
    cdef const vfloat* centers = search.rough_centers
    cdef vfloat* costs = gene.costs
    cdef vfloat mass, least = floats(1), total = floats(gene.total)
    for v in range(n_vectors):
        mass = floats(1)
        for i in range(n_gaps):
            mass -= centers[v * n_times + gaps[i]]
        mass = larger(mass, floats(1e-15))
        least = smaller(least, mass)
        costs[v * TILE_GENES] += total * log(mass)
    # The mass has an absolute error, which its log magnifies by 1 / mass.
    gene.slack = gene.total * search.relative_error * (3 / lane(lane_min(least), 0) - 2)


cdef inline void store_moving(
    Search* search, Py_ssize_t v, vdouble low, vdouble high
) noexcept nogil:
    """Set vector ``v`` of the moving centres. A ceiling of zero holds wherever they go."""
    cdef vfloat rough = narrow(low, high)
    search.rough_centers[v], search.depths[v] = rough, -log(rough)


cdef inline void free_centers(Search* search) noexcept nogil:
    """Lay the centres along the lanes."""
    cdef Py_ssize_t v, row = search.padded_times // FLOAT_LANES
    cdef const vdouble* centers = <vdouble*> search.centers
    for v in range(search.n_nodes * row):
        store_moving(search, v, centers[2 * v], centers[2 * v + 1])
    for v in range(search.n_nodes * row, search.n_vectors * search.padded_times):
        search.depths[v], search.rough_centers[v] = floats(1e10), floats(1)


cdef inline vfloat dot_moving(
    const vfloat* table, const vfloat* values, Py_ssize_t row
) noexcept nogil:
    """The products of ``values`` with a vector's worth of rows of ``table``."""
    cdef vfloat[FLOAT_LANES] sums
    cdef Py_ssize_t node, v
    for node in range(FLOAT_LANES):
        sums[node] = values[0] * table[node * row]
    for v in range(1, row):
        for node in range(FLOAT_LANES):
            sums[node] += values[v] * table[node * row + v]
    return lane_sums(sums)


cdef inline void screen_moving(Search* search, Gene* gene) noexcept nogil:
    cdef Py_ssize_t v, t, padded = search.padded_times, row = <size_t> padded // FLOAT_LANES
    cdef vfloat* costs = gene.costs
    cdef vfloat* rough = <vfloat*> gene.rough_copy
    cdef const vfloat* depths = search.depths
    if gene.rough_values != gene.rough_copy:
        copy_roughly(gene, search.n_times)
    for v in range(search.n_vectors):
        costs[v * TILE_GENES] = dot_moving(depths + v * padded, rough, row)
    gene.slack = 2 * FLT_EPSILON * gene.total  # for rounding the centres before their logs
    if not gene.n_gaps:
        return

    cdef float* observed = <float*> search.scratch
    cdef vfloat shift, least = floats(0)
    for t in range(search.n_times):
        observed[t] = 1
    for t in range(gene.n_gaps):
        observed[gene.gaps[t]] = 0
    for v in range(search.n_vectors):
        shift = log(dot_moving(search.rough_centers + v * padded, <vfloat*> observed, row))
        least = smaller(least, shift)
        costs[v * TILE_GENES] += floats(gene.total) * shift
    gene.slack = gene.total * search.relative_error * (1 - 2 * lane(lane_min(least), 0))
