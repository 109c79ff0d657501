"""A table and its design, from a file, a DataFrame or AnnData."""

from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from infotide.data._anndata import from_anndata, open_h5ad, to_table
from infotide.data._design import Design, read_design
from infotide.data._table import Table, load_table
from infotide.data._text import reading


def load_experiment(
    source: Any,
    scale: str | None = None,
    *,
    sheet: str | None = None,
    layer: str | None = None,
    n_bins: int | None = None,
    **design: Any,
) -> tuple[Table, Design, str | None]:
    """Return what `prepare` takes: the table, its design, and its scale after any pooling of cells.

    The arguments are those of `infotide.analyze`, and ``design`` goes to `read_design`.

    Examples
    --------
    >>> table, design, _ = load_experiment(pd.DataFrame({"a": [1], "b": [2]}), times="0,5min")
    >>> print(design)
    2 times (0, 5 min)
    """
    if isinstance(source, str | PathLike) and Path(source).suffix.lower() == ".h5ad":
        with reading(source) as path, open_h5ad(path) as adata:
            return load_experiment(adata, scale, layer=layer, n_bins=n_bins, **design)
    if not hasattr(source, "obs_names") or isinstance(source, pd.DataFrame):
        if layer is not None or n_bins is not None:
            raise ValueError("Only AnnData has layers and bins. Leave out --layer and --bins.")
        table = load_table(source, sheet)
    elif all(design.get(name) is None for name in ("samples", "times", "columns")):
        keys = design.get("time_column"), design.get("condition_column")
        return from_anndata(source, *keys, layer=layer, scale=scale, n_bins=n_bins)
    else:
        table = to_table(source, layer)
    return table, read_design(table, **design), scale
