"""What a run found, as tables and as a folder of files."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from infotide._validation import check_option
from infotide.analysis import _temporal
from infotide.analysis._clustering import Clustering
from infotide.analysis._folder import read_record, result_folder
from infotide.analysis._summary import summarize
from infotide.analysis._temporal import Course
from infotide.analysis._workbook import write_workbook
from infotide.data import FilePath, Prepared, write_table

_EXACT_TABLES = ("centers", "prepared")  # these are read back, so they keep every digit


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """What `analyze` found. Print it for a summary.

    Attributes
    ----------
    clustering : Clustering
        The profiles that were clustered, their labels and scores, and the scan over k.
    courses : dict of Course
        The time structure of each condition.
    annotations : DataFrame
        The table's columns that are not samples.
    gene_sets : dict or None
        The gene sets, in the table's ids.
    inputs : dict
        The files that were read, by role.
    parameters : dict
        The settings, with defaults filled in.
    seed : int
    reading_notes : list of str
    edits : list of dict
        The merges and splits made since the map was trained.
    """

    clustering: Clustering
    courses: dict[str, Course]
    annotations: pd.DataFrame
    gene_sets: dict[str, list[str]] | None
    inputs: dict[str, list[str]]
    parameters: dict[str, Any]
    seed: int
    reading_notes: list[str]
    edits: list[dict[str, Any]] = field(default_factory=list)

    @property
    def prepared(self) -> Prepared:
        """The design, size factors and prepared values."""
        return self.clustering.layout.prepared

    @property
    def centers(self) -> pd.DataFrame:
        """Each cluster's mean equalised profile, clusters x points. A row sums to one."""
        return self.clustering.centers

    @property
    def clusters(self) -> pd.DataFrame:
        """Each cluster's size, spread, stability and agreement between replicates."""
        return self.clustering.summary

    @property
    def period(self) -> float | None:
        """The period, or None if there is none or the conditions disagree."""
        return _temporal.shared_period(self.courses)

    @property
    def mutual_information(self) -> pd.DataFrame:
        """Mutual information in nats between the samples of each condition."""
        return _temporal.information_table(self.courses)

    @cached_property
    def findings(self) -> pd.DataFrame:
        """`genes` without the annotation columns."""
        status = self.prepared.status
        clusters = self.clustering.layout.by_gene(self.clustering.assignments)
        patterns = _temporal.pattern_table(self.courses, len(status))
        table = pd.concat([status.reset_index(drop=True), clusters, patterns], axis=1)
        return table.set_axis(status.index.rename("gene"))

    @cached_property
    def genes(self) -> pd.DataFrame:
        """A row for every input gene, in order: its status, cluster, scores and pattern."""
        taken = {"gene", *self.findings.columns}
        annotations = self.annotations.rename(columns=lambda n: f"{n}_input" if n in taken else n)
        return pd.concat([self.findings, annotations.set_axis(self.findings.index)], axis=1)

    @cached_property
    def enrichment(self) -> pd.DataFrame | None:
        """The test of each gene set in each cluster, if sets were given."""
        return None if self.gene_sets is None else self.clustering.enrichment(self.gene_sets)

    @property
    def notes(self) -> list[str]:
        """What was assumed, left out or noticed, as sentences."""
        timing = _temporal.course_notes(self.courses)
        return [*self.reading_notes, *self.clustering.notes, *timing]

    def merge(self, *groups: Sequence[int]) -> "Result":
        """Return a result in which each group of clusters, such as ``[3, 4]``, is one."""
        return self.edit(merge=groups)

    def split(self, *clusters: int) -> "Result":
        """Return a result in which each of these clusters is cut in two."""
        return self.edit(split=clusters)

    def edit(self, merge: Iterable[Sequence[int]] = (), split: Iterable[int] = ()) -> "Result":
        """Merge and split at once. Other genes stay together, and clusters are renumbered."""
        edit: dict[str, Any] = {"merge": list(merge), "split": list(split)}
        return replace(self, clustering=self.clustering.edit(**edit), edits=[*self.edits, edit])

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the tables that `write` writes, by name."""
        prepared = self.prepared
        samples = prepared.design.samples.set_index("sample")
        if prepared.size_factors is not None:
            samples["size_factor"] = prepared.size_factors.to_numpy()
        profiles = self.clustering.profiles.rename_axis("gene")
        blocks = self.clustering.layout.blocks
        if len(blocks) > 1:
            profiles = profiles.assign(condition=np.repeat(list(blocks), prepared.kept.sum()))
        tables = {
            "genes": self.genes,
            "centers": self.centers,
            "fold_changes": self.clustering.fold_changes,
            "clusters": self.clusters,
            "k_scan": self.clustering.scan,
            "enrichment": None if self.enrichment is None else self.enrichment.set_index("cluster"),
            "mutual_information": self.mutual_information,
            "lags": _temporal.lag_table(self.courses),
            "design": samples,
            "prepared": profiles,
        }
        return {name: table for name, table in tables.items() if table is not None}

    def record(self) -> dict[str, Any]:
        """Return the content of run.json, less the versions and the list of files."""
        design = self.prepared.design
        return {
            "command": "analyze",
            "inputs": self.inputs,
            "parameters": self.parameters,
            "seed": self.seed,
            "edits": self.edits,
            "columns": design.samples["sample"].tolist(),
            "time_unit": design.unit or None,
            "times_known": design.timed,
            "points": self.clustering.layout.points.rename_axis("point").reset_index(),
            "size_factors": self.prepared.size_factors,
            "genes": self.prepared.status.value_counts(),
            "n_clusters": len(self.centers),
            "evaluation": self.clustering.evaluation,
            "period": self.period,
            "conditions": [{"condition": name, **c.record()} for name, c in self.courses.items()],
            "notes": self.notes,
        }

    def write(
        self, folder: FilePath, *, workbook: bool = False, figures: str | None = "png"
    ) -> None:
        """Write the tables, run.json, the figures and report.html.

        An earlier result in the folder is replaced only when the new one is complete. In a new
        folder the tables are kept even if a figure fails. Other files are never touched.

        Parameters
        ----------
        folder : str or path
        workbook : bool
            Also write the tables to results.xlsx, with ids as text cells.
        figures : {"png", "pdf", "svg"} or None
            The format of the figures. None writes neither figures nor report.html.
        """
        if figures is not None:
            check_option("figures", figures, ("png", "pdf", "svg"))
        is_new = not read_record(Path(folder).expanduser())
        inputs = [path for paths in self.inputs.values() for path in paths]
        failure = None
        with result_folder(folder, self.record(), inputs) as stage:
            self._write_tables(stage, workbook)
            tables = set(stage.rglob("*"))
            try:
                if figures:
                    self._write_report(stage, figures)
            except Exception as error:
                if not is_new:
                    raise
                failure = error
                for path in set(stage.rglob("*.*")) - tables:
                    path.unlink()
        if failure:
            raise failure

    def _write_tables(self, folder: Path, workbook: bool) -> None:
        tables = self.tables()
        for name, table in tables.items():
            write_table(table, folder / f"{name}.tsv", digits=None if name in _EXACT_TABLES else 7)
        (folder / "gene_lists").mkdir()
        ids, labels = self.clustering.profiles.index, self.clustering.labels
        lists = {f"cluster_{number}": ids[labels == number] for number in self.centers.index}
        for name, genes in (lists | {"background": ids}).items():
            path = folder / "gene_lists" / f"{name}.txt"
            write_table(genes.unique().to_frame(), path, index=False, header=False)
        if workbook:
            write_workbook(tables, folder / "results.xlsx")

    def _write_report(self, folder: Path, format: str) -> None:
        from infotide.analysis._figures import write_figures  # matplotlib is slow to load

        write_figures(self, folder, format)

    def __repr__(self) -> str:
        return summarize(self)
