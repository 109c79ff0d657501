"""The whole workflow, its result, and writing it."""

from infotide.analysis._analyze import analyze
from infotide.analysis._anndata import analyze_anndata
from infotide.analysis._clustering import Clustering
from infotide.analysis._network import write_network
from infotide.analysis._result import Result
from infotide.analysis._temporal import Course

__all__ = ["Clustering", "Course", "Result", "analyze", "analyze_anndata", "write_network"]
