"""A partition of the profiles, with what tells how far to trust it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from infotide.analysis._conditions import Layout
from infotide.cluster import KLSOM
from infotide.divergence import pairwise_divergence


@dataclass(frozen=True, eq=False)
class Clustering:
    """The clusters of a run.

    Attributes
    ----------
    layout : Layout
        ``layout.points`` has the condition and time of each column of `profiles`.
    profiles : DataFrame of shape (n_profiles, n_points)
        The rows that were clustered: the kept genes, once for each condition if conditions were
        clustered apart.
    labels : ndarray of shape (n_profiles,)
    centers : DataFrame of shape (n_clusters, n_points)
    options : dict
        The arguments of `KLSOM`.
    scan : DataFrame or None
        The scan over k, if k was not given.
    notes : list of str
    """

    layout: Layout
    profiles: pd.DataFrame
    labels: NDArray[np.integer[Any]]
    centers: pd.DataFrame
    options: dict[str, Any]
    scan: pd.DataFrame | None = None
    notes: list[str] = field(default_factory=list)

    @classmethod
    def fit(
        cls,
        layout: Layout,
        n_clusters: int | None,
        options: dict[str, Any],
        progress: Callable[[str], object],
    ) -> Self:
        """Train a map."""
        profiles = _enough_rows(layout, n_clusters or 2)
        progress("Clustering")
        model: Any = KLSOM(n_clusters or 6, **options).fit(profiles.to_numpy())
        return cls(
            layout, profiles, model.labels_, _label(model.cluster_centers_, profiles), options
        )

    @classmethod
    def from_centers(
        cls, layout: Layout, centers: NDArray[np.float64], options: dict[str, Any]
    ) -> Self:
        """Assign the profiles to given centres."""
        profiles = _enough_rows(layout, 1)
        labels = pairwise_divergence(profiles.to_numpy(), centers).argmin(axis=1)
        return cls(layout, profiles, labels, _label(centers, profiles), options)

    def edit(self, merge: list[Sequence[int]], split: list[int]) -> Self:
        raise NotImplementedError

    def enrichment(self, sets: dict[str, list[str]]) -> pd.DataFrame:
        raise NotImplementedError

    @cached_property
    def assignments(self) -> pd.DataFrame:
        """``cluster``, ``divergence``, ``runner_up``, ``membership`` and ``core`` by profile."""
        d = pairwise_divergence(self.profiles.to_numpy(), self.centers.to_numpy())
        m = np.maximum(d, 1e-30) ** -2.0
        m = (m / m.sum(axis=1, keepdims=True)).max(axis=1)
        table = pd.DataFrame(
            {
                "cluster": self.labels,
                "divergence": d.min(axis=1),
                "runner_up": d.argsort(axis=1)[:, min(1, d.shape[1] - 1)],
                "membership": m,
                "core": m > 0.5,
            }
        )
        return table.astype({"cluster": "Int64", "runner_up": "Int64", "core": "boolean"})

    @cached_property
    def summary(self) -> pd.DataFrame:
        """``size``, ``n_core``, ``divergence``, ``stability`` and ``replicate_agreement``."""
        groups = self.assignments.groupby("cluster")
        return groups.agg(
            size=("core", "size"), n_core=("core", "sum"), divergence=("divergence", "mean")
        )

    @cached_property
    def evaluation(self) -> dict[str, Any]:
        """The paper's measures of the partition."""
        return {"mean_divergence": self.assignments["divergence"].mean()}


def _enough_rows(layout: Layout, n_clusters: int) -> pd.DataFrame:
    profiles, status = layout.rows(), layout.prepared.status
    if len(profiles) < n_clusters:
        counts = ", ".join(f"{n:,} {name}" for name, n in status.value_counts().items())
        raise ValueError(
            f"Only {layout.prepared.kept.sum():,} of {len(status):,} genes pass the filters "
            f"({counts}), too few for {n_clusters:,} clusters. Ask for fewer, or loosen "
            "--min-level, --min-fold, --flat-fdr or --max-missing."
        )
    return profiles


def _label(centers: NDArray[Any], profiles: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        centers, pd.RangeIndex(len(centers), name="cluster"), list(profiles.columns)
    )
