"""Mutual information as the sum of quarter-box entropy variations over quadtrees of ranks.

Sums are in fixed point: they are exact, so neither the order of rows, nor of the arguments, nor the
instruction set changes a result. margins.pxd prepares the columns and forest.pxd counts the points.
"""

cimport cython
from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport NAN, expm1, fabs, log, sqrt
from libc.stdint cimport int64_t, uint32_t
from libc.stdlib cimport free, llabs, malloc

from infotide._kernels.arena cimport Arena, take
from infotide._kernels.forest cimport (
    Forest, count_grid, list_points, place_forest, quarter_crowded_cells, x_shift_of, y_shift_of
)
from infotide._kernels.margins cimport (
    CODE_BITS, N_SHIFTS, Coded, Coder, Column, Cut, cut_all_shifts, dot_scores,
    encode_complete_rows, place_coder, place_column, rank_column,
)
from infotide._kernels.tables cimport (
    BIG_BOX, BOX_RULES, FULL_WEIGHT, ONE, BoxRule, split_n_digamma
)

import numpy as np

cpdef enum:
    MAX_ROWS = 50_000_000


cdef struct Level:
    int64_t variation  # rows x nats, in fixed point, times FULL_WEIGHT
    int64_t noise  # degrees of freedom, times the squared weights


cdef struct Axis:
    const Column* column
    const Cut* cuts  # the column's own, or deeper ones in spare_cuts
    int cut_depth
    Cut* spare_cuts
    Column complete_rows  # of a pair with gaps


cdef struct Pair:  # and one thread's room to work on it
    Axis x, y
    Level[CODE_BITS] levels  # summed over the trees
    Forest forest
    Coder coder


cdef inline int64_t add_box(
    Level* level, int64_t low_low, int64_t low_high, int64_t high_low, int64_t high_high,
    const Cut* x, const Cut* y,
) noexcept nogil:
    """Add the entropy variation of one box, given its quarters' counts, and return their sum.

    The variation is sum_i n_i ln(n_i / (n share_i)), with the digamma function for the logarithm,
    which removes the bias of counting but for a remainder that is tabled.
    """
    cdef int64_t x_high = high_low + high_high, y_high = low_high + high_high
    cdef int64_t n = low_low + low_high + x_high
    cdef const BoxRule* rule = &BOX_RULES[x.parts_points + y.parts_points][min(n, <int64_t>BIG_BOX)]
    cdef int64_t expected = (
        n * (x.log_low + y.log_low) + x_high * x.log_odds + y_high * y.log_odds + rule.bias
    )
    level.noise += rule.noise
    level.variation += rule.weight * (
        split_n_digamma(n, low_low, low_high, high_low, high_high) - expected
    )
    return n


cdef inline void measure_top_levels(Pair* pair, int tree) noexcept nogil:
    """Count one tree's points on its full grid, then merge quarters into boxes up to the root."""
    cdef const uint32_t* quarters = count_grid(&pair.forest, pair.x.column, pair.y.column, tree)
    cdef uint32_t* boxes = pair.forest.spare
    cdef const uint32_t* low
    cdef const uint32_t* high
    cdef Py_ssize_t i, j, side
    cdef int level
    cdef Level total
    for level in reversed(range(pair.x.column.grid_depth)):
        side, total = 1 << level, pair.levels[level] if tree else Level(0, 0)
        x_cuts = pair.x.cuts + (N_SHIFTS + x_shift_of(tree)) * side
        y_cuts = pair.y.cuts + (N_SHIFTS + y_shift_of(tree)) * side
        for i in range(side):
            for j in range(side):
                low = quarters + 4 * side * i + 2 * j
                high = low + 2 * side
                boxes[side * i + j] = add_box(
                    &total, low[0], low[1], high[0], high[1], &x_cuts[i], &y_cuts[j]
                )
        pair.levels[level], quarters = total, boxes


cdef int measure_deep_levels(Pair* pair, int n_trees) noexcept nogil:
    """Go on quartering the boxes that hold two points or more, while there is variation.

    Returns the number of levels that count.
    """
    cdef Forest* forest = &pair.forest
    cdef int level = pair.x.column.grid_depth
    cdef Py_ssize_t box, n_boxes
    cdef const uint32_t* n
    cdef Level total
    while level < levels_that_count(pair, level, n_trees):
        if level == pair.x.column.grid_depth:
            list_points(forest, pair.x.column, pair.y.column, n_trees)
        n_boxes, total = quarter_crowded_cells(forest, level), Level(0, 0)
        cut_down_to(&pair.x, level + 1, &pair.coder)
        cut_down_to(&pair.y, level + 1, &pair.coder)
        for box in range(1, n_boxes):
            n = &forest.counts[4 * box]
            add_box(
                &total, n[0], n[1], n[2], n[3],
                &pair.x.cuts[forest.members[box].x >> (CODE_BITS - level)],
                &pair.y.cuts[forest.members[box].y >> (CODE_BITS - level)],
            )
        pair.levels[level] = total
        level += 1
    return levels_that_count(pair, level, n_trees)


cdef inline int levels_that_count(const Pair* pair, int depth, int n_trees) noexcept nogil:
    """The levels down to the last whose variation stands out from noise, and a few more."""
    while depth and not stands_out(
        pair.levels[depth - 1].variation, n_trees * pair.levels[depth - 1].noise, 3
    ):
        depth -= 1
    return min(depth + pair.x.column.plan.quiet_levels, pair.x.column.max_depth)


cdef inline bint stands_out(double variation, int64_t noise, double z) noexcept nogil:
    """Under independence, variation has mean 0 and a variance of half its degrees of freedom."""
    return variation * fabs(variation) > 0.5 * z * z * ONE * ONE * noise


cdef inline bint may_exceed(const Level* levels, const Column* x, double nats) noexcept nogil:
    """Tell whether the top levels point to more than ``nats``, or are too coarse to tell."""
    cdef double excess = -nats * x.n_rows * ONE * FULL_WEIGHT
    cdef int64_t noise = 0
    cdef bint found = nats > 0.3 * x.grid_depth  # a level holds ln 2 at most
    cdef int level
    for level in range(x.grid_depth):
        excess += levels[level].variation
        noise += levels[level].noise
        # Half as much again stands for the levels below.
        found |= stands_out(excess + 0.5 * levels[level].variation, noise, x.plan.z)
    return found


cdef inline double estimate(Pair* pair, double bound) noexcept nogil:
    """The information between two complete columns, given their Gaussian bound."""
    cdef const Column* x = pair.x.column
    cdef int tree, level, n_trees = x.plan.n_trees
    cdef int64_t total = 0
    measure_top_levels(pair, 0)
    if not may_exceed(pair.levels, x, bound):
        return bound  # the steadier figure, where the boxes find nothing beyond it

    # Shifted trees see the same structure through different noise.
    cut_down_to(&pair.x, x.grid_depth, &pair.coder)
    cut_down_to(&pair.y, x.grid_depth, &pair.coder)
    for tree in range(1, n_trees):
        measure_top_levels(pair, tree)
    for level in range(measure_deep_levels(pair, n_trees)):
        total += pair.levels[level].variation
    return max(bound, total / (<double>ONE * FULL_WEIGHT * n_trees * x.n_rows))


cdef inline double gaussian_bound(int64_t product, const Column* x) noexcept nogil:
    """-ln(1 - r^2) / 2 for the correlation r of normal scores, which no copula falls below."""
    cdef double r = <double>product / x.untied_square_sum
    return -0.5 * log(max(1 - r * r, 0.0)) - 0.5 / (x.n_rows - 1)


cdef inline bint ranked_alike(int64_t product, const Column* x, const Column* y) noexcept nogil:
    """Tell equal or reversed ranks. With ties, r stays short of 1 for them."""
    if not x.has_ties:
        return llabs(product) == x.untied_square_sum
    return x.entropy == y.entropy and dot_scores(x, x) == llabs(product) == dot_scores(y, y)


cdef struct Information:  # in nats, and left negative where it falls so
    double estimate, bound, entropy


cdef Information pair_information(Pair* pair, const Column* x, const Column* y) noexcept nogil:
    if x.n_gaps or y.n_gaps:
        encode_complete_rows(&pair.x.complete_rows, &pair.y.complete_rows, x, y, &pair.coder)
        x, y = &pair.x.complete_rows, &pair.y.complete_rows
    if x.n_rows < 2:
        return Information(NAN, NAN, NAN)
    cdef double entropy = min(x.entropy, y.entropy)
    if entropy == 0:
        return Information(0, 0, 0)
    set_axes(pair, x, y)
    cdef int64_t product = dot_scores(x, y)
    cdef double bound = gaussian_bound(product, x)
    cdef double nats = entropy if ranked_alike(product, x, y) else estimate(pair, bound)
    cdef double gain = 1 + 2.0 / x.n_rows  # a few ranks cannot show the finest structure
    return Information(min(gain * nats, entropy), min(gain * bound, entropy), entropy)


cdef inline double clipped(Information found, bint normalize) noexcept nogil:
    if found.estimate <= 0:
        return 0
    if normalize:
        return sqrt(expm1(-2 * found.estimate) / expm1(-2 * found.entropy))
    return found.estimate


cdef inline void set_axes(Pair* pair, const Column* x, const Column* y) noexcept nogil:
    pair.x.column, pair.x.cuts, pair.x.cut_depth = x, x.cuts, x.cut_depth
    pair.y.column, pair.y.cuts, pair.y.cut_depth = y, y.cuts, y.cut_depth


cdef inline void cut_down_to(Axis* axis, int depth, Coder* coder) noexcept nogil:
    """See that an axis has its cuts to ``depth``. Most often its column keeps them."""
    if axis.cut_depth < depth:
        axis.cuts, axis.cut_depth = axis.spare_cuts, min(depth + 2, axis.column.max_depth)
        cut_all_shifts(axis.spare_cuts, axis.column, axis.cut_depth, coder)


cdef void place_axis(Axis* axis, Arena* arena, Py_ssize_t n_rows) noexcept nogil:
    place_column(&axis.complete_rows, arena, n_rows)
    axis.spare_cuts = <Cut*>take(arena, N_SHIFTS * sizeof(Cut) << axis.complete_rows.max_depth)


cdef void place_pair(Pair* pair, Arena* arena, Py_ssize_t n_rows) noexcept nogil:
    place_axis(&pair.x, arena, n_rows)
    place_axis(&pair.y, arena, n_rows)
    place_forest(&pair.forest, arena, n_rows)
    place_coder(&pair.coder, arena, n_rows, False)


cdef object allocate(Arena* arena):
    """Give a measured arena its memory, and return the owner: NumPy, for the sake of huge pages."""
    cdef unsigned char[::1] memory = np.empty(arena.n_taken + 1, np.uint8)
    arena[0] = Arena(<char*>&memory[0], 0)
    return memory


cdef class _Workspace:
    cdef Pair pair
    cdef object memory

    def __init__(self, Py_ssize_t n_rows):
        cdef Arena arena = Arena(NULL, 0)
        place_pair(&self.pair, &arena, n_rows)
        self.memory = allocate(&arena)
        place_pair(&self.pair, &arena, n_rows)


@cython.final
cdef class Columns:
    """The columns of a table, each ranked once. `rank` fills them, a slice to a thread."""

    cdef Column* columns
    cdef Py_ssize_t n_rows
    cdef object memory

    def __init__(self, Py_ssize_t n_rows, Py_ssize_t n_columns):
        cdef Arena arena = Arena(NULL, 0)
        cdef Column sample
        cdef Py_ssize_t i
        take(&arena, n_columns * sizeof(Column))
        for _ in range(n_columns):
            place_column(&sample, &arena, n_rows)
        self.memory = allocate(&arena)
        self.n_rows, self.columns = n_rows, <Column*>take(&arena, n_columns * sizeof(Column))
        for i in range(n_columns):
            place_column(&self.columns[i], &arena, n_rows)

    def rank(self, const double[:, ::1] values, Py_ssize_t start):
        """Rank the rows of ``values`` as the columns from ``start`` on."""
        cdef Py_ssize_t i
        cdef Coder coder
        cdef Arena arena = Arena(NULL, 0)
        place_coder(&coder, &arena, self.n_rows, True)
        _memory = allocate(&arena)
        place_coder(&coder, &arena, self.n_rows, True)
        with nogil:
            for i in range(values.shape[0]):
                rank_column(&self.columns[start + i], &values[i, 0], &coder)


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
    cdef _Workspace work = _Workspace(first.n_rows)
    with nogil:
        for i in range(i_start, i_stop):
            for j in range(max(i, j_start) if mirror else j_start, j_stop):
                found = pair_information(&work.pair, &first.columns[i], &second.columns[j])
                if for_test:
                    out[i, j], bounds[i, j] = found.estimate, found.bound
                else:
                    out[i, j] = clipped(found, normalize)
                if mirror:
                    out[j, i] = out[i, j]


def tree_of(Columns two):
    """Return the codes of two complete columns, and how many levels of their first tree count."""
    cdef _Workspace work = _Workspace(two.n_rows)
    set_axes(&work.pair, &two.columns[0], &two.columns[1])
    measure_top_levels(&work.pair, 0)
    codes = np.array([<Coded[:two.n_rows]>two.columns[i].rows for i in range(2)]) >> 16
    return codes, measure_deep_levels(&work.pair, 1)


cdef double mutual_info(const double* x, const double* y, Py_ssize_t n) noexcept nogil:
    """Nats between two arrays. NaN if under two rows are complete, or if memory runs out."""
    cdef Column[2] columns
    cdef Pair pair
    cdef Coder coder
    cdef Arena arena = Arena(NULL, 0)
    if not 2 <= n <= MAX_ROWS:
        return NAN
    for measuring in range(1, -1, -1):
        place_column(&columns[0], &arena, n)
        place_column(&columns[1], &arena, n)
        place_coder(&coder, &arena, n, True)
        place_pair(&pair, &arena, n)
        if measuring:
            arena = Arena(<char*>malloc(arena.n_taken), 0)
    if not arena.memory:
        return NAN
    rank_column(&columns[0], x, &coder)
    rank_column(&columns[1], y, &coder)
    cdef double nats = clipped(pair_information(&pair, &columns[0], &columns[1]), False)
    free(arena.memory)
    return nats


mutual_info_capsule = PyCapsule_New(<void*>mutual_info, "mutual_info", NULL)
