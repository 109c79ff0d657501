"""Read an expression table, and tell its samples from its ids and annotations."""

import re
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api.types import is_any_real_numeric_dtype

from infotide._validation import check_option
from infotide._wording import list_some
from infotide.data._cells import NUMBER, to_numbers, unescape_formulas
from infotide.data._layout import ID_COLUMN, Cells, check_size, parse_text
from infotide.data._names import parse_time
from infotide.data._scale import LOG_BASES
from infotide.data._text import FilePath, read_text, reading

# Columns of numbers that pipelines put beside the samples.
_ANNOTATION = re.compile(
    r"gweight|gorder|name|description|chr(om(osome)?)?|strand|phase|cluster|class|label"
    r"|(gene|transcript|effective|eff)?[ _.]?length|(gene|probe|entrez(gene)?|tx)?[ _.]?id"
    r"|entrez(gene)?|gene[ _.]?(name|symbol)|basemean|[pq][ _.-]?val(ue)?|padj|fdr",
    re.I,
)
_COORDINATE = re.compile(r"start|end|stop", re.I)
# Rows that a spreadsheet's user appends, and the tallies of HTSeq and STAR.
_SUMMARY = re.compile(r"(mean|average|median|(grand )?total|sum|std|stdev|stad)\b(?![-.])", re.I)
_TALLY = {
    *("__no_feature", "__ambiguous", "__too_low_aQual", "__not_aligned", "__alignment_not_unique"),
    *("N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"),
}


@dataclass(frozen=True)
class Table:
    """An expression table with all that its file said about it.

    Attributes
    ----------
    values : DataFrame of shape (n_genes, n_samples)
    annotations : DataFrame of shape (n_genes, n_annotations)
        The columns that are not samples.
    times : list of str or None
        Each sample's time, where the file has a row of them.
    notes : list of str
        What was left out or assumed.
    one_read : float or None
        What one read adds to a value, for means over normalised cells.
    """

    values: pd.DataFrame
    annotations: pd.DataFrame
    times: list[str] | None = None
    notes: list[str] = field(default_factory=list)
    one_read: float | None = None

    def merge_repeats(self, how: str, scale: str | None = None) -> "Table":
        """Return the table with rows that share an id left apart (keep), or merged (sum, mean)."""
        check_option("repeated_ids", how, ("keep", "sum", "mean"))
        if how == "keep" or self.values.index.is_unique:
            return self
        if how == "sum" and scale in LOG_BASES:
            raise ValueError("Logarithms cannot be summed. Use --repeated-ids mean.")
        rows = self.values.groupby(level=0, sort=False)
        values = rows.sum(min_count=1) if how == "sum" else rows.mean()
        annotations = self.annotations[~self.values.index.duplicated()].assign(n_rows=rows.size())
        note = f"Rows that share an id were merged into their {how}; n_rows counts them."
        return replace(self, values=values, annotations=annotations, notes=[*self.notes, note])


def read_table(path: FilePath, sheet: str | None = None) -> pd.DataFrame:
    """Read an expression table in any of the usual formats.

    Parameters
    ----------
    path : str or path
        Delimited text (plain, .gz, .bz2, .xz or .zip), a workbook, Parquet, a GEO series matrix,
        GCT, PCL, CDT or .h5ad.
    sheet : str, optional
        The sheet of a workbook. By default the first.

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


def load_table(source: FilePath | pd.DataFrame | Table, sheet: str | None = None) -> Table:
    """Read a file or a DataFrame as `read_table` does, keeping its annotations and notes."""
    if isinstance(source, Table):
        return source
    if isinstance(source, pd.DataFrame | np.ndarray | list | dict):
        return _from_frame(pd.DataFrame(source))
    if not isinstance(source, str | PathLike):
        raise ValueError(
            f"The table is a {type(source).__name__}. Give a path or a DataFrame, genes x samples."
        )
    with reading(source) as path:
        if path.suffix.lower() in (".parquet", ".pq"):
            return _from_frame(_read_parquet(path))
        if path.suffix.lower() == ".h5ad":
            from infotide.data._anndata import open_h5ad, to_table

            with open_h5ad(path) as adata:
                return to_table(adata)
        text, notes = read_text(path, sheet)
        cells = parse_text(text)
        del text
        table = _sort_columns(cells)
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
    except (ArrowException, KeyError, TypeError, UnicodeError) as error:
        raise OSError(str(error)) from None


def _from_frame(frame: pd.DataFrame) -> Table:
    check_size(*frame.shape)
    header = [
        "_".join(map(str, name)) if isinstance(name, tuple) else str(name)
        for name in [frame.index.name or "", *frame.columns]
    ]
    body = frame.set_axis(range(1, len(header)), axis=1).reset_index(drop=True)
    body.insert(0, 0, frame.index.to_flat_index().map(str).to_numpy(object))
    body.index += 1
    return _sort_columns(Cells(body, header, "row"))


def _sort_columns(cells: Cells) -> Table:
    header = cells.header
    id_column = _find_ids(cells)
    body, ids, notes = _gene_rows(cells, id_column)
    genomic = sum(bool(_COORDINATE.fullmatch(name)) for name in header) > 1 and any(
        re.match(r"chr|strand|length|seqname", name, re.I) for name in header
    )
    samples: dict[int, pd.Series] = {}
    annotations: dict[int, pd.Series] = {}
    empty = []
    for position, column in body.items():
        name = header[position]
        if position == id_column or (position == 0 and not name):
            continue
        declared = 0 < position <= cells.n_annotations or _ANNOTATION.fullmatch(name)
        declared = declared or (genomic and _COORDINATE.fullmatch(name))
        if declared or (numbers := _as_sample(column, name, cells)) is None:
            annotations[position] = column
        elif not np.isnan(numbers.to_numpy()).all():
            samples[position] = numbers
        elif name:
            empty.append(name)
    _check_samples(samples, annotations, cells, ids)

    names = [header[position] for position in samples]
    index = pd.Index(ids, name=header[id_column] or "gene")
    values = np.array([column.to_numpy() for column in samples.values()], dtype=float).T
    if np.isinf(values).any():
        row, column = np.argwhere(np.isinf(values))[0]
        raise ValueError(
            f"gene {ids[row]!r} is infinite in column {names[column]!r} ({cells.row_word} "
            f"{body.index[row]}). Write a number there, or NA."
        )
    kept = {header[p] or f"column{p + 1}": _as_annotation(c) for p, c in annotations.items()}
    if empty:
        notes.append(f"Empty columns, left out: {list_some(empty)}.")
    if kept:
        notes.append(f"Annotation columns, not samples: {list_some(kept)}.")
    if not index.is_unique:
        repeats = index[index.duplicated()].unique()
        notes.append(f"{len(repeats):,} ids are repeated: {list_some(repeats, 3)}.")
    times = cells.times and [(cells.times + [""] * len(header))[p] for p in samples]
    frame = pd.DataFrame(values, index, names, copy=False)
    return Table(frame, pd.DataFrame(kept, index), times, notes)


def _find_ids(cells: Cells) -> int:
    """Return the first column, unless it holds tree nodes, row numbers or a sample."""
    body, header = cells.body, cells.header
    if len(header) < 2 or body.empty:
        raise ValueError("the table is empty. Give genes in rows and samples in columns.")
    first = body[0].head(50).dropna().tolist()
    if header[0].upper() == "GID" and body[1].dtype.kind == "O":
        return 1
    if not first or not all(map(NUMBER.fullmatch, first)):
        return 0 if first else _later_ids(cells) or 0
    if not header[0]:
        counting = first in ([str(i + start) for i in range(len(first))] for start in (0, 1))
        return (_later_ids(cells) or 0) if counting or any(map(ID_COLUMN.fullmatch, header)) else 0
    if _form(header[0]) in map(_form, header[1:]):
        if position := _later_ids(cells):
            return position
        raise ValueError(f"the first column, {header[0]!r}, is a sample. Put gene ids before it.")
    return 0


def _later_ids(cells: Cells) -> int | None:
    """Return the column after the first that is named as ids, or else the first of text."""
    for position, name in enumerate(cells.header[1:], 1):
        if ID_COLUMN.fullmatch(name):
            return position
    for position, column in cells.body.head(50).iloc[:, 1:].items():
        if column.dtype.kind == "O" and 2 * len(to_numbers(column, None)[1]) > column.count():
            return position
    return None


def _gene_rows(cells: Cells, id_column: int) -> tuple[pd.DataFrame, list[str], list[str]]:
    """Drop blank rows, comments, tallies and closing summaries. Return rows, ids and notes."""
    body = cells.body
    ids = body[id_column].to_numpy(object, na_value="").tolist()
    if cells.row_word == "row":
        return body, list(map(str, ids)), []
    ids = [str(name).strip(" ") for name in ids]
    keep = np.ones(len(body), bool)
    odd = [i for i, name in enumerate(ids) if name[:1] in "#!`'" or name in _TALLY]
    for i, row in zip(odd, body.iloc[odd].to_numpy(object), strict=True):
        n_filled = sum(cell == cell and bool(str(cell).strip()) for cell in row)
        comment = ids[i].startswith("# ") or ids[i] == "#"
        bare = n_filled <= bool(ids[i]) and not ids[i].startswith("'")
        keep[i] = not (bare or comment or ids[i] in _TALLY)
        (ids[i],) = unescape_formulas([ids[i]])
    for i in reversed(range(1, len(ids))):
        if keep[i] and not _SUMMARY.match(ids[i]):
            break
        keep[i] = False
    if not keep.any():
        raise ValueError("there is a header but no rows. Check that the file is complete.")
    if keep.all():
        return body, ids, []
    dropped = [name for name, kept in zip(ids, keep, strict=True) if name and not kept]
    notes = [f"Rows that are not genes, left out: {list_some(dropped)}."] if dropped else []
    return body[keep], [name for name, kept in zip(ids, keep, strict=True) if kept], notes


def _as_sample(column: pd.Series, name: str, cells: Cells) -> pd.Series | None:
    """Return a column's numbers, or None if it is text. A few words among numbers are an error."""
    if is_any_real_numeric_dtype(column):
        return column if isinstance(column.dtype, np.dtype) else column.astype(float)
    numbers, words = to_numbers(column, cells.decimal)
    if words.empty:
        return numbers
    ambiguous = words.str.fullmatch(r"[-+]?\d+([.,]\d+)*").all()
    mostly_words = numbers.nunique() < words.nunique() and numbers.count() < len(words)
    if mostly_words and not ambiguous and not _is_named_like_samples(name, cells.header):
        return None
    cure = "Write a number there, or NA."
    if ambiguous:
        cure = "Save the table without thousands separators, and with one decimal mark."
    raise ValueError(
        f"{cells.row_word} {words.index[0]}, column {name[:80]!r} holds {words.iloc[0][:80]!r} "
        f"among numbers. {cure}"
    )


def _is_named_like_samples(name: str, header: list[str]) -> bool:
    """Tell whether a name is a time, such as ``2h``, written as two other names are."""
    try:
        parse_time(name)
    except ValueError:
        return False
    return [*map(_form, header)].count(_form(name)) > 2


def _form(name: str) -> str:
    return re.sub(r"[\d.]+", "#", name)


def _check_samples(
    samples: dict[int, pd.Series], annotations: dict[int, pd.Series], cells: Cells, ids: list[str]
) -> None:
    if not samples:
        raise ValueError("no column holds numbers. Give genes in rows and samples in columns.")
    if "time" in (cells.header[p].casefold() for p in samples) and 2 * len(set(ids)) <= len(ids):
        raise ValueError(
            "each gene has a row for each time. Pivot the table, so that each sample is a column."
        )
    for position, column in samples.items():
        if not cells.header[position]:
            raise ValueError(
                f"{cells.row_word} {column.first_valid_index()} has a number in column "
                f"{position + 1}, which has no name. Name the column, or remove a stray separator."
            )
    for position, column in {0: cells.body[0], **annotations}.items() if cells.quoted else ():
        # A quote that is never closed swallows the rows after it.
        if column.dtype.kind == "O":
            swallowed = re.compile(r"[\r\n][^\r\n]*[\t;, ]-?[\d.,]+[\t;, ]-?[\d.,]+[\r\n]")
            joined = "\0".join(map(str, column.tolist()))
            if ("\n" in joined or "\r" in joined) and (match := swallowed.search(joined)):
                line = column.index[joined.count("\0", 0, match.start())]
                raise ValueError(f"line {line}, column {position + 1} opens a quote. Close it.")


def _as_annotation(column: pd.Series) -> pd.api.extensions.ExtensionArray:
    if is_any_real_numeric_dtype(column):
        with np.errstate(invalid="ignore"):  # it tries even inf as a whole number
            return column.convert_dtypes().array
    text = column.dropna().astype(str)
    return pd.Series(unescape_formulas(text), text.index, object).reindex(column.index).array
