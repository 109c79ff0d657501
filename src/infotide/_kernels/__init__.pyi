from infotide._kernels import boxgrid as boxgrid
from infotide._kernels import centers as centers
from infotide._kernels import divergence as divergence
from infotide._kernels import kohonen as kohonen
from infotide._kernels import lattice as lattice
from infotide._kernels import quarterbox as quarterbox
from infotide._kernels.cpu import supported_instruction_sets as supported_instruction_sets

instruction_set: str

def select(name: str) -> None: ...
