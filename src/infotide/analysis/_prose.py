"""The words of the report: captions, what was read, and a methods paragraph."""

from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from infotide._wording import list_some

if TYPE_CHECKING:
    from infotide.analysis._result import Result
    from infotide.analysis._temporal import Course

PANELS = (
    "Each cluster's mean (thick) and its genes, darker where membership is higher. Values are as "
    "measured, not equalised, and each gene is over its own mean. A large cluster is shown by a "
    "spread of its genes, and each panel has its own scale."
)
CLUSTER_TABLE = (
    "Membership is a score, not a probability; core genes are clearly nearer to their own centre "
    "than to any other. Stability is how well a cluster comes back when genes are resampled. "
    "Agreement between replicates, where there are any, is the stricter test."
)
HEATMAP = "All clustered genes in the order of the map, highest membership first."
SCAN = "The scan over the number of clusters. The dashed line marks the number used."
PATTERNS = "The three patterns, as medians and quartiles over genes."
LAGS = "How alike two samples are, by the time between them. Each thin line starts from one time."
MATRIX = "Mutual information between all samples."
BOXES = "The last two times on grids of equal boxes. The star marks the least entropy variation."
QUADTREE = "The same pair, under the first cuts of the quadtree."

_STATUSES = {
    "kept": "Clustered.",
    "not_listed": "Not in the gene list that was given.",
    "missing": "Missing at more than {max_missing:.0%} of the points.",
    "zero": "Zero in every sample.",
    "low": "Mean level under {min_level:.3g}, with no clear peak.",
    "flat": "Changes less than {min_fold:g}-fold, or no more than its noise.",
}
_MEASURES = {
    "mean_divergence": ("Mean divergence", "Of a gene from its centre, in nats."),
    "silhouette": ("Silhouette", "Near 1 for distinct clusters, near 0 for a continuum."),
    "davies_bouldin_kl": ("Davies-Bouldin, KL", "Spread over separation; lower is better."),
    "davies_bouldin_euclidean": ("Davies-Bouldin, Euclidean", "The same, by distance."),
    "topographic_error": ("Topographic error", "Genes whose two nearest centres are not adjacent."),
    "replicates_same_cluster": ("Replicates agree", "Genes put in one cluster by both halves."),
    "replicates_adjusted_rand": ("Replicates' Rand index", "Halves clustered apart; 0 is chance."),
}
_REFERENCES = {
    "Kasturi": "Kasturi J, Acharya R, Ramanathan M (2003). An information theoretic approach for "
    "analyzing temporal patterns of gene expression. Bioinformatics 19:449-458.",
    "Chumakov": "Chumakov S, Sun Y, Li T-B, Sánchez Rodríguez JE, Chavez Chavez A, Pettitt BM, "
    "Fofanov Y (2006). Analysis of temporal patterns in gene expression using mutual information "
    "approach. Poster.",
    "Anders": "Anders S, Huber W (2010). Differential expression analysis for sequence count "
    "data. Genome Biology 11:R106.",
    "Smyth": "Smyth GK (2004). Linear models and empirical Bayes methods for assessing "
    "differential expression in microarray experiments. Stat Appl Genet Mol Biol 3:3.",
    "Benjamini": "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate. "
    "J R Stat Soc B 57:289-300.",
}


def title(result: "Result") -> str:
    """Name the page after the table's file, if there was one."""
    return " · ".join(["infotide", *(Path(path).name for path in result.inputs.get("table", []))])


def unit(result: "Result") -> str:
    """Return the unit of time, for axes."""
    return result.prepared.design.unit if result.prepared.design.timed else "steps"


def facts(result: "Result") -> dict[str, str]:
    """Return the headline results."""
    prepared = result.prepared
    facts = {
        "Genes clustered": f"{prepared.kept.sum():,} of {len(prepared.kept):,}",
        "Samples": f"{prepared.samples.shape[1]:,}",
        "Clusters": f"{len(result.centers):,}",
    }
    if result.period:
        facts["Period"] = f"{result.period:.3g} {unit(result)}"
    counts = result.findings["pattern"].value_counts()
    return facts | {f"{name.capitalize()} genes": f"{n:,}" for name, n in counts.items()}


def evaluation(result: "Result") -> list[Any]:
    """Return the measures of the whole partition, each with how to read it."""
    found = result.clustering.evaluation
    rows = [(name, found[key], hint) for key, (name, hint) in _MEASURES.items() if key in found]
    return [
        pd.DataFrame(rows, columns=["measure", "value", "meaning"]),
        "run.json compares these clusters with those of average linkage on Pearson correlation.",
    ]


def describe_course(course: "Course", unit: str) -> str:
    """Say what was found in one condition."""
    mi, sentences = course.mi, []
    if mi is None:
        return ""
    if course.period and mi.period_interval_ and course.period == mi.period_:
        period, low, high = f"{course.period:.3g} {unit}".strip(), *mi.period_interval_
        sentences.append(f"The period is {period} (95% interval {low:.3g} to {high:.3g}).")
    sentences += course.notes
    if len(mi.outliers_):
        sentences.append(
            f"Outlying genes that sway correlation, but not information: {list_some(mi.outliers_)}."
        )
    return " ".join(sentences)


def what_was_read(result: "Result") -> list[Any]:
    """Return the files, the design, the genes left out and the run's notes."""
    prepared = result.prepared
    read = f"{len(prepared.kept):,} genes and {prepared.samples.shape[1]:,} samples were read"
    names = ", ".join(Path(path).name for paths in result.inputs.values() for path in paths)
    reasons = [
        (status, count, _STATUSES.get(status, "").format(**prepared.parameters))
        for status, count in prepared.status.value_counts().items()
    ]
    samples = result.tables()["design"].reset_index().drop(columns="point")
    return [
        f"{read}, on the scale {result.parameters['scale']}." + f" Files: {names}." * bool(names),
        str(prepared.design).splitlines(),
        pd.DataFrame(reasons, columns=["status", "genes", "meaning"]),
        result.notes,
        samples.loc[:, (samples != "").any()],
    ]


def methods(result: "Result") -> list[Any]:
    """Return a paragraph to adapt for a paper, and the works that it cites."""
    settings, prepared = result.parameters, result.prepared
    courses = result.courses.values()
    steps = [
        (
            True,
            f"Expression was analysed with infotide {version('infotide')} (seed {result.seed}).",
        ),
        (prepared.size_factors is not None, _scaling(result)),
        (prepared.samples.shape != prepared.values.shape, "Replicates were averaged."),
        (settings["pseudocount"], f"A pseudocount of {settings['pseudocount']:.3g} was added."),
        (True, f"Of {len(prepared.kept):,} genes, {prepared.kept.sum():,} passed the filters."),
        (
            settings["equalize"],
            f"Amplitudes were equalised with strength {settings['equalize']:.3g}.",
        ),
        (True, _grouping(result)),
        (result.clustering.scan is not None, "The number of clusters was suggested by a scan."),
        (result.edits, "Clusters were then merged or split by the user."),
        (
            any(course.mi for course in courses),
            "Mutual information between samples was estimated by quarter-box entropy variation "
            "(after Chumakov et al. 2006).",
        ),
        (
            any(course.patterns for course in courses),
            "Each gene was tested for an early response that fades"
            + " and for a harmonic at the period" * any(course.period for course in courses)
            + ", with moderated variances (Smyth 2004), at a false discovery rate of 5% "
            "(Benjamini and Hochberg 1995).",
        ),
        (
            result.enrichment is not None,
            "Gene sets were tested in each cluster against all clustered genes by the "
            "hypergeometric test, adjusted over all tests (Benjamini and Hochberg 1995).",
        ),
    ]
    paragraph = " ".join(sentence for done, sentence in steps if done)
    return [paragraph, [work for author, work in _REFERENCES.items() if author in paragraph]]


def _scaling(result: "Result") -> str:
    if result.parameters.get("size_factors") == "given":
        return "Samples were scaled by given size factors."
    return "Samples were scaled by median-of-ratios size factors (Anders and Huber 2010)."


def _grouping(result: "Result") -> str:
    settings = result.parameters
    how = f"a {settings['algorithm']} self-organizing map ({settings['topology']})"
    if settings.get("centers") == "given":
        how = "assignment to earlier centres"
    return (
        "Each gene's values were divided by their sum"
        + " within each condition" * (len(result.clustering.layout.blocks) > 1)
        + f", and these profiles were put into {len(result.centers)} clusters by {how} under the "
        "Kullback-Leibler divergence (after Kasturi et al. 2003)."
    )
