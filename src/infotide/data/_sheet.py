"""Read a sample sheet, and match it to a table's columns."""

import re
from collections.abc import Sequence

import pandas as pd

from infotide._wording import list_some
from infotide.data._cells import MISSING, SUMMARY
from infotide.data._names import UNITS, parse_time, stem
from infotide.data._text import FilePath, read_rows, reading

_TIME = rf"(pseudo|dpt pseudo)?time( ?point)?( \w+)*|tp|t|age|{'|'.join(u for u in UNITS if u[1:])}"
_CONDITION = r"condition|group|strain|genotype|treatment|diet|tissue|cell ?(line|type)"
_REPLICATE = r"(bio(logical)? ?)?rep(licate)?s?( \w+)?"
_NUISANCE = r"batch|lane|run|plate|donor|subject|patient|mouse|animal|individual|size ?factor"


def read_sheet(
    source: FilePath | pd.DataFrame,
    names: Sequence[str],
    time_column: str | None,
    condition_column: str | None,
    replicate_column: str | None,
) -> pd.DataFrame:
    """Return ``time``, ``unit``, ``condition`` and ``replicate`` for the sheet's samples.

    The index is each sample's position in `names`.
    """
    requested = time_column, condition_column, replicate_column
    if isinstance(source, pd.DataFrame):
        cells = source.reset_index(allow_duplicates=True).astype("string").fillna("")
        rows = [list(map(str, cells.columns)), *cells.to_numpy().tolist()]
        return _interpret(_match_samples(rows, names), names, *requested)
    with reading(source) as path:
        return _interpret(_match_samples(read_rows(path), names), names, *requested)


def _interpret(
    sheet: pd.DataFrame,
    names: Sequence[str],
    time_column: str | None,
    condition_column: str | None,
    replicate_column: str | None,
) -> pd.DataFrame:
    times = _pick(sheet, time_column, _TIME)
    times = [name for name in times if _plain(name) == "time"] or times
    if len(times) != 1:
        raise ValueError(
            f"the sheet needs one column of times. Name it 'time', or give --time-column "
            f"one of {list_some(times or sheet.columns, 12)}."
        )
    time = sheet[times[0]]
    if time.isin(MISSING).any():
        untimed = (names[i] for i in time.index[time.isin(MISSING)])
        raise ValueError(f"there is no time for {list_some(untimed)}. Add it, or remove the row.")
    design = pd.DataFrame(map(parse_time, time), sheet.index, ["time", "unit"])
    header_unit = next((UNITS[word] for word in _plain(times[0]).split() if word in UNITS), "")
    design["unit"] = design["unit"].replace("", header_unit)

    replicates = _pick(sheet, replicate_column, _REPLICATE)
    if condition_column is None:
        conditions = _infer_conditions(sheet.drop(columns=[times[0], *replicates]), design["time"])
    else:
        conditions = _pick(sheet, condition_column, "")
    design["condition"] = _join(sheet, conditions)
    if 0 < (design["condition"] == "").sum() < len(design):
        blank = (names[i] for i in design.index[design["condition"] == ""])
        raise ValueError(f"there is no condition for {list_some(blank)}. Add it.")
    design["replicate"] = _join(sheet.replace(r"^(\d+)\.0$", r"\1", regex=True), replicates)
    return design


def _match_samples(rows: list[list[str]], names: Sequence[str]) -> pd.DataFrame:
    """Return the rows below the header, indexed by their sample's position in `names`."""
    if len(set(names)) < len(names):
        raise ValueError("the table repeats sample names, so a sheet cannot match. Use --times.")
    loose = pd.Series(range(len(names)), [_plain(stem(name)) for name in names])
    loose = loose[~loose.index.duplicated(keep=False)].to_dict()
    exact = {name: position for position, name in enumerate(names)}
    rows = [row for row in rows if sum(map(bool, row)) > 1 or row[0] in exact]
    cells = pd.DataFrame([row[:200] for row in rows]).fillna("")
    positions = cells.map(lambda cell: exact.get(cell, loose.get(_plain(stem(cell)))))
    if not positions.notna().any(axis=None):
        raise ValueError(
            f"no column of the sheet holds the table's sample names ({list_some(names, 3)})."
        )
    column = positions.nunique().idxmax()
    # The header is the first full row. R's write.table leaves it one short.
    filled = cells.ne("").sum(axis=1)
    first = positions[column].first_valid_index()
    above = [i for i in range(first) if filled[i] >= filled[first] - 1]
    if not above:
        raise ValueError("the sheet has no header. Add one, such as: sample, time, condition.")
    top = next((i for i in above if any(re.fullmatch(_TIME, _plain(c)) for c in rows[i])), above[0])
    header = rows[top] if len(rows[top]) != len(rows[first]) - 1 or column else ["", *rows[top]]
    # Rows of units and of totals name no sample.
    given, found = cells[column][top + 1 :], positions[column][top + 1 :]
    listed = found.notna() | given.map(lambda name: bool(name) and not SUMMARY.match(name))
    given, found = given[listed], found[listed]
    body = cells.iloc[given.index, : len(header)].set_axis(header[: cells.shape[1]], axis=1)
    if found.isna().any():
        raise ValueError(
            f"the table has no sample {list_some(given[found.isna()])}. "
            "Correct the name in the sheet, or remove its row."
        )
    if not found.is_unique:
        raise ValueError(f"{list_some(given[found.duplicated()])} is listed twice. Keep one row.")
    return body.loc[:, ~body.columns.duplicated()].set_axis(found.to_numpy(int))


def _pick(sheet: pd.DataFrame, requested: str | None, pattern: str) -> list[str]:
    """Return the requested columns, or else those whose name fits the pattern."""
    if requested is None:
        return [name for name in sheet if re.fullmatch(pattern, _plain(name))]
    if requested == "none":
        return []
    by_name = {_plain(name): name for name in sheet}
    wanted = [requested] if _plain(requested) in by_name else requested.split(",")
    if unknown := [name for name in wanted if _plain(name) not in by_name]:
        raise ValueError(
            f"the sheet has no column {list_some(unknown)}. It has {list_some(sheet.columns, 12)}."
        )
    return [by_name[_plain(name)] for name in wanted]


def _infer_conditions(sheet: pd.DataFrame, time: pd.Series) -> list[str]:
    """Find conditions by name. Ask about another such column rather than average over it."""
    varying = [name for name in sheet if sheet[name].groupby(time).nunique().max() > 1]
    n_times = {name: time.groupby(sheet[name]).nunique() for name in varying}
    lasting = sheet[[name for name in varying if n_times[name].max() > 1]]
    if known := _pick(lasting, None, "condition") or _pick(lasting, None, _CONDITION):
        return known
    suspects = _pick(sheet[varying], None, _CONDITION) + [
        name
        for name in lasting.columns.drop(_pick(lasting, None, _NUISANCE))
        if n_times[name].min() > 1
    ]
    if suspects:
        raise ValueError(
            f"column {suspects[0]!r} tells samples of one time apart. Give --condition-column the "
            "column that names each time course, or 'none' to average them as replicates."
        )
    return []


def _join(sheet: pd.DataFrame, columns: list[str]) -> pd.Series | str:
    return sheet[columns].agg("_".join, axis=1) if columns else ""


def _plain(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name.casefold()))
