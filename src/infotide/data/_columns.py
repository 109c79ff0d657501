"""Tell a table's samples from its ids and annotations, and its genes from other rows."""

import re

import numpy as np
import pandas as pd
from pandas.api.types import is_any_real_numeric_dtype

from infotide._wording import list_some
from infotide.data._cells import NUMBER, SUMMARY, to_numbers, unescape_formulas
from infotide.data._layout import ID_COLUMN, Cells
from infotide.data._names import are_row_numbers, form_of, parse_time

# Columns of numbers that pipelines put beside the samples.
_ANNOTATION = re.compile(
    r"gweight|gorder|name|description|chr(om(osome)?)?|strand|phase|cluster|class|label"
    r"|(gene|transcript|effective|eff)?[ _.]?length|(gene|probe|entrez(gene)?|tx)?[ _.]?id"
    r"|entrez(gene)?|gene[ _.]?(name|symbol)|basemean|[pq][ _.-]?val(ue)?|padj|fdr",
    re.I,
)
_COORDINATE = re.compile(r"start|end|stop", re.I)  # or else names of samples
_GENOMIC = re.compile(r"chr|strand|length|seqname", re.I)
_CELLS_TO_TELL_TEXT = 200
_TALLIES = {  # rows that HTSeq and STAR add
    *("__no_feature", "__ambiguous", "__too_low_aQual", "__not_aligned", "__alignment_not_unique"),
    *("N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"),
}


def sort_columns(cells: Cells) -> tuple[pd.DataFrame, pd.DataFrame, list[str] | None, list[str]]:
    """Return the samples, the annotations, the samples' times if the file has them, and notes."""
    header = cells.header
    id_column = _find_ids(cells)
    body, ids, notes = _gene_rows(cells, id_column)
    ids = ids.rename(header[id_column] or "gene")
    declared = _declared_annotations(cells)
    samples, annotations, empty = {}, {}, []
    for position, column in body.items():
        name = header[position]
        if position == id_column or (position == 0 and not name):
            continue
        if position in declared or (numbers := _as_sample(column, name, cells)) is None:
            annotations[name or f"column{position + 1}"] = _as_annotation(column)
        elif not np.isnan(numbers.to_numpy()).all():
            samples[position] = numbers
        elif name:
            empty.append(name)
    _check_samples(samples, cells, ids)

    matrix = np.array([column.to_numpy() for column in samples.values()], dtype=float).T
    values = pd.DataFrame(matrix, ids, [header[position] for position in samples], copy=False)
    check_finite(values)
    if empty:
        notes.append(f"Empty columns, left out: {list_some(empty)}.")
    if annotations:
        notes.append(f"Annotation columns, not samples: {list_some(annotations)}.")
    times = cells.times and [(cells.times + [""] * len(header))[p] for p in samples]
    return values, pd.DataFrame(annotations, ids), times, notes


def check_finite(values: pd.DataFrame) -> None:
    """Refuse an infinite value, naming its gene and sample."""
    if (infinite := np.isinf(values.to_numpy())).any():
        row, column = np.argwhere(infinite)[0]
        raise ValueError(
            f"gene {values.index[row]!r} is infinite in column {values.columns[column]!r}. "
            "Write a number there, or NA."
        )


def _declared_annotations(cells: Cells) -> set[int]:
    """Return the columns that the format, or their names, mark as no samples."""
    named = {i for i, name in enumerate(cells.header) if _ANNOTATION.fullmatch(name)}
    coordinates = {i for i, name in enumerate(cells.header) if _COORDINATE.fullmatch(name)}
    genomic = len(coordinates) > 1 and any(map(_GENOMIC.match, cells.header))
    return {*range(1, cells.n_annotations + 1), *named, *(coordinates if genomic else ())}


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
        counting = are_row_numbers(pd.Index(first))
        return (_later_ids(cells) or 0) if counting or any(map(ID_COLUMN.fullmatch, header)) else 0
    if form_of(header[0]) in map(form_of, header[1:]):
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


def _gene_rows(cells: Cells, id_column: int) -> tuple[pd.DataFrame, pd.Index, list[str]]:
    """Drop tallies, and a file's blank rows, comments and summaries. Return rows, ids and notes."""
    body, is_text = cells.body, cells.row_word == "line"
    ids = body[id_column].to_numpy(object, na_value="").tolist()
    ids = [str(name).strip(" ") for name in ids] if is_text else list(map(str, ids))
    if len(ids) > 1 and not any(ids):
        raise ValueError("the column of ids is empty. Give each gene an id.")
    keep = ~pd.Index(ids, object).isin(_TALLIES)
    if is_text:
        odd = [i for i, name in enumerate(ids) if name[:1] in "#!`'"]
        for i, row in zip(odd, body.iloc[odd].to_numpy(object), strict=True):
            n_filled = sum(cell == cell and bool(str(cell).strip()) for cell in row)
            comment = ids[i].startswith("# ") or ids[i] == "#"
            bare = n_filled <= bool(ids[i]) and not ids[i].startswith("'")
            keep[i] = not (bare or comment)
            (ids[i],) = unescape_formulas([ids[i]])
        for i in reversed(range(1, len(ids))):
            if keep[i] and not SUMMARY.match(ids[i]):
                break
            keep[i] = False
    if not keep.any():
        raise ValueError("there is a header but no rows. Check that the file is complete.")
    index = pd.Index(ids)
    dropped = [name for name in index[~keep] if name]
    notes = [f"Rows that are not genes, left out: {list_some(dropped)}."] if dropped else []
    return (body, index, notes) if keep.all() else (body[keep], index[keep], notes)


def _as_sample(column: pd.Series, name: str, cells: Cells) -> pd.Series | None:
    """Return a column's numbers, or None if it is text. A few words among numbers are an error."""
    if is_any_real_numeric_dtype(column):
        return column if isinstance(column.dtype, np.dtype) else column.astype(float)
    # Its first distinct cells show a column to be text, far sooner than all of them.
    numbers, words = to_numbers(column.drop_duplicates().head(_CELLS_TO_TELL_TEXT), cells.decimal)
    if numbers.count() or words.empty:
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
    return [*map(form_of, header)].count(form_of(name)) > 2


def _check_samples(samples: dict[int, pd.Series], cells: Cells, ids: pd.Index) -> None:
    if not samples:
        raise ValueError("no column holds numbers. Give genes in rows and samples in columns.")
    if "time" in (cells.header[p].casefold() for p in samples) and 2 * ids.nunique() <= len(ids):
        raise ValueError(
            "each gene has a row for each time. Pivot the table, so that each sample is a column."
        )
    for position, column in samples.items():
        if not cells.header[position]:
            raise ValueError(
                f"{cells.row_word} {column.first_valid_index()} has a number in column "
                f"{position + 1}, which has no name. Name the column, or remove a stray separator."
            )


def _as_annotation(column: pd.Series) -> pd.api.extensions.ExtensionArray:
    if is_any_real_numeric_dtype(column):
        with np.errstate(invalid="ignore"):  # it tries even inf as a whole number
            return column.convert_dtypes().array
    text = column.dropna().astype(str)
    return pd.Series(unescape_formulas(text), text.index, object).reindex(column.index).array
