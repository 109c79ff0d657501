"""Figures, one function each.

Every function takes ``ax``. Leave it out for a new pyplot figure, or give an Axes to draw in (a
figure of several panels divides it), one Axes for each panel, or an empty Figure to size and fill.
It returns the Axes, or an array of them. None changes matplotlib's settings.
"""

from infotide.plot._canvas import save
from infotide.plot._clusters import MOST_PANELS, cluster_panels, heatmap, k_scan
from infotide.plot._information import quadtree, quarter_boxes
from infotide.plot._temporal import lag_profiles, mi_matrix, patterns

__all__ = [
    "MOST_PANELS",
    "cluster_panels",
    "heatmap",
    "k_scan",
    "lag_profiles",
    "mi_matrix",
    "patterns",
    "quadtree",
    "quarter_boxes",
    "save",
]
