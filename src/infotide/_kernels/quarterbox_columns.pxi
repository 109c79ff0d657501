# What the quarter-box recursion needs to know of one column, worked out once for all its pairs.

cpdef enum:
    MAX_ROWS = 50_000_000

cdef enum:
    N_SHIFTS = 3
    THIRD = 0x5555  # a shift by thirds lines up with no cut at any level
    LEVELS_AHEAD = 2  # a column keeps its cuts this far below the full grid


# A code in the high half, and in the low half a score: the normal quantile of the rank, averaged
# over ties.
ctypedef uint32_t Coded


cdef inline Coded pack(uint16_t code, int16_t score) noexcept nogil:
    return <Coded>code << 16 | <uint16_t>score


cdef inline uint32_t interval_of(Coded row, uint16_t shift, int depth) noexcept nogil:
    return <Coded>(row + pack(shift, 0)) >> (32 - depth)


cdef struct Cut:  # of one interval of ranks into a low and a high half
    int64_t log_low  # the low half's share
    int64_t log_odds  # the high half's share over the low half's
    int64_t parts_points  # 0 where a run of ties leaves one half empty


cdef struct Column:
    Py_ssize_t n_rows, n_runs, n_gaps
    uint32_t* runs  # dense ranks from 1, with 0 for a gap
    uint32_t* sizes  # of the runs
    uint32_t* gap_rows
    # With gaps, what follows is worked out for each pair.
    Plan plan
    int depth  # of the full grid, whose average cell holds one to four points
    int max_depth  # by which all distinct values are apart
    Coded* rows
    bint has_ties
    int64_t untied_square_sum  # of the scores that so many rows would have without ties
    double entropy
    Cut* cuts[N_SHIFTS]  # heaps: the halves of interval i are 2 i and 2 i + 1
    int[N_SHIFTS] cut_depths


cdef struct Axis:  # a column's codes, shifted round a circle
    const Column* column
    uint16_t shift
    const Cut* cuts
    int cut_depth
    Cut* spare_cuts  # for levels deeper than the column's own


cdef struct Point:
    uint16_t x, y


cdef struct Workspace:
    Column x, y  # the complete rows of a pair with gaps
    Py_ssize_t n_coded  # the number of rows that the next two are for
    Coded* coded_ranks
    int64_t untied_square_sum
    Cut* x_cuts[N_SHIFTS]
    Cut* y_cuts[N_SHIFTS]
    uint32_t* widths
    uint32_t* counts
    uint32_t* spare_counts
    uint32_t* cells
    Point* points
    Point* members  # any one point of each box, which tells where the box is


cdef inline int grid_depth(Py_ssize_t n_rows) noexcept nogil:
    return max((bit_length(n_rows) - 1) // 2, 1)


cdef inline int max_depth(Py_ssize_t n_rows) noexcept nogil:
    return min(bit_length(n_rows), <int>CODE_BITS)


cdef inline size_t aligned(size_t n_bytes) noexcept nogil:
    return (n_bytes + 63) // 64 * 64


cdef inline void* take(char** memory, size_t n_bytes) noexcept nogil:
    memory[0] += aligned(n_bytes)
    return memory[0] - aligned(n_bytes)


cdef inline size_t cut_bytes(Py_ssize_t n) noexcept nogil:
    return aligned(sizeof(Cut) << min(grid_depth(n) + LEVELS_AHEAD, max_depth(n)))


cdef inline size_t column_bytes(Py_ssize_t n) noexcept nogil:
    return 3 * aligned(4 * n + 8) + N_SHIFTS * cut_bytes(n)


cdef void place_column(Column* column, char* memory, Py_ssize_t n) noexcept nogil:
    cdef int shift
    column.n_rows = n
    column.runs = <uint32_t*>take(&memory, 4 * n + 8)
    column.sizes = <uint32_t*>take(&memory, 4 * n + 8)
    column.rows = <Coded*>take(&memory, 4 * n + 8)
    for shift in range(N_SHIFTS):
        column.cuts[shift] = <Cut*>take(&memory, cut_bytes(n))


cdef inline size_t workspace_bytes(Py_ssize_t n) noexcept nogil:
    cdef size_t word = aligned(4 * (n + 4)), cuts = aligned(sizeof(Cut) << max_depth(n))
    return 2 * column_bytes(n) + (2 * N_SHIFTS + 1) * cuts + 8 * word


cdef void place_workspace(Workspace* work, char* memory, Py_ssize_t n) noexcept nogil:
    cdef size_t word = aligned(4 * (n + 4)), cuts = aligned(sizeof(Cut) << max_depth(n))
    cdef int shift
    work.n_coded = work.untied_square_sum = 0
    place_column(&work.x, <char*>take(&memory, column_bytes(n)), n)
    place_column(&work.y, <char*>take(&memory, column_bytes(n)), n)
    for shift in range(N_SHIFTS):
        work.x_cuts[shift] = <Cut*>take(&memory, cuts)
        work.y_cuts[shift] = <Cut*>take(&memory, cuts)
    work.widths = <uint32_t*>take(&memory, cuts)
    work.coded_ranks = <Coded*>take(&memory, word)
    # Ranking borrows the seven words a row from here on.
    work.counts = <uint32_t*>take(&memory, 2 * word)
    work.spare_counts = <uint32_t*>take(&memory, 2 * word)
    work.cells = <uint32_t*>take(&memory, word)
    work.points = <Point*>take(&memory, word)
    work.members = <Point*>take(&memory, word)


cdef class _Scratch:
    """One thread's workspace. NumPy allocates it, for the sake of huge pages."""

    cdef Workspace work
    cdef unsigned char[::1] memory

    def __init__(self, Py_ssize_t n_rows):
        self.memory = np.empty(workspace_bytes(n_rows), np.uint8)
        place_workspace(&self.work, <char*>&self.memory[0], n_rows)


cdef void rank_column(
    Column* column, const double* values, Py_ssize_t stride, Workspace* work
) noexcept nogil:
    cdef Py_ssize_t i, n = column.n_rows, n_gaps = 0
    cdef int shift, depth = min(grid_depth(n) + LEVELS_AHEAD, max_depth(n))
    column.n_runs = rank_values(values, stride, n, column.runs, column.sizes, <Keyed*>work.counts)
    column.n_gaps = column.sizes[0]
    if column.n_gaps:
        column.gap_rows = column.sizes + column.n_runs + 1  # runs and gaps are n at most
        for i in range(n):
            column.gap_rows[n_gaps] = i
            n_gaps += column.runs[i] == 0
        return
    encode(column, column, work)
    for shift in range(min(column.plan.n_trees, <int>N_SHIFTS)):
        count_widths(work.widths, column, shift * THIRD, depth)
        find_cuts(column.cuts[shift], work.widths, depth)
        column.cut_depths[shift] = depth


cdef Py_ssize_t encode_complete_rows(
    const Column* x, const Column* y, Workspace* work
) noexcept nogil:
    """Rank the rows that both columns have among themselves, as ``work.x`` and ``work.y``."""
    cdef Py_ssize_t i = x.n_gaps, j = y.n_gaps, n = x.n_rows, x_gap, y_gap, gap
    drop_rows(&work.x, x, y)
    drop_rows(&work.y, y, x)
    if work.x.n_rows < 2:
        return work.x.n_rows
    encode(&work.x, x, work)
    encode(&work.y, y, work)
    while i or j:  # the last row takes the place of the last gap
        x_gap = <Py_ssize_t>x.gap_rows[i - 1] if i else -1
        y_gap = <Py_ssize_t>y.gap_rows[j - 1] if j else -1
        gap, n = max(x_gap, y_gap), n - 1
        i, j = i - (x_gap == gap), j - (y_gap == gap)
        work.x.rows[gap], work.y.rows[gap] = work.x.rows[n], work.y.rows[n]
    return n


cdef inline void drop_rows(Column* kept, const Column* column, const Column* other) noexcept nogil:
    """Find the sizes of a column's runs without the rows that another column lacks."""
    cdef Py_ssize_t i, n_dropped = column.n_gaps
    cdef uint32_t run
    memcpy(kept.sizes, column.sizes, (column.n_runs + 1) * sizeof(uint32_t))
    for i in range(other.n_gaps):
        run = column.runs[other.gap_rows[i]]
        kept.sizes[run] -= 1
        n_dropped += run != 0
    kept.n_rows, kept.n_runs = column.n_rows - n_dropped, column.n_runs


cdef void encode(Column* column, const Column* source, Workspace* work) noexcept nogil:
    """Code the rows of ``source`` by the sizes of ``column``'s runs, some of which may be 0."""
    cdef Py_ssize_t i, run, size, n = column.n_rows, start = 0
    cdef const Coded* ranks = code_ranks(work, n)
    cdef const uint32_t* sizes = column.sizes
    cdef const uint32_t* runs = source.runs
    cdef Coded* coded_runs = work.counts
    cdef Coded* rows = column.rows
    cdef int64_t score, tie_sum = 0
    coded_runs[0] = 0
    for run in range(1, column.n_runs + 1):
        size, coded_runs[run] = sizes[run], ranks[start]
        if not likely(size < 2):
            score = 0
            for i in range(start, start + size):
                score += <int16_t>ranks[i]
            coded_runs[run] = pack(code_of(2 * start + size, n), score // size)
            tie_sum += n_log_n(size)
        start += size
    for i in range(source.n_rows):
        rows[i] = coded_runs[runs[i]]

    memset(column.cut_depths, 0, sizeof(column.cut_depths))
    column.plan, column.depth, column.max_depth = plan_for(n), grid_depth(n), max_depth(n)
    column.untied_square_sum = work.untied_square_sum
    column.has_ties = tie_sum != 0
    column.entropy = (n_log_n(n) - tie_sum) / (<double>ONE * n)


cdef inline uint16_t code_of(int64_t twice_position, int64_t n) noexcept nogil:
    # The step is rounded up, so that a mid-rank that falls on a cut goes above it.
    return twice_position * ((<int64_t>1 << 61) // n + 1) >> (62 - CODE_BITS)


cdef const Coded* code_ranks(Workspace* work, Py_ssize_t n) noexcept nogil:
    """The code and the normal quantile of each untied rank."""
    cdef Coded* ranks = work.coded_ranks
    cdef Py_ssize_t i
    cdef int64_t square_sum = 0, score
    cdef uint16_t code
    if work.n_coded != n:
        ranks[n // 2] = pack(code_of(n, n), 0)
        ranks[n] = 0  # for empty runs at the top
        for i in range(n // 2):
            code = code_of(2 * (n - i) - 1, n)
            score = NORMAL_QUANTILES[code // 2 - N_QUANTILES]
            ranks[n - 1 - i] = pack(code, score)
            ranks[i] = pack(code_of(2 * i + 1, n), -score)
            square_sum += 2 * score * score
        work.n_coded, work.untied_square_sum = n, square_sum
    return ranks


cdef inline Axis axis_of(const Column* column, int shift, Cut* spare_cuts) noexcept nogil:
    return Axis(column, shift * THIRD, column.cuts[shift], column.cut_depths[shift], spare_cuts)


cdef inline const Cut* cuts_of(Axis* axis, int depth, Workspace* work) noexcept nogil:
    """The heap of an axis's cuts, to at least ``depth`` levels."""
    if axis.cut_depth < depth:
        axis.cuts = axis.spare_cuts
        axis.cut_depth = depth
        count_widths(work.widths, axis.column, axis.shift, axis.cut_depth)
        find_cuts(axis.spare_cuts, work.widths, axis.cut_depth)
    return axis.cuts


cdef void count_widths(
    uint32_t* widths, const Column* column, uint16_t shift, int depth
) noexcept nogil:
    """Count the ranks in each interval of one level of the heap ``widths``."""
    cdef uint32_t* finest = widths + (1 << depth)
    cdef Py_ssize_t i, n = column.n_rows, half = (1 << depth) // 2 - 1
    if shift or column.has_ties:
        memset(finest, 0, sizeof(uint32_t) << depth)
        for i in range(n):
            finest[interval_of(column.rows[i], shift, depth)] += 1
    else:
        for i in range(1 << depth):
            finest[i] = ((n * (i + 1) + half) >> depth) - ((n * i + half) >> depth)


cdef void find_cuts(Cut* cuts, uint32_t* widths, int depth) noexcept nogil:
    """Find the shares of the halves of every interval, from the widths at ``depth``."""
    cdef Py_ssize_t i
    cdef uint32_t low, high
    for i in reversed(range(1, 1 << depth)):
        low, high = widths[2 * i], widths[2 * i + 1]
        widths[i] = low + high
        cuts[i] = Cut(
            digamma(low) - digamma(low + high), digamma(high) - digamma(low), min(low, high) != 0
        )


cdef inline int64_t dot_scores(const Coded* x, const Coded* y, Py_ssize_t n) noexcept nogil:
    cdef int64_t total = 0
    cdef int32_t block_sum
    cdef Py_ssize_t i, start = 0
    while start < n:
        block_sum = 0
        for i in range(start, min(start + BLOCK, n)):
            block_sum += <int16_t>x[i] * <int16_t>y[i]
        total += block_sum
        start += BLOCK
    return total


cdef class Columns:
    """The columns of a table, each ranked once. `rank` fills them, a slice to a thread."""

    cdef Column* columns
    cdef readonly Py_ssize_t n_rows, n_columns
    cdef unsigned char[::1] memory

    def __init__(self, Py_ssize_t n_rows, Py_ssize_t n_columns):
        cdef size_t header = aligned(n_columns * sizeof(Column)), size = column_bytes(n_rows)
        cdef Py_ssize_t i
        self.n_rows, self.n_columns = n_rows, n_columns
        self.memory = np.empty(header + n_columns * size + 1, np.uint8)
        self.columns = <Column*>&self.memory[0]
        for i in range(n_columns):
            place_column(&self.columns[i], <char*>&self.memory[header + i * size], n_rows)

    def rank(self, const double[:, :] values, Py_ssize_t start):
        """Rank ``values`` as the columns from ``start`` on."""
        cdef Py_ssize_t i, stride = values.strides[0] // <Py_ssize_t>sizeof(double)
        cdef _Scratch scratch = _Scratch(self.n_rows)
        with nogil:
            for i in range(values.shape[1]):
                rank_column(&self.columns[start + i], &values[0, i], stride, &scratch.work)
