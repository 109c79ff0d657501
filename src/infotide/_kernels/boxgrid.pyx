"""Entropy variation over grids of equal boxes. Only occupied boxes take any memory.

Sizes an octave apart form a family, whose boxes nest. The points are therefore counted once for
each pair of families, on its finest grid, and coarser grids are counted from that grid's boxes.
"""

cimport cython
from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, NAN, cbrt, expm1, floor, fmod, llround, log, log2, sqrt
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memset

import numpy as np

cdef enum:
    OCTAVE = 3  # sizes to a halving, and so the number of families
    MAX_SIZES = 32  # a bit for each
    WORTH_MERGING = 600  # cells; fewer are only given their new rows

cdef double ONE = 2.0 ** 32  # sums are in fixed point, so their order does not matter


cdef struct Rule:  # boxes by their number, by their side, or if both are 0 by a scan
    Py_ssize_t bins
    double size


cdef struct Axis:
    Py_ssize_t n_sizes
    double[MAX_SIZES] sizes, entropies
    uint32_t* starts  # for each value in order, bit k tells that it opens a box of size k


cdef struct Cell:  # a point or an occupied box, in a list that follows x
    uint32_t row  # its number along y
    uint32_t starts  # as in Axis, for x
    uint32_t count


def n_log_n_table(Py_ssize_t n):
    """Return k ln k in fixed point, for k from 0 to n."""
    cdef int64_t[::1] table = np.zeros(n + 1, np.int64)
    cdef Py_ssize_t k
    with nogil:
        for k in range(2, n + 1):
            table[k] = llround(ONE * k * log(k))
    return np.asarray(table)


cdef class _Workspace:
    """One thread's room to count in."""

    cdef uint32_t[:, ::1] cells
    cdef uint32_t[::1] row_starts, parents
    cdef uint64_t[::1] tallies

    def __init__(self, Py_ssize_t n):
        self.cells, self.tallies = np.empty((n, 3), np.uint32), np.empty(n, np.uint64)
        self.row_starts, self.parents = np.empty(n, np.uint32), np.empty(n, np.uint32)


@cython.final
cdef class Scan:
    """The grids over one pair of variables: `load` it, `count` each family, then `choose`."""

    cdef Rule x_rule, y_rule
    cdef Axis x, y
    cdef Py_ssize_t n, n_x, n_y  # complete rows, and sizes to choose from
    cdef const int64_t[::1] n_log_n
    cdef double[::1] ordered
    cdef uint32_t[:, ::1] words, points
    cdef double[MAX_SIZES][MAX_SIZES] joint, variation, information
    cdef readonly (Py_ssize_t, Py_ssize_t) best

    def __init__(self, const int64_t[::1] n_log_n, Rule x_rule, Rule y_rule):
        self.n_log_n, self.x_rule, self.y_rule = n_log_n, x_rule, y_rule
        self.ordered = np.empty(len(n_log_n))
        self.words = np.empty((4, len(n_log_n)), np.uint32)
        self.points = np.empty((len(n_log_n), 3), np.uint32)
        self.x.starts, self.y.starts = &self.words[0, 0], &self.words[1, 0]

    def load(
        self, const double[::1] x, const int64_t[::1] x_order,
        const double[::1] y, const int64_t[::1] y_order,
    ):
        """Take two variables with their arg-sorts."""
        with nogil:
            self.load_pair(&x[0], &x_order[0], &y[0], &y_order[0])

    @property
    def n_families(self):
        """The number of pairs of an x family and a y family."""
        return count_families(&self.x) * count_families(&self.y)

    def count(self, Py_ssize_t family):
        """Count the grids of one pair of families. Several threads may each take one."""
        cdef _Workspace work = _Workspace(self.n)
        with nogil:
            self.count_family(family, work)

    def choose(self, bint normalize):
        """Return the information on the grid of least variation."""
        return self.choose_grid(normalize)

    def surfaces(self):
        """Return the x sizes, y sizes, variation, joint entropy and information."""
        tables = self.variation, self.joint, self.information
        sizes = np.array(self.x.sizes)[:self.n_x], np.array(self.y.sizes)[:self.n_y]
        return *sizes, *[np.array(table)[:self.n_x, :self.n_y] for table in tables]

    def fill_pairs(
        self, const double[:, ::1] X, const int64_t[:, ::1] x_orders,
        const double[:, ::1] Y, const int64_t[:, ::1] y_orders,
        slice pairs, bint mirror, bint normalize, double[:, ::1] out,
    ):
        """Take all three steps for some entries of ``out``, between the rows of X and of Y."""
        cdef Py_ssize_t pair, i, j, k, start = pairs.start, stop = pairs.stop
        cdef _Workspace work = _Workspace(X.shape[1])
        with nogil:
            for pair in range(start, stop):
                i, j = pair // out.shape[1], pair % out.shape[1]
                if mirror and i > j:
                    continue
                self.load_pair(&X[i, 0], &x_orders[i, 0], &Y[j, 0], &y_orders[j, 0])
                for k in range(count_families(&self.x) * count_families(&self.y)):
                    self.count_family(k, work)
                out[i, j] = self.choose_grid(normalize)
                if mirror:
                    out[j, i] = out[i, j]

    cdef void load_pair(
        self, const double* x, const int64_t* x_order, const double* y, const int64_t* y_order
    ) noexcept nogil:
        cdef Py_ssize_t k, n_rows = self.n_log_n.shape[0] - 1
        cdef uint32_t* rows = &self.words[2, 0]
        cdef uint32_t* y_places = &self.words[3, 0]
        cdef Cell* points = <Cell*>&self.points[0, 0]
        self.n = list_complete(y, y_order, x, n_rows, &self.ordered[0], rows)
        self.x.n_sizes = self.y.n_sizes = 0
        if self.n < 2:
            return
        cut_axis(&self.y, self.y_rule, &self.ordered[0], self.n, &self.n_log_n[0])
        for k in range(self.n):
            y_places[rows[k]] = k
        list_complete(x, x_order, y, n_rows, &self.ordered[0], rows)
        cut_axis(&self.x, self.x_rule, &self.ordered[0], self.n, &self.n_log_n[0])
        for k in range(self.n):
            points[k] = Cell(y_places[rows[k]], self.x.starts[k], 1)

    cdef void count_family(self, Py_ssize_t family, _Workspace work) noexcept nogil:
        """Find the joint entropies of nested grids, from the finest y size to the coarsest."""
        cdef Py_ssize_t i, finest_x = finest_size(&self.x, family // OCTAVE)
        cdef Py_ssize_t j = finest_size(&self.y, family % OCTAVE), n_cells = self.n, n_rows = self.n
        cdef const Cell* cells = <Cell*>&self.points[0, 0]
        cdef const uint32_t* row_starts = self.y.starts
        cdef Cell* merged = <Cell*>&work.cells[0, 0]
        cdef uint64_t* tallies = &work.tallies[0]
        cdef int64_t total
        while j >= 0:
            n_rows = merge_rows(row_starts, n_rows, j, &work.row_starts[0], &work.parents[0])
            memset(tallies, 0, n_rows * sizeof(uint64_t))
            n_cells = merge_cells(cells, n_cells, finest_x, &work.parents[0], tallies, merged)
            cells, row_starts = merged, &work.row_starts[0]
            i = finest_x
            while i >= 0:
                memset(tallies, 0, n_rows * sizeof(uint64_t))
                total = sum_over_boxes(cells, n_cells, i, &self.n_log_n[0], tallies)
                self.joint[i][j] = entropy_of(total, self.n, &self.n_log_n[0])
                i -= OCTAVE
            j -= OCTAVE

    cdef double choose_grid(self, bint normalize) noexcept nogil:
        cdef Py_ssize_t i, j, finer = OCTAVE if self.x.n_sizes > 1 else 0
        cdef double variation, found, ceiling, least = INFINITY, nats = NAN, entropy = 0
        self.n_x, self.n_y = self.x.n_sizes - finer, self.y.n_sizes - finer
        for i in range(self.n_x):
            for j in range(self.n_y):
                variation = log(4) - (self.joint[i + finer][j + finer] - self.joint[i][j])
                ceiling = min(self.x.entropies[i], self.y.entropies[j])
                found = self.x.entropies[i] + self.y.entropies[j] - self.joint[i][j]
                found = min(found, ceiling) if found > 1e-12 else 0
                self.variation[i][j], self.information[i][j] = variation, found
                # Of grids that vary alike, the least informative: x and y may be swapped.
                if variation < least - 1e-9 or (variation < least + 1e-9 and found < nats):
                    least, nats, entropy, self.best = variation, found, ceiling, (i, j)
        return sqrt(expm1(-2 * nats) / expm1(-2 * entropy)) if normalize and nats > 0 else nats


cdef inline Py_ssize_t merge_rows(
    const uint32_t* starts, Py_ssize_t n, Py_ssize_t size, uint32_t* merged, uint32_t* parents
) noexcept nogil:
    """Join rows into those of a larger size. Returns their number; ``merged`` may be ``starts``."""
    cdef Py_ssize_t k, n_merged = 0
    for k in range(n):
        merged[n_merged] = starts[k]
        n_merged += starts[k] >> size & 1
        parents[k] = n_merged - 1
    return n_merged


cdef inline Py_ssize_t merge_cells(
    const Cell* cells, Py_ssize_t n, Py_ssize_t size, const uint32_t* parents, uint64_t* latest,
    Cell* merged,
) noexcept nogil:
    """Join the cells that share a parent row and an upright strip. ``merged`` may be ``cells``.

    A row's latest box is kept below the number of its strip, so a new strip outbids it.
    """
    cdef uint64_t box, strip = 0, n_merged = 0
    cdef Py_ssize_t k
    cdef uint32_t row, starts, count
    cdef bint is_new
    if n < WORTH_MERGING:
        for k in range(n):
            merged[k] = Cell(parents[cells[k].row], cells[k].starts, cells[k].count)
        return n
    for k in range(n):
        row, starts, count = parents[cells[k].row], cells[k].starts, cells[k].count
        strip += <uint64_t>(starts >> size & 1) << 32
        merged[n_merged] = Cell(row, starts, 0)
        is_new = latest[row] < strip
        box = latest[row] = max(latest[row], strip + n_merged * is_new)
        merged[<uint32_t>box].count += count
        n_merged += is_new
    return n_merged


cdef inline int64_t sum_over_boxes(
    const Cell* cells, Py_ssize_t n, Py_ssize_t size, const int64_t* n_log_n, uint64_t* tallies
) noexcept nogil:
    """The sum of n ln n over the boxes of one x size, with a tally for each row.

    A tally holds the number of its upright strip above its count, so it restarts by itself.
    """
    cdef uint64_t tally, strip = 0
    cdef int64_t total = 0
    cdef Py_ssize_t k
    for k in range(n):
        strip += <uint64_t>(cells[k].starts >> size & 1) << 32
        tally = max(tallies[cells[k].row], strip)
        tallies[cells[k].row] = tally + cells[k].count
        total += n_log_n[<uint32_t>tally + cells[k].count] - n_log_n[<uint32_t>tally]
    return total


cdef inline double entropy_of(int64_t total, Py_ssize_t n, const int64_t* n_log_n) noexcept nogil:
    return (n_log_n[n] - total) / (ONE * n)


cdef inline Py_ssize_t count_families(const Axis* axis) noexcept nogil:
    return min(axis.n_sizes, <Py_ssize_t>OCTAVE)


cdef inline Py_ssize_t finest_size(const Axis* axis, Py_ssize_t family) noexcept nogil:
    return family + (axis.n_sizes - 1 - family) // OCTAVE * OCTAVE


cdef Py_ssize_t list_complete(
    const double* values, const int64_t* order, const double* others, Py_ssize_t n_rows,
    double* ordered, uint32_t* rows,
) noexcept nogil:
    cdef Py_ssize_t k, row, n = 0
    for k in range(n_rows):
        row = order[k]
        if values[row] == values[row] and others[row] == others[row]:
            ordered[n], rows[n] = values[row], row
            n += 1
    return n


cdef void cut_axis(
    Axis* axis, Rule rule, const double* ordered, Py_ssize_t n, const int64_t* n_log_n
) noexcept nogil:
    """Cut sorted values into boxes of each size, laid from the lowest value."""
    cdef Py_ssize_t family, finest, i, k
    cdef double size, origin, box, top = ordered[n - 1]
    cdef double[MAX_SIZES] open_box
    cdef int64_t[MAX_SIZES] opened_at, totals
    choose_sizes(axis, rule, ordered, n)
    memset(axis.starts, 0, n * sizeof(uint32_t))
    for i in range(axis.n_sizes):
        open_box[i], opened_at[i], totals[i] = NAN, 0, 0
    if rule.bins:
        top -= axis.sizes[0] / 2  # as in a histogram, the last box is closed
    for family in range(count_families(axis)):
        # Moving the origin by whole boxes keeps a far outlier from costing precision, and the
        # nudge keeps values that were rounded to a cut on one side of it.
        size, finest = max(axis.sizes[family], DBL_MIN), finest_size(axis, family)
        origin = fmod(ordered[0], size) - 1e-9 * size
        size = max(axis.sizes[finest], DBL_MIN)
        for k in range(n):
            i, box = finest, floor((min(ordered[k], top) - origin) / size)
            while i >= 0 and box != open_box[i]:
                axis.starts[k] |= <uint32_t>1 << i
                totals[i] += n_log_n[k - opened_at[i]]
                open_box[i], opened_at[i] = box, k
                i, box = i - OCTAVE, floor(box / 2)
    for i in range(axis.n_sizes):
        axis.entropies[i] = entropy_of(totals[i] + n_log_n[n - opened_at[i]], n, n_log_n)


cdef double spread_of(const double* ordered, Py_ssize_t n) noexcept nogil:
    """The interquartile range, widened where ties would shrink it."""
    cdef Py_ssize_t k, low, high, n_tied = 0, first = 0, quarter = n // 4
    while quarter and ordered[n - 1 - quarter] == ordered[quarter]:
        quarter //= 2
    cdef double spread = ordered[n - 1 - quarter] - ordered[quarter]
    for k in range(n):
        first += ordered[k] < ordered[n // 2]
        n_tied += ordered[k] == ordered[n // 2]
    if not n // 2 < n_tied < n:
        return spread
    # Most values are one, such as 0, so take the quartiles of the others.
    low, high = (n - n_tied) // 4, n - n_tied - 1 - (n - n_tied) // 4
    low, high = low + n_tied * (low >= first), high + n_tied * (high >= first)
    return max(spread, ordered[high] - ordered[low])


cdef void choose_sizes(Axis* axis, Rule rule, const double* ordered, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    if rule.bins or rule.size:
        axis.n_sizes = 1
        axis.sizes[0] = (ordered[n - 1] - ordered[0]) / rule.bins if rule.bins else rule.size
        return
    axis.sizes[0] = spread_of(ordered, n) or 1
    # Down to n^(-1/3) of that, past the best near n^(-1/4), and an octave more for quarters.
    axis.n_sizes = <Py_ssize_t>log2(n) + 1 + OCTAVE
    for i in range(1, axis.n_sizes):
        axis.sizes[i] = axis.sizes[i - OCTAVE] / 2 if i >= OCTAVE else axis.sizes[i - 1] / cbrt(2)
