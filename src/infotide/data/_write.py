"""Write tables so that text stays text."""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_any_real_numeric_dtype, is_float_dtype

from infotide.data._cells import escape_formulas
from infotide.data._text import FilePath

_NEEDS_QUOTES = re.compile(r'^"|[\t\r\n]')
_CELLS_PER_CHUNK = 2**18
_SHEET_ROWS, _SHEET_COLUMNS = 2**20, 2**14


def write_table(
    table: pd.DataFrame, path: FilePath, *, index: bool = True, digits: int | None = None
) -> None:
    """Write a table as tab-separated UTF-8 text, with gaps as empty cells.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read_table`
    takes off. Only text with a tab, a line end or a leading quote is quoted.

    Parameters
    ----------
    table : DataFrame
    path : str or path
    index : bool
        Whether the index is the first column.
    digits : int, optional
        Significant digits of real numbers. By default, all.

    Examples
    --------
    >>> from pathlib import Path
    >>> path = Path("genes.tsv")
    >>> write_table(pd.DataFrame({"gene": ["=A1"], "x": [-0.5]}), path, index=False)
    >>> path.read_text().split()
    ['gene', 'x', "'=A1", '-0.5']
    """
    table = table.reset_index(allow_duplicates=True) if index else table
    # DataFrame.to_csv would quote every cell that holds a quote, and is slow to round.
    step = max(_CELLS_PER_CHUNK // max(table.shape[1], 1), 1)
    with open(path, "w", encoding="utf-8", newline="") as file:
        file.write("\t".join(_format_texts(table.columns)) + "\n")
        for start in range(0, len(table), step):
            rows = _format_cells(table.iloc[start : start + step], digits).tolist()
            file.write("\n".join(map("\t".join, rows)) + "\n")


def write_list(items: pd.Index, path: Path) -> None:
    """Write one item to a line, with text made safe as in `write_table`."""
    text = "".join(f"{cell}\n" for cell in _format_texts(items))
    path.write_text(text, "utf-8", newline="")


def _format_cells(table: pd.DataFrame, digits: int | None) -> NDArray[np.object_]:
    """Return each cell's text. Columns of one type go together, which keeps wide tables quick."""
    cells = np.empty(table.shape, object)
    codes, dtypes = pd.factorize(table.dtypes)
    for code, dtype in enumerate(dtypes):
        block = table.iloc[:, codes == code]
        texts, present = np.full(block.shape, "", object), block.notna().to_numpy()
        values = block.to_numpy(object)[present].tolist()
        if is_any_real_numeric_dtype(dtype):
            form = f"%.{digits}g".__mod__ if digits and is_float_dtype(dtype) else str
            texts[present] = np.array(list(map(form, values)), object)
        else:
            texts[present] = np.array(_format_texts(values), object)
        cells[:, codes == code] = texts
    return cells


def _format_texts(items: Iterable[object]) -> list[str]:
    texts = list(map(str, items))
    distinct = list(dict.fromkeys(texts))
    safe = dict(zip(distinct, map(_quote, escape_formulas(distinct)), strict=True))
    return [safe[text] for text in texts]


def _quote(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def write_workbook(tables: Mapping[str, pd.DataFrame], path: Path) -> None:
    """Write each table, with its index, as a sheet. Text goes into cells formatted as text."""
    import xlsxwriter

    options = {"strings_to_formulas": False, "strings_to_urls": False, "nan_inf_to_errors": True}
    if any(len(t) >= _SHEET_ROWS or t.shape[1] >= _SHEET_COLUMNS for t in tables.values()):
        raise ValueError("The tables are too large for a workbook. Use the .tsv files.")
    workbook = xlsxwriter.Workbook(path, options | {"constant_memory": True})
    workbook.set_properties({"created": datetime(2000, 1, 1)})  # so that a rerun is identical
    text, bold = workbook.add_format({"num_format": "@"}), workbook.add_format({"bold": True})
    for name, table in tables.items():
        table = table.reset_index(allow_duplicates=True)
        sheet = workbook.add_worksheet(name)
        sheet.freeze_panes(1, 1)
        for column, label in enumerate(table.columns):
            sheet.write_string(0, column, str(label), bold)
        for row, cells in enumerate(table.to_numpy(object, na_value=None).tolist(), 1):
            for column, cell in enumerate(cells):
                if isinstance(cell, str):
                    sheet.write_string(row, column, cell, text)
                elif cell is not None:
                    sheet.write(row, column, cell)
    try:
        workbook.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None  # the OSError that it wraps
