# What the quarter-box recursion needs to know of one column, worked out once for all its pairs.

cpdef enum:
    MAX_ROWS = 50_000_000


cdef struct Cut:  # of one interval of ranks into a low and a high half
    int32_t[2] log_share
    int32_t parts_points  # 0 where a run of ties leaves one half empty


cdef struct Column:
    Py_ssize_t n_rows
    uint32_t* runs  # dense ranks from 1, with 0 for a gap
    uint32_t n_runs
    bint has_gaps  # if so, what follows is worked out for each pair
    int depth  # of the levels that are counted on a full grid
    uint16_t* codes
    int16_t* scores  # normal quantiles of the ranks, averaged over ties
    Cut* cuts  # a heap: the halves of interval i are 2 i and 2 i + 1
    int64_t square_sum, untied_square_sum  # of the scores
    double entropy


cdef struct Point:
    uint16_t x, y


cdef struct Coded:
    uint16_t code
    int16_t score


cdef struct Workspace:
    char* memory
    Column x, y  # the complete rows of a pair with gaps
    Py_ssize_t n_scored  # the number of rows that the next two are for
    int16_t* rank_scores
    int64_t untied_square_sum
    Cut* x_cuts
    Cut* y_cuts
    uint32_t* widths
    uint32_t* counts
    uint32_t* spare_counts
    uint32_t* cells
    Point* points
    Point* members  # any one point of each box, which tells where the box is


cdef inline int grid_depth(Py_ssize_t n_rows) noexcept nogil:
    """The depth that leaves one to four points in the average cell."""
    return max((bit_length(n_rows) - 1) // 2, 1)


cdef inline int max_depth(Py_ssize_t n_rows) noexcept nogil:
    """The depth by which all distinct values are apart."""
    return min(bit_length(n_rows), <int>CODE_BITS)


cdef inline size_t aligned(size_t n_bytes) noexcept nogil:
    return (n_bytes + 63) // 64 * 64


cdef inline void* take(char** memory, size_t n_bytes) noexcept nogil:
    memory[0] += aligned(n_bytes)
    return memory[0] - aligned(n_bytes)


cdef inline size_t column_bytes(Py_ssize_t n) noexcept nogil:
    return aligned(4 * n) + 2 * aligned(2 * n) + aligned(sizeof(Cut) << grid_depth(n))


cdef void place_column(Column* column, char* memory, Py_ssize_t n) noexcept nogil:
    column.n_rows = n
    column.runs = <uint32_t*>take(&memory, 4 * n)
    column.codes = <uint16_t*>take(&memory, 2 * n)
    column.scores = <int16_t*>take(&memory, 2 * n)
    column.cuts = <Cut*>memory


cdef bint allocate_workspace(Workspace* work, Py_ssize_t n) noexcept nogil:
    cdef size_t n_intervals = <size_t>1 << max_depth(n)
    cdef size_t word = aligned(4 * (n + 4)), cuts = aligned(n_intervals * sizeof(Cut))
    cdef char* memory = <char*>malloc(
        2 * column_bytes(n) + 2 * cuts + aligned(8 * n_intervals) + 8 * word
    )
    if not memory:
        return False
    work.memory, work.n_scored = memory, 0
    place_column(&work.x, <char*>take(&memory, column_bytes(n)), n)
    place_column(&work.y, <char*>take(&memory, column_bytes(n)), n)
    work.x_cuts = <Cut*>take(&memory, cuts)
    work.y_cuts = <Cut*>take(&memory, cuts)
    work.widths = <uint32_t*>take(&memory, 8 * n_intervals)
    work.rank_scores = <int16_t*>take(&memory, word)
    # Ranking borrows the seven words a row from here on.
    work.counts = <uint32_t*>take(&memory, 2 * word)
    work.spare_counts = <uint32_t*>take(&memory, 2 * word)
    work.cells = <uint32_t*>take(&memory, word)
    work.points = <Point*>take(&memory, word)
    work.members = <Point*>take(&memory, word)
    return True


cdef void rank_column(
    Column* column, const double* values, Py_ssize_t stride, Workspace* work
) noexcept nogil:
    cdef Py_ssize_t i, n_gaps = 0
    column.n_runs = rank_values(values, stride, column.n_rows, column.runs, <Keyed*>work.counts)
    for i in range(column.n_rows):
        n_gaps += column.runs[i] == 0
    column.has_gaps = n_gaps != 0
    if column.n_rows > 1 and not column.has_gaps:
        encode(column, work)


cdef Py_ssize_t encode_complete_rows(
    const Column* x, const Column* y, Workspace* work
) noexcept nogil:
    """Rank the rows that both columns have among themselves, as ``work.x`` and ``work.y``."""
    cdef Py_ssize_t i, n = 0
    cdef uint32_t x_run, y_run
    for i in range(x.n_rows):
        x_run, y_run = x.runs[i], y.runs[i]
        work.x.runs[n], work.y.runs[n] = x_run, y_run
        n += min(x_run, y_run) != 0
    work.x.n_rows = work.y.n_rows = n
    work.x.n_runs, work.y.n_runs = x.n_runs, y.n_runs
    if n > 1:
        encode(&work.x, work)
        encode(&work.y, work)
    return n


cdef void encode(Column* column, Workspace* work) noexcept nogil:
    """Work out all the rest of a complete column from its runs, some of which may be empty."""
    cdef Py_ssize_t i, run, n = column.n_rows
    cdef uint32_t* sizes = work.counts
    cdef Coded* coded = <Coded*>work.spare_counts
    cdef const int16_t* rank_scores = score_ranks(work, n)
    cdef int64_t size, score_sum, start = 0, tie_sum = 0
    # Rounded up, so that a mid-rank that falls on a cut goes above it.
    cdef int64_t step = (<int64_t>1 << 61) // n + 1
    memset(sizes, 0, (column.n_runs + 1) * sizeof(uint32_t))
    for i in range(n):
        sizes[column.runs[i]] += 1
    for run in range(1, column.n_runs + 1):
        size = sizes[run]
        coded[run].code = (2 * start + size) * step >> (62 - CODE_BITS)
        coded[run].score = rank_scores[start]
        if size > 1:
            score_sum = 0
            for i in range(start, start + size):
                score_sum += rank_scores[i]
            coded[run].score = score_sum // size
            tie_sum += n_log_n(size)
        start += size
    for i in range(n):
        column.codes[i] = coded[column.runs[i]].code
        column.scores[i] = coded[column.runs[i]].score
    column.square_sum = dot(column.scores, column.scores, n)
    column.untied_square_sum = work.untied_square_sum
    column.entropy = (n_log_n(n) - tie_sum) / (<double>ONE * n)
    column.depth = grid_depth(n)
    find_cuts(column.cuts, column, 0, column.depth, work.widths)


cdef const int16_t* score_ranks(Workspace* work, Py_ssize_t n) noexcept nogil:
    """The normal quantiles at (rank - 1/2) / n."""
    cdef int64_t step = (<int64_t>N_QUANTILES << 40) // n + 1
    cdef int16_t* scores = work.rank_scores
    cdef Py_ssize_t i
    if work.n_scored != n:
        scores[n // 2] = scores[n] = 0
        for i in range(n // 2):
            scores[n - 1 - i] = NORMAL_QUANTILES[
                min((n - 1 - 2 * i) * step >> 40, <int64_t>N_QUANTILES - 1)
            ]
            scores[i] = -scores[n - 1 - i]
        work.n_scored, work.untied_square_sum = n, dot(scores, scores, n)
    return scores


cdef void find_cuts(
    Cut* cuts, const Column* column, uint16_t shift, int depth, uint32_t* widths
) noexcept nogil:
    """Find the share of each half of every interval of ranks, down to ``depth`` levels."""
    cdef Py_ssize_t i, n_intervals = <Py_ssize_t>1 << depth
    cdef uint32_t* finest = widths + n_intervals
    cdef uint32_t low, high
    memset(finest, 0, n_intervals * sizeof(uint32_t))
    for i in range(column.n_rows):
        finest[<uint16_t>(column.codes[i] + shift) >> (CODE_BITS - depth)] += 1
    for i in reversed(range(1, n_intervals)):
        low, high = widths[2 * i], widths[2 * i + 1]
        widths[i] = low + high
        cuts[i].log_share[0] = digamma(low) - digamma(low + high)
        cuts[i].log_share[1] = digamma(high) - digamma(low + high)
        cuts[i].parts_points = min(low, high) != 0


cdef inline int64_t dot(const int16_t* x, const int16_t* y, Py_ssize_t n) noexcept nogil:
    cdef int64_t total = 0
    cdef int32_t block_sum
    cdef Py_ssize_t i, start = 0
    while start < n:
        block_sum = 0
        for i in range(start, min(start + BLOCK, n)):
            block_sum += x[i] * y[i]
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
        cdef Workspace work
        if not allocate_workspace(&work, self.n_rows):
            raise MemoryError
        with nogil:
            for i in range(values.shape[1]):
                rank_column(&self.columns[start + i], &values[0, i], stride, &work)
        free(work.memory)
