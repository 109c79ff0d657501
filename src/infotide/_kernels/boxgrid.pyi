from typing import TypedDict, final

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.floating]
_Integers = NDArray[np.int64]

class _Rule(TypedDict):
    bins: int
    size: float

def n_log_n_table(n: int) -> _Integers: ...

@final
class Scan:
    def __init__(self, n_log_n: _Integers, x_rule: _Rule, y_rule: _Rule) -> None: ...
    def load(self, x: _Floats, x_order: _Integers, y: _Floats, y_order: _Integers) -> None: ...
    @property
    def n_families(self) -> int: ...
    @property
    def best(self) -> tuple[int, int]: ...
    def count(self, family: int) -> None: ...
    def choose(self, normalize: bool) -> float: ...
    def surfaces(self) -> tuple[_Floats, _Floats, _Floats, _Floats, _Floats]: ...
    def fill_pairs(
        self,
        X: _Floats,
        x_orders: _Integers,
        Y: _Floats,
        y_orders: _Integers,
        pairs: slice,
        mirror: bool,
        normalize: bool,
        out: _Floats,
    ) -> None: ...
