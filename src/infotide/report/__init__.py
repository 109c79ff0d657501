"""The report: one HTML page that needs no other file and no network."""

from infotide.report._page import Picture, Section, render
from infotide.report._search import GeneSearch

__all__ = ["GeneSearch", "Picture", "Section", "render"]
