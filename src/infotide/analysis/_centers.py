"""Read a saved centers.tsv, and line it up with a new table."""

from pathlib import Path
from typing import Any

import pandas as pd

from infotide._wording import list_some
from infotide.analysis._folder import read_record
from infotide.data import FilePath, read_design, read_table


def read_centers(source: FilePath | pd.DataFrame) -> pd.DataFrame:
    """Return clusters x points, in the order of the clusters' numbers."""
    centers = source if isinstance(source, pd.DataFrame) else read_table(source)
    centers = centers.set_axis(pd.to_numeric(centers.index, errors="coerce")).sort_index()
    profiles = (centers >= 0).all(axis=None) and (centers.sum(axis=1) > 0).all()
    if centers.index.tolist() != list(range(len(centers))) or not profiles:
        raise ValueError(
            "The centres must be rows numbered from 0, with no gaps or negative values. "
            "Give the centers.tsv of an earlier run."
        )
    return centers.reset_index(drop=True)


def saved_settings(source: FilePath | pd.DataFrame | None) -> dict[str, Any]:
    """Return the settings that shaped the centres, from the run.json beside them."""
    if source is None or isinstance(source, pd.DataFrame):
        return {}
    parameters = read_record(Path(source).expanduser().parent).get("parameters", {})
    return {name: parameters[name] for name in ("equalize", "conditions") if name in parameters}


def align_centers(centers: pd.DataFrame, points: pd.DataFrame) -> pd.DataFrame:
    """Put the centres' columns in the order of `points`: by name, or by condition and time."""
    if sorted(centers.columns) == sorted(points.index):
        return centers[points.index]
    saved = read_design(centers, columns="*").samples
    fields = ["condition", "time"] if points["condition"].nunique() > 1 else ["time"]
    if saved[fields].to_numpy().tolist() != points[fields].to_numpy().tolist():
        raise ValueError(
            f"The centres have {centers.shape[1]} points ({list_some(centers.columns)}) that "
            f"differ from the table's {len(points)} ({list_some(points.index)}). "
            "Give a table with the same times and conditions."
        )
    return centers.iloc[:, saved.index].set_axis(points.index, axis=1)
