"""The pass over all pairs of genes, a tile at a time, on threads or on Dask's workers."""

import math
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from infotide._pairs import unclipped_statistics
from infotide._parallel import map_chunks, run_chunks
from infotide._validation import FloatArray
from infotide.network._null import P_VALUES, grade_pairs

MIN_SAMPLES = 8
MAX_EDGES = 50_000_000

_UNTESTED = -1024.0
_TILE_POINTS, _LONGEST_SIDE = 200_000_000, 1024
_TILES_IN_FLIGHT, _TILES_BETWEEN_MERGES = 512, 64
_CANDIDATE = np.dtype([("nats", "f8"), ("tempered", "f8"), ("partner", "i4"), ("grade", "i4")])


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
    null: NDArray[np.int16]
    top_k: int | None  # each gene's best partners; or else
    lowest_grade: int  # the pairs from this grade up


class Pairs(NamedTuple):
    source: NDArray[np.int32]
    target: NDArray[np.int32]
    nats: FloatArray
    tempered: FloatArray  # the mean of the information and its steadier Gaussian bound
    grade: NDArray[np.int16]  # the p-value's place in P_VALUES

    def where(self, kept: NDArray[Any]) -> "Pairs":
        return Pairs(*(column[kept] for column in self))


class Sweep(NamedTuple):
    pairs: Pairs
    grade_counts: NDArray[np.int64]  # of all tested pairs
    source_moments: FloatArray  # each gene's number of pairs, and sums of tempered nats and squares
    target_moments: FloatArray


class _TileResult(NamedTuple):
    grade_counts: NDArray[np.int64]
    moments: tuple[FloatArray, FloatArray]  # of the sources and of the targets
    best: tuple[NDArray[np.void], ...]  # likewise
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
    best = np.zeros((offset + n_targets, rule.top_k or 0), _CANDIDATE)
    best["nats"] = _UNTESTED
    grade_counts = np.zeros(len(P_VALUES), np.int64)
    kept = []
    waiting: dict[int, list[NDArray[np.void]]] = defaultdict(list)

    def merge(start: int) -> None:
        nodes = best[start : start + len(waiting[start][0])]
        candidates = np.hstack([nodes, *waiting.pop(start)])
        nodes[:] = candidates[_largest(candidates["nats"], best.shape[1])]

    tiles = _cut(sources, targets, rule.directed)
    results = _map_tiles(partial(_score_tile, rule=rule), tiles, n_jobs, client)
    for done, (tile, result) in enumerate(zip(tiles, results, strict=True), start=1):
        grade_counts += result.grade_counts
        for end, start in enumerate([tile[0].start, offset + tile[1].start]):
            moments[start : start + len(tile[end].values)] += result.moments[end]
            if rule.top_k:
                waiting[start].append(result.best[end])
        if result.pairs:
            kept.append(result.pairs)
            check_edge_count(grade_counts[rule.lowest_grade :].sum())
        if done % _TILES_BETWEEN_MERGES == 0 or done == len(tiles):
            run_chunks(merge, list(waiting), n_jobs)
        if progress:
            progress(done, len(tiles))

    pairs = Pairs(*map(np.concatenate, zip(*kept, strict=True))) if kept else _list(best, offset)
    return Sweep(pairs, grade_counts, moments, moments[offset:])


def check_edge_count(n_edges: int) -> None:
    if n_edges > MAX_EDGES:
        raise ValueError(
            f"That would keep {n_edges:,} edges or more, over the limit of {MAX_EDGES:,}. "
            "Give a smaller top_k or fdr, or a list of regulators."
        )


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
    statistics, tested = _statistics(sources, targets, rule.directed, stop)
    n_samples = sources.values.shape[1]
    grades = grade_pairs(statistics, sources.strata, targets.strata, rule.null, n_samples)
    nats, pairs = statistics[0], None
    tempered = np.maximum(statistics, 0).mean(axis=0)
    best: tuple[NDArray[np.void], ...] = ()
    if rule.top_k:
        best = (
            _candidates(nats, tempered, grades, targets.start, rule.top_k),
            _candidates(nats.T, tempered.T, grades.T, sources.start, rule.top_k),
        )
    else:
        i, j = np.array(np.nonzero(tested & (grades >= rule.lowest_grade)), np.int32)
        figures = np.maximum(nats[i, j], 0), tempered[i, j], grades[i, j]
        pairs = Pairs(i + sources.start, j + targets.start, *figures)
    moments = _moments(tempered, tested), _moments(tempered.T, tested.T)
    return _TileResult(np.bincount(grades[tested], minlength=len(P_VALUES)), moments, best, pairs)


def _statistics(
    sources: Genes, targets: Genes, directed: bool, stop: threading.Event | None
) -> tuple[FloatArray, NDArray[np.bool_]]:
    """Return the estimates and bounds of a tile, and which of its pairs count."""
    X, Y = sources.values.T, targets.values.T
    on_diagonal = sources.start == targets.start
    statistics = unclipped_statistics(X, None if on_diagonal and not directed else Y, 1, stop)

    tested = np.ones(statistics.shape[1:], bool)
    if on_diagonal:
        tested &= ~(np.eye if directed else np.tri)(len(tested), dtype=bool)
    x_present, y_present = ~np.isnan(X), ~np.isnan(Y)
    if x_present.sum(axis=0).min() + y_present.sum(axis=0).min() - len(X) < MIN_SAMPLES:
        tested &= x_present.T.astype(np.float32) @ y_present >= MIN_SAMPLES
    np.copyto(statistics, _UNTESTED, where=~tested)
    return statistics, tested


def _moments(nats: FloatArray, tested: NDArray[np.bool_]) -> FloatArray:
    sums = np.count_nonzero(tested, axis=1), nats.sum(axis=1), np.einsum("ij,ij->i", nats, nats)
    return np.column_stack(sums)


def _largest(rows: FloatArray, k: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The index of the k largest of each row."""
    columns = np.argpartition(np.ascontiguousarray(rows), max(rows.shape[1] - k, 0), axis=1)
    return np.arange(len(rows))[:, None], columns[:, -k:]


def _candidates(
    nats: FloatArray, tempered: FloatArray, grades: NDArray[np.int16], start: int, k: int
) -> NDArray[np.void]:
    index = _largest(nats, k)
    best = np.empty(index[1].shape, _CANDIDATE)
    best["nats"], best["tempered"] = nats[index], tempered[index]
    best["partner"], best["grade"] = start + index[1], grades[index]
    return best


def _list(best: NDArray[np.void], offset: int) -> Pairs:
    """List the candidates of all genes, each pair once."""
    is_real = best["nats"] > _UNTESTED
    nodes, found = np.nonzero(is_real)[0], best[is_real]
    is_source = nodes < (offset or found["partner"])
    source = np.where(is_source, nodes, found["partner"])
    target = np.where(is_source, found["partner"], nodes - offset)
    first = np.unique(source * len(best) + target, return_index=True)[1]
    figures = np.maximum(found["nats"], 0), found["tempered"], found["grade"].astype(np.int16)
    return Pairs(source.astype(np.int32), target.astype(np.int32), *figures).where(first)
