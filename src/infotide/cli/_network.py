"""``infotide network``."""

from typing import Any

import click

from infotide.cli._common import (
    FILE,
    design_options,
    given,
    output_option,
    run_options,
    say,
    table_options,
    working,
)


@click.command()
@table_options
@output_option
@click.option(
    "--algorithm",
    type=click.Choice(["clr", "relevance", "aracne"], case_sensitive=False),
    default="clr",
    show_default=True,
    help="How edges are scored and pruned.",
)
@click.option(
    "--top-k",
    type=click.IntRange(1),
    metavar="N",
    help="Keep each gene's N best partners.  [default: 50, or all with --fdr]",
)
@click.option(
    "--fdr",
    type=click.FloatRange(0, 1, min_open=True),
    metavar="Q",
    help="Keep only edges that pass this false discovery rate.",
)
@click.option("--regulators", type=FILE, help="Test only the genes listed here as sources.")
@click.option(
    "--lag",
    type=click.IntRange(0),
    default=0,
    metavar="N",
    help="Pair sources with targets N time points later, for directed edges.",
)
@design_options
@run_options
def network(table: str, output: str, **options: Any) -> None:
    """Link the genes of TABLE by mutual information.

    Writes edges.tsv for Cytoscape or NetworkX, genes.tsv, a sparse matrix and run.json.
    """
    with working() as step:
        from infotide.analysis import write_network
        from infotide.network import MINetwork

        names = "algorithm", "top_k", "fdr", "lag", "random_state", "n_jobs"
        model = MINetwork(**given({name: options.pop(name) for name in names}))
        summary = write_network(table, output, model, progress=step, **given(options))
    say(f"{summary}\n\nWrote {output}. The edges are in edges.tsv.")
