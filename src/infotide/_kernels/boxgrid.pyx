"""Entropy variation over grids of equal boxes. Only occupied boxes take any memory."""

from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, NAN, cbrt, expm1, floor, fmod, llround, log, log2, sqrt
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memset

import numpy as np

cdef enum:
    OCTAVE = 3  # sizes to a halving
    MAX_SIZES = 32  # a bit for each

cdef double ONE = 2.0 ** 32  # sums are in fixed point, so their order does not matter


cdef struct Rule:  # boxes by their number, by their side, or if both are 0 by a scan
    Py_ssize_t bins
    double size


cdef struct Axis:
    Py_ssize_t n_sizes
    double[MAX_SIZES] sizes, entropies
    uint32_t* starts  # for each value in order, bit k tells that it opens a box of size k


def n_log_n_steps(Py_ssize_t n):
    """Return what the k-th point in a box adds to the sum of n ln n, at index k."""
    cdef int64_t[::1] steps = np.zeros(n + 1, np.int64)
    cdef int64_t total = 0
    cdef Py_ssize_t k
    for k in range(2, n + 1):
        steps[k] = llround(ONE * k * log(k)) - total
        total += steps[k]
    return np.asarray(steps)


cdef class Scan:
    """The grids over one pair of variables: `load` it, `count` each y size, then `choose`."""

    cdef Rule x_rule, y_rule
    cdef Axis x, y
    cdef Py_ssize_t n, n_x, n_y  # complete rows, and sizes to choose from
    cdef const int64_t[::1] steps
    cdef double[::1] ordered
    cdef uint32_t[:, ::1] words
    cdef uint32_t* x_places  # each point's place in x's order, listed in y's order
    cdef double[MAX_SIZES][MAX_SIZES] joint, variation, information
    cdef readonly (Py_ssize_t, Py_ssize_t) best

    def __init__(self, const int64_t[::1] steps, Rule x_rule, Rule y_rule):
        self.steps, self.x_rule, self.y_rule = steps, x_rule, y_rule
        self.ordered = np.empty(len(steps))
        self.words = np.empty((5, len(steps)), np.uint32)
        self.x.starts, self.y.starts = &self.words[0, 0], &self.words[1, 0]
        self.x_places = &self.words[2, 0]

    def load(
        self, const double[::1] x, const int64_t[::1] x_order,
        const double[::1] y, const int64_t[::1] y_order,
    ):
        """Take two variables with their arg-sorts."""
        with nogil:
            self.load_pair(&x[0], &x_order[0], &y[0], &y_order[0])

    @property
    def n_y_sizes(self):
        return self.y.n_sizes

    def count(self, Py_ssize_t j):
        """Count the grids of one y size. Several threads may each take one."""
        cdef uint32_t[::1] rows = np.empty(self.n, np.uint32)
        cdef uint64_t[::1] tallies = np.empty(self.n, np.uint64)
        with nogil:
            self.count_grids(j, &rows[0], &tallies[0])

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
        cdef uint64_t[::1] tallies = np.empty(X.shape[1], np.uint64)
        with nogil:
            for pair in range(start, stop):
                i, j = pair // out.shape[1], pair % out.shape[1]
                if mirror and i > j:
                    continue
                self.load_pair(&X[i, 0], &x_orders[i, 0], &Y[j, 0], &y_orders[j, 0])
                for k in range(self.y.n_sizes):
                    self.count_grids(k, &self.words[3, 0], &tallies[0])
                out[i, j] = self.choose_grid(normalize)
                if mirror:
                    out[j, i] = out[i, j]

    cdef void load_pair(
        self, const double* x, const int64_t* x_order, const double* y, const int64_t* y_order
    ) noexcept nogil:
        cdef Py_ssize_t k, n_rows = self.steps.shape[0] - 1
        cdef uint32_t* rows = &self.words[3, 0]
        cdef uint32_t* place_of_row = &self.words[4, 0]
        self.n = list_complete(x, x_order, y, n_rows, &self.ordered[0], rows)
        self.x.n_sizes = self.y.n_sizes = 0
        if self.n < 2:
            return
        cut_axis(&self.x, self.x_rule, &self.ordered[0], self.n, &self.steps[0])
        for k in range(self.n):
            place_of_row[rows[k]] = k
        list_complete(y, y_order, x, n_rows, &self.ordered[0], rows)
        cut_axis(&self.y, self.y_rule, &self.ordered[0], self.n, &self.steps[0])
        for k in range(self.n):
            self.x_places[k] = place_of_row[rows[k]]

    cdef void count_grids(self, Py_ssize_t j, uint32_t* rows, uint64_t* tallies) noexcept nogil:
        """Walk the points in x's order, with a tally for each row of boxes.

        A tally holds the number of its upright strip above its count, so it restarts by itself.
        """
        cdef const uint32_t* starts = self.x.starts
        cdef const int64_t* steps = &self.steps[0]
        cdef Py_ssize_t i, k, n = self.n
        cdef uint32_t row = 0
        cdef uint64_t tally, strip = 0
        cdef int64_t total
        for k in range(n):
            row += self.y.starts[k] >> j & 1
            rows[self.x_places[k]] = row - 1
        memset(tallies, 0, row * sizeof(uint64_t))
        for i in range(self.x.n_sizes):
            total = 0
            for k in range(n):
                strip += <uint64_t>(starts[k] >> i & 1) << 32
                tally = max(tallies[rows[k]], strip) + 1
                tallies[rows[k]] = tally
                total += steps[<uint32_t>tally]
            self.joint[i][j] = entropy_of(total, n)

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


cdef inline double entropy_of(int64_t n_log_n_sum, Py_ssize_t n) noexcept nogil:
    return (llround(ONE * n * log(n)) - n_log_n_sum) / (ONE * n)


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
    Axis* axis, Rule rule, const double* ordered, Py_ssize_t n, const int64_t* steps
) noexcept nogil:
    """Cut sorted values into boxes of each size, laid from the lowest value."""
    cdef Py_ssize_t i, k, count
    cdef double size, origin, box, previous, top = ordered[n - 1]
    cdef int64_t total
    cdef bint opens
    choose_sizes(axis, rule, ordered, n)
    memset(axis.starts, 0, n * sizeof(uint32_t))
    if rule.bins:
        top -= axis.sizes[0] / 2  # as in a histogram, the last box is closed
    for i in range(axis.n_sizes):
        # Moving the origin by whole boxes keeps a far outlier from costing precision, and the
        # nudge keeps values that were rounded to a cut on one side of it.
        size = max(axis.sizes[i], DBL_MIN)
        origin = fmod(ordered[0], size) - 1e-9 * size
        previous, total, count = NAN, 0, 0
        for k in range(n):
            box = floor((min(ordered[k], top) - origin) / size)
            opens, previous = box != previous, box
            axis.starts[k] |= <uint32_t>opens << i
            count = count * (1 - opens) + 1
            total += steps[count]
        axis.entropies[i] = entropy_of(total, n)


cdef void choose_sizes(Axis* axis, Rule rule, const double* ordered, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, quarter = n // 4
    if rule.bins or rule.size:
        axis.n_sizes = 1
        axis.sizes[0] = (ordered[n - 1] - ordered[0]) / rule.bins if rule.bins else rule.size
        return
    while quarter and ordered[n - 1 - quarter] == ordered[quarter]:
        quarter //= 2  # ties fill the interquartile range, so look further out
    axis.sizes[0] = (ordered[n - 1 - quarter] - ordered[quarter]) or 1
    # Down to n^(-1/3) of that, past the best near n^(-1/4), and an octave more for quarters.
    axis.n_sizes = <Py_ssize_t>log2(n) + 1 + OCTAVE
    for i in range(1, axis.n_sizes):
        axis.sizes[i] = axis.sizes[i - OCTAVE] / 2 if i >= OCTAVE else axis.sizes[i - 1] / cbrt(2)
