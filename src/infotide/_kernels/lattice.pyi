import numpy as np
from numpy.typing import NDArray

from infotide._validation import FloatArray

def smooth(sums: FloatArray, radius: float, wraps: bool, out: FloatArray, span: slice) -> None: ...
def shorten_tour(distance: FloatArray, order: NDArray[np.intp]) -> None: ...
def relax_grid(
    distance: FloatArray, neighbors: NDArray[np.int32], order: NDArray[np.intp]
) -> None: ...
