"""Have pandas parse the rows of a delimited table, a piece on each thread."""

import io
import re
from itertools import pairwise

import numpy as np
import pandas as pd

from infotide._parallel import map_chunks
from infotide.data._cells import MISSING

_PIECE_BYTES_PER_COLUMN = 50_000  # pandas pays for each column in each call
_SWALLOWED_ROW = re.compile(r"[\r\n][^\r\n]*[\t;, ]-?[\d.,]+[\t;, ]-?[\d.,]+[\r\n]")


def parse_body(
    text: str,
    start: int,
    lines_above: int,
    separator: str,
    width: int,
    decimal: str | None,
    text_columns: set[int],
) -> pd.DataFrame:
    """Parse `text` from `start`. Rows are numbered by line, and columns from 0."""
    # pandas pays for each spelling of a gap in each column. A rarer one is still found later.
    head = text[start : start + 100_000] + " NA NaN nan"
    missing = {gap for gap in MISSING if gap in head and (gap or separator != " ")}
    # pandas would cut a first row that is too long without a word, so each piece gets its own.
    first_row = separator.join("0" * width) + "\n"

    def parse(span: slice) -> pd.DataFrame:
        piece = (first_row + text[span]).encode()
        try:
            return pd.read_csv(
                io.BytesIO(piece),
                sep=r"\s+" if separator == " " else separator,
                names=range(width),
                dtype=dict.fromkeys(text_columns, object),
                na_values={c: {""} if c in text_columns else missing for c in range(width)},
                keep_default_na=False,
                decimal=decimal or ".",
                skip_blank_lines=False,
                skipinitialspace=separator != "\t",
                low_memory=False,
                **{"float_precision": "round_trip"} if _crashes_fast_parser(piece) else {},
            ).iloc[1:]
        except pd.errors.ParserError as error:
            raise _explain(error, lines_above + text.count("\n", start, span.start)) from None

    pieces = _cut(text, start, _PIECE_BYTES_PER_COLUMN * width)
    body = pd.concat(list(map_chunks(parse, pieces, None)), ignore_index=True)
    body.index += lines_above + 1
    if separator == " ":
        _check_no_short_row(body)
    if '"' in text:
        _check_no_open_quote(body)
    return body


def _check_no_short_row(body: pd.DataFrame) -> None:
    """Between spaces, a short row does not tell which value it lacks."""
    short = body[0].notna() & body[1].ne("") & body.iloc[:, -1].eq("")
    if (short := short & ~body[0].str.startswith("#", na=False)).any():
        raise ValueError(f"line {short.idxmax()} is short. Write NA for each missing value.")


def _check_no_open_quote(body: pd.DataFrame) -> None:
    """A quote that is closed only by another row's swallows the rows between."""
    for position, column in body.select_dtypes(exclude="number").items():
        joined = "\0".join(map(str, column.tolist()))
        if ("\n" in joined or "\r" in joined) and (match := _SWALLOWED_ROW.search(joined)):
            line = column.index[joined.count("\0", 0, match.start())]
            raise ValueError(f"line {line}, column {position + 1} opens a quote. Close it.")


def _cut(text: str, start: int, size: int) -> list[slice]:
    """Cut at line ends into pieces of about `size`, unless a quote would be left open."""
    ends = {text.find("\n", at) + 1 or len(text) for at in range(start + size, len(text), size)}
    bounds = list(pairwise(sorted({start, *ends, len(text)})))
    if '"' in text and any(text.count('"', *piece) % 2 for piece in bounds):
        return [slice(start, None)]
    return [slice(*piece) for piece in bounds]


def _crashes_fast_parser(text: bytes) -> bool:
    """Look for the likes of ``1e2147483648``, on which older versions of pandas crash."""
    if tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1):
        return False
    codes = np.frombuffer(text, np.uint8)  # a regular expression would take as long as parsing
    marks = np.flatnonzero(codes | 0x20 == ord("e"))
    for offset in range(4, 10):
        marks = marks[codes.take(marks + offset, mode="clip") - ord("0") < 10]
    return bool((codes[marks - 1] <= ord("9")).any())  # after a letter it is an id: ENSE00001


def _explain(error: Exception, lines_above: int) -> BaseException:
    cause = str(error).rpartition("C error: ")[2].strip()
    # pandas reports these two as faults of the file. Reading from memory cannot otherwise fail.
    if cause.startswith("Calling read"):
        return KeyboardInterrupt()
    if cause.startswith("out of memory"):
        return MemoryError("The table does not fit.")
    # It counts lines from 1 and rows from 0, and the added first row among both.
    cause = re.sub(
        r"(line|row) (\d+)", lambda n: f"line {int(n[2]) + lines_above - (n[1] == 'line')}", cause
    )
    return ValueError(f"{cause}. Look there for a stray separator or quote.")
