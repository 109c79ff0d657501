"""A partition of the profiles, with what tells how far to trust it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from infotide import cluster
from infotide._validation import check_integer
from infotide.analysis._conditions import Layout

# Real data have many partitions of nearly equal divergence. The best of several maps depends far
# less on the seed, or on a few genes, than one map does.
_MOST_MAPS = 10
_GENES_TIMES_CLUSTERS_FOR_ALL_MAPS = 2_000_000
_BASELINE_GENES = 2500  # linkage holds every pair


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
    seed : int
    n_jobs : int or None
    model : KLSOM or None
        The map, unless the centres were given or edited.
    scan : DataFrame or None
        The scan over k, if k was not given.
    notes : list of str
    """

    layout: Layout
    profiles: pd.DataFrame
    labels: NDArray[np.integer[Any]]
    centers: pd.DataFrame
    seed: int
    n_jobs: int | None
    model: cluster.KLSOM | None = None
    scan: pd.DataFrame | None = None
    notes: list[str] = field(default_factory=list)

    @classmethod
    def fit(
        cls,
        layout: Layout,
        n_clusters: int | None,
        seed: int,
        n_jobs: int | None,
        progress: Callable[[str], object],
        **options: Any,
    ) -> Self:
        """Train a map, after a scan over k if `n_clusters` is None."""
        k = 2 if n_clusters is None else check_integer("n_clusters", n_clusters, 1)
        profiles = _enough_rows(layout, k)
        values, table, notes = np.ascontiguousarray(profiles), None, []
        if n_clusters is None:
            progress("Scanning the number of clusters")
            scan = cluster.scan_k(values, n_jobs=n_jobs, random_state=seed)
            k, table, notes = scan.suggested, scan.table, [scan.note]

        progress("Clustering")
        n_maps = np.clip(_GENES_TIMES_CLUSTERS_FOR_ALL_MAPS // (len(values) * k), 1, _MOST_MAPS)
        seeds = [seed, *np.random.default_rng(seed).integers(2**31, size=n_maps - 1).tolist()]
        maps = (cluster.KLSOM(k, n_jobs=n_jobs, random_state=s, **options) for s in seeds)
        best: Any = min((som.fit(values) for som in maps), key=lambda som: som.inertia_)
        centers = _labelled(best.cluster_centers_, profiles)
        return cls(layout, profiles, best.labels_, centers, seed, n_jobs, best, table, notes)

    @classmethod
    def from_centers(cls, layout: Layout, centers: Any, seed: int, n_jobs: int | None) -> Self:
        """Assign the profiles to given centres."""
        profiles = _enough_rows(layout, 1)
        labels = cluster.assign_genes(profiles, centers, n_jobs=n_jobs)["cluster"].to_numpy()
        return cls(layout, profiles, labels, _labelled(centers, profiles), seed, n_jobs)

    def edit(self, merge: list[Sequence[int]], split: list[int]) -> Self:
        """Merge groups of clusters and then split others, all named by their present numbers."""
        labels, centers = cluster.merge_clusters(self.profiles, self.labels, merge)
        for number in dict.fromkeys(split):
            if not (members := np.flatnonzero(self.labels == number)).size:
                raise ValueError(
                    f"There is no cluster {number} to split. The last is {self.labels.max()}."
                )
            labels, centers = cluster.split_cluster(
                self.profiles, labels, labels[members[0]], **self._run
            )
        return replace(self, labels=labels, centers=_labelled(centers, self.profiles), model=None)

    def enrichment(self, sets: dict[str, list[str]]) -> pd.DataFrame:
        """Test each gene set in each cluster, against the genes that were clustered."""
        return cluster.enrichment(pd.Series(self.labels, self.profiles.index), sets)

    @cached_property
    def assignments(self) -> pd.DataFrame:
        """``cluster``, ``divergence``, ``runner_up``, ``membership`` and ``core`` by profile."""
        values = self.profiles.to_numpy()
        table = cluster.assign_genes(values, self.centers, self.labels, n_jobs=self.n_jobs)
        table = table.astype({"cluster": "Int64", "runner_up": "Int64", "core": "boolean"})
        return table.assign(**{c: table[c].mask(table[c] < 0) for c in ("cluster", "runner_up")})

    @cached_property
    def fold_changes(self) -> pd.DataFrame:
        """Each cluster's mean as measured and drawn: log2 of a gene's value over its own mean."""
        rows = self.layout.rows()
        means = rows.div(rows.mean(axis=1), axis=0).groupby(self.labels).mean()
        with np.errstate(divide="ignore"):
            return np.log2(means).reindex(self.centers.index)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """``size``, ``n_core``, ``divergence``, ``stability`` and any ``replicate_agreement``."""
        groups, index = self.assignments.groupby("cluster"), self.centers.index
        table = groups["core"].agg(size="size", n_core="sum").reindex(index, fill_value=0)
        table = table.astype(int).assign(
            divergence=groups["divergence"].mean(),
            stability=cluster.cluster_stability(self.profiles.to_numpy(), self.labels, **self._run),
        )
        if self._replicates:
            table["replicate_agreement"] = self._replicates.by_cluster
        return table

    @cached_property
    def evaluation(self) -> dict[str, Any]:
        """The paper's measures of the partition, and the same for its baseline."""
        values = self.profiles.to_numpy()
        measures = {"mean_divergence": self.assignments["divergence"].mean()}
        measures |= _validity(values, self.labels)
        if self.model:
            measures["topographic_error"] = cluster.topographic_error(values, self.model)
        if self._replicates:
            measures["replicates_same_cluster"] = self._replicates.same_cluster
            measures["replicates_adjusted_rand"] = self._replicates.adjusted_rand
        rows = np.sort(np.random.default_rng(self.seed).permutation(len(values))[:_BASELINE_GENES])
        return measures | {"baseline": _baseline(values[rows], self.labels[rows])}

    @cached_property
    def _replicates(self) -> cluster.ReplicateAgreement | None:
        if not (halves := self.layout.prepared.halves()):
            return None
        first, second = map(self.layout.profiles, halves)
        try:
            return cluster.replicate_agreement(first, second, self.centers, **self._run)
        except ValueError:  # gaps leave no gene with a profile in both halves
            return None

    @property
    def _run(self) -> dict[str, Any]:
        return {"n_jobs": self.n_jobs, "random_state": self.seed}


def _validity(values: NDArray[np.float64], labels: NDArray[Any]) -> dict[str, float]:
    try:
        return {
            "davies_bouldin_kl": cluster.davies_bouldin(values, labels, "kl"),
            "davies_bouldin_euclidean": cluster.davies_bouldin(values, labels, "euclidean"),
            "silhouette": cluster.silhouette(values, labels),
        }
    except ValueError:  # one cluster, or too many to compare
        return {}


def _baseline(values: NDArray[np.float64], labels: NDArray[Any]) -> dict[str, Any] | None:
    """Cluster by average linkage on Pearson's correlation, and compare with the labels."""
    logs = np.log(np.where(values > 0, values, np.nan))
    n_clusters = len(set(labels.tolist()) - {-1})
    if not 2 <= n_clusters <= np.sum(np.fmax.reduce(logs, 1) > np.fmin.reduce(logs, 1)):
        return None
    baseline = cluster.pearson_linkage(logs, n_clusters)
    test = cluster.compare_partitions(labels, baseline)
    return {
        "n_genes": len(values),
        **_validity(values, baseline),
        "chi_square": test.statistic,
        "dof": test.dof,
        "p_value": test.p_value,
        "adjusted_rand": test.adjusted_rand,
    }


def _enough_rows(layout: Layout, n_clusters: int) -> pd.DataFrame:
    profiles, status = layout.profiles(), layout.prepared.status
    if len(profiles) < n_clusters:
        counts = ", ".join(f"{n:,} {name}" for name, n in status.value_counts().items())
        raise ValueError(
            f"Only {layout.prepared.kept.sum():,} of {len(status):,} genes pass the filters "
            f"({counts}), too few for {n_clusters:,} clusters. Give more genes, ask for fewer "
            "clusters, or loosen --min-level, --min-fold, --flat-fdr or --max-missing."
        )
    return profiles


def _labelled(centers: Any, profiles: pd.DataFrame) -> pd.DataFrame:
    index = pd.RangeIndex(len(centers), name="cluster")
    return pd.DataFrame(np.asarray(centers), index, profiles.columns.rename(None))
