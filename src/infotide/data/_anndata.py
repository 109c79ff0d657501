"""From AnnData, whose rows are cells or samples, to a table and its design."""

from dataclasses import replace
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
from infotide.data._table import Table, anndata_matrix, anndata_table, annotated_table

_VALUES_PER_CHUNK = 2**22
_MOST_BULK_SAMPLES = 500
_MOST_REPLICATES = 12
_CELLS_PER_BIN = 10
_MOST_BINS = 20


def from_anndata(
    adata: Any,
    time_key: str | None,
    condition_key: str | None = None,
    *,
    layer: str | None = None,
    scale: str | None = None,
    trust_scale: bool = False,
    n_bins: int | None = None,
) -> tuple[Table, Design]:
    """Return a table and its design. Cells are pooled by time; samples stay apart."""
    if time_key is None:
        keys = [key for key in adata.obs if "time" in str(key).lower()]
        if len(keys) > 1 or (not keys and adata.n_obs > _MOST_BULK_SAMPLES):
            raise ValueError(
                "Name the column of obs that holds the times (--time-column): "
                f"{list_some(keys or adata.obs, 12)}."
            )
        if not keys:
            table = anndata_table(adata, layer)
            return table, read_design(table)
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
        design = build_design(cells.assign(sample=adata.obs_names[cells.index]), notes)
        return anndata_table(adata, layer), design
    if n_bins is not None or continuous:
        n_bins = min(max(len(cells) // _CELLS_PER_BIN, 4), _MOST_BINS) if n_bins is None else n_bins
        check_integer("n_bins", n_bins, 2, len(cells))
        bins = pd.qcut(cells["time"], n_bins, labels=False, duplicates="drop")
        cells["time"] = cells["time"].groupby(bins).transform("mean").round(6)
    return _pool(adata, anndata_matrix(adata, layer), cells, scale, trust_scale, notes)


def _is_continuous(times: pd.Series, name: str) -> bool:
    """Tell pseudotime from times of sampling, which are few or round."""
    n_times = times.nunique()
    measured = "pseudo" in name.lower() or not np.allclose(times, times.round(2), 0, 1e-5)
    return n_times > _MOST_BULK_SAMPLES or (n_times > _MOST_BINS and measured)


def _read_times(column: pd.Series) -> tuple[np.ndarray, str]:
    if pd.api.types.is_any_real_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan), ""
    codes, labels = pd.factorize(column)
    times, unit = common_unit([parse_time(str(label)) for label in labels])
    return np.array([*times, np.nan])[codes], unit


def _pool(
    adata: Any, matrix: Any, cells: pd.DataFrame, scale: str | None, trusted: bool, notes: list[str]
) -> tuple[Table, Design]:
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
    scale = _cell_scale(adata, first, scale, trusted, notes)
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
    pooled_scale = "counts" if scale == "counts" else "linear"
    notes.append(
        f"Pooled {len(cells):,} cells into {len(pools)} points of {sizes.min():,} or more, "
        + ("as sums." if scale == "counts" else "as means on the linear scale.")
    )
    pools["sample"] = [
        f"{c}_t{t:g}".lstrip("_") for c, t in pools[["condition", "time"]].to_numpy()
    ]
    table = annotated_table(sums.T, adata.var, pools["sample"])
    return replace(table, scale=pooled_scale, one_read=one_read), build_design(pools, notes)


def _blocks(matrix: Any) -> list[tuple[slice, slice]]:
    """Cut the matrix along the axis that its storage makes cheap."""
    n_cells, n_genes = matrix.shape
    whole = slice(None)
    if getattr(matrix, "format", None) == "csc":
        step = max(_VALUES_PER_CHUNK // n_cells, 1)
        return [(whole, slice(start, start + step)) for start in range(0, n_genes, step)]
    step = max(_VALUES_PER_CHUNK // n_genes, 1)
    return [(slice(start, start + step), whole) for start in range(0, n_cells, step)]


def _cell_scale(
    adata: Any, values: np.ndarray, scale: str | None, trusted: bool, notes: list[str]
) -> str:
    if np.nanmin(values) < 0:
        raise ValueError(
            "The cells' values are centred or scaled, as some are negative. "
            "Name a layer that holds counts or log1p values."
        )
    if scale is None and "log1p" in adata.uns and (values > np.floor(values)).any():
        base = adata.uns["log1p"].get("base") or np.e
        scale = next((name for name, known in LOG_BASES.items() if known == base), None)
        notes.append(f"uns['log1p'] says that the scale is {scale}.")
    scale, more = settle_scale(values, scale, trusted)
    notes += more
    return scale
