"""Genes coded for the batch rule's screen: a tile at a time, across the lanes, in 16 bits.

A gene's code is its profile g less a reference r, scaled to a set length and rounded. It does not
depend on the centres, so a fit may keep the codes from one epoch to the next.
"""

from cython cimport floating
from libc.math cimport NAN
from libc.stdint cimport int32_t, uint8_t, uint64_t, uintptr_t
from libc.string cimport memcpy, memset

from infotide._kernels.arena cimport CACHE_LINE, Arena, take
from infotide._kernels.search cimport Search
from infotide._kernels.simd cimport (
    FLOAT_LANES, VECTOR_BYTES, floats, if_less, if_nan, lanes_at_most, lowest_bit, narrow, pair_up,
    prefetch, root, round_up, smaller, transpose, vdouble, vfloat, vpair,
)

cdef extern from *:
    enum:
        TILE_VECTORS "2"
        TILE_GENES "(2 * FLOAT_LANES)"
        LENGTH "32000"  # so that every element fits 16 bits


cdef struct Tile:
    vfloat* scales  # LENGTH / |g - r|, or NaN for a gene that only float64 can judge
    vpair* pairs  # [pair of times, vector of genes]
    uint64_t* missing  # a bit for each cell, time * TILE_GENES + gene, after a word for "any"


cdef struct Coder:
    Py_ssize_t n_times, n_pairs
    Tile tile
    int32_t* gaps  # the cells of the tile's gaps
    Py_ssize_t n_gaps

    # A memo holds a byte for "written", the reference, and then the tiles.
    uint8_t* small_memo  # for one tile at a time
    bint is_written
    float* reference
    uint8_t* cursor
    Py_ssize_t stride

    vfloat* values  # [time, vector of genes]
    void* last_rows  # a copy that can be read past its end


cdef inline void place_coder(Coder* coder, Arena* arena, const Search* search) noexcept nogil:
    cdef Py_ssize_t times = search.padded_times
    coder.n_times, coder.n_pairs = search.n_times, (search.n_times + 1) // 2
    coder.gaps = <int32_t*> take(arena, (TILE_GENES * times + 1) * sizeof(int32_t))
    coder.small_memo = <uint8_t*> take(arena, memo_bytes(1, search.n_times))
    coder.values = <vfloat*> take(arena, round_up(times, 8) * TILE_VECTORS * VECTOR_BYTES)
    coder.last_rows = take(arena, TILE_GENES * times * sizeof(double))


cdef inline Py_ssize_t tile_bytes(Py_ssize_t n_times) noexcept nogil:
    return (
        TILE_VECTORS * (VECTOR_BYTES + (n_times + 1) // 2 * sizeof(vpair))
        + round_up(8 + round_up(n_times * TILE_GENES, 64) // 8, VECTOR_BYTES)
    )


cdef inline Py_ssize_t memo_bytes(Py_ssize_t n_rows, Py_ssize_t n_times) noexcept nogil:
    cdef Py_ssize_t n_tiles = round_up(n_rows, TILE_GENES) // TILE_GENES
    return CACHE_LINE + round_up(4 * n_times, CACHE_LINE) + n_tiles * tile_bytes(n_times)


cdef inline void open_memo(Coder* coder, uint8_t* memo) noexcept nogil:
    """Keep the codes in ``memo``, or keep none if it is NULL."""
    coder.stride = tile_bytes(coder.n_times) if memo else 0
    memo = memo if memo else coder.small_memo
    coder.is_written, memo[0] = memo[0], True
    memo += CACHE_LINE - <uintptr_t> memo % CACHE_LINE
    coder.reference, coder.cursor = <float*> memo, memo + round_up(4 * coder.n_times, CACHE_LINE)


cdef inline void next_tile(Coder* coder, const floating* rows, Py_ssize_t n_left) noexcept nogil:
    """Code the next of ``n_left`` rows unless that is done, and list their gaps."""
    cdef vfloat[TILE_VECTORS] totals
    cdef vpair* pairs = <vpair*> (coder.cursor + TILE_VECTORS * VECTOR_BYTES)
    cdef Tile tile = Tile(
        <vfloat*> coder.cursor, pairs, <uint64_t*> (pairs + coder.n_pairs * TILE_VECTORS)
    )
    coder.tile, coder.cursor = tile, coder.cursor + coder.stride
    if not coder.is_written:
        load_tile(coder, rows, n_left)
        sum_tile(coder, totals)
        tile.missing[0] = nan_lanes(totals[0] + totals[1])
        if tile.missing[0]:
            mark_gaps(coder, tile, totals)
        round_tile(coder, totals, tile)
    list_gaps(coder, tile)


cdef inline vfloat load_floats(const floating* values) noexcept nogil:
    if floating is float:
        return (<const vfloat*> values)[0]
    else:
        return narrow((<const vdouble*> values)[0], (<const vdouble*> values)[1])


cdef inline void load_tile(Coder* coder, const floating* rows, Py_ssize_t n_left) noexcept nogil:
    cdef Py_ssize_t c, r, t, first, n_times = coder.n_times
    cdef Py_ssize_t reach = (TILE_GENES - 1) * n_times + round_up(n_times, FLOAT_LANES)
    cdef vfloat[FLOAT_LANES] block
    cdef vfloat* values = coder.values
    cdef const floating* source
    cdef const floating* ahead = rows + TILE_GENES * n_times
    if n_left * n_times < reach:
        memset(coder.last_rows, 0, reach * sizeof(floating))
        memcpy(coder.last_rows, rows, min(n_left, TILE_GENES) * n_times * sizeof(floating))
        rows = <floating*> coder.last_rows
    for c in range(TILE_VECTORS):
        for first from 0 <= first < n_times by FLOAT_LANES:
            source = rows + c * FLOAT_LANES * n_times + first
            for r in range(FLOAT_LANES):
                block[r] = load_floats(source)
                source += n_times
            transpose(block)
            for t in range(FLOAT_LANES):
                values[(first + t) * TILE_VECTORS + c] = block[t]
            for t from 0 <= t < FLOAT_LANES * FLOAT_LANES by CACHE_LINE // sizeof(floating):
                prefetch(ahead + t)
            ahead += FLOAT_LANES * FLOAT_LANES
    for c in range(TILE_VECTORS if n_times % 2 else 0):  # completes the last pair
        values[n_times * TILE_VECTORS + c] = floats(0)


cdef inline void sum_tile(const Coder* coder, vfloat* totals) noexcept nogil:
    """Sum each gene. The total is NaN with a gap, and else negative with a negative value."""
    cdef vfloat[TILE_VECTORS] sums, lowest
    cdef const vfloat* values = coder.values
    cdef Py_ssize_t c, _
    for c in range(TILE_VECTORS):
        sums[c], lowest[c] = floats(0), floats(0)
    for _ in range(coder.n_pairs):
        for c in range(TILE_VECTORS):
            lowest[c] = smaller(lowest[c], smaller(values[c], values[TILE_VECTORS + c]))
            sums[c] += values[c] + values[TILE_VECTORS + c]
        values += 2 * TILE_VECTORS
    for c in range(TILE_VECTORS):
        totals[c] = smaller(if_less(lowest[c], floats(0), lowest[c], sums[c]), sums[c])


cdef inline uint64_t nan_lanes(vfloat values) noexcept nogil:
    return lanes_at_most(values, values) ^ ((1 << FLOAT_LANES) - 1)


cdef inline void mark_gaps(const Coder* coder, Tile tile, vfloat* totals) noexcept nogil:
    """Note the gaps, put zeros in them and sum again. A single observed point counts as none."""
    cdef Py_ssize_t first, v, c, size = coder.n_times * TILE_GENES
    cdef vfloat[TILE_VECTORS] n_seen
    cdef vfloat* values = coder.values
    cdef uint64_t missing
    for c in range(TILE_VECTORS):
        n_seen[c] = floats(0)
    for v in range(coder.n_times):
        for c in range(TILE_VECTORS):
            n_seen[c] += if_nan(values[v * TILE_VECTORS + c], floats(0), floats(1))
    for first from 0 <= first < size by 64:
        missing = 0
        for v in range(64 // FLOAT_LANES):
            missing |= nan_lanes(values[v]) << v * FLOAT_LANES
            values[v] = if_nan(values[v], floats(0), values[v])
        values += 64 // FLOAT_LANES
        tile.missing[1 + first // 64] = missing & ~(<uint64_t> 0) >> max(first + 64 - size, 0)
    sum_tile(coder, totals)
    for c in range(TILE_VECTORS):
        totals[c] = if_less(floats(1), n_seen[c], totals[c], floats(0))


cdef inline void round_tile(const Coder* coder, const vfloat* totals, Tile tile) noexcept nogil:
    cdef vfloat[2][TILE_VECTORS] squares
    cdef vfloat[TILE_VECTORS] scales
    cdef vfloat* values = coder.values
    cdef const float* reference = coder.reference
    cdef vpair* pairs = tile.pairs
    cdef vfloat part
    cdef Py_ssize_t c, pair, i, _, n_pairs = coder.n_pairs
    for c in range(TILE_VECTORS):
        part = if_less(floats(1e-25), totals[c], totals[c], floats(NAN))
        scales[c] = floats(1) / if_less(part, floats(1e37), part, floats(NAN))
        squares[0][c], squares[1][c] = floats(0), floats(0)
    for pair in range(n_pairs):
        for i in range(2):
            for c in range(TILE_VECTORS):
                part = values[c] * scales[c] - floats(reference[2 * pair + i])
                values[c] = part
                squares[i][c] += part * part
            values += TILE_VECTORS
    for c in range(TILE_VECTORS):
        scales[c] = floats(LENGTH) / root(squares[0][c] + squares[1][c])
        tile.scales[c] = scales[c]
    values = coder.values
    for _ in range(n_pairs):
        for c in range(TILE_VECTORS):
            pairs[c] = pair_up(values[c] * scales[c], values[TILE_VECTORS + c] * scales[c])
        pairs += TILE_VECTORS
        values += 2 * TILE_VECTORS


cdef inline void list_gaps(Coder* coder, Tile tile) noexcept nogil:
    cdef Py_ssize_t first, _, n_gaps = 0
    cdef int32_t* gaps = coder.gaps
    cdef uint64_t missing
    for first from 0 <= first < (coder.n_times * TILE_GENES if tile.missing[0] else 0) by 64:
        missing = tile.missing[1 + first // 64]
        while True:
            for _ in range(6):  # a fixed run, whose end need not be guessed
                gaps[n_gaps] = first + lowest_bit(missing | <uint64_t> 1 << 63)
                n_gaps += missing != 0
                missing &= missing - 1
            if not missing:
                break
    coder.n_gaps = n_gaps


cdef inline size_t gene_of(size_t cell) noexcept nogil:
    return cell % TILE_GENES


cdef inline size_t time_of(size_t cell) noexcept nogil:
    return cell // TILE_GENES
