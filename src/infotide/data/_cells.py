"""What a cell's text stands for: a number, a gap or a word."""

import re
from collections.abc import Iterable, Sequence

import pandas as pd

_GAPS = (
    *("", "NA", "N/A", "NaN", "NULL", "None", "<NA>", "n.a.", "missing", "nd", "n.d.", "#N/A"),
    *("#NA", "#DIV/0!", "#NUM!", "#VALUE!", "-", "--", ".", "?", "\N{EN DASH}", "\N{EM DASH}"),
)
MISSING = {spell(gap) for gap in _GAPS for spell in (str, str.lower, str.upper, str.title)}

NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?")
# Rows that a spreadsheet's user appends.
SUMMARY = re.compile(r"(mean|average|median|(grand )?total|sum|std|stdev|stad)\b(?![-.])", re.I)
_PLAIN_NUMBER = r"[-+]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?|[iI]nf(inity)?|INF)"
_FULL_WIDTH = {code + 0xFEE0: code for code in b"+,-.0123456789"}
_PLAIN_CHARACTERS = _FULL_WIDTH | {ord("\N{MINUS SIGN}"): ord("-")}
_SPACE_IN_NUMBER = re.compile(r"(?<=\d)[\s'](?=\d{3}(?!\d))")

# Spreadsheets run a cell that starts so, unless an apostrophe comes first. Text that already
# has apostrophes there gets one more, so that taking one off always gives the original.
_FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r\n])")


def escape_formulas(cells: Iterable[str]) -> list[str]:
    """Put an apostrophe before text that a spreadsheet would run."""
    return ["'" + cell if _FORMULA.match(cell) else cell for cell in cells]


def unescape_formulas(cells: Iterable[str]) -> list[str]:
    """Undo `escape_formulas`."""
    return [c[1:] if c[:1] == "'" and _FORMULA.match(c, 1) else c for c in cells]


def decimal_mark(cells: Iterable[str], separator: str = "\t") -> str | None:
    """Return the decimal mark that the cells prove, if any: ``1,234`` proves nothing."""
    votes = {".": 0, ",": 0}
    for cell in cells:
        if not NUMBER.fullmatch(cell) or (mark := max(".,", key=cell.rfind)) not in cell:
            continue
        if cell.count(mark) > 1:
            votes[_other(mark)] += bool(re.fullmatch(_grouped(mark), cell))
        else:
            native = mark == ("," if separator == ";" else ".")
            votes[mark] += native or not re.fullmatch(_grouped(mark), cell)
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def doubtful_point(columns: Sequence[Sequence[str]], separator: str) -> str | None:
    """Return a cell such as ``1.200``, if its point may well mark thousands."""
    numbers = [[cell for cell in column if NUMBER.fullmatch(cell)] for column in columns]
    dotted = [cell for column in numbers for cell in column if "." in cell]
    if not dotted or not all(re.fullmatch(_grouped("."), cell) for cell in dotted):
        return None
    if separator == ";":
        return dotted[0]
    # A program that writes 15 and not 15.000 would write 1.2 and not 1.200.
    mixed = (c for c in numbers if any(cell.isdecimal() and cell != "0" for cell in c))
    return next((cell for c in mixed for cell in c if "." in cell and cell[-1] == "0"), None)


def to_numbers(cells: pd.Series, decimal: str | None) -> tuple[pd.Series, pd.Series]:
    """Return the cells as numbers, and the words among them."""
    present = cells.dropna().astype(object)
    parsed = present.map(lambda cell: isinstance(cell, float)).astype(bool)
    text = present[~parsed].astype(str).str.strip()
    text = text[~text.str.lower().isin(MISSING)]
    plain = text.str.translate(_PLAIN_CHARACTERS)
    plain = plain.str.replace(_SPACE_IN_NUMBER, "", regex=True)
    if decimal := decimal or decimal_mark(plain):
        grouped = plain.str.fullmatch(rf"{_grouped(_other(decimal))}([{decimal}]\d*)?")
        plain = plain.mask(grouped, plain[grouped].str.replace(_other(decimal), ""))
        plain = plain.str.replace(decimal, ".")
    valid = plain.str.fullmatch(_PLAIN_NUMBER).astype(bool)
    numbers = plain[valid].astype(object).astype(float).reindex(cells.index)
    return numbers.fillna(present[parsed].astype(float)), text[~valid]


def _other(mark: str) -> str:
    return "," if mark == "." else "."


def _grouped(mark: str) -> str:
    return rf"[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+"
