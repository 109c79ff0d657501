"""Write tables so that text stays text."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_any_real_numeric_dtype, is_float_dtype

from infotide.data._cells import escape_formulas
from infotide.data._text import FilePath

_NEEDS_QUOTES = re.compile(r'^"|[\t\r\n]')
_CELLS_PER_CHUNK = 2**18


def write_table(
    table: pd.DataFrame,
    path: FilePath,
    *,
    index: bool = True,
    header: bool = True,
    digits: int | None = None,
) -> None:
    """Write a table as tab-separated UTF-8 text, with gaps as empty cells.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read_table`
    takes off. Only text with a tab, a line end or a leading quote is quoted.

    Parameters
    ----------
    table : DataFrame
    path : str or path
    index, header : bool
        Whether to write the labels of the rows, and of the columns.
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
        if header:
            file.write("\t".join(_format_texts(table.columns)) + "\n")
        for start in range(0, len(table), step):
            rows = _format_cells(table.iloc[start : start + step], digits).tolist()
            file.write("\n".join(map("\t".join, rows)) + "\n")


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
