"""Chunks and threads.

Chunk bounds depend on the size of the job alone and results come back in order, so the number of
threads never changes a result. Plain threads, unlike OpenMP, survive a fork.
"""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from numbers import Integral
from typing import TypeVar

Chunk = TypeVar("Chunk")
Result = TypeVar("Result")

MAX_THREADS = 256

# A chunk is long enough to hide the hand-over between threads and short enough for Ctrl-C.
_WORTH_SHARING_NS = 400_000
_SHORT_CHUNK_NS = 500_000
_LONG_CHUNK_NS = 10_000_000
_CHUNKS_FOR_BALANCE = 256
_CHUNKS_PER_THREAD_IN_WAVE = 32


def effective_n_jobs(n_jobs: int | None) -> int:
    """Return the number of threads that ``n_jobs`` stands for.

    ``None`` is every core that the process may use, capped by ``OMP_NUM_THREADS``. Negative
    values count back from all cores, as in scikit-learn.
    """
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs is {n_jobs!r}. Give a number of threads, or None for all cores.")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    cores = cores or 1
    if n_jobs is None:
        limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        n_jobs = min(cores, int(limit)) if limit.isdecimal() else cores
    elif n_jobs < 0:
        n_jobs += cores + 1
    return min(max(n_jobs, 1), MAX_THREADS)


def chunk_slices(
    n_items: int, ns_per_item: float, multiple: int = 1, fewest: int = 1
) -> list[slice]:
    """Cut ``range(n_items)`` into chunks, given a rough time per item in nanoseconds.

    Every chunk but the last holds a multiple of ``multiple`` items, and at least ``fewest``.
    """
    total_ns = n_items * ns_per_item
    most = min(
        max(total_ns / _SHORT_CHUNK_NS, 2 * (total_ns > _WORTH_SHARING_NS)), n_items / fewest
    )
    if most < 2:
        return [slice(0, n_items)] if n_items else []
    # A power of two divides evenly among the usual numbers of cores.
    n_chunks = 2 ** int(math.log2(min(most, max(_CHUNKS_FOR_BALANCE, total_ns / _LONG_CHUNK_NS))))
    size = multiple * math.ceil(n_items / (n_chunks * multiple))
    return [slice(start, min(start + size, n_items)) for start in range(0, n_items, size)]


def map_chunks(
    function: Callable[[Chunk], Result],
    chunks: Sequence[Chunk],
    n_jobs: int | None,
    long: bool = False,
) -> Iterator[Result]:
    """Yield ``function(chunk)`` for each chunk in order, computed on threads.

    Results wait for the caller a bounded wave at a time. Calls may be nested. ``long`` chunks,
    which can take a second, are left to other threads, so that Ctrl-C need not wait for them.
    """
    if len(chunks) == 1 and n_jobs in (None, 1) and not long:  # spares small jobs a system call
        return map(function, chunks)
    n_threads = min(effective_n_jobs(n_jobs), len(chunks))
    if n_threads <= 1 and not (long and chunks):
        return map(function, chunks)
    size = n_threads * _CHUNKS_PER_THREAD_IN_WAVE
    waves = (chunks[start : start + size] for start in range(0, len(chunks), size))
    return (result for wave in waves for result in _run_wave(function, wave, n_threads, long))


def run_chunks(
    function: Callable[[Chunk], object],
    chunks: Sequence[Chunk],
    n_jobs: int | None,
    long: bool = False,
) -> None:
    """Call ``function`` on every chunk, on threads, for what it writes."""
    for _ in map_chunks(function, chunks, n_jobs, long):
        pass


def _run_wave(
    function: Callable[[Chunk], Result], chunks: Sequence[Chunk], n_threads: int, long: bool
) -> list[Result]:
    pending = list(enumerate(chunks))[::-1]
    results: dict[int, Result] = {}
    errors: dict[int, Exception] = {}

    def drain() -> None:
        while not errors:
            try:
                index, chunk = pending.pop()
            except IndexError:
                return
            try:
                results[index] = function(chunk)
            except Exception as error:
                errors[index] = error

    # The caller works too, so a busy pool delays nothing and nested calls cannot deadlock.
    helpers = [_pool().submit(drain) for _ in range(n_threads if long else n_threads - 1)]
    try:
        if long:
            helpers[0].result()
        else:
            drain()
        _wait(helpers)
    except BaseException:  # Ctrl-C
        pending.clear()
        _wait([] if long else helpers)
        raise
    if errors:
        raise errors[min(errors)]  # the one that a single thread would have met
    return [results[index] for index in range(len(chunks))]


def _wait(helpers: list[Future[None]]) -> None:
    for helper in helpers:
        if not helper.cancel():
            helper.result()


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="infotide")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads do not follow a fork
