"""The data behind the page's gene search, packed small."""

import base64
import json
from typing import NamedTuple

import numpy as np
import pandas as pd

from infotide._validation import FloatArray

_STEPS_PER_DOUBLING = 20  # a byte a value then spans 80-fold each way, to within 2%
_GAP = -128


class GeneSearch(NamedTuple):
    """What the search shows of each gene.

    Attributes
    ----------
    table : DataFrame of shape (n_genes, n_fields)
        The fields to list, with the gene's id first.
    n_names : int
        How many of the first fields are searched.
    folds : ndarray of shape (n_genes, n_points)
        Each value over the gene's mean, with NaN at gaps.
    clusters : ndarray of int, of shape (n_genes, n_conditions)
        The gene's cluster in each condition, or -1.
    times : ndarray of shape (n_points,)
    conditions : dict
        For each condition, its columns of ``folds`` in order of time.
    unit : str
    """

    table: pd.DataFrame
    n_names: int
    folds: FloatArray
    clusters: np.ndarray
    times: np.ndarray
    conditions: dict[str, np.ndarray]
    unit: str = ""

    def to_json(self) -> str:
        """Return JSON that is safe inside a script element."""
        with np.errstate(divide="ignore"):
            steps = np.clip(np.round(np.log2(self.folds) * _STEPS_PER_DOUBLING), -127, 127)
        packed = np.nan_to_num(steps, nan=_GAP).astype(np.int8)
        panels = [
            {
                "name": name,
                "columns": columns.tolist(),
                "times": self.times[columns].tolist(),
                "clusters": clusters.tolist(),
            }
            for (name, columns), clusters in zip(
                self.conditions.items(), self.clusters.T, strict=True
            )
        ]
        fields = self.table.astype(object).where(self.table.notna(), "")
        content = {
            "fields": [str(name) for name in fields.columns],
            "values": fields.to_numpy().T.tolist(),
            "nameCount": self.n_names,
            "profiles": base64.b64encode(packed.tobytes()).decode(),
            "pointCount": len(self.times),
            "stepsPerDoubling": _STEPS_PER_DOUBLING,
            "gap": _GAP,
            "panels": panels,
            "unit": self.unit,
        }
        return json.dumps(content, separators=(",", ":"), default=str).replace("<", r"\u003c")
