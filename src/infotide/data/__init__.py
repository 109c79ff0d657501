"""From files to profiles: readers, the sample design, preparation and a simulator."""

from infotide.data._design import Design, read_design
from infotide.data._gene_lists import read_gene_sets
from infotide.data._normalize import size_factors
from infotide.data._prepare import Prepared, prepare
from infotide.data._simulate import simulate
from infotide.data._table import Table, load_table, read_table
from infotide.data._write import write_table

__all__ = [
    "Design",
    "Prepared",
    "Table",
    "load_table",
    "prepare",
    "read_design",
    "read_gene_sets",
    "read_table",
    "simulate",
    "size_factors",
    "write_table",
]
