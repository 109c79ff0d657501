"""From files to profiles: readers, the sample design, preparation and a simulator."""

from infotide.data._design import Design, read_design
from infotide.data._experiment import load_experiment
from infotide.data._gene_lists import find_listed, read_gene_sets
from infotide.data._normalize import size_factors
from infotide.data._prepare import Prepared, prepare
from infotide.data._simulate import simulate
from infotide.data._table import Table, load_table, read_table
from infotide.data._text import FilePath
from infotide.data._write import write_list, write_table, write_workbook

__all__ = [
    "Design",
    "FilePath",
    "Prepared",
    "Table",
    "find_listed",
    "load_experiment",
    "load_table",
    "prepare",
    "read_design",
    "read_gene_sets",
    "read_table",
    "simulate",
    "size_factors",
    "write_list",
    "write_table",
    "write_workbook",
]
