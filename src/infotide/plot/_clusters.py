"""Figures of clusters."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize, to_rgb
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from infotide._validation import FloatArray
from infotide._wording import counted
from infotide.plot import _canvas as canvas
from infotide.plot import _profiles as profiles
from infotide.plot._canvas import COLORS, FONT, INK, Canvas, Layout

MOST_PANELS = 100
_MOST_LINES = 160  # in a panel; more would only paint over these
_MOST_POINTS = 10_000  # likewise, on all lines of a long course
_MOST_ROWS = 800
_MARKERS = "os^Dv<>"
_SCAN_PANELS = {
    "divergence": "Mean divergence (nats)",
    "silhouette": "Silhouette",
    "stability": "Stability",
    "smallest": "Genes in smallest cluster",
}


def cluster_panels(
    X: Any,
    labels: Any,
    *,
    times: Any = None,
    conditions: Any = None,
    membership: Any = None,
    unit: str = "",
    ax: Canvas = None,
) -> np.ndarray:
    """Draw each cluster's genes and their mean over time, one panel a cluster.

    A large cluster is shown by genes spread evenly over its range of membership.

    Parameters
    ----------
    X : array-like of shape (n_genes, n_samples)
        Linear, non-negative values.
    labels : array-like of shape (n_genes,), or a fitted KLSOM
        Genes with a negative label are left out.
    times : array-like of shape (n_samples,), optional
        Samples of one time and condition are averaged. The default is equal steps.
    conditions : array-like of shape (n_samples,), optional
        Conditions are overlaid, each in its own colour.
    membership : array-like of shape (n_genes,), optional
        Scores from 0 to 1, which shade the genes. A fitted KLSOM supplies them.
    unit : str
        The unit of time.
    ax : Axes, array of Axes or Figure, optional

    Returns
    -------
    ndarray of Axes

    Raises
    ------
    ValueError
        If the shapes disagree, or there are over 100 clusters; `heatmap` shows any number.

    Examples
    --------
    >>> axes = cluster_panels([[1, 2, 4], [1, 3, 5], [9, 4, 1]], [0, 0, 1], times=[0, 10, 30])
    >>> axes[0].get_title("left")
    'Cluster 0 · 2 genes'
    """
    folds, members, membership = _clusters(X, labels, membership)
    if len(members) > MOST_PANELS:
        raise ValueError(f"{len(members)} clusters are too many for panels. Use heatmap.")
    times, series = profiles.series(times, conditions, folds.shape[1])
    n_columns = min(len(members), max(math.ceil(math.sqrt(len(members))), 3))
    if isinstance(ax, np.ndarray):
        n_columns = min(len(members), ax.shape[-1])
    n_rows = math.ceil(len(members) / n_columns)
    width = np.clip(6.3 / n_columns - 0.38, 1.15, 2)  # up to 16 clusters fit two journal columns
    top = 0.28 + 0.2 * math.ceil(len(series) / 4) * (len(series) > 1)
    layout = Layout((width, 0.78 * width), (0.38, 0.45), 0.3 if membership is None else 0.7, top)
    axes = canvas.panels(ax, len(members), n_columns, layout)

    n_lines = max(min(_MOST_LINES // len(series), _MOST_POINTS // len(times)), 10)
    for panel, (cluster, rows) in zip(axes, members.items(), strict=True):
        shown = rows[canvas.thinned(len(rows), n_lines)][::-1]
        strength = np.full(len(shown), 0.5) if membership is None else membership[shown]
        lines = np.vstack([folds[shown], profiles.mean_over(folds[rows], axis=0)])
        means, drawn = [], []
        for index, columns in enumerate(series.values()):
            color = COLORS[index % len(COLORS)]
            at, block = profiles.average_replicates(lines[:, columns], times[columns])
            drawn.append(logs := profiles.log_folds(block))
            genes = list(np.stack(np.broadcast_arrays(at, logs[:-1]), axis=-1))
            shades = _shades(color)(strength, alpha=0.5 if len(series) == 1 else 0.35)
            panel.add_collection(LineCollection(genes, colors=shades, linewidths=0.45), False)
            means += panel.plot(
                at,
                logs[-1],
                color=INK if len(series) == 1 else 0.75 * np.array(to_rgb(color)),
                linewidth=1.3,
                marker=_MARKERS[index % len(_MARKERS)] if len(at) <= 12 else "",
                markersize=2.4,
                path_effects=[withStroke(linewidth=2.4, foreground="white")],
                zorder=3,
            )
        # The wildest genes may leave the panel, or they would flatten all the rest.
        logs = np.hstack(drawn)
        bulk = np.nanquantile(np.append(logs, 0), [0.006, 0.994])
        profiles.frame_profiles(panel, times, np.append(logs[-1], bulk))
        canvas.label(panel, title=f"Cluster {canvas.plain(cluster)} · {counted(len(rows), 'gene')}")
    for panel in axes[(n_rows - 1) * n_columns :]:
        panel.set_xlabel(canvas.with_unit("Time", unit), fontsize=FONT)
    for panel in axes[::n_columns]:
        panel.set_ylabel(profiles.FOLD_LABEL, fontsize=FONT)
    if len(series) > 1:
        names = [canvas.plain(name) for name in series]
        if ax is None or isinstance(ax, Figure):
            canvas.legend(axes[0].figure, means, names, loc="upper center", ncols=4)
        else:
            canvas.legend(axes[0], means, names)
    if membership is not None:
        shades = ScalarMappable(Normalize(0, 1), _shades(COLORS[0] if len(series) == 1 else INK))
        canvas.colorbar(shades, axes[n_columns - 1], "Membership")
    return np.array(axes)


def heatmap(
    X: Any,
    labels: Any,
    *,
    times: Any = None,
    conditions: Any = None,
    membership: Any = None,
    unit: str = "",
    ax: Canvas = None,
) -> Axes:
    """Draw all genes as rows, cluster by cluster in the order of the map.

    The parameters are those of `cluster_panels`. Within a cluster the highest membership comes
    first. Where there are more genes than can be seen, neighbouring rows are averaged.

    Examples
    --------
    >>> heatmap([[1, 2, 4], [1, 3, 5], [9, 4, 1]], [0, 0, 1]).get_ylabel()
    'Cluster (3 genes)'
    """
    folds, members, _ = _clusters(X, labels, membership)
    times, series = profiles.series(times, conditions, folds.shape[1])
    columns = np.concatenate(list(series.values()))
    logs = profiles.log_folds(folds[np.concatenate(list(members.values()))][:, columns])
    starts = np.unique(np.arange(_MOST_ROWS) * len(logs) // _MOST_ROWS)
    image = profiles.mean_of_runs(logs, starts)
    reach = max(float(np.quantile(abs(np.nan_to_num(image)), 0.99)), 0.1)

    names = np.array([canvas.plain(cluster) for cluster in members])
    width, left = min(2.4 + 0.1 * len(columns), 5.8), 0.4 + 0.07 * max(map(len, names))
    [ax] = canvas.panels(ax, 1, 1, Layout((width, 4.3), left=left, right=0.75))
    ax.set_facecolor(canvas.GREY)  # shows through the gaps
    extent = -0.5, len(columns) - 0.5, len(logs), 0
    style: dict[str, Any] = {"aspect": "auto", "interpolation": "none", "extent": extent}
    drawn = ax.imshow(image, "RdBu_r", vmin=-reach, vmax=reach, **style)
    edges = np.cumsum([0, *map(len, members.values())])
    if len(members) <= MOST_PANELS:
        ax.hlines(edges[1:-1], *extent[:2], color=INK, linewidth=0.4)
    middles = (edges[:-1] + edges[1:]) / 2
    ticks = _spaced(middles, len(logs) / 45)
    ax.set_yticks(middles[ticks], names[ticks])

    start, ticks = 0, []
    for name, part in series.items():
        ticks += range(start, start + len(part), math.ceil(len(columns) / 14))
        if len(series) > 1:
            place: dict[str, Any] = {"ha": "center", "transform": ax.get_xaxis_transform()}
            ax.text(start + len(part) / 2 - 0.5, 1.012, canvas.plain(name), size=FONT, **place)
        if start:
            ax.axvline(start - 0.5, color="white", linewidth=2.5)
        start += len(part)
    ax.set_xticks(ticks, [f"{time:.4g}" for time in times[columns][ticks]])
    ax.spines[:].set_visible(False)
    canvas.label(ax, canvas.with_unit("Time", unit), f"Cluster ({counted(len(logs), 'gene')})")
    canvas.colorbar(drawn, ax, profiles.FOLD_LABEL, height=0.4, extend="both")
    return ax


def k_scan(scan: Any, *, chosen: int | None = None, ax: Canvas = None) -> np.ndarray:
    """Draw divergence, validity, stability and the smallest cluster against the number of clusters.

    Parameters
    ----------
    scan : DataFrame
        Indexed by k, with any of the columns divergence, shuffled, silhouette, stability and
        smallest: the table of `infotide.cluster.scan_k`.
    chosen : int, optional
        The k to mark.
    ax : Axes, array of Axes or Figure, optional

    Returns
    -------
    ndarray of Axes
    """
    columns = [column for column in _SCAN_PANELS if column in scan]
    if not columns:
        raise ValueError(f"scan has none of the columns {', '.join(_SCAN_PANELS)}.")
    axes = canvas.panels(
        ax, len(columns), len(columns), Layout((1.25, 1.2), right=0.3, left=0.55, gap=(0.45, 0))
    )
    for panel, column in zip(axes, columns, strict=True):
        panel.plot(scan.index, scan[column], "o-", color=COLORS[0], linewidth=1, markersize=2.2)
        if column == "divergence" and "shuffled" in scan:
            lines = panel.plot(scan.index, scan["shuffled"], color="#888888", linewidth=1)
            canvas.legend(panel, lines, ["Shuffled"], handlelength=1)
        if chosen is not None:
            panel.axvline(chosen, color=COLORS[1], linewidth=0.9, linestyle="--", zorder=0)
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
        canvas.label(panel, "Clusters, k", title=_SCAN_PANELS[column])
    return np.array(axes)


def _clusters(
    X: Any, labels: Any, membership: Any
) -> tuple[FloatArray, dict[Any, np.ndarray], np.ndarray | None]:
    """Return fold changes, each cluster's rows from the highest membership down, and the scores."""
    folds = profiles.fold_changes(X)
    if hasattr(labels, "labels_"):
        if membership is None and hasattr(labels, "membership"):
            membership = labels.membership(X)
        labels = labels.labels_
    labels = profiles.one_each(labels, "labels", len(folds), "genes")
    order = np.arange(len(folds))
    if membership is not None:
        membership = np.nan_to_num(np.asarray(membership, dtype=np.float64))
        membership = membership.max(axis=1) if membership.ndim == 2 else membership
        order = np.argsort(
            -profiles.one_each(membership, "membership", len(folds), "genes"), kind="stable"
        )
    if labels.dtype.kind in "if":
        order = order[labels[order] >= 0]
    if not order.size:
        raise ValueError("No gene has a cluster: every label is negative or missing.")
    order = order[np.argsort(labels[order], kind="stable")]
    names, starts = np.unique(labels[order], return_index=True)
    keys = [f"{name:g}" for name in names] if labels.dtype.kind == "f" else names.tolist()
    return folds, dict(zip(keys, np.split(order, starts[1:]), strict=True)), membership


def _shades(color: str) -> LinearSegmentedColormap:
    return LinearSegmentedColormap.from_list("membership", ["#E4E4E4", color])


def _spaced(positions: np.ndarray, gap: float) -> list[int]:
    """Return which of the rising ``positions`` can be labelled at least ``gap`` apart."""
    kept = [0]
    for index, position in enumerate(positions):
        if position - positions[kept[-1]] >= gap:
            kept.append(index)
    return kept
