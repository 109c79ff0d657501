"""An expression table, from a file of any format or from memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from json import JSONDecodeError
from os import PathLike
from pathlib import Path
from typing import Any
from warnings import catch_warnings

import numpy as np
import pandas as pd

from infotide._validation import as_table, check_option, is_sparse
from infotide._wording import counted, list_some
from infotide.data._columns import check_finite, sort_columns
from infotide.data._layout import Cells, check_size, parse_text
from infotide.data._names import are_row_numbers
from infotide.data._scale import LOG_BASES
from infotide.data._text import FilePath, read_text, reading


@dataclass(frozen=True)
class Table:
    """An expression table with all that its source said about it.

    Attributes
    ----------
    values : DataFrame of shape (n_genes, n_samples)
    annotations : DataFrame of shape (n_genes, n_annotations)
        The columns that are not samples.
    times : list of str or None
        Each sample's time, where the file has a row of them.
    notes : list of str
        What was left out or assumed.
    scale : str or None
        The scale of pooled cells, which pooling has settled.
    one_read : float or None
        What one read adds to a value, for means over normalised cells.
    """

    values: pd.DataFrame
    annotations: pd.DataFrame
    times: list[str] | None = None
    notes: list[str] = field(default_factory=list)
    scale: str | None = None
    one_read: float | None = None

    def merge_repeats(self, how: str, scale: str | None = None) -> "Table":
        """Return the table with rows that share an id left apart (keep), or merged (sum, mean)."""
        check_option("repeated_ids", how, ("keep", "sum", "mean"))
        ids = self.values.index
        if ids.is_unique:
            return self
        repeats = ids[ids.duplicated()].unique()
        found = f"Several rows share {counted(len(repeats), 'id')} ({list_some(repeats, 3)})"
        if how == "keep":
            note = f"{found}. They stay apart, unless you give --repeated-ids sum or mean."
            return replace(self, notes=[*self.notes, note])
        if how == "sum" and (self.scale or scale) in LOG_BASES:
            raise ValueError("Logarithms cannot be summed. Use --repeated-ids mean.")
        rows = self.values.groupby(level=0, sort=False)
        values = rows.sum(min_count=1) if how == "sum" else rows.mean()
        annotations = self.annotations[~ids.duplicated()].assign(n_rows=rows.size())
        note = f"{found}, and were merged into their {how}; n_rows counts them."
        return replace(self, values=values, annotations=annotations, notes=[*self.notes, note])


def read_table(path: FilePath, sheet: str | None = None) -> pd.DataFrame:
    """Read an expression table in any of the usual formats.

    Parameters
    ----------
    path : str or path
        Delimited text (plain, .gz, .bz2, .xz or .zip), a workbook, Parquet, a GEO series matrix,
        GCT, PCL, CDT or .h5ad.
    sheet : str, optional
        The sheet of a workbook. By default the first that holds a table.

    Returns
    -------
    DataFrame of shape (n_genes, n_samples)
        Numbers, with NaN for gaps. Ids and sample names are as in the file, repeats included.
        `load_table` gives the annotation columns too.

    Raises
    ------
    ValueError
        If the file holds no table, or a sample holds a word or an infinite value.

    Examples
    --------
    >>> from pathlib import Path
    >>> path = Path("table.csv")
    >>> _ = path.write_text("gene;note;0h;2h\\n007;kinase;1,5;2\\n")
    >>> read_table(path).to_dict("index")
    {'007': {'0h': 1.5, '2h': 2.0}}
    """
    return load_table(path, sheet).values


def load_table(source: Any, sheet: str | None = None, *, transpose: bool = False) -> Table:
    """Read a file, DataFrame or array as `read_table` does, keeping its annotations and notes.

    With `transpose`, the source has samples in rows and genes in columns.
    """
    table = source if isinstance(source, Table) else _load(source, sheet)
    return _transposed(table) if transpose else table


def annotated_table(values: np.ndarray, var: pd.DataFrame, samples: Any) -> Table:
    """Return genes x samples as a table, with AnnData's ``var`` as its ids and annotations."""
    ids = var.index.map(str).rename("gene")
    frame = pd.DataFrame(values, ids, list(samples), dtype=float)
    check_finite(frame)
    return Table(frame, var.set_axis(ids))


def anndata_table(adata: Any, layer: str | None = None) -> Table:
    """Return the whole matrix, as genes x observations."""
    check_size(adata.n_vars, adata.n_obs)
    values = as_table(anndata_matrix(adata, layer)[:], "The matrix")
    return annotated_table(values.T, adata.var, adata.obs_names)


def anndata_matrix(adata: Any, layer: str | None) -> Any:
    """Return ``X`` or a layer, without reading it."""
    if layer is not None and layer not in adata.layers:
        raise ValueError(f"There is no layer {layer!r}. The layers are {list_some(adata.layers)}.")
    matrix = adata.X if layer is None else adata.layers[layer]
    if matrix is None:
        raise ValueError(f"X is empty. Name a layer: {list_some(adata.layers)}.")
    return matrix


def is_h5ad(source: object) -> bool:
    """Tell whether `source` is the path of an .h5ad file."""
    return isinstance(source, str | PathLike) and Path(source).suffix.lower() == ".h5ad"


@contextmanager
def open_h5ad(path: Path) -> Iterator[Any]:
    """Open an .h5ad file, leaving its matrix on disk."""
    try:
        import anndata
    except ImportError:
        raise ValueError(".h5ad needs anndata: pip install 'infotide[anndata]'.") from None
    path.stat()
    try:
        with catch_warnings(action="ignore"):  # of older layouts, which it reads well
            adata = anndata.read_h5ad(path, backed="r")
    except Exception as error:  # anndata has no error type of its own
        raise OSError(str(error)) from None
    try:
        yield adata
    finally:
        adata.file.close()


def _load(source: Any, sheet: str | None) -> Table:
    if is_sparse(source):
        check_size(*source.shape)
    if is_sparse(source) or (isinstance(source, np.ndarray) and source.dtype.kind in "biuf"):
        source = pd.DataFrame(as_table(source, "The table"), copy=False)
    if isinstance(source, pd.DataFrame | np.ndarray | list | dict):
        return Table(*sort_columns(Cells.from_frame(pd.DataFrame(source))))
    if not isinstance(source, str | PathLike):
        raise ValueError(
            f"The table is a {type(source).__name__}. Give a path or a DataFrame, genes x samples."
        )
    with reading(source) as path:
        if path.suffix.lower() in (".parquet", ".pq"):
            return _load(_read_parquet(path), None)
        if is_h5ad(path):
            with open_h5ad(path) as adata:
                return anndata_table(adata)
        text, notes = read_text(path, sheet)
        cells = parse_text(text)
        del text
        table = Table(*sort_columns(cells))
        return replace(table, notes=notes + table.notes)


def _read_parquet(path: Path) -> pd.DataFrame:
    try:
        from pyarrow import ArrowException, parquet
    except ImportError:
        raise ValueError("Parquet needs pyarrow: pip install 'infotide[parquet]'.") from None
    try:
        metadata = parquet.read_metadata(path)
        check_size(metadata.num_rows, metadata.num_columns)
        return pd.read_parquet(path)
    except (ArrowException, KeyError, TypeError, UnicodeError, JSONDecodeError) as error:
        raise OSError(str(error)) from None


def _transposed(table: Table) -> Table:
    names = table.values.index
    check_size(*table.values.shape[::-1])
    if are_row_numbers(names):  # which would pass for times
        names = "sample" + names
    values = table.values.T.rename_axis("gene").set_axis(names.rename(None), axis=1)
    return Table(values, pd.DataFrame(index=values.index), notes=table.notes)
