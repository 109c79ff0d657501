"""The compiled kernels. They trust their input.

Each ``NAME.pyx`` is built once for every instruction set, and ``_kernels.NAME`` is the build in
use, loaded on first use. The environment variable ``INFOTIDE_SIMD`` forces one.
"""

import os
from importlib import import_module
from types import ModuleType

from infotide._kernels.cpu import supported_instruction_sets

instruction_set: str
_loaded: set[str] = set()


def select(name: str) -> None:
    """Use the kernels built for the instruction set ``name``."""
    global instruction_set
    if name not in supported_instruction_sets():
        raise ValueError(
            f"INFOTIDE_SIMD is {name!r}, which cannot run here. "
            f"Unset it, or use one of {', '.join(supported_instruction_sets())}."
        )
    instruction_set = name
    while _loaded:
        del globals()[_loaded.pop()]


def __getattr__(kernel: str) -> ModuleType:
    try:
        module = import_module(f"{__name__}.{kernel}_{instruction_set}")
    except ModuleNotFoundError:
        raise AttributeError(f"module {__name__!r} has no attribute {kernel!r}") from None
    globals()[kernel] = module
    _loaded.add(kernel)
    return module


select(os.environ.get("INFOTIDE_SIMD", "").lower() or supported_instruction_sets()[-1])
