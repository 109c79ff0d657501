"""Figures of time structure."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from infotide._wording import counted
from infotide.plot import _canvas as canvas
from infotide.plot import _profiles as profiles
from infotide.plot._canvas import COLORS, GREY, INK, Canvas, Layout

if TYPE_CHECKING:
    from infotide.temporal import TemporalMI, TemporalPatterns

_MOST_LINES = 60


def mi_matrix(model: "TemporalMI", *, unit: str = "", ax: Canvas = None) -> Axes:
    """Draw the mutual information between all samples, in order of time.

    Parameters
    ----------
    model : TemporalMI
        Fitted. The diagonal, which would swamp the colours, is left blank.
    unit : str
        The unit of time.
    ax : Axes or Figure, optional

    Returns
    -------
    Axes
    """
    order = np.argsort(model.times_, kind="stable")
    mi = np.asarray(model.mi_)[np.ix_(order, order)]
    np.fill_diagonal(mi, np.nan)
    [ax] = canvas.panels(ax, 1, 1, Layout((2.4, 2.4), right=0.72, top=0.12))
    image = ax.imshow(mi, "viridis", vmin=0, interpolation="none")
    times, starts, counts = np.unique(model.times_[order], return_index=True, return_counts=True)
    ticks = slice(None, None, -(-len(times) // 7))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks((starts + (counts - 1) / 2)[ticks], [f"{t:.4g}" for t in times[ticks]])
    ax.spines[:].set_visible(False)
    canvas.label(ax, *[canvas.with_unit("Time", unit)] * 2)
    canvas.colorbar(image, ax, "Mutual information (nats)")
    return ax


def lag_profiles(model: "TemporalMI", *, unit: str = "", ax: Canvas = None) -> np.ndarray:
    """Draw mutual information and correlation against lag: the poster's second figure.

    A thin line follows each time to all later ones, and the thick line is the mean. The first two
    times, which synchronisation disturbs most, are in colour. The parameters are those of
    `mi_matrix`, with two panels in ``ax``.
    """
    axes = canvas.panels(ax, 2, 2, Layout((2.3, 2), (0.65, 0), right=1.38, top=0.12))
    measures = [
        (model.mi_, model.lag_mi_, "Mutual information (nats)"),
        (model.correlation_, model.lag_correlation_, "Correlation"),
    ]
    for panel, (matrix, mean, name) in zip(axes, measures, strict=True):
        _, by_time = profiles.average_replicates(np.asarray(matrix), model.times_)
        times, by_time = profiles.average_replicates(by_time.T, model.times_)
        curves = [
            np.column_stack([times[start + 1 :] - times[start], by_time[start, start + 1 :]])
            for start in range(len(times) - 1)
        ]
        later = [curves[index] for index in canvas.thinned(len(curves), _MOST_LINES) if index > 1]
        panel.add_collection(LineCollection(later, colors=GREY, linewidths=0.5))
        lines = panel.plot(model.lags_, mean, "o-", color=INK, lw=1.5, markersize=2.8, zorder=3)
        names = ["Mean"]
        for curve, time, color in zip(curves[:2], times, COLORS, strict=False):
            lines += panel.plot(*curve.T, color=color, linewidth=1)
            names.append(f"From {time:.4g} {canvas.plain(unit)}")
        if model.period_:
            lines.append(panel.axvline(model.period_, color=COLORS[2], lw=1, ls="--", zorder=0))
            names.append(f"Period, {model.period_:.3g} {canvas.plain(unit)}")
        panel.set_xlim(left=0)
        canvas.label(panel, canvas.with_unit("Lag", unit), name)
    axes[0].set_ylim(bottom=0)
    axes[1].axhline(0, color=INK, linewidth=0.4, zorder=0)
    canvas.legend(axes[1], lines, names, loc="upper left", bbox_to_anchor=(1, 1))
    return np.array(axes)


def patterns(X: Any, model: "TemporalPatterns", *, unit: str = "", ax: Canvas = None) -> np.ndarray:
    """Draw the periodic, descending and stationary genes, as medians with their quartiles.

    Periodic genes are grouped by the quarter of the cycle in which they peak, and descending ones
    by the sign of their response.

    Parameters
    ----------
    X : array-like of shape (n_genes, n_samples)
        The values that ``model`` was fitted to.
    model : TemporalPatterns
    unit : str
        The unit of time.
    ax : Axes, array of three Axes or Figure, optional

    Returns
    -------
    ndarray of Axes
    """
    table = model.table_
    folds = profiles.fold_changes(X)
    if folds.shape != (len(table), len(model.times_)):
        raise ValueError(f"X has shape {folds.shape}. Give the values that model was fitted to.")
    times, means = profiles.average_replicates(folds, model.times_)
    logs = profiles.log_folds(means)
    quarter = (model.period_ or 0) / 4
    groups = {
        "periodic": {
            f"Peak {i * quarter:.3g}\N{EN DASH}{(i + 1) * quarter:.3g}": (
                (table["phase"] // quarter % 4 == i),
                color,
            )
            for i, color in enumerate(COLORS[:4])
        },
        "descending": {
            "Up at first": (table["sign"] > 0, COLORS[1]),
            "Down at first": (table["sign"] < 0, COLORS[0]),
        },
        "stationary": {"": (True, COLORS[-1])},
    }

    axes = canvas.panels(ax, 3, 3, Layout((1.9, 1.7), (0.36, 0), bottom=0.85))
    drawn = [np.zeros((1, len(times)))]
    for panel, (pattern, parts) in zip(axes, groups.items(), strict=True):
        called = table["pattern"] == pattern
        lines, names = [], []
        for name, (in_part, color) in parts.items():
            if (rows := (called & in_part).to_numpy()).any():
                low, median, high = pd.DataFrame(logs[rows]).quantile([0.25, 0.5, 0.75]).to_numpy()
                panel.fill_between(times, low, high, color=color, alpha=0.2, linewidth=0)
                lines += panel.plot(times, median, color=color, linewidth=1.2)
                names.append(f"{name} ({rows.sum():,})")
                drawn.append(np.array([low, high]))
        title = f"{pattern.capitalize()} · {counted(called.sum(), 'gene')}"
        canvas.label(panel, canvas.with_unit("Time", unit), title=title)
        if lines and len(parts) > 1:
            place = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.22), "columnspacing": 0.8}
            canvas.legend(panel, lines, names, ncols=len(parts) // 2, handlelength=1, **place)
    for panel in axes:
        profiles.frame_profiles(panel, times, np.vstack(drawn))
    axes[0].set_ylabel(profiles.FOLD_LABEL, fontsize=canvas.FONT)
    return np.array(axes)
