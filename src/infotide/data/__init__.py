"""From files to profiles: readers, the sample design, preparation and a simulator."""

from infotide.data._simulate import simulate

__all__ = ["simulate"]
