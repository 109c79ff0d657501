"""``infotide analyze`` and ``infotide demo``."""

from collections.abc import Sequence
from typing import Any

import click

from infotide.cli._common import (
    FILE,
    FOLDER,
    design_options,
    given,
    output_option,
    run_options,
    say,
    table_options,
    working,
)


def _numbers(kind: type) -> Any:
    def parse(context: click.Context, option: click.Parameter, text: Any) -> Any:
        try:
            if option.multiple:
                return [[kind(cell) for cell in item.split(",")] for item in text]
            return text and [kind(cell) for cell in text.split(",")]
        except ValueError:
            raise click.BadParameter("give numbers with commas between them.") from None

    return parse


@click.command()
@table_options
@output_option
@click.option(
    "-k",
    "n_clusters",
    type=click.IntRange(1),
    metavar="N",
    help="Number of clusters.  [default: chosen by a scan]",
)
@design_options
@click.option("--layer", metavar="NAME", help="Layer of an .h5ad file.  [default: X]")
@click.option("--bins", "n_bins", type=int, metavar="N", help="Bins of cells along pseudotime.")
@click.option(
    "--conditions",
    type=click.Choice(["joint", "within"]),
    help="Cluster all conditions as one profile, or each condition's shape, to see which genes "
    "switch cluster.  [default: joint]",
)
@click.option(
    "--size-factors",
    callback=_numbers(float),
    metavar="1,0.9,1.2",
    help="Your own, in the order of the columns.  [default: median of ratios, for counts]",
)
@click.option(
    "--pseudocount", type=float, help="Added after scaling.  [default: about 1 for counts]"
)
@click.option(
    "--min-level", type=float, help="Leave out lower genes.  [default: about 10 for counts]"
)
@click.option("--min-fold", type=float, help="Leave out genes that change less.  [default: 1.2]")
@click.option(
    "--flat-fdr", type=float, help="Level of the test for change; 1 is off.  [default: 0.05]"
)
@click.option("--max-missing", type=float, help="Share of points that may be gaps.  [default: 0.5]")
@click.option(
    "--equalize",
    type=float,
    help="From 0, which keeps amplitude, to 1, which compares shape alone.  [default: 0.35]",
)
@click.option(
    "--algorithm",
    type=click.Choice(["batch", "online"]),
    help="How the map is trained.  [default: batch]",
)
@click.option(
    "--topology",
    type=click.Choice(["chain", "ring", "grid"]),
    help="How clusters neighbour each other; a ring suits cycles.  [default: chain]",
)
@click.option("--centers", type=FILE, help="Assign genes to the clusters of a saved centers.tsv.")
@click.option(
    "--merge",
    multiple=True,
    callback=_numbers(int),
    metavar="3,4",
    help="Rerun, and merge these clusters. May be repeated.",
)
@click.option(
    "--split",
    multiple=True,
    type=int,
    metavar="N",
    help="Rerun, and cut this cluster in two. May be repeated.",
)
@click.option(
    "--period", type=float, help="Length of a known cycle.  [default: found from the data]"
)
@click.option(
    "--gene-sets",
    multiple=True,
    type=FILE,
    metavar="GMT",
    help="Test these sets for enrichment. May be repeated.",
)
@click.option(
    "--figures",
    type=click.Choice(["png", "pdf", "svg", "none"]),
    help="Format of the figures; none also skips the report.  [default: png]",
)
@click.option("--workbook", is_flag=True, help="Also write results.xlsx, with ids as text cells.")
@run_options
def analyze(table: str, output: str, **options: Any) -> None:
    """Cluster the genes of TABLE, and find their patterns in time.

    TABLE has genes in rows and samples in columns: delimited text, a workbook, Parquet, GEO, GCT,
    PCL, CDT or .h5ad. Times, conditions and replicates are read from names such as wt_15min_r2,
    unless --samples or --times gives them.
    """
    _run(table, output, **given(options))


@click.command()
@click.option(
    "-o",
    "--output",
    type=FOLDER,
    default="infotide-demo",
    show_default=True,
    metavar="DIR",
    help="Folder for the results.",
)
def demo(output: str) -> None:
    """Analyse a simulated time course, and compare with what was planted in it."""
    from infotide.data import simulate

    period = 63
    counts, truth = simulate(3000, kind="counts", period=period, n_replicates=2)
    result = _run(counts, output)
    right = (result.genes["pattern"] == truth["pattern"])[result.genes["pattern"].notna()]
    say(
        f"\nPlanted: a period of {period}, {truth['cluster'].max() + 1} shapes, and flat genes. "
        "The few flat ones that pass the filter may form a cluster of their own. "
        f"The pattern is right for {right.mean():.1%} of the genes tested."
    )


def _run(
    table: Any,
    output: str,
    workbook: bool = False,
    figures: str = "png",
    merge: Sequence[Sequence[int]] = (),
    split: Sequence[int] = (),
    **options: Any,
) -> Any:
    with working() as step:
        from infotide import analysis

        result = analysis.analyze(table, progress=step, **options)
        if merge or split:
            result = result.edit(merge, split)
        step("Judging the clusters, and writing tables and figures")
        result.write(output, workbook=workbook, figures=None if figures == "none" else figures)
    say(f"{result}\n\nWrote {output}." + " Open report.html there." * (figures != "none"))
    return result
