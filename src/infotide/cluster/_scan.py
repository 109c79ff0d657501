"""The scan over numbers of clusters."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from infotide import _kernels
from infotide._rows import Rows
from infotide._validation import FloatArray, Seed, check_integer, check_random_state
from infotide.cluster._confidence import count_distinct, jaccard
from infotide.cluster._lattice import Lattice
from infotide.cluster._partition import as_profiles, fill_gaps, has_profile
from infotide.cluster._tally import tally
from infotide.cluster._training import Map, Trainer, as_centers
from infotide.cluster._validity import mean_silhouette
from infotide.cluster.som import KLSOM

MAX_SCANNED_K = 256
_USUAL_LARGEST_K = 40
_GENES_PER_CLUSTER = 5
_MOST_GENES = 10_000
_N_RESAMPLES = 4
_N_SHUFFLES = 3


@dataclass(frozen=True)
class KScan:
    """The result of `scan_k`."""

    table: pd.DataFrame
    suggested: int
    structured: bool
    note: str


def scan_k(
    X: Any, ks: Iterable[int] | None = None, *, n_jobs: int | None = None, random_state: Seed = None
) -> KScan:
    """Try a range of numbers of clusters, and suggest one."""
    everyone = as_profiles(X)
    everyone = everyone[has_profile(everyone)]
    rng = check_random_state(random_state)
    profiles = everyone[np.sort(rng.permutation(len(everyone))[:_MOST_GENES])]
    if ks is None:
        ks = range(2, min(_USUAL_LARGEST_K, len(profiles) // _GENES_PER_CLUSTER) + 1)
    ks = sorted({check_integer("k", k, 2, MAX_SCANNED_K) for k in ks})
    maps: Any = dict(_descend(profiles, ks, n_jobs, rng))
    shuffled = dict(_descend(rng.permuted(profiles, axis=1), ks, n_jobs, rng))
    stability: Any = {k: [] for k in ks}
    for _ in range(_N_RESAMPLES):
        sample = profiles[rng.integers(len(profiles), size=len(profiles))]
        for k, fitted in _descend(sample, ks, n_jobs, rng):
            labels: Any = tally(Rows(profiles), fitted.centers, n_jobs, labels=True).labels
            stability[k].append(jaccard(maps[k].assignment.labels, labels).max(axis=1).mean())
    rows = {}
    for k in ks:
        labels = maps[k].assignment.labels
        rows[k] = {
            "divergence": maps[k].inertia / len(profiles),
            "shuffled": shuffled[k].inertia / len(profiles),
            "silhouette": mean_silhouette(
                np.sqrt(fill_gaps(profiles, maps[k].centers[labels])), labels
            ),
            "stability": np.mean(stability[k]),
            "smallest": np.bincount(labels).min(),
        }
    table = pd.DataFrame.from_dict(rows, "index").rename_axis("k")
    structured = bool((table["divergence"] / table["shuffled"]).min() < 0.95)
    suggested = int(table["silhouette"].loc[3:].idxmax())
    return KScan(
        table, suggested, structured, f"The silhouette is highest at {suggested} clusters."
    )


def _descend(
    profiles: FloatArray, ks: list[int], n_jobs: int | None, rng: np.random.Generator
) -> Iterator[tuple[int, Map]]:
    """Fit each k from the largest down, starting each by merging the nodes of the one before."""
    n_nodes = count_distinct(profiles, 2 * ks[-1])
    start = KLSOM(n_nodes, n_init=1, max_iter=12, n_jobs=n_jobs, random_state=rng).fit(profiles)
    rows = Rows(profiles)
    sums = tally(rows, start.cluster_centers_, n_jobs).sums
    for k in reversed(ks):
        trainer = Trainer(rows, Lattice(1, k), rng, n_jobs, None)
        centers = trainer.converge(as_centers(_kernels.centers.merge(sums, k)), 20, 1e-4)
        fitted = trainer.finish(*centers, arrange=False)
        sums = fitted.assignment.sums
        yield k, fitted
