"""The whole workflow in one call."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from inspect import signature
from typing import Any

import pandas as pd

from infotide._validation import check_integer, check_option
from infotide.analysis._centers import align_centers, read_centers, saved_settings
from infotide.analysis._clustering import Clustering
from infotide.analysis._conditions import Layout
from infotide.analysis._result import Result
from infotide.analysis._temporal import fit_courses
from infotide.data import FilePath, GeneSets, load_experiment, match_gene_sets, prepare

MAX_POINTS = 10_000
_UNTIMED = (
    "The names do not give every column a time, so the columns are taken as equal steps in file "
    "order. Give --times or --samples if they are not."
)


def analyze(
    table: Any,
    scale: str | None = None,
    samples: FilePath | pd.DataFrame | None = None,
    *,
    n_clusters: int | None = None,
    times: str | Sequence[float | str] | None = None,
    columns: str | Sequence[str] | None = None,
    time_column: str | None = None,
    condition_column: str | None = None,
    replicate_column: str | None = None,
    sheet: str | None = None,
    transpose: bool = False,
    trust_scale: bool = False,
    layer: str | None = None,
    n_bins: int | None = None,
    repeated_ids: str = "keep",
    conditions: str | None = None,
    algorithm: str = "batch",
    topology: str = "chain",
    centers: FilePath | pd.DataFrame | None = None,
    period: float | None = None,
    gene_sets: GeneSets | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
    progress: Callable[[str], object] = lambda step: None,
    **preparation: Any,
) -> Result:
    """Do what ``infotide analyze`` does: read, prepare, cluster and find patterns in time.

    Parameters
    ----------
    table : path, DataFrame or AnnData
        Genes x samples, in any format that `read_table` takes.
    scale : {"counts", "linear", "log2", "ln", "log10"}, optional
        Needed unless the values are whole counts.
    samples, times, columns, time_column, condition_column, replicate_column
        The design, as for `infotide.data.read_design`. By default it is read from the column
        names, or from ``obs``.
    n_clusters : int, optional
        By default a scan suggests it.
    sheet : str, optional
        The sheet of a workbook.
    transpose : bool
        The table has samples in rows and genes in columns.
    trust_scale : bool
        Take `scale` even if the values look like another.
    layer, n_bins : optional
        For AnnData: the layer to use, and the number of bins along pseudotime.
    repeated_ids : {"keep", "sum", "mean"}
        What to do with rows that share an id.
    conditions : {"joint", "within"}, optional
        Cluster all conditions as one profile (the default), or cluster each condition's shape on
        one map and report the genes that switch cluster.
    algorithm, topology : str
        As for `KLSOM`.
    centers : path or DataFrame, optional
        An earlier centers.tsv. Genes are assigned to its clusters, and no map is trained.
    period : float, optional
        The length of a known cycle. By default it is looked for.
    gene_sets : path, paths or mapping, optional
        GMT files, or the genes of each set, to test for enrichment.
    random_state : int
        The same seed gives the same result.
    n_jobs : int, optional
        Threads. By default, all cores.
    progress : callable
        Called with the name of each step.
    **preparation
        ``size_factors``, ``pseudocount``, ``min_level``, ``min_fold``, ``flat_fdr``,
        ``max_missing``, ``genes`` and ``equalize``, as for `infotide.data.prepare`.

    Returns
    -------
    Result

    Raises
    ------
    ValueError
        If the input is unusable or ambiguous. The message names the cause and the cure.

    Examples
    --------
    >>> from infotide.data import simulate
    >>> counts, _ = simulate(600, kind="counts", n_replicates=2)
    >>> result = analyze(counts, n_clusters=6)
    >>> result.centers.shape, len(result.genes), round(result.period / 7)
    ((6, 18), 600, 9)
    """
    if unknown := preparation.keys() - signature(prepare).parameters.keys():
        raise TypeError(
            f"analyze() has no argument {min(unknown)!r}. "
            "The command's -k is n_clusters here, and its --seed is random_state."
        )
    saved = saved_settings(centers)
    conditions = conditions or saved.get("conditions", "joint")
    preparation = {name: saved[name] for name in saved if name != "conditions"} | preparation
    check_option("conditions", conditions, ("joint", "within"))
    seed = check_integer("random_state", random_state, 0)
    if period is not None and not 0 < period < float("inf"):
        raise ValueError(f"period is {period!r}. Give a positive number, in the unit of the times.")
    if centers is not None and n_clusters is not None:
        raise ValueError("Saved centres fix the number of clusters. Leave out -k.")

    progress("Reading")
    reading: dict[str, Any] = {
        "times": times,
        "columns": columns,
        "time_column": time_column,
        "condition_column": condition_column,
        "replicate_column": replicate_column,
        "sheet": sheet,
        "transpose": transpose,
        "trust_scale": trust_scale,
        "layer": layer,
        "n_bins": n_bins,
    }
    data, design = load_experiment(table, scale=scale, samples=samples, **reading)
    data = data.merge_repeats(repeated_ids, scale)
    if len(design.points) > MAX_POINTS:
        raise ValueError(
            f"There are {len(design.points):,} time points, over the limit of {MAX_POINTS:,}. "
            "Check that genes are in rows and samples in columns."
        )
    if not design.timed:
        design = replace(design, notes=[_UNTIMED, *design.notes])
    notes = [*data.notes, *design.notes]
    sets = None
    if gene_sets is not None:
        sets, note = match_gene_sets(gene_sets, data.annotations)
        notes.append(note)

    progress("Preparing")
    prepared = prepare(data, design, scale=scale, trust_scale=trust_scale, **preparation)
    layout = Layout.build(prepared, conditions)
    model = {"algorithm": algorithm, "topology": topology}
    if centers is None:
        clustering = Clustering.fit(layout, n_clusters, seed, n_jobs, progress, **model)
    else:
        given = align_centers(read_centers(centers), layout.points)
        clustering = Clustering.from_centers(layout, given, seed, n_jobs)

    progress("Finding patterns in time")
    courses = fit_courses(prepared, period, seed, n_jobs)

    files = {"table": table, "samples": samples, "centers": centers, "gene_sets": gene_sets}
    parameters = {
        **prepared.parameters,
        **reading,
        "repeated_ids": repeated_ids,
        "conditions": conditions,
        "n_clusters": n_clusters,
        **model,
        "size_factors": None if preparation.get("size_factors") is None else "given",
        "centers": None if centers is None else "given",
        "period": period,
    }
    inputs = _paths(files | {"genes": preparation.get("genes")})
    notes += prepared.notes
    if strength := prepared.parameters["equalize"]:
        notes.append(
            f"Genes' amplitudes were drawn together before clustering (--equalize {strength:g}; "
            "0 is off). The figures and fold_changes.tsv show them as measured."
        )
    return Result(clustering, courses, data.annotations, sets, inputs, parameters, seed, notes)


def _paths(sources: dict[str, Any]) -> dict[str, list[str]]:
    """Return the files among the inputs."""
    paths = {}
    for name, source in sources.items():
        items = source if name == "gene_sets" and isinstance(source, list | tuple) else [source]
        if files := [os.fspath(item) for item in items if isinstance(item, str | os.PathLike)]:
            paths[name] = files
    return paths
