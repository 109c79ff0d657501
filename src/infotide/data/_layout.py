"""Find the table inside delimited text, and have pandas parse it."""

import re
from dataclasses import dataclass
from itertools import islice, zip_longest

import numpy as np
import pandas as pd

from infotide.data._body import parse_body
from infotide.data._cells import (
    MISSING,
    NUMBER,
    decimal_mark,
    doubtful_point,
    to_numbers,
    unescape_formulas,
)
from infotide.data._text import find_separator, split_lines, split_rows

MAX_COLUMNS = 100_000
MAX_VALUES = 200_000_000
_HEAD_LINES = 120
_PREAMBLE = re.compile(r"(?:(?:[#!][^\r\n]*+)?(?:\r\n?+|\n)){0,10000}+")  # comments, blank lines

ID_NAME = re.compile(
    r"$|\D*(gene|id\b|name|orf|probe|symbol|feature|transcript|protein|ensembl|locus|time|cluster)",
    re.I,
)
ID_COLUMN = re.compile(r"(gene|probe|transcript|feature)([ _.]?id)?|id|y?orf", re.I)
# Rows under the header that describe samples: PCL and CDT weights, and times as Mfuzz has them.
_SAMPLE_ROWS = ("EWEIGHT", "EORDER", "AID")
_TIME_ROW = re.compile(r"time(?: ?points?)?(?: ?\((\w+)\))?|(minutes|hours|days)", re.I)


@dataclass(frozen=True)
class Cells:
    """A parsed table whose columns are not yet sorted into ids, annotations and samples."""

    body: pd.DataFrame  # columns are numbered from 0; a file's rows are numbered by line
    header: list[str]
    row_word: str = "line"
    decimal: str | None = None
    n_annotations: int = 0  # columns after the id that the format declares to be no samples
    times: list[str] | None = None

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> "Cells":
        """Lay out a DataFrame as a file is, with its index as the first column."""
        check_size(*frame.shape)
        header = [
            "_".join(map(str, name)) if isinstance(name, tuple) else str(name)
            for name in [frame.index.name or "", *frame.columns]
        ]
        body = frame.set_axis(range(1, len(header)), axis=1)
        body.index = pd.RangeIndex(1, len(body) + 1)
        body.insert(0, 0, np.array(list(map(str, frame.index)), object))
        return cls(body, header, "row")


def check_size(n_rows: int, n_columns: int) -> None:
    """Refuse a table past the stated limits."""
    if n_columns > MAX_COLUMNS or n_rows * n_columns > MAX_VALUES:
        raise ValueError(
            f"a table of {n_rows:,} x {n_columns:,} is over the limit of {MAX_COLUMNS:,} columns "
            f"and {MAX_VALUES:,} values. Give KLSOM a memory-mapped, Zarr or HDF5 array instead."
        )


def parse_text(text: str) -> Cells:
    """Parse the table in the text, whatever stands above it."""
    text, first_line = _cut_series_matrix(text)
    preamble = next(_PREAMBLE.finditer(text))[0]
    lines = split_lines(text, _HEAD_LINES + len(split_lines(preamble)))
    separator = find_separator(lines)
    rows = split_rows(lines, separator)
    n_annotations, n_sample_rows = _take_gct_preamble(rows)
    header_line = _find_header(rows)
    header, times, last_line = _read_header(rows, header_line, n_sample_rows)
    sample = [row for line, row in rows.items() if line > last_line]
    if not sample:
        raise ValueError("there is a header but no rows. Check that the file is complete.")
    header = _align_header(header, sample, separator)
    _check_header(header, first_line + header_line)
    width = max(len(row) for row in [header, *sample])
    check_size(text.count(lines[header_line - 1][-1]), width)

    decimal = _find_decimal_mark(sample, separator)
    # Text stays as typed: NA can be a gene's name, and - its strand.
    texts = {0, *(column for column in range(width) if _has_words(sample[:12], column))}
    texts |= {column for column, name in enumerate(header) if ID_COLUMN.fullmatch(name)}
    start = sum(map(len, lines[:last_line]))
    body = parse_body(text, start, first_line + last_line, separator, width, decimal, texts)
    header = unescape_formulas(header) + [""] * (width - len(header))
    return Cells(body, header, "line", decimal, n_annotations, times)


def _cut_series_matrix(text: str) -> tuple[str, int]:
    """Return the table of a GEO series matrix and the lines above it. Other text is left whole."""
    if "!Series_" not in text[:4096] or (start := text.find("!series_matrix_table_begin")) < 0:
        return text, 0
    table, end, _ = text[start:].partition("!series_matrix_table_end")
    if not end:
        raise ValueError("this GEO series matrix is cut short. Download it again.")
    if len(split_lines(table.strip('"').split(None, 1)[-1].strip(), 2)) < 2:
        raise ValueError(
            "this GEO series matrix has no rows, as for most RNA-seq series. "
            "The counts are in the supplementary files on the series' GEO page."
        )
    return table.rstrip('"'), len(split_lines(text[:start]))


def _take_gct_preamble(rows: dict[int, list[str]]) -> tuple[int, int]:
    """Remove GCT's first two lines, and return its numbers of annotation columns and rows."""
    first = list(islice(rows, 2))
    if len(first) < 2 or rows[first[0]][0] not in ("#1.2", "#1.3"):
        return 0, 0
    version, sizes = (" ".join(rows.pop(line)).split() for line in first)
    if version[0] == "#1.2":
        return 1, 0
    if len(sizes) != 4 or not all(size.isdecimal() for size in sizes):
        raise ValueError(f"line {first[1]} of a GCT 1.3 file must hold four whole numbers.")
    return int(sizes[2]), int(sizes[3])


def _find_header(rows: dict[int, list[str]]) -> int:
    """Return the line, at or above the first row of numbers, that best spans the table."""
    plain = [row for row in rows.values() if not row[0].startswith(("#", "!"))]
    lower_half = plain[len(plain) // 2 :][-20:]
    widths = sorted(max(i for i, cell in enumerate(row) if cell) + 1 for row in lower_half)
    used = {i for row in lower_half for i, cell in enumerate(row) if cell}
    width = sum(i < widths[len(widths) // 2] for i in used) if plain else 0
    if width < 2:
        raise ValueError(
            "no table was found. Give genes in rows and samples in columns, under a header, "
            "with tabs, commas, semicolons or spaces between the cells."
        )
    misfit: dict[int, tuple[bool, bool, bool, int]] = {}
    for line, row in rows.items():
        filled = sum(map(bool, row[1:]))
        if 2 * filled < width - 1 or row[0].upper() in _SAMPLE_ROWS:
            continue
        comment = row[0].startswith(("#", "!"))
        numbers = not comment and 2 * sum(bool(NUMBER.fullmatch(c)) for c in row[1:]) >= filled
        if numbers and misfit and not (row[0] and ID_NAME.fullmatch(row[0])):
            break
        error = abs(filled + 1 - width)  # 1 for the header that R writes
        misfit[line] = (comment, error > 1, not (row[0] and ID_NAME.match(row[0])), error)
        if numbers:
            break
    return min(misfit, key=misfit.__getitem__, default=next(iter(rows)))


def _read_header(
    rows: dict[int, list[str]], header_line: int, n_sample_rows: int
) -> tuple[list[str], list[str] | None, int]:
    """Take in the rows that describe samples. Return the names, any times, and the last line."""
    header, times, last_line = rows[header_line], None, header_line
    below = ((line, row) for line, row in rows.items() if line > header_line)
    for position, (line, row) in enumerate(below):
        if label := _TIME_ROW.fullmatch(row[0]):
            unit = label[1] or label[2] or ""
            times = [cell + unit * bool(NUMBER.fullmatch(cell)) for cell in row]
        elif position == 0 and _completes(header, row):
            header = [header[0], *map("_".join, zip(header[1:], row[1:], strict=True))]
        elif position >= n_sample_rows and row[0].upper() not in _SAMPLE_ROWS:
            break
        last_line = line
    return header, times, last_line


def _completes(header: list[str], row: list[str]) -> bool:
    """Tell whether a row with no id is a second header, as times are under repeated conditions."""
    return not row[0] and len(row) == len(header) > len(set(header)) and all(row[1:])


def _align_header(header: list[str], sample: list[list[str]], separator: str) -> list[str]:
    """Give the id column its place in a header that lacks one, as R's ``write.table`` does."""
    if separator == " " and header[0] == "#":
        header = header[1:]
    named = max(i for i, cell in enumerate(header) if cell) + 1
    one_short = any(any(row[named : named + 1]) for row in sample) and all(
        not any(row[named + 1 :]) for row in sample
    )
    if one_short and 2 * sum(len(row) > named for row in sample) > len(sample):
        return ["", *header[:named]]
    return header


def _check_header(header: list[str], line: int) -> None:
    """Refuse a first row that is a gene's, which would lose the gene and invent times."""
    names = [name for name in header[1:] if name not in MISSING]
    if not all(map(NUMBER.fullmatch, names)) or ID_NAME.fullmatch(header[0]):
        return
    times = to_numbers(pd.Series(names, dtype=object), None)[0]
    labelled = ID_NAME.match(header[0]) or (times.is_monotonic_increasing and times.nunique() > 2)
    if not labelled or re.search(r"\d", header[0]):
        raise ValueError(
            f"line {line} starts with {header[0]!r} and holds numbers, so there is no header. "
            "Add a first row that names the samples, with 'gene' in its first cell."
        )


def _find_decimal_mark(sample: list[list[str]], separator: str) -> str | None:
    columns = list(zip_longest(*(row[1:24] for row in sample), fillvalue=""))
    decimal = decimal_mark((c for column in columns for c in column if not c.isdigit()), separator)
    if decimal != "," and (cell := doubtful_point(columns, separator)):
        raise ValueError(
            f"the point in {cell!r} could mark decimals or thousands. "
            "Save the table without thousands separators, and with tabs between the cells."
        )
    return decimal


def _has_words(rows: list[list[str]], column: int) -> bool:
    cells = [row[column] for row in rows if len(row) > column and row[column] not in MISSING]
    return 2 * sum(not NUMBER.fullmatch(cell) for cell in cells) > len(cells)
