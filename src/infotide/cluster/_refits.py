"""Maps fitted behind the scenes, to resamples and shuffles that nobody has checked."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from threading import Event
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from infotide._parallel import map_chunks
from infotide._validation import FloatArray
from infotide.cluster.som import KLSOM

Callback = Callable[..., None]


def side_by_side(
    tasks: Sequence[Callable[[np.random.Generator, Callback], Any]],
    rng: np.random.Generator,
    n_jobs: int | None,
) -> list[Any]:
    """Run each task on one thread, with its own generator and a callback to give to its fits.

    Small fits gain more from this than from sharing out each epoch. Ctrl-C reaches the main thread
    alone, and the callback passes it on to the others.
    """
    interrupted, seeds = Event(), rng.integers(2**63, size=len(tasks))

    def callback(*_: object) -> None:
        if interrupted.is_set():
            raise CancelledError

    def run(index: int) -> Any:
        try:
            return tasks[index](np.random.default_rng(seeds[index]), callback)
        except KeyboardInterrupt:
            interrupted.set()
            raise

    return list(map_chunks(run, range(len(tasks)), n_jobs))


def fit_up_to(
    k: int, profiles: FloatArray, weights: ArrayLike | None = None, **settings: Any
) -> KLSOM:
    """Fit a `KLSOM` of ``k`` clusters, or as many as the profiles allow."""
    for n_clusters in range(count_distinct(profiles, k), 1, -1):
        with suppress(ValueError):  # profiles that differ only in their gaps are one to the map
            return KLSOM(n_clusters, **settings).fit(profiles, sample_weight=weights)
    return KLSOM(1, **settings).fit(profiles, sample_weight=weights)


def count_distinct(profiles: FloatArray, enough: int) -> int:
    """Count the clearly different profiles, up to ``enough``."""
    for rows in profiles[: 4 * enough], profiles:  # the first few nearly always suffice
        if (count := len(np.unique(np.nan_to_num(rows).round(6), axis=0))) >= enough:
            return enough
    return count
