"""From a table on disk to a folder that holds its network."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from infotide.analysis._folder import result_folder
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

_SUMMARY_FDR = 0.05


def write_network(
    path: FilePath,
    output: FilePath,
    network: MINetwork,
    *,
    scale: str | None,
    sheet: str | None,
    genes: FilePath | None,
    regulators: FilePath | None,
    design_options: dict[str, Any],
    step: Callable[[str], None],
) -> list[str]:
    """Fit ``network`` to a table, write the result, and return the lines of a summary."""
    step("Reading")
    table = load_table(path, sheet)
    design = read_design(table, **design_options)
    # Genes that are flat over time can still vary together, so none is left out as flat.
    prepared = prepare(table, design, scale=scale, genes=genes, min_fold=0, flat_fdr=1)
    notes = [*table.notes, *design.notes, *prepared.notes]
    parameters = network.get_params() | {"regulators": regulators, "genes": genes, "sheet": sheet}
    parameters |= design_options | {k: prepared.parameters[k] for k in ("scale", "pseudocount")}

    course = {"times": design.samples["time"], "series": design.samples["condition"]}
    if not design.timed:
        if network.lag:
            raise ValueError("A lag needs the samples' times. Give --times or --samples.")
        course = {}
        notes = [note for note in notes if "equal steps" not in note]
    if regulators is not None:
        ids = prepared.samples.index
        network.set_params(regulators=ids[find_listed(ids, regulators, notes)])
    network.fit(
        _expression(prepared),
        **{name: column.to_numpy() for name, column in course.items()},
        progress=lambda done, total: step(f"Testing pairs: {done / total:.0%}"),
    )

    step("Writing")
    nodes = _node_table(network, prepared)
    record = {"command": "network", "input": path, "seed": network.random_state}
    record |= {"parameters": parameters, "time_course": design.timed, "notes": notes}
    record |= {"n_pairs": network.n_pairs_, "n_edges": len(network.edges_)}
    inputs = [path, genes, regulators, design_options["samples"]]
    with result_folder(output, record, inputs) as stage:
        write_table(network.edges_, stage / "edges.tsv", index=False, digits=6)
        write_table(nodes, stage / "genes.tsv", index=False)
        sparse.save_npz(stage / "network.npz", network.to_sparse(), compressed=False)

    untimed = f"{len(design.samples)} samples, taken as independent. For a course, give --times."
    n_significant = np.count_nonzero(network.edges_["q_value"] <= _SUMMARY_FDR)
    return [
        str(design) if design.timed else untimed,
        *notes,
        f"Tested {network.n_pairs_:,} pairs among {(nodes['status'] == 'kept').sum():,} of "
        f"{len(nodes):,} genes.",
        f"Kept {len(network.edges_):,} edges; {n_significant:,} pass an FDR of {_SUMMARY_FDR}.",
        f"Wrote edges.tsv, genes.tsv, network.npz and run.json to {output}",
    ]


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
