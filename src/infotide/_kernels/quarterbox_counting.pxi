# Counting points into cells: on a full grid near the root, and in crowded boxes below it.

cdef inline uint32_t cell_of(
    Coded x, Coded y, uint16_t x_shift, uint16_t y_shift, int depth
) noexcept nogil:
    return interval_of(x, x_shift, depth) << depth | interval_of(y, y_shift, depth)


cdef inline void count_cells(uint32_t* counts, const Axis* x, const Axis* y) noexcept nogil:
    """Count the points on the finest full grid."""
    cdef uint32_t[BLOCK] cells  # found apart from the counting, so that it is done in vectors
    cdef const Coded* x_rows = x.column.rows
    cdef const Coded* y_rows = y.column.rows
    cdef Py_ssize_t i, size, left = x.column.n_rows
    cdef int depth = x.column.depth
    memset(counts, 0, sizeof(uint32_t) << 2 * depth)
    while left:
        size = min(left, <Py_ssize_t>BLOCK)
        for i in range(size):
            cells[i] = cell_of(x_rows[i], y_rows[i], x.shift, y.shift, depth)
        for i in range(size):
            counts[cells[i]] += 1
        x_rows += size
        y_rows += size
        left -= size


cdef void list_points(const Axis* x, const Axis* y, Workspace* work) noexcept nogil:
    """List every point, with its cell on the finest full grid."""
    cdef const Coded* x_rows = x.column.rows
    cdef const Coded* y_rows = y.column.rows
    cdef uint16_t x_shift = x.shift, y_shift = y.shift
    cdef int depth = x.column.depth
    cdef Py_ssize_t i
    for i in range(x.column.n_rows):
        work.points[i] = Point((x_rows[i] >> 16) + x_shift, (y_rows[i] >> 16) + y_shift)
        work.cells[i] = cell_of(x_rows[i], y_rows[i], x_shift, y_shift, depth)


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
