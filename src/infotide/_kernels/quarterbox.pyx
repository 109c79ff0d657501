"""Mutual information as the sum of quarter-box entropy variations over a quadtree of ranks.

An observation's code is its mid-rank as a 16-bit fraction, so bit k of the code tells its half at
level k of the tree, and equal values are never parted. Sums are in fixed point: they are exact, so
neither the order of rows, nor of the arguments, nor the instruction set changes a result.
"""

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport M_PI, NAN, erfc, exp, expm1, fabs, llround, log, sqrt
from libc.stdint cimport int16_t, int32_t, int64_t, uint16_t, uint32_t
from libc.stdlib cimport free, llabs, malloc
from libc.string cimport memcpy, memset

from infotide._kernels.ranking cimport Keyed, bit_length, rank_values

import numpy as np

include "quarterbox_tables.pxi"
include "quarterbox_columns.pxi"
include "quarterbox_counting.pxi"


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
    cdef int64_t x_high = high_low + high_high, y_high = low_high + high_high
    cdef int64_t n = low_low + low_high + x_high
    cdef const BoxRule* rule = &BOX_RULES[x.parts_points + y.parts_points][min(n, <int64_t>BIG_BOX)]
    cdef int64_t variation = (
        split_n_digamma(n, low_low, low_high, high_low, high_high)
        - n * (x.log_low + y.log_low) - x_high * x.log_odds - y_high * y.log_odds
    )
    level.variation += rule.weight * (variation - rule.bias)
    level.noise += rule.noise


cdef void measure_top_levels(Level* levels, Axis* x, Axis* y, Workspace* work) noexcept nogil:
    """Count the points on the finest full grid, then merge quarters into boxes up to the root."""
    cdef int level, depth = x.column.depth
    cdef const Cut* x_cuts = cuts_of(x, depth, work)
    cdef const Cut* y_cuts = cuts_of(y, depth, work)
    cdef uint32_t* quarters = work.counts
    cdef uint32_t* boxes = work.spare_counts
    cdef Py_ssize_t side
    count_cells(quarters, x, y)
    for level in reversed(range(depth)):
        side = <Py_ssize_t>1 << level
        levels[level] = merge_quarters(quarters, boxes, side, x_cuts + side, y_cuts + side)
        quarters = boxes
        boxes += side * side


cdef inline Level merge_quarters(
    const uint32_t* quarters, uint32_t* boxes, Py_ssize_t side, const Cut* x, const Cut* y
) noexcept nogil:
    cdef Level level = Level(0, 0)
    cdef Py_ssize_t i, j
    cdef const uint32_t* low
    cdef const uint32_t* high
    for i in range(side):
        for j in range(side):
            low = quarters + 4 * side * i + 2 * j
            high = low + 2 * side
            add_box(&level, low[0], low[1], high[0], high[1], &x[i], &y[j])
            boxes[side * i + j] = low[0] + low[1] + high[0] + high[1]
    return level


cdef int measure_deep_levels(Level* levels, Axis* x, Axis* y, Workspace* work) noexcept nogil:
    """Go on quartering the boxes that hold two points or more, while there is variation.

    Returns the number of levels that count.
    """
    cdef const Column* column = x.column
    cdef int depth = column.depth
    cdef Py_ssize_t box, n_points = column.n_rows, n_boxes = 1 << 2 * (depth - 1)
    cdef const Cut* x_cuts
    cdef const Cut* y_cuts
    cdef const uint32_t* n
    while depth < levels_that_count(levels, depth, column) and n_points:
        if depth == column.depth:
            list_points(x, y, work)
        n_boxes = quarter_crowded_cells(work, 4 * n_boxes, &n_points, depth)
        x_cuts = cuts_of(x, depth + 1, work) + (1 << depth)
        y_cuts = cuts_of(y, depth + 1, work) + (1 << depth)
        levels[depth] = Level(0, 0)
        for box in range(1, n_boxes):
            n = &work.counts[4 * box]
            add_box(
                &levels[depth], n[0], n[1], n[2], n[3],
                &x_cuts[work.members[box].x >> (CODE_BITS - depth)],
                &y_cuts[work.members[box].y >> (CODE_BITS - depth)],
            )
        depth += 1
    return min(levels_that_count(levels, depth, column), depth)


cdef inline int levels_that_count(const Level* levels, int depth, const Column* x) noexcept nogil:
    """The levels down to the last whose variation stands out from noise, and a few more."""
    while depth and not stands_out(levels[depth - 1].variation, levels[depth - 1].noise, 2):
        depth -= 1
    return min(depth + x.plan.quiet_levels, x.max_depth)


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
        found |= stands_out(excess + 0.5 * levels[level].variation, noise, x.plan.z)
    return found


cdef double estimate(
    const Column* x, const Column* y, double bound, Workspace* work
) noexcept nogil:
    """The information between two complete columns, given their Gaussian bound."""
    cdef Level[CODE_BITS] levels
    cdef Axis[N_SHIFTS] x_axes, y_axes
    cdef int tree, level, shift
    cdef int64_t total = 0
    for shift in range(N_SHIFTS):
        x_axes[shift] = axis_of(x, shift, work.x_cuts[shift])
        y_axes[shift] = axis_of(y, shift, work.y_cuts[shift])
    measure_top_levels(levels, x_axes, y_axes, work)
    if not exceeds(levels, x, bound):
        return bound  # the steadier figure, where the boxes find nothing beyond it

    # Shifted trees see the same structure through different noise. The first three shift both
    # axes alike, so that the mean of two, three or nine is the same with x and y swapped.
    cdef Axis* x_axis
    cdef Axis* y_axis
    for tree in range(x.plan.n_trees):
        x_axis, y_axis = &x_axes[tree % N_SHIFTS], &y_axes[(tree + tree // N_SHIFTS) % N_SHIFTS]
        if tree:
            measure_top_levels(levels, x_axis, y_axis, work)
        for level in range(measure_deep_levels(levels, x_axis, y_axis, work)):
            total += levels[level].variation
    return max(bound, total / (<double>ONE * FULL_WEIGHT * x.plan.n_trees * x.n_rows))


cdef inline double gaussian_bound(int64_t product, const Column* x) noexcept nogil:
    """-ln(1 - r^2) / 2 for the correlation r of normal scores, which no copula falls below."""
    cdef double r = <double>product / x.untied_square_sum
    return -0.5 * log(max(1 - r * r, 0.0)) - 0.5 / (x.n_rows - 1)


cdef inline bint tied_alike(int64_t product, const Column* x, const Column* y) noexcept nogil:
    """Tell equal or reversed ranks with ties, for which r stays short of 1."""
    cdef Py_ssize_t n = x.n_rows
    return x.has_ties and x.entropy == y.entropy and (
        dot_scores(x.rows, x.rows, n) == llabs(product) == dot_scores(y.rows, y.rows, n)
    )


cdef struct Information:  # in nats, and left negative where it falls so
    double estimate, bound, entropy


cdef Information pair_information(const Column* x, const Column* y, Workspace* work) noexcept nogil:
    cdef Py_ssize_t n_rows = x.n_rows
    if x.n_gaps or y.n_gaps:
        n_rows = encode_complete_rows(x, y, work)
        x, y = &work.x, &work.y
    if n_rows < 2:
        return Information(NAN, NAN, NAN)
    cdef double entropy = min(x.entropy, y.entropy)
    if entropy == 0:
        return Information(0, 0, 0)
    cdef int64_t product = dot_scores(x.rows, y.rows, n_rows)
    cdef double bound = gaussian_bound(product, x)
    cdef double nats = entropy if tied_alike(product, x, y) else estimate(x, y, bound, work)
    cdef double gain = 1 + 2.0 / n_rows  # a few ranks cannot show the finest structure
    return Information(min(gain * nats, entropy), min(gain * bound, entropy), entropy)


cdef inline double clipped(Information found, bint normalize) noexcept nogil:
    if found.estimate <= 0:
        return 0
    if normalize:
        return sqrt(expm1(-2 * found.estimate) / expm1(-2 * found.entropy))
    return found.estimate


def fill_tile(
    Columns first, Columns second, slice rows, slice columns, double[:, ::1] out,
    double[:, ::1] bounds, bint normalize,
):
    """Write ``out[rows, columns]``. For a table against itself, ``out[j, i]`` is a copy.

    Given ``bounds``, write the Gaussian bound there and clip neither at 0, as tests need.
    """
    cdef Py_ssize_t i, j, i_start = rows.start, i_stop = rows.stop
    cdef Py_ssize_t j_start = columns.start, j_stop = columns.stop
    cdef bint mirror = first is second, for_test = bounds is not None
    cdef Information found
    cdef _Scratch scratch = _Scratch(first.n_rows)
    cdef Workspace* work = &scratch.work
    with nogil:
        for i in range(i_start, i_stop):
            for j in range(max(i, j_start) if mirror else j_start, j_stop):
                found = pair_information(&first.columns[i], &second.columns[j], work)
                if for_test:
                    out[i, j], bounds[i, j] = found.estimate, found.bound
                else:
                    out[i, j] = clipped(found, normalize)
                if mirror:
                    out[j, i] = out[i, j]


def tree_of(Columns pair):
    """Return the codes of two complete columns, and how many levels of their first tree count."""
    cdef Level[CODE_BITS] levels
    cdef _Scratch scratch = _Scratch(pair.n_rows)
    cdef Workspace* work = &scratch.work
    cdef Axis x = axis_of(&pair.columns[0], 0, work.x_cuts[0])
    cdef Axis y = axis_of(&pair.columns[1], 0, work.y_cuts[0])
    measure_top_levels(levels, &x, &y, work)
    depth = measure_deep_levels(levels, &x, &y, work)
    return np.array([<Coded[:pair.n_rows]>pair.columns[i].rows for i in range(2)]) >> 16, depth


cdef double mutual_info(const double* x, const double* y, Py_ssize_t n) noexcept nogil:
    """Nats between two arrays. NaN if under two rows are complete, or if memory runs out."""
    cdef Column[2] columns
    cdef Workspace work
    if not 2 <= n <= MAX_ROWS:
        return NAN
    cdef char* memory = <char*>malloc(2 * column_bytes(n) + workspace_bytes(n))
    if not memory:
        return NAN
    place_column(&columns[0], memory, n)
    place_column(&columns[1], memory + column_bytes(n), n)
    place_workspace(&work, memory + 2 * column_bytes(n), n)
    rank_column(&columns[0], x, 1, &work)
    rank_column(&columns[1], y, 1, &work)
    cdef double nats = clipped(pair_information(&columns[0], &columns[1], &work), False)
    free(memory)
    return nats


mutual_info_capsule = PyCapsule_New(<void*>mutual_info, "mutual_info", NULL)
