"""The rows that are clustered: one for each gene, or one for each gene in each condition."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from infotide.data import Prepared


@dataclass(frozen=True)
class Layout:
    """How prepared values become the rows and columns that are clustered.

    Attributes
    ----------
    prepared : Prepared
    points : DataFrame
        The ``condition`` and ``time`` of each column.
    blocks : dict
        The prepared points that make up each block of rows. There is one block, named by empty
        text, unless conditions are clustered apart.
    """

    prepared: Prepared
    points: pd.DataFrame
    blocks: dict[str, NDArray[np.intp]]

    @classmethod
    def build(cls, prepared: Prepared, conditions: str) -> "Layout":
        """Lay conditions side by side (``joint``) or one above another (``within``)."""
        points = prepared.design.points
        names = prepared.design.conditions
        if conditions == "joint" or len(names) == 1:
            return cls(prepared, points, {"": np.arange(len(points))})
        shared = points["time"].map(points["time"].value_counts()) == len(names)
        blocks = {name: np.flatnonzero(shared & (points["condition"] == name)) for name in names}
        times = points["time"].iloc[blocks[names[0]]].to_numpy()
        if len(times) < 2:
            raise ValueError(
                "The conditions share fewer than two times, so their shapes cannot be compared. "
                "Use --conditions joint."
            )
        labels = [prepared.design.label(time) for time in times]
        return cls(prepared, pd.DataFrame({"condition": "", "time": times}, labels), blocks)

    def rows(self, values: pd.DataFrame | None = None) -> pd.DataFrame:
        """Return the kept genes' rows, from the prepared values or from others like them."""
        kept = self.prepared.values[self.prepared.kept] if values is None else values
        parts = [kept.iloc[:, b].set_axis(self.points.index, axis=1) for b in self.blocks.values()]
        return pd.concat(parts)

    def profiles(self, values: pd.DataFrame | None = None) -> pd.DataFrame:
        """Return the `rows` as they are clustered, after equalising."""
        return self.prepared.equalized(self.rows(values))

    def by_gene(self, assignments: pd.DataFrame) -> pd.DataFrame:
        """Turn a table with one row for each profile into one with a row for each input gene."""
        kept = np.flatnonzero(self.prepared.kept)
        parts = {
            name: assignments.iloc[i * len(kept) : (i + 1) * len(kept)].set_axis(kept)
            for i, name in enumerate(self.blocks)
        }
        table = next(iter(parts.values()))
        if len(parts) > 1:
            scores = ["cluster", "membership", "core"]
            suffixed = [part[scores].add_suffix(f"_{name}") for name, part in parts.items()]
            table = pd.concat([table, _switches(list(parts.values())), *suffixed], axis=1)
        return table.reindex(range(len(self.prepared.kept)))


def _switches(parts: list[pd.DataFrame]) -> pd.Series:
    """Tell which genes are in different clusters, and not merely on the border between them."""
    switches = pd.Series(False, parts[0].index, "boolean", name="switches")
    for i, one in enumerate(parts):
        for other in parts[:i]:
            clear = [
                a["core"] | (a["runner_up"] != b["cluster"])
                for a, b in ((one, other), (other, one))
            ]
            switches |= (one["cluster"] != other["cluster"]) & clear[0] & clear[1]
    return switches
