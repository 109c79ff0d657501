"""Clustering genes by the shape of their profiles, and judging the clusters."""

from infotide.cluster.som import KLSOM

__all__ = ["KLSOM"]
