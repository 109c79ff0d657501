"""The float32 costs of search.pxd, in the layout that suits each rule.

Fixed centres lie across the lanes, as [vector of nodes, time], and a tile of genes shares each
load. Moving centres lie along the lanes, as [node, vector of times], so that one is quick to
rewrite. A gene with gaps also pays ln(the centre's observed mass), which rescales the centre.
"""

from cython cimport floating
from libc.float cimport FLT_EPSILON
from libc.math cimport NAN, isnan
from libc.stdint cimport uint64_t

from infotide._kernels.search cimport TILE_GENES, UNDERFLOW, Search, center_of, limit_above
from infotide._kernels.simd cimport (
    DOUBLE_LANES, FLOAT_LANES, count_bits, doubles, floats, if_less, lane, lane_min, lane_numbers,
    lane_sum, lane_sums, lanes_at_most, larger, load_doubles, log, lowest_bit, narrow, prefetch,
    smaller, vdouble, vfloat,
)


cdef struct Gap:
    Py_ssize_t gene, time


cdef inline void fix_centers(Search* search) noexcept nogil:
    """Lay the centres across the lanes, under a ceiling just above each time point's highest."""
    cdef Py_ssize_t node, t, cell, n_times = search.n_times
    cdef double* peaks = <double*> search.rough_rows  # both free until the first tile
    cdef double* logs = search.gene.values
    cdef const double* center
    for node in range(search.n_nodes):
        center = center_of(search, node)
        for t in range(search.padded_times):
            # The headroom keeps every depth far above the rounding of its float64 log.
            peaks[t] = max(peaks[t], center[t] * 1.000001)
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


cdef inline uint64_t copy_vector(
    const floating* source, Py_ssize_t n_left, float* target
) noexcept nogil:
    """Copy a vector's worth, with zeros for NaN and negative values; return those lanes."""
    cdef vdouble high = doubles(0)
    cdef vfloat values
    if floating is float and n_left >= FLOAT_LANES:
        values = (<const vfloat*> source)[0]
    else:
        if n_left > DOUBLE_LANES:
            high = load_doubles(source + DOUBLE_LANES, n_left - DOUBLE_LANES)
        values = narrow(load_doubles(source, n_left), high)
    (<vfloat*> target)[0] = larger(values, floats(0))
    return lanes_at_most(floats(0), values) ^ ((1 << FLOAT_LANES) - 1)


cdef inline Py_ssize_t load_tile(
    Search* search, const floating* rows, Py_ssize_t n_genes, Gap* gaps
) noexcept nogil:
    """Copy rows in float32, with zeros at the gaps. List the gaps, and return their number.

    A gene with a negative value gets NaN for slack, which leaves it to float64.
    """
    cdef Py_ssize_t r, start, i, n_gaps = 0, n_times = search.n_times, size = n_genes * n_times
    cdef float* rough = search.rough_rows
    cdef uint64_t odd
    cdef double per_time = 1.0 / n_times
    for r in range(TILE_GENES):
        search.slacks[r] = UNDERFLOW
    for start from 0 <= start < size by 64:
        odd = 0
        if start + 64 <= size:  # a fixed count, which unrolls
            for i from 0 <= i < 64 by FLOAT_LANES:
                odd |= copy_vector(rows + start + i, FLOAT_LANES, rough + start + i) << i
                prefetch(rows + start + i + 1024)
        else:
            for i from 0 <= i < size - start by FLOAT_LANES:
                odd |= copy_vector(rows + start + i, size - start - i, rough + start + i) << i
        while odd:
            i = start + lowest_bit(odd)
            odd &= odd - 1
            r = <Py_ssize_t> ((i + 0.5) * per_time)
            gaps[n_gaps] = Gap(r, i - r * n_times)
            if not isnan(rows[i]):
                search.slacks[r] = NAN
            n_gaps += 1
    return n_gaps


cdef inline void screen_tile(Search* search) noexcept nogil:
    cdef Py_ssize_t first
    for first in range(0, search.n_vectors - 1, 2):
        screen_panel(search, first, 2)
    if search.n_vectors % 2:
        screen_panel(search, search.n_vectors - 1, 1)


cdef inline void screen_panel(Search* search, Py_ssize_t first, Py_ssize_t width) noexcept nogil:
    cdef vfloat[2][TILE_GENES] sums
    cdef Py_ssize_t r, c, t, n_times = search.n_times
    cdef const float* rows = search.rough_rows
    cdef const vfloat* depths = search.depths + first * n_times
    cdef vfloat* costs = search.costs + first * TILE_GENES
    for c in range(width):
        for r in range(TILE_GENES):
            sums[c][r] = floats(0)
    for t in range(n_times):
        for r in range(TILE_GENES):
            for c in range(width):
                sums[c][r] += floats(rows[r * n_times + t]) * depths[c * n_times + t]
    for c in range(width):
        for r in range(TILE_GENES):
            costs[c * TILE_GENES + r] = sums[c][r]


cdef inline void allow_for_gaps(
    Search* search, const Gap* gaps, Py_ssize_t n_gaps, vfloat* masses
) noexcept nogil:
    cdef Py_ssize_t r, v, i, t, n_vectors = search.n_vectors, n_times = search.n_times
    cdef Py_ssize_t[TILE_GENES] n_seen
    cdef vfloat[TILE_GENES] totals
    cdef const vfloat* centers = search.rough_centers
    cdef vfloat* costs = search.costs
    cdef vfloat mass, least = floats(1)
    for r in range(TILE_GENES):
        n_seen[r], totals[r] = n_times, floats(0)
    for t from 0 <= t < n_times by FLOAT_LANES:
        for r in range(TILE_GENES):
            mass = (<vfloat*> (search.rough_rows + r * n_times + t))[0]
            totals[r] += if_less(lane_numbers(), floats(n_times - t), mass, floats(0))
    for r in range(TILE_GENES):
        totals[r] = floats(lane_sum(totals[r]))
    for i in range(n_vectors * TILE_GENES):
        masses[i] = floats(1)
    for i in range(n_gaps):
        r, t = gaps[i].gene, gaps[i].time
        n_seen[r] -= 1
        for v in range(n_vectors):
            masses[v * TILE_GENES + r] -= centers[v * n_times + t]
    for v in range(n_vectors):
        for r in range(TILE_GENES):
            mass = larger(masses[v * TILE_GENES + r], floats(1e-15))
            least = smaller(least, mass)
            costs[v * TILE_GENES + r] += totals[r] * log(mass)
    # A mass has an absolute error, which its log magnifies by 1 / mass.
    cdef vfloat error = floats(search.relative_error) * (floats(3) / lane_min(least) - floats(2))
    for r in range(TILE_GENES):
        search.slacks[r] += <float> lane(totals[r] * error, 0) if n_seen[r] > 1 else NAN


cdef inline bint stays(const Search* search, Py_ssize_t r, size_t node) noexcept nogil:
    """Whether no other node can be as near to the tile's rth gene. Quicker than picking anew."""
    cdef const vfloat* costs = search.costs + r
    cdef float cost = (<float*> (costs + node // FLOAT_LANES * TILE_GENES))[node % FLOAT_LANES]
    cdef vfloat limit = limit_above(search, r, floats(cost))
    cdef Py_ssize_t v, n_close = 0
    for v in range(search.n_vectors):
        n_close += count_bits(lanes_at_most(costs[v * TILE_GENES], limit))
    return n_close == 1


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


cdef inline void screen_moving(Search* search) noexcept nogil:
    """Screen the gene just read, as the first of a tile."""
    cdef Py_ssize_t v, t, padded = search.padded_times, row = <size_t> padded // FLOAT_LANES
    cdef vfloat* costs = search.costs
    cdef vfloat* rough = <vfloat*> search.rough_rows
    cdef const vfloat* depths = search.depths
    cdef const vdouble* values = <vdouble*> search.gene.values
    cdef double total = search.gene.total
    for v in range(row):
        rough[v] = narrow(values[2 * v], values[2 * v + 1])
    for v in range(search.n_vectors):
        costs[v * TILE_GENES] = dot_moving(depths + v * padded, rough, row)
    search.slacks[0] = UNDERFLOW + 2 * FLT_EPSILON * total  # centres are rounded before their logs
    if not search.gene.n_gaps:
        return

    cdef float* observed = search.rough_rows + padded
    cdef vfloat shift, least = floats(0)
    for t in range(search.n_times):
        observed[t] = 1
    for t in range(search.gene.n_gaps):
        observed[search.gene.gaps[t]] = 0
    for v in range(search.n_vectors):
        shift = log(dot_moving(search.rough_centers + v * padded, <vfloat*> observed, row))
        least = smaller(least, shift)
        costs[v * TILE_GENES] += floats(total) * shift
    search.slacks[0] += lane(floats(total), 0) * search.relative_error * (
        1 - 2 * lane(lane_min(least), 0)
    )
