"""From files to profiles: readers, the sample design, preparation and a simulator."""

# Reading:     _text (decode) > _layout (find the table) > _body (parse) > _columns > _table
# Design:      _names or _sheet > _design; _anndata pools cells, and _experiment chooses
# Preparation: _scale, _normalize and _genes > _prepare

from infotide.data._design import Design, read_design
from infotide.data._experiment import load_experiment
from infotide.data._genes import GeneSets, find_listed, match_gene_sets, read_gene_sets
from infotide.data._normalize import size_factors
from infotide.data._prepare import Prepared, prepare
from infotide.data._simulate import simulate
from infotide.data._table import Table, load_table, read_table
from infotide.data._text import FilePath
from infotide.data._write import write_table

__all__ = [
    "Design",
    "FilePath",
    "GeneSets",
    "Prepared",
    "Table",
    "find_listed",
    "load_experiment",
    "load_table",
    "match_gene_sets",
    "prepare",
    "read_design",
    "read_gene_sets",
    "read_table",
    "simulate",
    "size_factors",
    "write_table",
]
