import numpy as np
from numpy.typing import NDArray

from infotide._validation import FloatArray

ROW_PANEL: int
COLUMN_PANEL_BYTES: int
kl_divergence_capsule: object

def kl_rows(P: FloatArray, Q: FloatArray, out: FloatArray) -> int: ...
def encode(X: FloatArray, metric: str, coded: FloatArray, gapped: NDArray[np.int8]) -> int: ...
def compare(
    P: FloatArray,
    p_gapped: NDArray[np.int8],
    Q: FloatArray,
    q_gapped: NDArray[np.int8],
    n_columns: int,
    metric: str,
    out: FloatArray,
    indices: NDArray[np.intp] | None = None,
) -> None: ...
