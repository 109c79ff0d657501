"""The time structure of each condition, and its tables."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from infotide._wording import list_some
from infotide.data import Prepared
from infotide.temporal import TemporalMI, TemporalPatterns

_MOST_SAMPLES = 1000
_PATTERN_COLUMNS = {
    "pattern": "pattern",
    "periodic_q": "periodic_q",
    "amplitude": "amplitude",
    "phase": "peak_time",
    "descending_q": "descending_q",
    "response": "response",
    "sign": "sign",
}


@dataclass(frozen=True)
class Course:
    """One condition's time course, and what was found in it.

    Attributes
    ----------
    values : DataFrame of shape (n_expressed, n_samples)
        What the estimators were fitted on: the kept and the flat genes, replicates apart.
    times : ndarray of shape (n_samples,)
    rows : ndarray of shape (n_expressed,)
        Each gene's position in the input table.
    mi : TemporalMI or None
    patterns : TemporalPatterns or None
        None where the course is too short.
    period : float or None
        The period that was given, or else found.
    notes : list of str
    """

    values: pd.DataFrame
    times: NDArray[np.float64]
    rows: NDArray[np.intp]
    mi: TemporalMI | None
    patterns: TemporalPatterns | None
    period: float | None
    notes: list[str]

    def record(self) -> dict[str, Any]:
        """Return this course's entry in run.json."""
        record: dict[str, Any] = {"period": self.period}
        if self.mi:
            found = self.mi.period_ == self.period
            record |= {
                "period_interval": self.mi.period_interval_ if found else None,
                "genes_centered": self.mi.centered_,
                "outlier_samples": self.mi.outlier_samples_,
                "outlier_genes": self.mi.outliers_[:100],
            }
        return record | {"patterns": self.patterns and self.patterns.labels_.value_counts()}


def fit_courses(
    prepared: Prepared, period: float | None, seed: int, n_jobs: int | None
) -> dict[str, Course]:
    """Find the period and each gene's pattern, condition by condition."""
    # Flat genes stay in: choosing genes by their variance would break the false discovery rate.
    rows = np.flatnonzero(prepared.status.isin(["kept", "flat"]))
    design = prepared.design.samples
    times, courses = design["time"].to_numpy(), {}
    for condition, own in design.groupby("condition", sort=False).indices.items():
        values, model = (
            prepared.samples.iloc[rows, own],
            TemporalMI(n_jobs=n_jobs, random_state=seed),
        )
        courses[condition] = _fit_course(values, times[own], rows, model, period)
    return courses


def _fit_course(
    values: pd.DataFrame,
    times: NDArray[np.float64],
    rows: NDArray[np.intp],
    model: TemporalMI,
    period: float | None,
) -> Course:
    if np.ptp(times) == 0:
        return Course(values, times, rows, None, None, None, ["One time makes no course."])
    mi, patterns, notes = None, None, []
    if len(times) > _MOST_SAMPLES:
        notes.append(f"No mutual information: a run compares at most {_MOST_SAMPLES:,} samples.")
    else:
        try:
            mi = model.fit(values, times=times)
        except ValueError as error:
            notes.append(f"No mutual information. {error}")
    if period:
        notes.append(f"The period was given as {period:g}.")
    elif not (mi and mi.period_) and _is_one_day(values.columns, times):
        period = 24.0
        notes.append("The names give zeitgeber times, so the period is 24 h.")
    elif mi:
        period = mi.period_
        notes.append(mi.period_note_)
    if mi and len(mi.outlier_samples_):
        notes.append(f"Samples unlike their neighbours in time: {list_some(mi.outlier_samples_)}.")
    try:
        patterns = TemporalPatterns(period, n_jobs=model.n_jobs).fit(values, times=times)
    except ValueError as error:
        notes.append(f"No patterns. {error}")
    return Course(values, times, rows, mi, patterns, period, notes)


def _is_one_day(names: pd.Index, times: NDArray[np.float64]) -> bool:
    """Tell whether samples span one entrained day, which cannot show its own period."""
    entrained = names.str.contains(r"(?<![a-z])zt[ _]?\d", case=False).all()
    return bool(entrained and 16 <= np.ptp(times) <= 24 and len(set(times)) > 3)


def course_notes(courses: dict[str, Course]) -> list[str]:
    """Return each note once, after the conditions that it is about unless it is about all."""
    about: dict[str, list[str]] = {}
    for condition, course in courses.items():
        for note in course.notes:
            about.setdefault(note, []).append(condition)
    return [
        note if len(names) == len(courses) else f"{', '.join(names)}: {note}"
        for note, names in about.items()
    ]


def shared_period(courses: dict[str, Course]) -> float | None:
    """Return the period, if those of the conditions that have one agree within 10%."""
    periods = [course.period for course in courses.values() if course.period]
    return float(np.median(periods)) if periods and max(periods) <= 1.1 * min(periods) else None


def pattern_table(courses: dict[str, Course], n_genes: int) -> pd.DataFrame:
    """Return each gene's pattern. With several conditions, ``pattern`` is its strongest."""
    tables = {
        condition: course.patterns.table_[list(_PATTERN_COLUMNS)]
        .rename(columns=_PATTERN_COLUMNS)
        .set_axis(course.rows)
        .reindex(range(n_genes))
        for condition, course in courses.items()
        if course.patterns
    }
    if len(courses) == 1 and tables:
        return tables.popitem()[1]
    overall = np.full(n_genes, None)
    for pattern in ("stationary", "descending", "periodic"):
        for table in tables.values():
            overall[table["pattern"] == pattern] = pattern
    suffixed = [table.add_suffix(f"_{condition}") for condition, table in tables.items()]
    return pd.concat([pd.Series(overall, name="pattern"), *suffixed], axis=1)


def information_table(courses: dict[str, Course]) -> pd.DataFrame:
    """Return the mutual information between samples, with gaps between conditions."""
    blocks = [(c.values.columns, c.mi.mi_) for c in courses.values() if c.mi]
    names = [name for columns, _ in blocks for name in columns]
    matrix, start = np.full((len(names), len(names)), np.nan), 0
    for columns, block in blocks:
        matrix[start : start + len(columns), start : start + len(columns)] = block
        start += len(columns)
    return pd.DataFrame(matrix, pd.Index(names, name="sample"), names)


def lag_table(courses: dict[str, Course]) -> pd.DataFrame:
    """Return the mean mutual information and correlation at each lag."""
    rows = [
        (condition, *row)
        for condition, course in courses.items()
        if course.mi
        for row in zip(course.mi.lags_, course.mi.lag_mi_, course.mi.lag_correlation_, strict=True)
    ]
    table = pd.DataFrame(rows, columns=["condition", "lag", "mi", "correlation"])
    return table.set_index("condition")
