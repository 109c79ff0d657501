"""Figures of how mutual information is estimated for one pair."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import LogLocator, NullLocator

from infotide._validation import as_floats
from infotide.information import entropy_variation, quadtree_boxes
from infotide.plot import _canvas as canvas
from infotide.plot._canvas import COLORS, INK, Canvas, Layout

_MOST_LEVELS = 4
_FEWEST_IN_BOX = 12


def quarter_boxes(x: Any, y: Any, *, ax: Canvas = None) -> np.ndarray:
    """Draw a pair and its scan over box sizes: the poster's first figure.

    The panels are the scatter plot, then the entropy variation, joint entropy and mutual
    information at each size of box. A star marks the least variation.

    Parameters
    ----------
    x, y : array-like of shape (n_observations,)
        The names of Series label the axes.
    ax : Axes, array of four Axes or Figure, optional

    Returns
    -------
    ndarray of Axes

    Examples
    --------
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 500))
    >>> quarter_boxes(x, x + noise)[1].get_title("left")
    'b  Entropy variation'
    """
    scan = entropy_variation(x, y, n_jobs=1)
    axes = canvas.panels(ax, 4, 2, Layout((2.2, 2), (1.25, 0.72), right=0.68, left=0.7))
    _scatter(axes[0], _points(x, y), COLORS[0])
    x_name, y_name = _name(x, "x"), _name(y, "y")
    canvas.label(axes[0], x_name, y_name, "a  Values")
    surfaces = {
        "b  Entropy variation": scan.variation,
        "c  Joint entropy": scan.joint_entropy,
        f"d  Mutual information, {scan.mutual_info[scan.best]:.2f} at the star": scan.mutual_info,
    }
    best = scan.x_sizes[scan.best[0]], scan.y_sizes[scan.best[1]]
    for panel, (title, surface) in zip(axes[1:], surfaces.items(), strict=True):
        panel.loglog()
        edges = _log_edges(scan.x_sizes), _log_edges(scan.y_sizes)
        mesh = panel.pcolormesh(*edges, surface.T, cmap="viridis", rasterized=True)
        panel.plot(*best, "*", color="white", markeredgecolor=INK, markersize=11, mew=0.5)
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axis.set_major_formatter("{x:g}")
            axis.set_minor_locator(NullLocator())
        canvas.label(panel, f"Box width, {x_name}", f"Box height, {y_name}", title)
        canvas.colorbar(mesh, panel, "nats")
    return np.array(axes)


def quadtree(x: Any, y: Any, *, ax: Canvas = None) -> Axes:
    """Draw the first cuts of the quadtree over a scatter plot.

    The cuts halve ranks, so they crowd where the points do. Colour shows where boxes hold more or
    fewer points than independence would give, which is what the information sums. The parameters
    are those of `quarter_boxes`, with one panel in ``ax``.
    """
    boxes, points = quadtree_boxes(x, y), _points(x, y)
    [ax] = canvas.panels(ax, 1, 1, Layout((2.8, 2.8), right=0.72, left=0.7))
    shown = boxes.level < np.clip(np.log2(len(points) / _FEWEST_IN_BOX) // 2, 1, _MOST_LEVELS)
    xs, ys, widths = boxes.x[shown], boxes.y[shown], 0.9 * 0.5 ** boxes.level[shown]
    edges = [np.unique(xs), np.unique(ys)]
    if min(map(len, edges)) > 1:
        counts = np.histogramdd(points, edges)[0]
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
        excess = np.log2((counts.T + 0.5) / (expected.T + 0.5))
        mesh = ax.pcolormesh(*edges, excess, cmap="RdBu_r", vmin=-3, vmax=3, rasterized=True)
        canvas.colorbar(mesh, ax, "log₂ observed over expected", height=0.7)
    _scatter(ax, points, INK)
    canvas.label(ax, _name(x, "x"), _name(y, "y"))
    for across, up in [([1, 1], [0, 2]), ([0, 2], [1, 1])]:
        cuts = list(np.stack([xs[:, across], ys[:, up]], axis=-1))
        ax.add_collection(LineCollection(cuts, colors=INK, linewidths=widths), autolim=False)
    return ax


def _points(x: Any, y: Any) -> np.ndarray:
    points = np.column_stack([as_floats(x, "x"), as_floats(y, "y")])
    return points[np.isfinite(points).all(axis=1)]


def _scatter(ax: Axes, points: np.ndarray, color: str) -> None:
    """Draw the bulk of the points, and count those beyond it."""
    low, high = np.quantile(points, [0.005, 0.995], axis=0)
    margin = np.where(high > low, 0.25 * (high - low), 1)
    low = np.maximum(low - margin, points.min(axis=0) - margin / 10)
    high = np.minimum(high + margin, points.max(axis=0) + margin / 10)
    alpha = np.clip(25 / np.sqrt(len(points)), 0.08, 0.9)
    ax.plot(*points.T, ".", color=color, markersize=3, mew=0, alpha=alpha, rasterized=True)
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    if n_beyond := ((points < low) | (points > high)).any(axis=1).sum():
        note = f"{n_beyond:,} beyond the axes"
        ax.set_title(note, loc="right", fontsize=canvas.SMALL_FONT, color="#666666", y=1.0, pad=4)


def _name(values: Any, default: str) -> str:
    name = getattr(values, "name", None)
    return default if name is None else canvas.plain(name)


def _log_edges(sizes: np.ndarray) -> np.ndarray:
    """Return the edges of cells around box sizes that fall by a constant ratio."""
    half_step = np.sqrt(sizes[0] / sizes[1]) if len(sizes) > 1 else 1.1
    return np.append(sizes * half_step, sizes[-1] / half_step)
