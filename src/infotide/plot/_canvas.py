"""What all figures share: panels, colours, text and saving."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.gridspec import GridSpec
from matplotlib.ticker import MaxNLocator

Canvas = Axes | Figure | Sequence[Axes] | np.ndarray | None

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555")
INK, GREY = "#222222", "#B4B4B4"
FONT, SMALL_FONT = 8, 7
_LONGEST_TEXT = 40


class Layout(NamedTuple):
    """The measures of a new figure, in inches.

    They are fixed because matplotlib's layout engines take longer than the drawing.
    """

    panel: tuple[float, float]
    gap: tuple[float, float] = (0.55, 0.65)
    right: float = 0.15
    top: float = 0.28
    left: float = 0.62
    bottom: float = 0.45


def panels(ax: Canvas, count: int, columns: int, layout: Layout) -> list[Axes]:
    """Return ``count`` styled Axes in rows of ``columns``."""
    rows = -(-count // columns)
    if ax is None:
        from matplotlib import pyplot  # slow to load, and the command never needs it

        ax = pyplot.figure()
    if isinstance(ax, Figure):
        inner = np.multiply((columns, rows), np.add(layout.panel, layout.gap)) - layout.gap
        size = np.add(inner, (layout.left + layout.right, layout.bottom + layout.top))
        left, bottom = (layout.left, layout.bottom) / size
        right, top = 1 - (layout.right, layout.top) / size
        wspace, hspace = np.divide(layout.gap, layout.panel)
        ax.set_size_inches(*size)
        ax.set_layout_engine("none")
        grid: Any = GridSpec(rows, columns, ax, left, bottom, right, top, wspace, hspace)
        axes = [ax.add_subplot(grid[index]) for index in range(count)]
    elif isinstance(ax, Axes) and count > 1 and (spec := ax.get_subplotspec()):
        grid = spec.subgridspec(rows, columns)
        axes = [ax.figure.add_subplot(grid[index]) for index in range(count)]
        ax.set_axis_off()
    else:
        axes = list(np.asarray(ax, dtype=object).flat)[:count]
        if len(axes) < count:
            raise ValueError(f"This figure has {count} panels, but ax holds {len(axes)} Axes.")
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.spines[:].set_linewidth(0.6)
        panel.tick_params(labelsize=SMALL_FONT, length=2.5, width=0.6, pad=2)
        panel.locator_params(nbins=5)
    return axes


def plain(text: object) -> str:
    """Return a user's text so that it is drawn as written, never as mathtext, and not too long."""
    text = "".join(c if c.isprintable() else " " for c in str(text))
    text = text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…"
    return text.replace("$", r"\$")


def with_unit(name: str, unit: str) -> str:
    """Return an axis label such as ``Time (min)``."""
    return f"{name} ({plain(unit)})" if unit else name


def label(ax: Axes, x: str = "", y: str = "", title: str = "") -> None:
    """Name the axes and the panel."""
    ax.set_xlabel(x, fontsize=FONT)
    ax.set_ylabel(y, fontsize=FONT)
    # A fixed height spares matplotlib from measuring every tick to place the title.
    ax.set_title(title, fontsize=FONT, loc="left", y=1.0, pad=4)


def legend(owner: Any, handles: Sequence[Artist], names: Sequence[str], **place: Any) -> None:
    """Add a legend to an Axes or a Figure."""
    # The space keeps matplotlib from hiding a name that starts with an underscore.
    names = [f" {name}" for name in names]
    owner.legend(handles, names, fontsize=SMALL_FONT, frameon=False, handletextpad=0.2, **place)


def colorbar(
    mappable: ScalarMappable, ax: Axes, name: str, height: float = 1, **style: Any
) -> None:
    """Add a slim colour bar to the right of ``ax``, over a share of its height."""
    inch = ax.figure.dpi / ax.bbox.width
    slot = ax.inset_axes((1 + 0.08 * inch, (1 - height) / 2, 0.08 * inch, height))
    ticks = MaxNLocator(4, steps=[1, 2, 5, 10])
    bar = ax.figure.colorbar(mappable, cax=slot, ticks=ticks, **style)
    bar.set_label(name, fontsize=FONT)
    bar.outline.set_visible(False)
    slot.tick_params(labelsize=SMALL_FONT, length=2, width=0.6, pad=2)


def thinned(count: int, most: int) -> np.ndarray:
    """Return up to ``most`` evenly spread positions out of ``count``."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def save(figure: Any, file: str | PathLike[str] | IO[bytes], format: str | None = None) -> None:
    """Save a figure with its fonts embedded, and the same bytes every time.

    Parameters
    ----------
    figure : Figure, Axes or array of Axes
        Whatever a function of this module returned.
    file : path or binary file
    format : {"png", "pdf", "svg"}, optional
        By default, the path's suffix.
    """
    figure = np.ravel(figure)[0].figure.figure
    if format is None and isinstance(file, str | PathLike):
        format = Path(file).suffix[1:].lower()
    undated: dict[Any, Any] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
    with rc_context({"pdf.fonttype": 42, "svg.hashsalt": "infotide"}):
        figure.savefig(file, format=format or "png", dpi=200, metadata=undated.get(format))
