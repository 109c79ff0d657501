"""What the quarter-box recursion needs to know of one column, worked out once for all its pairs.

An observation's code is its mid-rank as a 16-bit fraction, so bit k of the code tells its half at
level k of a tree, and equal values are never parted. Shifted trees turn the codes round a circle.
"""

from libc.stdint cimport int16_t, int32_t, int64_t, uint16_t, uint32_t
from libc.string cimport memcpy, memset

from infotide._kernels.arena cimport Arena, take
from infotide._kernels.ranking cimport bit_length, rank_values, ranking_bytes
from infotide._kernels.tables cimport (
    N_QUANTILES, NORMAL_QUANTILES, ONE, digamma, likely, n_log_n
)

cdef enum:
    CODE_BITS = 16
    N_SHIFTS = 3
    THIRD = 0x5555  # a shift by thirds lines up with no cut at any level
    LEVELS_AHEAD = 4  # a column keeps its cuts this far below the full grid
    MAX_LADDERS = 32
    BLOCK = 256  # this many products of scores fit in 32 bits


# A code in the high half, and in the low half a score: the normal quantile of the rank, averaged
# over ties.
ctypedef uint32_t Coded


cdef struct Plan:
    double z  # how far the boxes must exceed the Gaussian bound, in standard deviations
    int quiet_levels  # how many count below the last that stands out
    int n_trees


cdef struct Cut:  # of one interval of ranks into a low and a high half
    int32_t log_low  # the low half's share
    int32_t log_odds  # the high half's share over the low half's
    int32_t parts_points  # 0 where a run of ties leaves one half empty


cdef struct Column:
    Py_ssize_t n_rows, n_runs, n_gaps
    uint32_t* runs  # dense ranks from 1, with 0 for a gap
    uint32_t* sizes  # of the runs
    uint32_t* gap_rows
    # With gaps, what follows is worked out for each pair.
    Plan plan
    int grid_depth  # at which the average cell holds one to four points
    int max_depth  # by which all distinct values are apart
    Coded* rows
    bint has_ties
    int64_t untied_square_sum  # of the scores that so many rows would have without ties
    double entropy
    Cut* cuts  # a heap: interval i has the halves 2 i and 2 i + 1, and shift s the root 3 + s
    int cut_depth  # down to which all shifts are cut; the first always is, down to the grid


cdef struct Ladder:  # the ranks of so many rows without ties
    Py_ssize_t n_rows
    Coded* ranks
    int64_t square_sum  # of their scores


cdef struct Coder:  # room to code columns in
    Ladder[MAX_LADDERS] ladders  # kept, since pairs with gaps come back to the same few lengths
    Py_ssize_t n_ladders
    void* scratch


cdef inline Plan plan_for(Py_ssize_t n_rows) noexcept nogil:
    """The fewer the rows, the harder variation is to see, and the cheaper it is to look."""
    if n_rows < 128:
        return Plan(1 if n_rows < 32 else 2.5, 3, 9)
    if n_rows < 512:
        return Plan(4, 2, 9)
    return Plan(4, 1, 3 if n_rows < 8192 else 1)


cdef inline void set_length(Column* column, Py_ssize_t n_rows) noexcept nogil:
    cdef int n_bits = bit_length(n_rows)
    column.n_rows, column.plan = n_rows, plan_for(n_rows)
    column.grid_depth, column.max_depth = max((n_bits - 1) // 2, 1), min(n_bits, <int>CODE_BITS)


cdef inline void place_column(Column* column, Arena* arena, Py_ssize_t n_rows) noexcept nogil:
    set_length(column, n_rows)
    column.runs = <uint32_t*>take(arena, n_rows * sizeof(uint32_t))
    column.sizes = <uint32_t*>take(arena, (n_rows + 2) * sizeof(uint32_t))
    column.rows = <Coded*>take(arena, n_rows * sizeof(Coded))
    column.cuts = <Cut*>take(arena, N_SHIFTS * sizeof(Cut) << kept_depth(column))


cdef inline void place_coder(
    Coder* coder, Arena* arena, Py_ssize_t n_rows, bint for_ranking
) noexcept nogil:
    cdef Py_ssize_t i
    coder.n_ladders = MAX_LADDERS if n_rows < 2048 else 1
    for i in range(coder.n_ladders):
        coder.ladders[i] = Ladder(0, <Coded*>take(arena, (n_rows + 1) * sizeof(Coded)), 0)
    # Short of ranking, it holds a word for each run or for each of up to 2 n intervals.
    coder.scratch = take(arena, ranking_bytes(n_rows) if for_ranking else 8 * n_rows)


cdef inline int kept_depth(const Column* column) noexcept nogil:
    return min(column.grid_depth + LEVELS_AHEAD, column.max_depth)


cdef inline uint32_t position_of(Coded row, int shift) noexcept nogil:
    """The shifted code, below its root. Drop its last bits for its interval in the heap."""
    return (N_SHIFTS + shift) << CODE_BITS | <uint16_t>((row >> 16) + shift * THIRD)


cdef inline uint32_t interval_of(Coded row, int shift, int level) noexcept nogil:
    """The number of the row's interval among those of one level and shift."""
    return (row + pack(shift * THIRD, 0)) >> (32 - level)


cdef inline Coded pack(uint16_t code, int16_t score) noexcept nogil:
    return <Coded>code << 16 | <uint16_t>score


cdef inline void rank_column(Column* column, const double* values, Coder* coder) noexcept nogil:
    cdef Py_ssize_t i, n = column.n_rows, n_gaps = 0
    column.n_runs = rank_values(values, n, column.runs, column.sizes, coder.scratch)
    column.n_gaps = column.sizes[0]
    if column.n_gaps:
        column.gap_rows = column.sizes + column.n_runs + 1  # runs and gaps are n at most
        for i in range(n):
            column.gap_rows[n_gaps] = i
            n_gaps += column.runs[i] == 0
    else:
        encode(column, column, coder)
        column.cut_depth = kept_depth(column)
        cut_all_shifts(column.cuts, column, column.cut_depth, coder)


cdef inline void encode_complete_rows(
    Column* x_kept, Column* y_kept, const Column* x, const Column* y, Coder* coder
) noexcept nogil:
    """Rank the rows that both columns have among themselves, if there are two or more."""
    cdef Py_ssize_t i = x.n_gaps, j = y.n_gaps, n = x.n_rows, x_gap, y_gap, gap
    drop_rows(x_kept, x, y)
    drop_rows(y_kept, y, x)
    if x_kept.n_rows < 2:
        return
    encode(x_kept, x, coder)
    encode(y_kept, y, coder)
    while i or j:  # the last row takes the place of the last gap
        x_gap = <Py_ssize_t>x.gap_rows[i - 1] if i else -1
        y_gap = <Py_ssize_t>y.gap_rows[j - 1] if j else -1
        gap, n = max(x_gap, y_gap), n - 1
        i, j = i - (x_gap == gap), j - (y_gap == gap)
        x_kept.rows[gap], y_kept.rows[gap] = x_kept.rows[n], y_kept.rows[n]
    cut_intervals(x_kept.cuts, x_kept, 0, x_kept.grid_depth, coder)
    cut_intervals(y_kept.cuts, y_kept, 0, y_kept.grid_depth, coder)


cdef inline void drop_rows(Column* kept, const Column* column, const Column* other) noexcept nogil:
    """Find the sizes of a column's runs without the rows that another column lacks."""
    cdef Py_ssize_t i, n_dropped = column.n_gaps
    cdef uint32_t run
    memcpy(kept.sizes, column.sizes, (column.n_runs + 1) * sizeof(uint32_t))
    for i in range(other.n_gaps):
        run = column.runs[other.gap_rows[i]]
        kept.sizes[run] -= 1
        n_dropped += run != 0
    set_length(kept, column.n_rows - n_dropped)
    kept.n_runs, kept.cut_depth = column.n_runs, 0


cdef inline void encode(Column* column, const Column* source, Coder* coder) noexcept nogil:
    """Code the rows of ``source`` by the sizes of ``column``'s runs, some of which may be 0."""
    cdef Py_ssize_t i, run, size, n = column.n_rows, start = 0
    cdef const Ladder* ladder = ladder_of(n, coder)
    cdef const Coded* untied = ladder.ranks
    cdef const uint32_t* sizes = column.sizes
    cdef const uint32_t* runs = source.runs
    cdef Coded* coded_runs = <Coded*>coder.scratch
    cdef Coded* rows = column.rows
    cdef int64_t score, tie_sum = 0
    coded_runs[0] = 0
    for run in range(1, column.n_runs + 1):
        size, coded_runs[run] = sizes[run], untied[start]
        if not likely(size < 2):
            score = 0
            for i in range(start, start + size):
                score += <int16_t>untied[i]
            coded_runs[run] = pack(code_of(2 * start + size, n), score // size)
            tie_sum += n_log_n(size)
        start += size
    for i in range(source.n_rows):
        rows[i] = coded_runs[runs[i]]
    column.untied_square_sum = ladder.square_sum
    column.has_ties = tie_sum != 0
    column.entropy = (n_log_n(n) - tie_sum) / (<double>ONE * n)


cdef inline uint16_t code_of(int64_t twice_position, int64_t n) noexcept nogil:
    # The step is rounded up, so that a mid-rank that falls on a cut goes above it.
    return twice_position * ((<int64_t>1 << 61) // n + 1) >> (62 - CODE_BITS)


cdef inline const Ladder* ladder_of(Py_ssize_t n, Coder* coder) noexcept nogil:
    cdef Ladder* ladder = &coder.ladders[n & (coder.n_ladders - 1)]
    cdef Coded* untied = ladder.ranks
    cdef Py_ssize_t i
    cdef int64_t square_sum = 0, score
    cdef uint16_t code
    if ladder.n_rows != n:
        untied[n // 2] = pack(code_of(n, n), 0)
        untied[n] = 0  # for empty runs at the top
        for i in range(n // 2):
            code = code_of(2 * (n - i) - 1, n)
            score = NORMAL_QUANTILES[code // 2 - N_QUANTILES]
            untied[n - 1 - i] = pack(code, score)
            untied[i] = pack(code_of(2 * i + 1, n), -score)
            square_sum += 2 * score * score
        ladder.n_rows, ladder.square_sum = n, square_sum
    return ladder


cdef inline void cut_all_shifts(
    Cut* cuts, const Column* column, int depth, Coder* coder
) noexcept nogil:
    cdef int shift
    for shift in range(min(column.plan.n_trees, <int>N_SHIFTS)):
        cut_intervals(cuts, column, shift, depth, coder)


cdef inline void cut_intervals(
    Cut* cuts, const Column* column, int shift, int depth, Coder* coder
) noexcept nogil:
    """Count the ranks in the intervals at ``depth``, then find the shares of all halves above."""
    cdef uint32_t* widths = <uint32_t*>coder.scratch
    cdef const Coded* rows = column.rows
    cdef Py_ssize_t i, n = column.n_rows, half = (1 << depth) // 2 - 1
    cdef uint32_t low, high
    cdef int level
    if shift or column.has_ties:
        memset(widths, 0, sizeof(uint32_t) << depth)
        for i in range(n):
            widths[interval_of(rows[i], shift, depth)] += 1
    else:
        for i in range(1 << depth):
            widths[i] = ((n * (i + 1) + half) >> depth) - ((n * i + half) >> depth)
    for level in reversed(range(depth)):
        for i in range(1 << level):
            low, high = widths[2 * i], widths[2 * i + 1]
            widths[i] = low + high
            cuts[((N_SHIFTS + shift) << level) + i] = Cut(
                digamma(low) - digamma(low + high),
                digamma(high) - digamma(low),
                min(low, high) != 0,
            )


cdef inline int64_t dot_scores(const Column* x, const Column* y) noexcept nogil:
    cdef int64_t total = 0
    cdef int32_t block_sum
    cdef Py_ssize_t i, start = 0
    while start < x.n_rows:
        block_sum = 0
        for i in range(start, min(start + BLOCK, x.n_rows)):
            block_sum += <int16_t>x.rows[i] * <int16_t>y.rows[i]
        total += block_sum
        start += BLOCK
    return total
