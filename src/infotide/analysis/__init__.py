"""The whole workflow, its result, and writing it."""

from infotide.analysis._folder import result_folder

__all__ = ["result_folder"]
