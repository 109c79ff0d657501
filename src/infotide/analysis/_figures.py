"""Turn a result into figure files and report.html."""

import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from infotide import plot
from infotide.analysis import _prose as prose
from infotide.analysis._summary import SUMMARY_FDR
from infotide.report import GeneSearch, Picture, Section, render

if TYPE_CHECKING:
    from infotide.analysis._result import Result
    from infotide.analysis._temporal import Course

_MOST_COURSES = 6  # conditions with figures of their own; the tables have them all
_SETS_PER_CLUSTER = 5
_SEARCH_FIELDS = r"^(status|cluster|membership|core|switches|pattern)(_|$)"

Draw = Callable[..., Picture]


def write_figures(result: "Result", folder: Path, format: str = "png") -> None:
    """Write each figure to ``folder/figures`` as png, pdf or svg, and then ``report.html``."""
    (folder / "figures").mkdir(exist_ok=True)

    def draw(
        name: str, caption: str, function: Callable[..., Any], *data: Any, **how: Any
    ) -> Picture:
        function(*data, ax=(figure := Figure()), **how)
        plot.save(figure, png := io.BytesIO())
        path = folder / "figures" / f"{name}.{format}"
        if format == "png":
            path.write_bytes(png.getvalue())
        else:
            plot.save(figure, path)
        return Picture(png.getvalue(), f"{caption} (figures/{path.name})")

    sections = [
        Section("Clusters", _clusters(result, draw)),
        Section("Number of clusters", _scan(result, draw)),
        Section("Evaluation", prose.evaluation(result)),
        Section("Gene sets", _gene_sets(result)),
        Section("Patterns in time", _courses(result, draw)),
        Section("Input", prose.what_was_read(result)),
        Section("Methods", prose.methods(result)),
    ]
    sections = [section for section in sections if section.blocks]
    page = render(prose.title(result), prose.facts(result), _search(result), sections)
    (folder / "report.html").write_text(page, "utf-8", "xmlcharrefreplace")


def _clusters(result: "Result", draw: Draw) -> list[Any]:
    clustering = result.clustering
    data = clustering.layout.rows().to_numpy(), clustering.labels
    how = {
        "times": clustering.layout.points["time"],
        "conditions": clustering.layout.points["condition"],
        "membership": clustering.assignments["membership"],
        "unit": prose.unit(result),
    }
    blocks: list[Any] = []
    if len(result.centers) <= plot.MOST_PANELS:
        blocks.append(draw("clusters", prose.PANELS, plot.cluster_panels, *data, **how))
    blocks += [prose.CLUSTER_TABLE, result.clusters.reset_index()]
    return [*blocks, draw("heatmap", prose.HEATMAP, plot.heatmap, *data, **how)]


def _scan(result: "Result", draw: Draw) -> list[Any]:
    if (scan := result.clustering.scan) is None:
        return []
    picture = draw("k_scan", prose.SCAN, plot.k_scan, scan, chosen=len(result.centers))
    return [*result.clustering.notes[:1], picture]


def _gene_sets(result: "Result") -> list[Any]:
    if (table := result.enrichment) is None:
        return []
    enriched = table[table["q_value"] <= SUMMARY_FDR].sort_values(["cluster", "p_value"])
    if enriched.empty:
        return [
            f"No set is enriched in any cluster at a false discovery rate of {SUMMARY_FDR:.0%}."
        ]
    text = (
        f"{enriched['gene_set'].nunique():,} sets are enriched at a false discovery rate of "
        f"{SUMMARY_FDR:.0%}. These are the first {_SETS_PER_CLUSTER} of each cluster; "
        "enrichment.tsv has them all."
    )
    top = enriched.groupby("cluster").head(_SETS_PER_CLUSTER)
    return [text, top.drop(columns=["p_value", "genes"])]


def _courses(result: "Result", draw: Draw) -> list[Any]:
    unit, blocks = prose.unit(result), list[Any]()
    courses = [(name, course) for name, course in result.courses.items() if course.mi]
    for number, (name, course) in enumerate(courses[:_MOST_COURSES], 1):
        # The number keeps file names apart when conditions differ only in case or punctuation.
        slug = f"_{number}_{re.sub(r'[^A-Za-z0-9]+', '-', name)[:40]}" * (len(result.courses) > 1)
        of = f"{name}. " * (len(result.courses) > 1)
        blocks.append(of + prose.describe_course(course, unit))
        figures = [
            ("patterns", prose.PATTERNS, plot.patterns, course.values, course.patterns),
            ("lags", prose.LAGS, plot.lag_profiles, course.mi),
            ("mi_matrix", prose.MATRIX, plot.mi_matrix, course.mi),
        ]
        for stem, caption, *rest in figures[course.patterns is None :]:
            blocks.append(draw(f"{stem}{slug}", f"{of}{caption}", *rest, unit=unit))
    if len(courses) > _MOST_COURSES:
        blocks.append(f"The other {len(courses) - _MOST_COURSES} conditions are in the tables.")
    if courses and len(pair := _last_pair(courses[0][1])) > 1:
        x, y = pair.iloc[:, 0], pair.iloc[:, 1]
        blocks.append(draw("quarter_boxes", prose.BOXES, plot.quarter_boxes, x, y))
        blocks.append(draw("quadtree", prose.QUADTREE, plot.quadtree, x, y))
    return blocks


def _last_pair(course: "Course") -> pd.DataFrame:
    """Return a sample from each of the last two times, as their mutual information saw them."""
    values = course.values
    if course.mi and course.mi.centered_:
        values = values.div(np.exp(np.log(values.where(values > 0)).mean(axis=1)), axis=0)
    return values.iloc[:, np.unique(course.times, return_index=True)[1][-2:]].dropna()


def _search(result: "Result") -> GeneSearch:
    prepared, clustering = result.prepared, result.clustering
    points, blocks = prepared.design.points, clustering.layout.blocks
    folds = np.full(prepared.values.shape, np.nan)
    for block in blocks.values():
        values = prepared.values.iloc[:, block]
        folds[:, block] = values.div(values.mean(axis=1), axis=0)
    times, conditions = points["time"].to_numpy(), points.groupby("condition", sort=False).indices
    clusters = np.full((len(folds), len(conditions)), -1)
    clusters[prepared.kept] = clustering.labels.reshape(len(blocks), -1).T

    names = result.annotations.select_dtypes(exclude="number").iloc[:, :3]
    findings = result.findings.filter(regex=_SEARCH_FIELDS).dropna(axis=1, how="all").round(2)
    table = pd.concat([names.set_axis(findings.index), findings], axis=1)
    table = table.reset_index(allow_duplicates=True)
    return GeneSearch(
        table, 1 + names.shape[1], folds, clusters, times, conditions, prose.unit(result)
    )
