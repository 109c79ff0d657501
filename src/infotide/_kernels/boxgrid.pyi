import numpy as np
from numpy.typing import NDArray

def cut_axis(
    ordered: NDArray[np.float64], sizes: NDArray[np.float64]
) -> tuple[NDArray[np.uint32], NDArray[np.int64], NDArray[np.float64]]: ...
def fill_joint_entropies(
    x_ends: NDArray[np.uint32],
    x_offsets: NDArray[np.int64],
    y_ends: NDArray[np.uint32],
    y_offsets: NDArray[np.int64],
    x_places: NDArray[np.int64],
    out: NDArray[np.float64],
) -> None: ...
