"""Counting the points of shifted quadtrees: on a full grid near the root, in crowded boxes below.

The points of all trees stand in one list, so a level of the whole forest is one loop.
"""

from libc.stdint cimport uint32_t
from libc.string cimport memset

from infotide._kernels.arena cimport Arena, take
from infotide._kernels.margins cimport (
    BLOCK, CODE_BITS, N_SHIFTS, Coded, Column, interval_of, position_of
)


cdef struct Point:
    uint32_t x, y


cdef struct Forest:
    Py_ssize_t n_points, n_cells
    Point* points
    uint32_t* cells  # of the points
    uint32_t* counts  # of the cells: the grids of all trees, or the quarters of all boxes
    uint32_t* spare
    Point* members  # any one point of each box, which tells where the box is


cdef inline void place_forest(Forest* forest, Arena* arena, Py_ssize_t n_rows) noexcept nogil:
    # Enough for the plan of any number of complete rows, and for box 0.
    cdef size_t n_points = max(n_rows, min(9 * n_rows, 3 * 8192)) + 4
    forest.points = <Point*>take(arena, n_points * sizeof(Point))
    forest.cells = <uint32_t*>take(arena, n_points * sizeof(uint32_t))
    forest.counts = <uint32_t*>take(arena, 2 * n_points * sizeof(uint32_t))
    forest.spare = <uint32_t*>take(arena, 2 * n_points * sizeof(uint32_t))
    forest.members = <Point*>take(arena, n_points // 2 * sizeof(Point))


cdef inline int x_shift_of(int tree) noexcept nogil:
    return tree % N_SHIFTS


cdef inline int y_shift_of(int tree) noexcept nogil:
    """The first three trees shift both axes alike, so x and y may be swapped in three or nine."""
    return (tree + tree // N_SHIFTS) % N_SHIFTS


cdef inline uint32_t cell_of(Coded x, Coded y, int tree, int depth) noexcept nogil:
    cdef uint32_t strip = tree << depth | interval_of(x, x_shift_of(tree), depth)
    return strip << depth | interval_of(y, y_shift_of(tree), depth)


cdef inline const uint32_t* count_grid(
    Forest* forest, const Column* x, const Column* y, int tree
) noexcept nogil:
    """Count the points on one tree's full grid, and return that."""
    cdef uint32_t[BLOCK] cells  # found apart from the counting, so that it is done in vectors
    cdef uint32_t* counts = forest.counts
    cdef Py_ssize_t i, size, start = 0
    cdef int depth = x.grid_depth
    memset(counts + (tree << 2 * depth), 0, sizeof(uint32_t) << 2 * depth)
    while start < x.n_rows:
        size = min(x.n_rows - start, <Py_ssize_t>BLOCK)
        for i in range(size):
            cells[i] = cell_of(x.rows[start + i], y.rows[start + i], tree, depth)
        for i in range(size):
            counts[cells[i]] += 1
        start += size
    return counts + (tree << 2 * depth)


cdef inline void list_points(
    Forest* forest, const Column* x, const Column* y, int n_trees
) noexcept nogil:
    """List every point of every tree, with its cell on the grid."""
    cdef Py_ssize_t i, n = x.n_rows
    cdef int tree, depth = x.grid_depth
    for tree in range(n_trees):
        for i in range(n):
            forest.points[tree * n + i].x = position_of(x.rows[i], x_shift_of(tree))
            forest.points[tree * n + i].y = position_of(y.rows[i], y_shift_of(tree))
            forest.cells[tree * n + i] = cell_of(x.rows[i], y.rows[i], tree, depth)
    forest.n_points, forest.n_cells = n_trees * n, n_trees << 2 * depth


cdef inline Py_ssize_t quarter_crowded_cells(Forest* forest, int level) noexcept nogil:
    """Make a box of each cell with two points or more, and count its quarters.

    Box 0 takes the lone points, which are dropped. Returns the number of boxes.
    """
    cdef uint32_t* box_of = forest.spare
    cdef uint32_t* counts = forest.counts
    cdef uint32_t* cells = forest.cells
    cdef Point* points = forest.points
    cdef Point* members = forest.members
    cdef Py_ssize_t i, n_boxes = 1, n_kept = 0
    cdef uint32_t box, cell
    cdef int bit = CODE_BITS - 1 - level
    cdef Point point
    for i in range(forest.n_cells):
        box_of[i] = n_boxes * (counts[i] > 1)
        n_boxes += counts[i] > 1
    memset(counts, 0, 4 * n_boxes * sizeof(uint32_t))
    for i in range(forest.n_points):
        box, point = box_of[cells[i]], points[i]
        cell = 4 * box + 2 * (point.x >> bit & 1) + (point.y >> bit & 1)
        counts[cell] += 1
        members[box], points[n_kept], cells[n_kept] = point, point, cell
        n_kept += box != 0
    memset(counts, 0, 4 * sizeof(uint32_t))
    forest.n_points, forest.n_cells = n_kept, 4 * n_boxes
    return n_boxes
