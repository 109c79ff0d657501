"""A result in a few lines, for the terminal."""

from typing import TYPE_CHECKING

from infotide._wording import counted, list_some
from infotide.data import Prepared

if TYPE_CHECKING:
    from infotide.analysis._result import Result
    from infotide.analysis._temporal import Course

SUMMARY_FDR = 0.05


def summarize(result: "Result") -> str:
    """Say what was read, what was found and what was assumed."""
    design, several = result.prepared.design, len(result.courses) > 1
    lines = [describe_input(result.prepared)]
    lines += [f"  {line}" for line in [*str(design).splitlines(), *design.notes]]
    lines.append(_describe_clusters(result))
    if "switches" in result.findings:
        n_switching = result.findings["switches"].sum()
        lines.append(f"Switching cluster between conditions: {counted(n_switching, 'gene')}.")
    for condition, course in result.courses.items():
        if patterns := _describe_patterns(course, design.unit):
            lines.append(f"{condition}: {patterns}" if several else patterns)
    if (tests := result.enrichment) is not None:
        n_sets = tests.loc[tests["q_value"] <= SUMMARY_FDR, "gene_set"].nunique()
        lines.append(f"Enriched at an FDR of {SUMMARY_FDR}: {counted(n_sets, 'gene set')}.")
    return join_summary(lines, [note for note in result.notes if note not in design.notes])


def join_summary(lines: list[str], notes: list[str]) -> str:
    """Put the notes, if there are any, under the lines."""
    return "\n".join([*lines, "", "Notes:", *(f"- {note}" for note in notes)] if notes else lines)


def describe_input(prepared: Prepared) -> str:
    """Give the size and scale of what was read, and its first columns."""
    n_genes, n_samples = prepared.samples.shape
    names = [name if len(name) <= 30 else f"...{name[-27:]}" for name in prepared.samples.columns]
    return (
        f"Read {counted(n_genes, 'gene')} x {counted(n_samples, 'sample')}, "
        f"as {prepared.parameters['scale']}: {list_some(names)}."
    )


def _describe_clusters(result: "Result") -> str:
    counts, sizes = result.prepared.status.value_counts(), result.clusters["size"]
    text = f"Clustered {counted(counts['kept'], 'gene')} into {counted(len(sizes), 'cluster')}"
    if len(sizes) > 1:
        text += f" of {sizes.min():,} to {sizes.max():,}"
    left_out = ", ".join(f"{n:,} {status}" for status, n in counts.drop("kept").items())
    return f"{text}. Left out: {left_out}." if left_out else f"{text}."


def _describe_patterns(course: "Course", unit: str) -> str:
    if course.patterns is None:
        return ""
    period = f"Period {course.period:.3g} {unit}".strip() if course.period else "No period"
    counts = course.patterns.labels_.value_counts()
    periodic, descending, neither = (
        counts.get(pattern, 0) for pattern in ("periodic", "descending", "stationary")
    )
    return (
        f"{period}. Genes: {periodic:,} periodic, {descending:,} descending (an early response "
        f"that fades), {neither:,} neither (stationary)."
    )
