"""Settle the scale of a table's values, and refuse one that the values contradict."""

import numpy as np
from numpy.typing import NDArray

from infotide._validation import check_option

LOG_BASES = {"log2": 2.0, "ln": float(np.e), "log10": 10.0}
SCALES = ("counts", "linear", *LOG_BASES)

_MOST_NEGATIVE_SHARE = 0.05
_LARGEST_LOG2 = 40  # no instrument spans more than twelve decades
_LARGEST_VALUE = 1e100  # so that sums of squares cannot overflow
_ROWS_EXAMINED = 5000

_LOOKS = {
    "z-scores": "z-scores, which have lost each gene's amplitude. Use the values from before "
    "standardising if you have them, or else --scale log2",
    "log ratios": "logarithms: most likely --scale log2",
    "logs": "logarithms of abundances: most likely --scale log2",
    "ratios": "ratios that are not logged: --scale linear",
    "abundances": "abundances: --scale counts for estimated counts (salmon, kallisto, RSEM), "
    "--scale linear for TPM, FPKM or intensities",
    "unclear": "either small abundances (--scale linear) or logarithms (--scale log2 or ln)",
}


def settle_scale(
    values: NDArray[np.float64], scale: str | None, trusted: bool = False
) -> tuple[str, list[str]]:
    """Return the scale of `values` and notes. A `trusted` scale is refused only if impossible."""
    if scale is not None:
        check_option("scale", scale, SCALES)
    low, high = np.nanmin(values), np.nanmax(values)
    if max(high, -low) > _LARGEST_VALUE:
        raise ValueError(f"The values reach {max(high, -low):.3g}. Divide the table by a constant.")
    whole = low >= 0 and not (values > np.floor(values)).any()
    if scale is None and whole:
        return "counts", ["All values are non-negative whole numbers, so they are taken as counts."]

    looks = _looks_like(values, low, high)
    evidence = f"the values run from {low:.4g} to {high:.4g} and look like {_LOOKS[looks]}."
    if scale is None:
        raise ValueError(f"State the scale with --scale ({', '.join(SCALES)}): {evidence}")
    if scale in LOG_BASES and max(high, -low) * np.log2(LOG_BASES[scale]) > _LARGEST_LOG2:
        raise ValueError(f"The scale cannot be {scale}: {evidence}")
    if scale == "counts":
        contradicted = looks != "abundances" and not whole
    elif scale == "linear":
        contradicted = looks in ("z-scores", "log ratios", "logs")
    else:
        contradicted = looks == "ratios"
    if contradicted and not trusted:
        raise ValueError(
            f"The scale does not seem to be {scale}: {evidence} If it is {scale}, "
            "add --trust-scale."
        )
    if contradicted:
        return scale, [f"The scale was trusted to be {scale}, although {evidence}"]
    if looks == "z-scores":
        return scale, ["The rows look like z-scores, so clusters reflect shape and not amplitude."]
    if looks == "unclear" and scale == "linear" and high > 1:
        return scale, [f"No value is above {high:.3g}. If these are logarithms, change --scale."]
    return scale, []


def _looks_like(values: NDArray[np.float64], low: float, high: float) -> str:
    rows = values[:: max(len(values) // _ROWS_EXAMINED, 1)]
    seen = rows[~np.isnan(rows)]
    rows = rows[(~np.isnan(rows)).sum(axis=1) > 1]
    small = max(high, -low) <= _LARGEST_LOG2
    if not rows.size:
        return "unclear" if small else "abundances"
    level, spread = np.nanmean(rows, axis=1), np.nanstd(rows, axis=1)
    if low < 0:
        if np.quantile(np.abs(level), 0.9) < 0.05 and np.quantile(np.abs(spread - 1), 0.9) < 0.3:
            return "z-scores"
        if np.mean(seen < 0) > _MOST_NEGATIVE_SHARE:
            return "log ratios" if small else "abundances"
        return "logs" if small else "abundances"
    if 0.75 < np.median(seen) < 1.35 and np.quantile(level, 0.9) < 2.5 * np.quantile(level, 0.1):
        return "ratios"
    if not small:
        return "abundances"
    expressed = ~(rows == 0).any(axis=1) & (spread > 0)
    return "logs" if _spread_is_of_logs(level[expressed], spread[expressed]) else "unclear"


def _spread_is_of_logs(level: NDArray[np.float64], spread: NDArray[np.float64]) -> bool:
    """Tell whether genes vary as logarithms do: by a small share, and no more for being high.

    On a linear scale the spread grows with the level, at least as its square root.
    """
    if len(level) < 7 or np.median(level) <= 1:
        return False
    high = level >= np.quantile(level, 0.25)
    level, spread = level[high], spread[high]
    if level.std() <= 0.6 * np.median(spread):  # too alike to show a slope
        return False
    (slope, _), covariance = np.polyfit(np.log(level), np.log(spread), 1, cov=True)
    falls = slope + 2 * np.sqrt(covariance[0, 0]) < 0
    return bool(falls or (slope < 0.45 and np.median(spread / level) < 0.12))
