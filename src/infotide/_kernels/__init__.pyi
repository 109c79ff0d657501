from infotide._kernels import boxgrid as boxgrid
from infotide._kernels import quarterbox as quarterbox
from infotide._kernels.cpu import supported_instruction_sets as supported_instruction_sets

instruction_set: str

def select(name: str) -> None: ...
