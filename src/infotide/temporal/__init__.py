"""Time structure: how time points share information, and the pattern that each gene follows."""

from infotide.temporal._mi import TemporalMI
from infotide.temporal._patterns import PATTERNS, TemporalPatterns

__all__ = ["PATTERNS", "TemporalMI", "TemporalPatterns"]
