"""``infotide network``."""

from typing import Any

import click

from infotide.cli._common import (
    FILE,
    design_options,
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
@click.option("--regulators", type=FILE, help="Ids, one a line: test only these as sources.")
@click.option("--genes", type=FILE, help="Ids, one a line: use only these genes.")
@click.option(
    "--lag",
    type=click.IntRange(0),
    default=0,
    metavar="N",
    help="Pair sources with targets N time points later, for directed edges.",
)
@design_options
@run_options
def network(table: str, output: str, top_k: int | None, seed: int, **options: Any) -> None:
    """Link the genes of TABLE by mutual information.

    Writes edges.tsv for Cytoscape or NetworkX, genes.tsv, a sparse matrix and run.json.
    """
    with working() as step:
        from infotide.analysis import write_network
        from infotide.network import MINetwork

        settings = {name: options.pop(name) for name in ("algorithm", "fdr", "lag", "n_jobs")}
        reading = {name: options.pop(name) for name in ("scale", "sheet", "genes", "regulators")}
        estimator = MINetwork(top_k=top_k or "auto", random_state=seed, **settings)
        lines = write_network(
            table, output, estimator, **reading, design_options=options, step=step
        )
    say("\n".join(lines))
