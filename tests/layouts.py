"""The ways that users hold one table of small whole numbers."""

import numpy as np
import pandas as pd
from scipy import sparse


def _read_only(X, folder):
    X = X.copy()
    X.flags.writeable = False
    return X


def _mapped(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


def _unaligned(X, folder):
    return np.frombuffer(b"\0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape)


LAYOUTS = {
    "read-only": _read_only,
    "mapped": _mapped,
    "unaligned": _unaligned,
    "fortran": lambda X, _: np.asfortranarray(X),
    "strided": lambda X, _: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": lambda X, _: X[::-1].copy()[::-1],
    "big-endian": lambda X, _: X.astype(">f8"),
    "integer": lambda X, _: X.astype(np.int16),
    "list": lambda X, _: X.tolist(),
    "csr": lambda X, _: sparse.csr_array(X),
    "coo": lambda X, _: sparse.coo_matrix(X),
    "frame": lambda X, _: pd.DataFrame(X),
    "nullable frame": lambda X, _: pd.DataFrame(X).astype("Int64"),
}
