"""Mutual information by quarter-box entropy variation, in nats. Needs NumPy alone."""

from infotide.information._boxes import QuadtreeBoxes, quadtree_boxes
from infotide.information._grid import EntropyVariation, entropy_variation
from infotide.information._measures import (
    MutualInfoTest,
    mutual_info,
    mutual_info_scores,
    mutual_info_test,
    pairwise_mutual_info,
)

__all__ = [
    "EntropyVariation",
    "MutualInfoTest",
    "QuadtreeBoxes",
    "entropy_variation",
    "mutual_info",
    "mutual_info_scores",
    "mutual_info_test",
    "pairwise_mutual_info",
    "quadtree_boxes",
]
