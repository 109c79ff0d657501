"""What this installation runs on."""

import platform

import numpy as np

import infotide
from infotide import _kernels
from infotide._parallel import effective_n_jobs


def show_config() -> None:
    """Print the versions, the instruction set and the number of threads in use.

    The environment variable ``INFOTIDE_SIMD`` forces an instruction set, and ``OMP_NUM_THREADS``
    caps the threads.

    Examples
    --------
    >>> show_config()
    infotide ...
    instruction set: ...
    threads: ...
    """
    available = ", ".join(_kernels.supported_instruction_sets())
    print(
        f"infotide {infotide.__version__}, NumPy {np.__version__}, "
        f"Python {platform.python_version()}, {platform.system()} {platform.machine()}\n"
        f"instruction set: {_kernels.instruction_set} (available: {available})\n"
        f"threads: {effective_n_jobs(None)}"
    )
