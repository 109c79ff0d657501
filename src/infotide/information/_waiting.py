"""Chunks that are too long to wait for at Ctrl-C."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from infotide._parallel import Chunk, run_chunks

_LONG_ROWS = 1_000_000


def run_column_chunks(
    function: Callable[[Chunk], object], chunks: Sequence[Chunk], n_jobs: int | None, n_rows: int
) -> None:
    """`run_chunks`, for work that cannot be cut finer than a column of ``n_rows``.

    Long columns are left to other threads, which finish their chunk after an interrupt.
    """
    if n_rows <= _LONG_ROWS:
        return run_chunks(function, chunks, n_jobs)
    stop, pool = Event(), ThreadPoolExecutor(1)
    try:
        pool.submit(run_chunks, lambda c: stop.is_set() or function(c), chunks, n_jobs).result()
    finally:
        stop.set()
        pool.shutdown(wait=False)
