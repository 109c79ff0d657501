"""From a table on disk to a folder that holds its network."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from infotide.analysis._folder import result_folder
from infotide.analysis._summary import SUMMARY_FDR, describe_input, join_summary
from infotide.data import (
    FilePath,
    Prepared,
    find_listed,
    load_table,
    prepare,
    read_design,
    write_table,
)
from infotide.network import MINetwork


def write_network(
    path: FilePath,
    output: FilePath,
    network: MINetwork,
    *,
    scale: str | None = None,
    trust_scale: bool = False,
    sheet: str | None = None,
    transpose: bool = False,
    repeated_ids: str = "keep",
    genes: FilePath | None = None,
    regulators: FilePath | None = None,
    progress: Callable[[str], object] = lambda step: None,
    **design_options: Any,
) -> str:
    """Do what ``infotide network`` does: fit `network`, write the result and return a summary.

    The other arguments are those of `analyze`, and `regulators` is a file of ids.
    """
    progress("Reading")
    table = load_table(path, sheet, transpose=transpose).merge_repeats(repeated_ids, scale)
    design = read_design(table, **design_options)
    if network.lag and not design.timed:
        raise ValueError("A lag needs the samples' times. Give --times or --samples.")
    # Genes that are flat over time can still vary together, so none is left out as flat.
    prepared = prepare(
        table, design, scale=scale, trust_scale=trust_scale, genes=genes, min_fold=0, flat_fdr=1
    )
    notes = [*table.notes, *design.notes, *prepared.notes]
    parameters = {
        **network.get_params(),
        **design_options,
        **{name: prepared.parameters[name] for name in ("scale", "pseudocount")},
        "trust_scale": trust_scale,
        "sheet": sheet,
        "transpose": transpose,
        "repeated_ids": repeated_ids,
        "genes": genes,
        "regulators": regulators,
    }

    if regulators is not None:
        listed = find_listed(regulators, table.annotations, notes)
        network.set_params(regulators=table.values.index[listed])
    course = design.samples[["time", "condition"]].items() if design.timed else ()
    network.fit(
        _expression(prepared),
        *(column.to_numpy() for _, column in course),
        progress=lambda done, total: progress(f"Testing pairs: {done / total:.0%}"),
    )

    progress("Writing")
    nodes = _node_table(network, prepared)
    record = {"command": "network", "input": path, "seed": network.random_state}
    record |= {"parameters": parameters, "time_course": design.timed, "notes": notes}
    record |= {"n_pairs": network.n_pairs_, "n_edges": len(network.edges_)}
    inputs = [path, genes, regulators, design_options.get("samples")]
    with result_folder(output, record, inputs) as stage:
        write_table(network.edges_, stage / "edges.tsv", index=False, digits=6)
        write_table(nodes, stage / "genes.tsv", index=False)
        sparse.save_npz(stage / "network.npz", network.to_sparse(), compressed=False)

    untimed = "The samples are taken as independent. For a time course, give --times."
    n_significant = np.count_nonzero(network.edges_["q_value"] <= SUMMARY_FDR)
    lines = [
        describe_input(prepared),
        *(f"  {line}" for line in (str(design) if design.timed else untimed).splitlines()),
        f"Tested {network.n_pairs_:,} pairs among {(nodes['status'] == 'kept').sum():,} of "
        f"{len(nodes):,} genes.",
        f"Kept {len(network.edges_):,} edges; {n_significant:,} pass an FDR of {SUMMARY_FDR}.",
    ]
    return join_summary(lines, notes)


def _expression(prepared: Prepared) -> pd.DataFrame:
    """Every gene, blank if left out. Logs change no rank, and suit the correlation."""
    values = np.where(prepared.kept[:, None], prepared.samples, np.nan)
    if not (values <= 0).any():
        np.log2(values, out=values)
    return pd.DataFrame(values, prepared.samples.index, copy=False)


def _node_table(network: MINetwork, prepared: Prepared) -> pd.DataFrame:
    status = prepared.status.to_numpy(copy=True)
    skipped = prepared.kept & network.genes_.isin(network.skipped_)
    status[skipped] = np.where(prepared.samples[skipped].nunique(axis=1) > 1, "missing", "flat")
    ends = pd.concat([network.edges_["source"], network.edges_["target"]])
    degree = ends.value_counts().reindex(network.genes_, fill_value=0)
    return pd.DataFrame({"gene": network.genes_, "status": status, "degree": degree.to_numpy()})
