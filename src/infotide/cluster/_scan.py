"""The scan over numbers of clusters, and the suggestion that is drawn from it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from infotide import _kernels
from infotide._parallel import map_chunks
from infotide._rows import Rows
from infotide._validation import FloatArray, Seed, check_integer, check_random_state
from infotide._wording import counted
from infotide.cluster._confidence import jaccard
from infotide.cluster._lattice import Lattice
from infotide.cluster._partition import (
    Labels,
    as_profiles,
    has_profile,
    partition,
)
from infotide.cluster._refits import Callback, count_distinct, fit_up_to, side_by_side
from infotide.cluster._tally import nearest_centers, tally
from infotide.cluster._training import Trainer, as_centers
from infotide.cluster._validity import mean_silhouette
from infotide.cluster._valleys import separated_groups
from infotide.divergence import kl_divergence

MAX_SCANNED_K = 256
_USUAL_LARGEST_K = 40
_GENES_PER_CLUSTER = 5
_MOST_GENES = 10_000
_N_RESAMPLES = 6
_N_SHUFFLES = 3
_MOST_OF_IT = 0.7  # of what the largest k gains, for separated groups to be the whole story
_NO_STRUCTURE = (
    "The data have no more structure than shuffled data, so the clusters may only divide noise."
)


@dataclass(frozen=True)
class KScan:
    """The result of `scan_k`.

    Attributes
    ----------
    table : DataFrame
        A row for each k: the genes' mean ``divergence`` from their centres; the same for
        ``shuffled`` data; the `silhouette`; ``stability``, the clusters' mean Jaccard index under
        resampling; and the genes in the ``smallest`` cluster.
    suggested : int
        One of the scanned values.
    structured : bool
        False if the data have no more structure than shuffled data.
    note : str
        The reason for the suggestion, as a sentence to print.
    """

    table: pd.DataFrame
    suggested: int
    structured: bool
    note: str


def scan_k(
    X: Any, ks: Iterable[int] | None = None, *, n_jobs: int | None = None, random_state: Seed = None
) -> KScan:
    """Try a range of numbers of clusters, and suggest one.

    Where the genes fall into groups with valleys of low density between them, the suggestion is
    the number of groups. Where they form a continuum, it is the knee of the divergence curve.

    Parameters
    ----------
    X : array-like of shape (n_genes, n_times)
        Past 10,000 genes, the scan works on a random 10,000.
    ks : iterable of int, optional
        From 2 to 256. By default 2 to 40, or as far as leaves five genes to a cluster. Values above
        the number of distinct profiles are dropped.
    n_jobs : int, optional
        Threads. It never changes the result.
    random_state : int, Generator or RandomState, optional

    Returns
    -------
    KScan

    Raises
    ------
    ValueError
        If a k is out of range, or there are fewer distinct profiles than the smallest k.

    Examples
    --------
    >>> shapes = np.repeat([[9, 3, 1, 1], [1, 4, 4, 1], [1, 2, 4, 9]], [100, 50, 20], axis=0)
    >>> counts = np.random.default_rng(0).poisson(30 * shapes)
    >>> scan = scan_k(counts, random_state=0)
    >>> scan.suggested, scan.structured, int(scan.table.loc[3, "smallest"])
    (3, True, 20)
    """
    rng = check_random_state(random_state)
    everyone = as_profiles(X)
    everyone = everyone[has_profile(everyone)]
    profiles = everyone[np.sort(rng.permutation(len(everyone))[:_MOST_GENES])]
    ks = _check_ks(ks, profiles)

    tasks: list[Any] = [partial(separated_groups, profiles), partial(_descend, profiles, ks)]
    tasks += [partial(_descend_resample, profiles, ks)] * _N_RESAMPLES
    tasks += [partial(_shuffled_divergences, profiles, ks)] * _N_SHUFFLES
    groups, maps, *others = side_by_side(tasks, rng, n_jobs)

    def measure(index: int) -> dict[str, float]:
        centers, labels = maps[index], _nearest(profiles, maps[index])
        again = (_nearest(profiles, resampled[index]) for resampled in others[:_N_RESAMPLES])
        matches = [np.nan_to_num(jaccard(labels, found)).max(axis=1) for found in again]
        return {
            "divergence": _divergence(profiles, centers),
            "shuffled": np.mean([shuffled[index] for shuffled in others[_N_RESAMPLES:]]),
            "silhouette": mean_silhouette(profiles, labels, centers),
            "stability": np.mean([match.mean() for match in matches]),
            "smallest": np.bincount(_nearest(everyone, centers)).min(),
        }

    table = pd.DataFrame(list(map_chunks(measure, range(len(ks)), n_jobs)), pd.Index(ks, name="k"))
    return _suggest(table, profiles, groups)


def _check_ks(ks: Iterable[int] | None, profiles: FloatArray) -> list[int]:
    if ks is None:
        ks = range(2, min(max(len(profiles) // _GENES_PER_CLUSTER, 2), _USUAL_LARGEST_K) + 1)
    asked = list(islice(ks, MAX_SCANNED_K)) if isinstance(ks, Iterable) else []
    if not asked:
        raise ValueError(f"ks is {ks!r}. Give the values of k to try, such as range(2, 21).")
    asked = sorted({check_integer("k", k, 2, MAX_SCANNED_K) for k in asked})
    if (n_distinct := count_distinct(profiles, asked[-1])) < asked[0]:
        raise ValueError(
            f"X has {counted(n_distinct, 'distinct profile')}, too few for {asked[0]} clusters. "
            "Check that rows are genes, with two time points or more."
        )
    return [k for k in asked if k <= n_distinct]


def _descend(
    profiles: FloatArray, ks: list[int], rng: np.random.Generator, callback: Callback
) -> list[FloatArray]:
    """Return centres for each k. From the largest down, each starts by merging those before."""
    start = fit_up_to(
        2 * ks[-1], profiles, n_init=1, max_iter=12, n_jobs=1, random_state=rng, callback=callback
    )
    rows, maps = Rows(profiles), [start.cluster_centers_]
    for k in reversed(ks):
        sums = _kernels.centers.merge(tally(rows, maps[-1], n_jobs=1).sums, k)
        trainer = Trainer(rows, Lattice(1, len(sums)), rng, 1, callback)
        maps.append(trainer.converge(as_centers(sums), max_iter=20, tol=1e-4)[0])
    return maps[:0:-1]


def _descend_resample(
    profiles: FloatArray, ks: list[int], rng: np.random.Generator, callback: Callback
) -> list[FloatArray]:
    return _descend(rng.choice(profiles, len(profiles)), ks, rng, callback)


def _shuffled_divergences(
    profiles: FloatArray, ks: list[int], rng: np.random.Generator, callback: Callback
) -> list[float]:
    shuffled, divergences = _shuffle(profiles, rng), []
    for centers in _descend(shuffled, ks, rng, callback):
        callback()
        divergences.append(_divergence(shuffled, centers))
    return divergences


def _nearest(profiles: FloatArray, centers: FloatArray) -> Labels:
    return nearest_centers(Rows(profiles), centers, n_jobs=1).astype(np.intp)


def _divergence(profiles: FloatArray, centers: FloatArray) -> float:
    return tally(Rows(profiles), centers, n_jobs=1, misfit=True).inertia / len(profiles)


def _shuffle(profiles: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Put each gene's values in random order, which leaves its amplitude and its gaps.

    Each time point keeps its mean and its spread, so that a bright or noisy array is no structure.
    """
    roots, gaps = pd.DataFrame(np.sqrt(profiles)), np.isnan(profiles)
    mean, spread = roots.mean().to_numpy(), roots.std(ddof=0).to_numpy().clip(1e-12)
    scores = (roots.to_numpy() - mean) / spread
    drawn = np.take_along_axis(scores, np.argsort(rng.random(gaps.shape) + gaps), axis=1)
    np.put_along_axis(scores, np.argsort(gaps), drawn, axis=1)
    return (mean + spread * scores).clip(1e-12) ** 2


def _suggest(table: pd.DataFrame, profiles: FloatArray, groups: Labels) -> KScan:
    n_groups, ks, divergence = int(groups.max()) + 1, table.index.to_numpy(), table["divergence"]
    whole, grouped = (
        kl_divergence(profiles, partition(profiles, labels).centers[labels], n_jobs=1).mean()
        for labels in (np.zeros_like(groups), groups)
    )
    rounding = 1e-6 * whole + 1e-10
    lead = np.log((table["shuffled"] + rounding) / (divergence + rounding))
    # Unequally skewed arrays alone give a lead of up to 0.04, but no valleys. The second term is
    # about three standard deviations of the lead of pure noise.
    needed = (0.02 if n_groups > 1 else 0.05) + 2 / np.sqrt(profiles.size - len(profiles))
    structured = bool(lead.mean() > needed)

    k, most_gained = int(ks[abs(ks - n_groups).argmin()]), whole - divergence.iloc[-1]
    # Noise dilutes the gain but not the lead, and groups that spread out dilute only the lead.
    groups_tell_all = whole - grouped > _MOST_OF_IT * most_gained or (
        structured and lead[k] > _MOST_OF_IT * lead.max()
    )
    if n_groups > 1 and groups_tell_all:
        note = f"The genes fall into {n_groups} groups, with few genes between them."
    else:
        above_chord = whole - divergence - most_gained * (ks - 1) / (ks[-1] - 1)
        k = max(int(above_chord.idxmax()), k) if structured else int(ks[0])
        note = (
            "The profiles shade into each other, so no number of clusters is the true one. "
            f"Past {k}, each further cluster adds little."
        )
    return KScan(table, k, structured, note if structured else _NO_STRUCTURE)
