"""From AnnData, whose rows are cells or samples, to a table and its design."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from infotide._validation import as_floats, check_integer
from infotide._wording import list_some
from infotide.data._design import Design, build_design, read_design
from infotide.data._layout import check_size
from infotide.data._names import common_unit, parse_time
from infotide.data._scale import LOG_BASES, settle_scale
from infotide.data._table import Table, load_table

_VALUES_PER_CHUNK = 2**22
_MOST_BULK_SAMPLES = 500
_MOST_REPLICATES = 12
_CELLS_PER_BIN = 10
_MOST_BINS = 20


@contextmanager
def open_h5ad(path: Path) -> Iterator[Any]:
    """Open an .h5ad file, leaving its matrix on disk."""
    try:
        import anndata
    except ImportError:
        raise ValueError(".h5ad needs anndata: pip install 'infotide[anndata]'.") from None
    path.stat()
    try:
        with warnings.catch_warnings(action="ignore"):  # of older layouts, which it reads well
            adata = anndata.read_h5ad(path, backed="r")
    except Exception as error:  # anndata has no error type of its own
        raise OSError(str(error)) from None
    try:
        yield adata
    finally:
        adata.file.close()


def to_table(adata: Any, layer: str | None = None) -> Table:
    """Return the whole matrix, as genes x observations."""
    check_size(adata.n_vars, adata.n_obs)
    values = as_floats(_matrix(adata, layer)[:], "The matrix").T
    table = load_table(pd.DataFrame(values, adata.var_names, adata.obs_names))
    return replace(table, annotations=adata.var.set_axis(table.values.index))


def from_anndata(
    adata: Any,
    time_key: str | None,
    condition_key: str | None = None,
    *,
    layer: str | None = None,
    scale: str | None = None,
    n_bins: int | None = None,
) -> tuple[Table, Design, str | None]:
    """Return a table, its design and its scale. Cells are pooled by time; samples stay apart."""
    if time_key is None:
        keys = [key for key in adata.obs if "time" in str(key).lower()]
        if len(keys) > 1 or (not keys and adata.n_obs > _MOST_BULK_SAMPLES):
            raise ValueError(
                f"Name the column of times in obs: {list_some(keys or adata.obs, 12)}."
            )
        if not keys:
            table = to_table(adata, layer)
            return table, read_design(table), scale
        time_key = keys[0]
    if condition_key is None and "condition" in adata.obs:
        condition_key = "condition"
    condition_key = None if condition_key == "none" else condition_key
    for key in filter(None, (time_key, condition_key)):
        if key not in adata.obs:
            raise ValueError(f"obs has no column {key!r}. It has {list_some(adata.obs, 12)}.")

    times, unit = _read_times(adata.obs[time_key])
    cells = pd.DataFrame({"time": times, "unit": unit, "condition": "", "replicate": ""})
    if condition_key:
        cells["condition"] = adata.obs[condition_key].astype(object).map(str, "ignore").to_numpy()
    cells = cells[np.isfinite(times) & cells["condition"].notna()]
    if cells["time"].nunique() < 2:
        raise ValueError(f"obs[{time_key!r}] holds fewer than two times. Name another column.")
    notes = [f"Times are from obs[{time_key!r}]."]
    if len(cells) < adata.n_obs:
        notes.append(f"Left out {adata.n_obs - len(cells):,} cells with no time or condition.")

    continuous = _is_continuous(cells["time"], str(time_key))
    bulk = cells.groupby(["condition", "time"]).size().median() <= _MOST_REPLICATES
    if n_bins is None and not continuous and bulk:
        design = build_design(cells.assign(sample=adata.obs_names[cells.index]), True, notes)
        return to_table(adata, layer), design, scale
    if n_bins is not None or continuous:
        n_bins = min(max(len(cells) // _CELLS_PER_BIN, 4), _MOST_BINS) if n_bins is None else n_bins
        check_integer("n_bins", n_bins, 2, len(cells))
        bins = pd.qcut(cells["time"], n_bins, labels=False, duplicates="drop")
        cells["time"] = cells["time"].groupby(bins).transform("mean").round(6)
    return _pool(adata, _matrix(adata, layer), cells, scale, notes)


def _is_continuous(times: pd.Series, name: str) -> bool:
    """Tell pseudotime from times of sampling, which are few or round."""
    n_times = times.nunique()
    measured = "pseudo" in name.lower() or not np.allclose(times, times.round(2), 0, 1e-5)
    return n_times > _MOST_BULK_SAMPLES or (n_times > _MOST_BINS and measured)


def _matrix(adata: Any, layer: str | None) -> Any:
    if layer is not None and layer not in adata.layers:
        raise ValueError(f"There is no layer {layer!r}. The layers are {list_some(adata.layers)}.")
    matrix = adata.X if layer is None else adata.layers[layer]
    if matrix is None:
        raise ValueError(f"X is empty. Name a layer: {list_some(adata.layers)}.")
    return matrix


def _read_times(column: pd.Series) -> tuple[np.ndarray, str]:
    if pd.api.types.is_any_real_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan), ""
    codes, labels = pd.factorize(column)
    times, unit = common_unit([parse_time(str(label)) for label in labels])
    return np.array([*times, np.nan])[codes], unit


def _pool(
    adata: Any, matrix: Any, cells: pd.DataFrame, scale: str | None, notes: list[str]
) -> tuple[Table, Design, str]:
    """Sum counts, or average other values on the linear scale, a block at a time."""
    groups = cells.groupby(["condition", "time"])
    pools, sizes = groups.first().reset_index(), groups.size().to_numpy()
    check_size(adata.n_vars, len(pools))
    membership = sparse.csc_array(
        (np.ones(len(cells)), (groups.ngroup(), cells.index)), shape=(len(pools), adata.n_obs)
    )
    sums = np.zeros((len(pools), adata.n_vars))
    blocks = _blocks(matrix)
    first = as_floats(matrix[blocks[0]], "The matrix").T.astype(float)
    scale = _cell_scale(adata, first, scale, notes)
    for rows, columns in blocks:
        block = matrix[rows, columns]
        if scale in LOG_BASES:  # single-cell logarithms are of 1 + x, so zeros stay zeros
            block = block.astype(float) * np.log(LOG_BASES[scale])
            block = block.expm1() if sparse.issparse(block) else np.expm1(block)
        sums[:, columns] += as_floats(membership[:, rows] @ block, "The matrix")
    one_read = None
    if scale != "counts":
        sums /= sizes[:, None]
        # Most genes seen in a cell were seen once, so the low values tell what a read is worth.
        low = np.quantile(first[first > 0], 0.25) if (first > 0).any() else 0
        low = np.expm1(low * np.log(LOG_BASES[scale])) if scale in LOG_BASES else low
        one_read = float(low / np.median(sizes)) if np.mean(first == 0) > 0.1 else None
    notes.append(
        f"Pooled {len(cells):,} cells into {len(pools)} points of {sizes.min():,} or more."
    )
    pools["sample"] = [
        f"{c}_t{t:g}".lstrip("_") for c, t in pools[["condition", "time"]].to_numpy()
    ]
    table = load_table(pd.DataFrame(sums.T, adata.var_names, pools["sample"].tolist()))
    table = replace(table, annotations=adata.var.set_axis(table.values.index), one_read=one_read)
    return table, build_design(pools, True, notes), "counts" if scale == "counts" else "linear"


def _blocks(matrix: Any) -> list[tuple[slice, slice]]:
    """Cut the matrix along the axis that its storage makes cheap."""
    n_cells, n_genes = matrix.shape
    whole = slice(None)
    if getattr(matrix, "format", None) == "csc":
        step = max(_VALUES_PER_CHUNK // n_cells, 1)
        return [(whole, slice(start, start + step)) for start in range(0, n_genes, step)]
    step = max(_VALUES_PER_CHUNK // n_genes, 1)
    return [(slice(start, start + step), whole) for start in range(0, n_cells, step)]


def _cell_scale(adata: Any, values: np.ndarray, scale: str | None, notes: list[str]) -> str:
    if np.nanmin(values) < 0:
        raise ValueError(
            "The cells' values are centred or scaled, as some are negative. "
            "Name a layer that holds counts or log1p values."
        )
    if scale is None and "log1p" in adata.uns and (values > np.floor(values)).any():
        base = adata.uns["log1p"].get("base") or np.e
        scale = next((name for name, known in LOG_BASES.items() if known == base), None)
        notes.append(f"uns['log1p'] says that the scale is {scale}.")
    scale, more = settle_scale(values, scale)
    notes += more
    return scale
