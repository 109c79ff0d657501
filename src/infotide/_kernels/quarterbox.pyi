from typing import final

import numpy as np
from numpy.typing import NDArray

MAX_ROWS: int
mutual_info_capsule: object

@final
class Columns:
    def __init__(self, n_rows: int, n_columns: int) -> None: ...
    def rank(self, values: NDArray[np.float64], start: int) -> None: ...

def fill_tile(
    first: Columns,
    second: Columns,
    rows: slice,
    columns: slice,
    out: NDArray[np.floating],
    bounds: NDArray[np.floating] | None,
    normalize: bool,
) -> None: ...
def tree_of(two: Columns) -> tuple[NDArray[np.uint32], int]: ...
