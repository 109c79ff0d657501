"""From a file to delimited text: compression, encoding, workbooks and the separator."""

import bz2
import csv
import gzip
import lzma
import os
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

import charset_normalizer
import pandas as pd
import python_calamine

from infotide._wording import list_some
from infotide.data._cells import unescape_formulas

FilePath = str | os.PathLike[str]

MAX_BYTES = 2**31
_UNCHECKED_BYTES = 2**27
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_SEPARATORS = ";,\t| "
_DAMAGE = (EOFError, csv.Error, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


@contextmanager
def reading(path: FilePath) -> Iterator[Path]:
    """Name the file in every error raised while it is read."""
    try:
        yield Path(path).expanduser()
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    except (OSError, python_calamine.CalamineError, *_DAMAGE) as error:
        if isinstance(error, OSError) and error.filename:
            raise
        raise ValueError(
            f"{path}: the file is damaged, or is not what its name says ({error}). "
            "Save or download it again."
        ) from None


def read_text(path: Path, sheet: str | None = None) -> tuple[str, list[str]]:
    """Return a file's text, and notes. A workbook's sheet comes as tab-separated text."""
    if path.suffix.lower() in _WORKBOOKS:
        return _read_sheet(path, sheet)
    if sheet is not None:
        raise ValueError("only a workbook has sheets. Leave out --sheet.")
    # Ids and numbers are no language, so the library is told not to judge how the text reads.
    match = charset_normalizer.from_bytes(
        _read_bytes(path),
        cp_isolation=["utf_8", "utf_16", "cp1252"],  # what spreadsheets save
        threshold=100,
        steps=1,
        chunk_size=1,
        preemptive_behaviour=False,
    ).best()
    if match is None or "\0" in str(match):
        raise ValueError(
            "this is not text, or holds a NUL byte. Save it as UTF-8, or give it the ending of "
            "its format (.gz, .xlsx, .parquet, .h5ad)."
        )
    return str(match), []


def _read_sheet(path: Path, sheet: str | None) -> tuple[str, list[str]]:
    with pd.ExcelFile(path, engine="calamine") as workbook:
        if not (names := workbook.sheet_names):
            raise OSError("it has no sheets")
        listed = list_some(names, 12)
        if sheet is not None and sheet not in names:
            raise ValueError(f"there is no sheet {sheet!r}. Give --sheet one of {listed}.")
        parse = partial(pd.read_excel, workbook, header=None, dtype=object, na_filter=False)
        # A cover sheet has no two rows of several cells.
        tables = (n for n in names if (parse(n, nrows=200).ne("").sum(axis=1) > 1).sum() > 1)
        name = sheet or (next(tables, names[0]) if len(names) > 1 else names[0])
        cells = parse(name)
    notes = [f"Read sheet {name!r} of {listed}; --sheet chooses."] if len(names) > 1 else []
    return cells.to_csv(sep="\t", header=False, index=False), notes


def _open_zip(path: Path, mode: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if len(names) != 1:
            raise ValueError(f"the archive holds {len(names)} files. Unpack it and name one.")
        try:
            return archive.open(names[0])
        except RuntimeError as error:  # a password, or an unknown method
            raise ValueError(f"{error}. Unpack the archive first.") from None


_OPENERS: dict[str, Callable[[Path, str], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
}


def _read_bytes(path: Path) -> bytes:
    with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as stream:
        if path.stat().st_size < _UNCHECKED_BYTES:
            data = stream.read(_UNCHECKED_BYTES)
            if len(data) < _UNCHECKED_BYTES:
                return data
            del data
        # Seeking measures a large file, packed or not, without holding it.
        stream.seek(MAX_BYTES)
        if stream.read(1):
            raise ValueError(
                f"the text is over the limit of {MAX_BYTES / 2**30:g} GiB. "
                "Store it as a memory-mapped, Zarr or HDF5 array and give that to KLSOM."
            )
        stream.seek(0)
        return stream.read()


def split_lines(text: str, limit: int | None = None) -> list[str]:
    """Return the first lines of the text, with their ends."""
    return [line[0] for line in islice(_LINE.finditer(text), limit)]


def split_rows(lines: list[str], separator: str) -> dict[int, list[str]]:
    """Return the cells of each row that holds anything, by the number of the row's last line."""
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
    return {line: row for line, row in rows if any(row)}


def find_separator(lines: list[str], separators: str = _SEPARATORS) -> str:
    """Return the separator that cuts the most lines into the same number of cells."""
    lines = [line for line in lines if line.strip() and not line.startswith(("#", "!"))]
    if 2 * sum("\t" in line.strip() for line in lines) > len(lines):
        return "\t"

    def regular_lines(separator: str) -> int:
        widths = Counter(
            len(row) for line in lines for row in split_rows([line], separator).values()
        )
        del widths[1]
        return max(widths.values(), default=0)

    # An earlier separator wins unless a later one does clearly better: titles hold spaces.
    counts = {separator: regular_lines(separator) for separator in separators}
    return next(mark for mark, n in counts.items() if n >= 0.6 * max(counts.values()))


def read_rows(path: Path, separators: str = _SEPARATORS) -> list[list[str]]:
    """Return the rows of a small delimited file or workbook, as text."""
    lines = split_lines(read_text(path)[0])
    rows = split_rows(lines, find_separator(lines[:200], separators))
    return [unescape_formulas(row) for row in rows.values()]
