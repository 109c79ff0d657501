"""A table and its design, from a file, a DataFrame or AnnData."""

from typing import Any

import pandas as pd

from infotide.data._anndata import from_anndata
from infotide.data._design import Design, read_design
from infotide.data._table import Table, anndata_table, is_h5ad, load_table, open_h5ad
from infotide.data._text import reading


def load_experiment(
    source: Any,
    *,
    sheet: str | None = None,
    transpose: bool = False,
    layer: str | None = None,
    n_bins: int | None = None,
    scale: str | None = None,
    trust_scale: bool = False,
    **design: Any,
) -> tuple[Table, Design]:
    """Return what `prepare` takes: the table and its design. Single cells are pooled.

    The arguments are those of `infotide.analyze`, and ``design`` goes to `read_design`.

    Examples
    --------
    >>> table, design = load_experiment(pd.DataFrame({"a": [1], "b": [2]}), times="0,5min")
    >>> print(design)
    2 times (0, 5 min)
    """
    pooling: dict[str, Any] = {"n_bins": n_bins, "scale": scale, "trust_scale": trust_scale}
    if is_h5ad(source):
        with reading(source) as path, open_h5ad(path) as adata:
            return load_experiment(adata, transpose=transpose, layer=layer, **pooling, **design)
    if hasattr(source, "obs_names") and not isinstance(source, pd.DataFrame):
        if not transpose and all(design.get(n) is None for n in ("samples", "times", "columns")):
            keys = design.get("time_column"), design.get("condition_column")
            return from_anndata(source, *keys, layer=layer, **pooling)
        source = anndata_table(source, layer)
    elif layer is not None or n_bins is not None:
        raise ValueError("Only AnnData has layers and bins. Leave out --layer and --bins.")
    table = load_table(source, sheet, transpose=transpose)
    return table, read_design(table, **design)
