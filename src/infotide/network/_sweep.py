"""The pass over all pairs of genes, a tile at a time, on threads or on Dask's workers."""

import math
import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from infotide._parallel import map_chunks
from infotide._validation import FloatArray
from infotide.information._quadtree import fill_quadtree
from infotide.network._null import N_LEVELS, level_of

MIN_SAMPLES = 8

# A candidate is one float: the information, with the partner's number in its last bits. Choosing
# a gene's best is then a plain partition, and ties fall the same way in any order of tiles.
MAX_GENES = 2**20
_PARTNER_BITS = np.int64(MAX_GENES - 1)
_UNTESTED = -1024.0

_TILE_POINTS, _LONGEST_SIDE = 200_000_000, 1024
_TILES_IN_FLIGHT = 512


class Genes(NamedTuple):
    """Consecutive genes, in rows, and the number of the first."""

    values: FloatArray
    strata: NDArray[np.int32]
    start: int = 0

    def block(self, part: slice) -> "Genes":
        return Genes(self.values[part], self.strata[part], part.start)


class Rule(NamedTuple):
    """Which pairs are tested, and which are kept."""

    directed: bool
    n_strata: tuple[int, int]
    top_k: int | None  # each gene's best partners; or else
    lowest_levels: NDArray[np.intp]  # the pairs from this level up, by their strata


class Pairs(NamedTuple):
    source: NDArray[np.int32]
    target: NDArray[np.int32]
    nats: FloatArray  # unclipped

    def where(self, kept: NDArray[np.bool_]) -> "Pairs":
        return Pairs(self.source[kept], self.target[kept], self.nats[kept])


class Sweep(NamedTuple):
    pairs: Pairs
    level_counts: NDArray[np.int64]  # of all tested pairs, by strata and level
    source_moments: FloatArray  # each gene's number of pairs, sum of nats and sum of squares
    target_moments: FloatArray


class _TileResult(NamedTuple):
    level_counts: NDArray[np.int32]
    moments: tuple[FloatArray, FloatArray]  # of the sources and of the targets
    best: tuple[FloatArray, ...]  # likewise
    pairs: Pairs | None


def sweep(
    sources: Genes,
    targets: Genes,
    rule: Rule,
    n_jobs: int | None,
    client: Any,
    progress: Callable[[int, int], object] | None,
) -> Sweep:
    """Test every source against every target. The sources are the first of the targets."""
    n_sources, n_targets = len(sources.values), len(targets.values)
    # Without direction, a gene is the same node at either end of a pair.
    offset = n_sources * rule.directed
    moments = np.zeros((offset + n_targets, 3))
    best = np.full((offset + n_targets, rule.top_k or 0), _UNTESTED)
    level_counts = np.zeros(math.prod(rule.n_strata) * N_LEVELS, np.int64)
    kept = []

    tiles = _cut(sources, targets, rule.directed)
    results = _map_tiles(partial(_score_tile, rule=rule), tiles, n_jobs, client)
    for done, (tile, result) in enumerate(zip(tiles, results, strict=True), start=1):
        level_counts += result.level_counts
        for end, start in enumerate([tile[0].start, offset + tile[1].start]):
            nodes = slice(start, start + len(tile[end].values))
            moments[nodes] += result.moments[end]
            if rule.top_k:
                best[nodes] = _largest(np.hstack([best[nodes], result.best[end]]), rule.top_k)
        if result.pairs:
            kept.append(result.pairs)
        if progress:
            progress(done, len(tiles))

    pairs = Pairs(*map(np.concatenate, zip(*kept, strict=True))) if kept else _unpack(best, offset)
    return Sweep(pairs, level_counts.reshape(*rule.n_strata, -1), moments, moments[offset:])


def _cut(sources: Genes, targets: Genes, directed: bool) -> list[tuple[Genes, Genes]]:
    n_sources, (n_targets, n_samples) = len(sources.values), targets.values.shape
    side = min(math.isqrt(_TILE_POINTS // n_samples) + 1, _LONGEST_SIDE, max(n_targets // 8, 64))
    starts = [*range(0, n_sources, side), *range(n_sources, n_targets, side)]
    parts = list(map(slice, starts, [*starts[1:], n_targets]))
    return [
        (sources.block(rows), targets.block(columns))
        for rows in parts
        for columns in parts
        if rows.start < n_sources and (directed or rows.start <= columns.start)
    ]


def _map_tiles(
    score: Callable[..., _TileResult],
    tiles: list[tuple[Genes, Genes]],
    n_jobs: int | None,
    client: Any,
) -> Iterator[_TileResult]:
    if client is not None:
        # Each task carries its own genes, so the scheduler can rerun it if a worker dies.
        for start in range(0, len(tiles), _TILES_IN_FLIGHT):
            wave = tiles[start : start + _TILES_IN_FLIGHT]
            futures = [client.submit(score, tile, pure=False) for tile in wave][::-1]
            while futures:
                yield futures.pop().result()
        return

    stop = threading.Event()

    def score_or_stop_all(tile: tuple[Genes, Genes]) -> _TileResult:
        try:
            return score(tile, stop=stop)
        except BaseException:  # Ctrl-C reaches one thread, which must not wait for whole tiles
            stop.set()
            raise

    try:
        yield from map_chunks(score_or_stop_all, tiles, n_jobs)
    finally:
        stop.set()


def _score_tile(
    tile: tuple[Genes, Genes], rule: Rule, stop: threading.Event | None = None
) -> _TileResult:
    sources, targets = tile
    nats = _information(sources, targets, rule.directed, stop)
    if rule.top_k:
        nats.view(np.int64)[...] &= ~_PARTNER_BITS
    tested = nats != _UNTESTED

    levels = level_of(nats, sources.values.shape[1])
    pairs = None
    if not rule.top_k:
        i, j = np.nonzero(
            tested & (levels >= rule.lowest_levels[sources.strata][:, targets.strata])
        )
        pairs = Pairs(
            i.astype(np.int32) + sources.start, j.astype(np.int32) + targets.start, nats[i, j]
        )
    levels += sources.strata[:, None] * np.int32(rule.n_strata[1] * N_LEVELS)
    levels += targets.strata * np.int32(N_LEVELS)
    counts = np.bincount(levels[tested], minlength=math.prod(rule.n_strata) * N_LEVELS)

    best: tuple[FloatArray, ...] = ()
    if rule.top_k:
        ends = (nats, targets), (nats.T, sources)
        best = tuple(_largest(_pack(rows, partners.start), rule.top_k) for rows, partners in ends)
    np.maximum(nats, 0, out=nats)
    moments = _moments(nats, tested), _moments(nats.T, tested.T)
    return _TileResult(counts.astype(np.int32), moments, best, pairs)


def _information(
    sources: Genes, targets: Genes, directed: bool, stop: threading.Event | None
) -> FloatArray:
    X, Y = sources.values.T, targets.values.T
    on_diagonal = sources.start == targets.start
    nats = np.zeros((X.shape[1], Y.shape[1]))
    fill_quadtree(X, None if on_diagonal and not directed else Y, nats, "STATISTIC", 1, stop)
    if on_diagonal:
        nats[np.eye(len(nats), dtype=bool) if directed else np.tri(len(nats), dtype=bool)] = (
            _UNTESTED
        )
    x_present, y_present = ~np.isnan(X), ~np.isnan(Y)
    if x_present.sum(axis=0).min() + y_present.sum(axis=0).min() - len(X) < MIN_SAMPLES:
        nats[x_present.T.astype(np.float32) @ y_present < MIN_SAMPLES] = _UNTESTED
    return nats


def _moments(nats: FloatArray, tested: NDArray[np.bool_]) -> FloatArray:
    sums = np.count_nonzero(tested, axis=1), nats.sum(axis=1), np.einsum("ij,ij->i", nats, nats)
    return np.column_stack(sums)


def _largest(rows: FloatArray, k: int) -> FloatArray:
    """The k largest of each row, which is reordered."""
    rows.partition(max(rows.shape[1] - k, 0), axis=1)
    return rows[:, -k:].copy()


def _pack(nats: FloatArray, start: int) -> FloatArray:
    partners = np.arange(start, start + nats.shape[1])
    return np.bitwise_or(nats.view(np.int64), partners, order="C").view(np.float64)


def _unpack(best: FloatArray, offset: int) -> Pairs:
    """List the candidates, each pair once."""
    nodes, ranks = np.nonzero(best > _UNTESTED)
    bits = best.view(np.int64)[nodes, ranks]
    partners = bits & _PARTNER_BITS
    is_source = nodes < (offset or partners)
    genes = np.where(is_source, nodes, nodes - offset)
    keys = np.where(is_source, genes * MAX_GENES + partners, partners * MAX_GENES + genes)
    keys, first = np.unique(keys, return_index=True)
    source, target = np.array(np.divmod(keys, MAX_GENES), np.int32)
    return Pairs(source, target, (bits[first] & ~_PARTNER_BITS).view(np.float64))
