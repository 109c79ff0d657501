import numpy as np
from numpy.typing import NDArray

from infotide._validation import FloatArray

MASS_FLOOR: float
nearest_centers_capsule: object
kohonen_update_capsule: object

def train_online(
    X: FloatArray,
    order: NDArray[np.intp],
    winners: NDArray[np.int32],
    centers: FloatArray,
    neighbors: NDArray[np.int32],
    rate: float,
    rate_decay: float,
    neighbor_share: float,
    neighbor_fade: float,
) -> None: ...
def memo_size(n_rows: int, n_times: int) -> int: ...
def new_memo(n_rows: int, n_times: int) -> NDArray[np.uint8]: ...
def assign(
    X: FloatArray,
    weights: FloatArray | None,
    centers: FloatArray,
    labels: NDArray[np.int32] | None,
    memo: NDArray[np.uint8] | None = None,
    resumes: bool = False,
    sums: FloatArray | None = None,
    errors: FloatArray | None = None,
    largest: FloatArray | None = None,
    farthest: FloatArray | None = None,
    divergences: FloatArray | None = None,
) -> int: ...
