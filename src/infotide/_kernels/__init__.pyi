from infotide._kernels.cpu import supported_instruction_sets as supported_instruction_sets

instruction_set: str

def select(name: str) -> None: ...
