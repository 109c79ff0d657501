"""Gene networks from mutual information."""

from infotide.network._estimator import MINetwork

__all__ = ["MINetwork"]
