"""The design of an experiment: each sample's time, condition and replicate."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from infotide._wording import counted, list_some
from infotide.data._names import (
    ACCESSION,
    Sample,
    are_row_numbers,
    common_unit,
    form_of,
    parse_names,
    parse_time,
)
from infotide.data._sheet import read_sheet
from infotide.data._table import Table, load_table
from infotide.data._text import FilePath

_BASELINE = re.compile(r"(?<![a-z])(pre|baseline|control|ctrl|untreated|mock)(?![a-z])", re.I)
_AVERAGES = {"mean", "avg", "average", "median"}
_STATISTICS = {"stdev", "stderr", "logfc", "log2fc", "lfc", "padj", "pval", "pvalue", "qval", "fdr"}
_DOUBTFUL = {"sd", "std", "se", "sem", "fc"}  # SD is also short days, and std a standard diet
_FIELDS = ["time", "unit", "condition", "replicate"]


@dataclass(frozen=True)
class Design:
    """Which columns are samples, and what each is a sample of.

    Attributes
    ----------
    samples : DataFrame of shape (n_samples, 5)
        ``sample``, ``condition``, ``time``, ``replicate`` and ``point``, sorted by condition and
        time. A point is one time in one condition. The index is the column's position in the
        table. With one condition, ``condition`` may be empty text.
    unit : str
        The unit of time, or empty text if unknown.
    timed : bool
        False if no times were found, and the columns were taken as equal steps.
    notes : list of str
        What was left out or assumed.
    """

    samples: pd.DataFrame
    unit: str = ""
    timed: bool = True
    notes: list[str] = field(default_factory=list)

    @property
    def points(self) -> pd.DataFrame:
        """``condition``, ``time`` and ``n_replicates`` for each point, in order."""
        return self.samples.groupby("point", sort=False).agg(
            condition=("condition", "first"), time=("time", "first"), n_replicates=("time", "size")
        )

    @property
    def conditions(self) -> list[str]:
        """The conditions, in order."""
        return self.samples["condition"].unique().tolist()

    def label(self, time: float) -> str:
        """Name a time, as in ``15min``, or ``t15`` if the unit is unknown."""
        return _label(time, self.unit)

    def __str__(self) -> str:
        lines = []
        for condition, points in self.points.groupby("condition", sort=False):
            times = [f"{time:.6g}" for time in points["time"]]
            shown = ", ".join(times if len(times) <= 24 else [*times[:6], "...", times[-1]])
            low, high = points["n_replicates"].agg(["min", "max"])
            counts = f"; {low}{f' to {high}' * (high > low)} replicates" if high > 1 else ""
            kind = "time" if self.timed else "equal step"
            line = f"{counted(len(times), kind)} ({shown} {self.unit}".rstrip() + f"){counts}"
            lines.append(f"{condition}: {line}" if condition else line)
        return "\n".join(lines)


def read_design(
    table: FilePath | pd.DataFrame | Table,
    samples: FilePath | pd.DataFrame | None = None,
    *,
    times: str | Sequence[float | str] | None = None,
    columns: str | Sequence[str] | None = None,
    time_column: str | None = None,
    condition_column: str | None = None,
    replicate_column: str | None = None,
) -> Design:
    """Find the design from a sample sheet, a list of times, or else the column names.

    Parameters
    ----------
    table : path, DataFrame or Table
        Genes x samples.
    samples : path or DataFrame, optional
        A sheet with the columns sample and time, and optionally condition and replicate.
    times : sequence or comma-separated str, optional
        One time for each chosen column, such as ``0,15min,1h``. Equal times are replicates.
    columns : str or sequence of str, optional
        Names or glob patterns of the columns to use.
    time_column, condition_column, replicate_column : str, optional
        The sheet's names for these. ``"none"`` ignores a condition or replicate column.

    Returns
    -------
    Design

    Raises
    ------
    ValueError
        If the sheet or the times do not match the table, or a unit is ambiguous.

    Examples
    --------
    >>> table = pd.DataFrame([[1, 2, 3, 4]], columns=["wt_1h", "wt_30min", "wt_0h", "wt_2h"])
    >>> print(read_design(table))
    wt: 4 times (0, 0.5, 1, 2 h)
    """
    table = load_table(table)
    names = table.values.columns.tolist()
    chosen = _choose(names, columns)
    if samples is not None and times is not None:
        raise ValueError("Give either a sample sheet or times, not both.")
    if samples is None and (time_column or condition_column or replicate_column):
        raise ValueError("The time, condition and replicate columns are a sheet's: give --samples.")

    reason = "are not named like the samples (--columns '*' takes all)"
    if samples is None and times is None and table.times:
        times = [table.times[position] for position in chosen]
    if samples is not None:
        found = read_sheet(samples, names, time_column, condition_column, replicate_column)
        found, reason = found[found.index.isin(chosen)], "are not in the sample sheet"
        if found.empty:
            raise ValueError("None of the chosen columns is in the sample sheet. Check --columns.")
    elif times is not None:
        found = _from_times(times, names, chosen)
    else:
        found = _from_names(names, chosen, asked=columns is not None)
        if columns is None:
            _check_orientation(table.values, found)
    if condition_column is None and (samples is not None or times is not None):
        found = _with_named_conditions(found, names)
    left_out = [names[position] for position in sorted(set(chosen) - set(found.index))]
    notes = [f"Left out columns that {reason}: {list_some(left_out, 12)}."] if left_out else []
    return build_design(found.assign(sample=[names[i] for i in found.index]), notes)


def build_design(found: pd.DataFrame, notes: list[str]) -> Design:
    """Put samples into one unit and one order, whatever order they came in."""
    if not (timed := bool(found["time"].notna().all())):
        found = found.assign(time=np.arange(len(found), dtype=float))
    times, unit = common_unit(list(zip(found["time"], found["unit"], strict=True)))
    found = found.assign(time=np.round(times, 9) + 0.0)
    found["condition"] = _unify_spellings(found["condition"], found["time"])
    found = found.sort_values(["condition", "time", "replicate", "sample"], kind="stable")
    several = found["condition"].nunique() > 1
    found["point"] = [
        (f"{condition}_" if several and condition else "") + _label(time, unit)
        for condition, time in zip(found["condition"], found["time"], strict=True)
    ]
    # Names that already tell the points apart are the ones that the user knows.
    if found["point"].is_unique and found["sample"].is_unique:
        found["point"] = found["sample"]
    samples = found[["sample", "condition", "time", "replicate", "point"]]
    return Design(samples, unit, timed, notes)


def _unify_spellings(conditions: pd.Series, times: pd.Series) -> pd.Series:
    """Join ``WT`` and ``wt``, unless each is a whole course, as genotypes ``AA`` and ``aa`` are."""
    keys = conditions.str.normalize("NFKC").str.casefold().str.replace(r"\s|\.$", "", regex=True)
    whole = times.groupby(conditions).transform("nunique") == times.groupby(keys).transform(
        "nunique"
    )
    usual = conditions.groupby(keys).transform(lambda spellings: spellings.mode().iloc[-1])
    return conditions.where(whole, usual)


def _check_orientation(values: pd.DataFrame, found: pd.DataFrame) -> None:
    """Refuse rows that are named as samples, unless the columns make the better time course."""
    ids, corner = values.index, str(values.index.name).casefold()
    rows = parse_names(ids[:50].tolist())
    marked = all(row and row.explicit for row in rows) and len({r.time for r in rows if r}) > 2
    if all(map(ACCESSION.fullmatch, ids[:50])):
        transposed = True
    elif found["time"].isna().any():
        # Samples are named to a pattern, and genes are not.
        unlike = values.columns.map(form_of).nunique() > max(values.shape[1] / 3, 12)
        transposed = (
            (marked and len(ids) < 500)
            or bool(re.match("time|samples?$", corner))
            or (unlike and are_row_numbers(ids))
        )
    else:  # genes named G1, G2 and so on pass for a course
        numbered = found[["unit", "replicate"]].eq("").all(axis=None) and all(found["condition"])
        listed = corner.startswith("time") and all(row and not row.condition for row in rows)
        transposed = numbered and (listed or (marked and len(ids) < len(found)))
    if transposed:
        raise ValueError(
            f"The rows ({list_some(ids[:3])}) look like samples, and the columns "
            f"({list_some(values.columns[:3])}) like genes. Give --transpose, or "
            "--columns '*' if the genes are in rows after all."
        )


def _label(time: float, unit: str) -> str:
    return f"{'' if unit else 't'}{np.format_float_positional(time, trim='-')}{unit}"


def _choose(names: list[str], columns: str | Sequence[str] | None) -> list[int]:
    if columns is None:
        return list(range(len(names)))
    if isinstance(columns, str):
        columns = [columns]
    chosen: set[int] = set()
    for text in map(str, columns):
        for pattern in [text] if text in names else map(str.strip, text.split(",")):
            hits = {i for i, name in enumerate(names) if name == pattern}
            hits = hits or {i for i, name in enumerate(names) if fnmatchcase(name, pattern)}
            if not hits:
                raise ValueError(
                    f"No column matches {pattern!r}. The samples are {list_some(names, 12)}."
                )
            chosen |= hits
    return sorted(chosen)


def _from_times(
    times: str | Sequence[float | str], names: list[str], chosen: list[int]
) -> pd.DataFrame:
    cells = times.split(",") if isinstance(times, str) else list(map(str, times))
    if len(cells) != len(chosen):
        fitting = _from_names(names, chosen, asked=False).index
        if len(cells) != len(fitting):
            raise ValueError(
                f"There are {len(cells)} times for {len(chosen)} columns "
                f"({list_some(names[i] for i in chosen)}). Give one time for each column, "
                "repeated for replicates, or choose columns with --columns."
            )
        chosen = fitting.tolist()
    return pd.DataFrame([(*parse_time(cell), "", "") for cell in cells], chosen, _FIELDS)


def _with_named_conditions(found: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Equal times are replicates only if the names do not say that they are of other conditions."""
    if (found["condition"] != "").any() or not found.duplicated().any():
        return found
    named = _from_names(names, found.index.tolist(), asked=True)
    if named["time"].isna().any():
        return found
    return found.assign(condition=named["condition"], replicate=named["replicate"])


def _from_names(names: list[str], chosen: list[int], asked: bool) -> pd.DataFrame:
    """Read the names. Unless they were asked for, leave out those that do not fit the rest."""
    parsed = dict(zip(chosen, parse_names([names[i] for i in chosen]), strict=True))
    if not asked:
        summaries = _find_summaries({i: sample for i, sample in parsed.items() if sample})
        chosen = [i for i in chosen if i not in summaries]
        parsed = {i: parsed[i] for i in chosen}
    timed = _without_strays({i: sample for i, sample in parsed.items() if sample})
    if len(timed) == len(chosen) or (2 * len(timed) > len(chosen) and not asked):
        if baseline := [names[i] for i in chosen if i not in timed and _BASELINE.search(names[i])]:
            raise ValueError(
                f"The other columns have times in their names, but {list_some(set(baseline))} has "
                "none. Give --times or a sample sheet, or leave it out with --columns."
            )
        return pd.DataFrame([sample[:4] for sample in timed.values()], list(timed), _FIELDS)
    numbered = [i for i in chosen if re.search(r"\d", names[i]) or _BASELINE.search(names[i])]
    patterned = len({form_of(names[i]) for i in numbered}) <= max(len(numbered) / 2, 1)
    if not asked and patterned and 3 * len(numbered) >= 2 * len(chosen):
        chosen = numbered
    return pd.DataFrame([(np.nan, "", "", "")] * len(chosen), chosen, _FIELDS)


def _find_summaries(samples: dict[int, Sample]) -> set[int]:
    """Find names such as ``mean_2h`` and ``padj_2h``, which have a time but are no samples."""
    words = {i: set(sample.condition.casefold().split("_")) for i, sample in samples.items()}
    sizes = Counter(sample.condition for sample in samples.values())
    averages = {i for i in samples if words[i] & _AVERAGES}
    summaries = {
        i
        for i, sample in samples.items()
        if words[i] & _STATISTICS
        or (words[i] & _DOUBTFUL and (averages or sizes[sample.condition] == 1))
    }
    # Averages are the data where there is nothing else, and so are fold changes.
    return next((s for s in (summaries | averages, summaries) if len(s) < len(samples)), set())


def _without_strays(samples: dict[int, Sample]) -> dict[int, Sample]:
    """Drop names such as ``GC50`` whose bare number is in no series."""
    times = defaultdict(set)
    for sample in samples.values():
        times[sample.condition].add((sample.time, sample.unit))
    series = {condition for condition, seen in times.items() if len(seen) > 1}
    if not series or len(times) > 2 * len(series) + 2:
        return {}  # free text, not a naming scheme
    marked = [sample.condition for sample in samples.values() if sample.explicit]
    if 2 * len(marked) > len(samples):
        series &= set(marked)
    return {i: s for i, s in samples.items() if s.explicit or s.condition in series}
