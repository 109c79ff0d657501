"""Mutual information as the sum of quarter-box entropy variations over a quadtree of ranks.

An observation's code is its mid-rank as a 16-bit fraction, so bit k of the code tells its half at
level k of the tree, and equal values are never parted. Sums are in fixed point: they are exact, so
neither the order of rows, nor of the arguments, nor the instruction set changes a result.
"""

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport INFINITY, M_PI, NAN, erfc, exp, expm1, fabs, llround, log, sqrt
from libc.stdint cimport int16_t, int32_t, int64_t, uint16_t, uint32_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from infotide._kernels.ranking cimport Keyed, bit_length, rank_values

import numpy as np

include "quarterbox_tables.pxi"
include "quarterbox_columns.pxi"

cdef enum:
    FEW_ROWS = 1_000  # under this, variation is hard to see, so the tree goes one level further
    MANY_ROWS = 10_000  # from this on, one tree is steady enough
    THIRD = 0x5555  # a shift by thirds lines up with no cut at any level


cdef struct Level:
    int64_t variation  # rows x nats, in fixed point, times FULL_WEIGHT
    int64_t noise  # degrees of freedom, times the squared weights


cdef inline void add_box(
    Level* level, int64_t low_low, int64_t low_high, int64_t high_low, int64_t high_high,
    const Cut* x, const Cut* y,
) noexcept nogil:
    """Add the entropy variation of one box, given the counts in its quarters.

    That is sum_i n_i ln(n_i / (n share_i)), with the digamma function for the logarithm, which
    removes the bias of counting but for a remainder that is tabled.
    """
    cdef int64_t n = low_low + low_high + high_low + high_high
    cdef const BoxRule* rule = &BOX_RULES[x.parts_points + y.parts_points][min(n, <int64_t>BIG_BOX)]
    cdef int64_t variation = (
        n_digamma(low_low) + n_digamma(low_high) + n_digamma(high_low) + n_digamma(high_high)
        - n_digamma(n)
        - (low_low + low_high) * x.log_share[0] - (high_low + high_high) * x.log_share[1]
        - (low_low + high_low) * y.log_share[0] - (low_high + high_high) * y.log_share[1]
    )
    level.variation += rule.weight * (variation - rule.bias)
    level.noise += rule.noise


cdef void measure_top_levels(
    Level* levels, const Column* x, const Column* y, uint16_t shift, Workspace* work
) noexcept nogil:
    """Count the points on the finest full grid, then merge quarters into boxes up to the root."""
    cdef int depth = x.depth, level
    cdef uint32_t* quarters = work.counts
    cdef uint32_t* boxes = work.spare_counts
    cdef const uint32_t* low
    cdef const uint32_t* high
    cdef Py_ssize_t i, j, side
    cdef Level total
    count_cells(quarters, x, y, shift)
    for level in reversed(range(depth)):
        side = <Py_ssize_t>1 << level
        total = Level(0, 0)
        for i in range(side):
            low = quarters + 4 * side * i
            high = low + 2 * side
            for j in range(side):
                add_box(
                    &total, low[2 * j], low[2 * j + 1], high[2 * j], high[2 * j + 1],
                    &x.cuts[side + i], &y.cuts[side + j],
                )
                boxes[side * i + j] = low[2 * j] + low[2 * j + 1] + high[2 * j] + high[2 * j + 1]
        levels[level] = total
        quarters = boxes
        boxes += side * side


cdef int measure_deep_levels(
    Level* levels, const Column* x, const Column* y, uint16_t shift, Workspace* work
) noexcept nogil:
    """Go on quartering the boxes that hold two points or more, while there is variation.

    Returns the number of levels that count.
    """
    cdef int depth = x.depth
    cdef Py_ssize_t i, box, side, n_points = x.n_rows, n_boxes = 1 << 2 * (depth - 1)
    cdef const uint32_t* n
    cdef Point point
    while depth < min(levels_that_count(levels, depth, x.n_rows), max_depth(x.n_rows)):
        if depth == x.depth:
            for i in range(n_points):
                point.x, point.y = x.codes[i] + shift, y.codes[i] + shift
                work.points[i] = point
                work.cells[i] = cell_of(point.x, point.y, depth)
        n_boxes = quarter_crowded_cells(work, 4 * n_boxes, &n_points, depth)
        find_cuts(work.x_cuts, x, shift, depth + 1, work.widths)
        find_cuts(work.y_cuts, y, shift, depth + 1, work.widths)
        side = <Py_ssize_t>1 << depth
        levels[depth] = Level(0, 0)
        for box in range(1, n_boxes):
            n, point = &work.counts[4 * box], work.members[box]
            add_box(
                &levels[depth], n[0], n[1], n[2], n[3],
                &work.x_cuts[side + (point.x >> (CODE_BITS - depth))],
                &work.y_cuts[side + (point.y >> (CODE_BITS - depth))],
            )
        depth += 1
    return min(levels_that_count(levels, depth, x.n_rows), depth)


cdef inline int levels_that_count(const Level* levels, int depth, Py_ssize_t n_rows) noexcept nogil:
    """The levels down to the last whose variation stands out from noise, and one or two more."""
    while depth and not stands_out(levels[depth - 1].variation, levels[depth - 1].noise, 2):
        depth -= 1
    return depth + 1 + (n_rows < FEW_ROWS)


cdef inline bint stands_out(double variation, int64_t noise, double z) noexcept nogil:
    """Under independence, variation has mean 0 and a variance of half its degrees of freedom."""
    return variation * fabs(variation) > 0.5 * z * z * ONE * ONE * noise


cdef inline bint exceeds(const Level* levels, const Column* x, double nats) noexcept nogil:
    """Tell whether the top levels point to clearly more information than ``nats``."""
    cdef double excess = -nats * x.n_rows * ONE * FULL_WEIGHT
    cdef int64_t noise = 0
    cdef bint found = False
    cdef int level
    for level in range(x.depth):
        excess += levels[level].variation
        noise += levels[level].noise
        # Half as much again stands for the levels below.
        found |= stands_out(excess + 0.5 * levels[level].variation, noise, min(x.depth, 4))
    return found


cdef double estimate(const Column* x, const Column* y, Workspace* work) noexcept nogil:
    """The information between two complete columns, before it is held to its range."""
    cdef Level[CODE_BITS] levels
    cdef double bound = gaussian_bound(x, y)
    measure_top_levels(levels, x, y, 0, work)
    if not exceeds(levels, x, bound):
        return bound  # the steadier figure, where the boxes find nothing beyond it

    # Shifted trees see the same structure through different noise.
    cdef int tree, level, n_trees = 3 if x.n_rows < MANY_ROWS else 1
    cdef Column x_shifted = x[0], y_shifted = y[0]
    cdef double total = 0
    x_shifted.cuts, y_shifted.cuts = work.x_cuts, work.y_cuts
    for tree in range(n_trees):
        if tree:
            find_cuts(work.x_cuts, x, tree * THIRD, x.depth, work.widths)
            find_cuts(work.y_cuts, y, tree * THIRD, y.depth, work.widths)
            measure_top_levels(levels, &x_shifted, &y_shifted, tree * THIRD, work)
        for level in range(measure_deep_levels(levels, x, y, tree * THIRD, work)):
            total += levels[level].variation
    return max(bound, total / (<double>ONE * FULL_WEIGHT * n_trees * x.n_rows))


cdef inline double gaussian_bound(const Column* x, const Column* y) noexcept nogil:
    """-ln(1 - r^2) / 2 for the correlation r of normal scores, which no copula falls below."""
    cdef int64_t product = dot(x.scores, y.scores, x.n_rows)
    if x.square_sum == y.square_sum and (product == x.square_sum or product == -x.square_sum):
        return INFINITY  # the same ranks, or the reverse
    cdef double r = <double>product / x.untied_square_sum
    return -0.5 * log(max(1 - r * r, 0.0)) - 0.5 / (x.n_rows - 1)


cdef inline uint32_t cell_of(uint16_t x, uint16_t y, int depth) noexcept nogil:
    return <uint32_t>x >> (CODE_BITS - depth) << depth | <uint32_t>y >> (CODE_BITS - depth)


cdef inline void count_cells(
    uint32_t* counts, const Column* x, const Column* y, uint16_t shift
) noexcept nogil:
    cdef uint32_t[BLOCK] cells  # found apart from the counting, so that it is done in vectors
    cdef const uint16_t* x_codes = x.codes
    cdef const uint16_t* y_codes = y.codes
    cdef Py_ssize_t i, size, left = x.n_rows
    cdef int depth = x.depth
    memset(counts, 0, sizeof(uint32_t) << 2 * depth)
    while left:
        size = min(left, <Py_ssize_t>BLOCK)
        for i in range(size):
            cells[i] = cell_of(x_codes[i] + shift, y_codes[i] + shift, depth)
        for i in range(size):
            counts[cells[i]] += 1
        x_codes += size
        y_codes += size
        left -= size


cdef Py_ssize_t quarter_crowded_cells(
    Workspace* work, Py_ssize_t n_cells, Py_ssize_t* n_points, int depth
) noexcept nogil:
    """Make a box of each cell with two points or more, and count its quarters.

    Box 0 takes the lone points, which are dropped. Returns the number of boxes.
    """
    cdef uint32_t* box_of = work.spare_counts
    cdef Py_ssize_t i, n_boxes = 1, n_kept = 0
    cdef uint32_t box, cell
    cdef int bit = CODE_BITS - 1 - depth
    cdef Point point
    for i in range(n_cells):
        box_of[i] = n_boxes * (work.counts[i] > 1)
        n_boxes += work.counts[i] > 1
    memset(work.counts, 0, 4 * n_boxes * sizeof(uint32_t))
    for i in range(n_points[0]):
        box, point = box_of[work.cells[i]], work.points[i]
        cell = 4 * box + 2 * (point.x >> bit & 1) + (point.y >> bit & 1)
        work.counts[cell] += 1
        work.members[box] = point
        work.points[n_kept], work.cells[n_kept] = point, cell
        n_kept += box != 0
    n_points[0] = n_kept
    return n_boxes


cpdef enum Scale:
    NATS  # from 0 to the smaller entropy
    UNIT  # from 0 to 1
    STATISTIC  # nats, left negative where they fall so, for tests of significance


cdef double pair_information(
    const Column* x, const Column* y, Scale scale, Workspace* work
) noexcept nogil:
    cdef Py_ssize_t n_rows = x.n_rows
    if x.has_gaps or y.has_gaps:
        n_rows = encode_complete_rows(x, y, work)
        x, y = &work.x, &work.y
    if n_rows < 2:
        return NAN
    cdef double entropy = min(x.entropy, y.entropy)
    if entropy == 0:
        return 0
    cdef double nats = min(estimate(x, y, work), entropy)
    if scale == STATISTIC:
        return nats
    nats = max(nats, 0.0)
    return nats if scale == NATS else sqrt(expm1(-2 * nats) / expm1(-2 * entropy))


def fill_tile(
    Columns first, Columns second, slice rows, slice columns, double[:, ::1] out, Scale scale
):
    """Write ``out[rows, columns]``. A table against itself gets each pair once, and mirrored."""
    cdef Py_ssize_t i, j, i_start = rows.start, i_stop = rows.stop
    cdef Py_ssize_t j_start = columns.start, j_stop = columns.stop
    cdef bint mirror = first is second
    cdef Workspace work
    if not allocate_workspace(&work, first.n_rows):
        raise MemoryError
    with nogil:
        for i in range(i_start, i_stop):
            for j in range(max(i, j_start) if mirror else j_start, j_stop):
                out[i, j] = pair_information(&first.columns[i], &second.columns[j], scale, &work)
                if mirror:
                    out[j, i] = out[i, j]
    free(work.memory)


def tree_of(Columns pair):
    """Return the codes of two complete columns, and how many levels of their first tree count."""
    cdef Level[CODE_BITS] levels
    cdef Workspace work
    if not allocate_workspace(&work, pair.n_rows):
        raise MemoryError
    measure_top_levels(levels, &pair.columns[0], &pair.columns[1], 0, &work)
    depth = measure_deep_levels(levels, &pair.columns[0], &pair.columns[1], 0, &work)
    free(work.memory)
    return np.array([<uint16_t[:pair.n_rows]>pair.columns[i].codes for i in range(2)]), depth


cdef double mutual_info(const double* x, const double* y, Py_ssize_t n) noexcept nogil:
    """Nats between two arrays. NaN if under two rows are complete, or if memory runs out."""
    cdef Column[2] columns
    cdef Workspace work
    cdef double nats = NAN
    if not 2 <= n <= MAX_ROWS:
        return NAN
    cdef char* memory = <char*>malloc(2 * column_bytes(n))
    if memory and allocate_workspace(&work, n):
        place_column(&columns[0], memory, n)
        place_column(&columns[1], memory + column_bytes(n), n)
        rank_column(&columns[0], x, 1, &work)
        rank_column(&columns[1], y, 1, &work)
        nats = pair_information(&columns[0], &columns[1], NATS, &work)
        free(work.memory)
    free(memory)
    return nats


mutual_info_capsule = PyCapsule_New(<void*>mutual_info, "mutual_info", NULL)
