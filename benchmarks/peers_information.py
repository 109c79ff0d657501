"""Mutual information beside its peers.

The peers get their input ready-made, and fast-select gets it binned; our time includes validation
and ranking.
"""

import subprocess
import tempfile
from functools import cache, partial

import numpy as np
import pandas as pd

import infotide as it
from benchmarks.timing import Race, Seconds, scaled
from infotide import _kernels

_PARMIGENE = """
arguments <- commandArgs(TRUE)
shape <- as.integer(arguments[2:3])
genes <- matrix(readBin(arguments[1], "double", prod(shape)), shape[2])
invisible(loadNamespace("parmigene"))
seconds <- replicate(4, {
  start <- Sys.time()
  parmigene::knnmi.all(genes)
  as.numeric(Sys.time() - start, units = "secs")
})
cat(min(seconds))
"""


def related_columns(n_rows, n_columns, seed=0):
    """Gaussian columns that share three factors. Every tenth is a curve in its neighbour."""
    rng = np.random.default_rng(seed)
    loadings = rng.normal(size=(3, n_columns)) * (rng.random((3, n_columns)) < 0.5)
    X = rng.normal(size=(n_rows, 3)) @ loadings + rng.normal(size=(n_rows, n_columns))
    X[:, 1::10] = abs(X[:, :-1:10]) + 0.5 * rng.normal(size=X[:, 1::10].shape)
    return X


def _share_of_pairs(X, n_columns):
    """Return the first columns, and how many times as many pairs the whole table has."""
    part = X[:, :n_columns]
    return part, X.shape[1] * (X.shape[1] - 1) / (part.shape[1] * (part.shape[1] - 1))


def parmigene(X, n_columns):
    """Nearest-neighbour MI in C with OpenMP, timed inside R on some of the columns."""
    part, factor = _share_of_pairs(X, n_columns)

    @cache  # R has repeated it already
    def run():
        with tempfile.TemporaryDirectory() as folder:
            part.tofile(f"{folder}/values")
            command = ["Rscript", "-e", _PARMIGENE, f"{folder}/values", *map(str, part.shape)]
            return Seconds(factor * float(subprocess.check_output(command)))

    return run


def scikit_learn(X, n_pairs):
    from sklearn.feature_selection import mutual_info_regression

    part = X[:, 1 : 1 + n_pairs]
    call = partial(mutual_info_regression, part, X[:, 0], random_state=0)
    return scaled(call, X.shape[1] * (X.shape[1] - 1) / 2 / part.shape[1])


def fast_select(X, n_columns):
    """A histogram of ten fixed bins, in Numba."""
    from fast_select.mutual_information import calculate_mi_matrices

    part, factor = _share_of_pairs(X, n_columns)
    bins = np.asfortranarray(part.argsort(axis=0).argsort(axis=0) * 10 // len(X), np.uint8)
    return scaled(partial(calculate_mi_matrices, bins, bins[:, 0].copy(), backend="cpu"), factor)


def all_pairs(name, shape, peer, make_peer, target, method="quadtree"):
    X = related_columns(*shape)
    return Race(
        name,
        f"{method} MI, {shape[1]:,} columns x {shape[0]:,}",
        partial(it.pairwise_mutual_info, X, method),
        {peer: make_peer(X)},
        target,
    )


def long_pair(name, n_rows, target):
    x, y = related_columns(n_rows, 2).T.copy()
    peers = {"arg-sorting both": lambda: (x.argsort(), y.argsort())}
    return Race(name, f"MI, one pair of {n_rows:,}", partial(it.mutual_info, x, y), peers, target)


_M1, _M2, _M3 = (2467, 18), (60_000, 80), (200, 2000)
RACES = {
    "M1": lambda: all_pairs("M1", _M1, "parmigene", lambda X: parmigene(X, 18), 50),
    "M1-sklearn": lambda: all_pairs("M1", _M1, "scikit-learn", lambda X: scikit_learn(X, 9), 750),
    "M1-grid": lambda: all_pairs("M1", _M1, "parmigene", lambda X: parmigene(X, 18), 1, "grid"),
    "M2": lambda: all_pairs("M2", _M2, "fast-select", lambda X: fast_select(X, 80), 0.5),
    "M3": lambda: all_pairs("M3", _M3, "fast-select", lambda X: fast_select(X, 1000), 4),
    "pair": lambda: long_pair("pair", 1_000_000, 0.5),
}


def _noise(n_rows, n_columns):
    return np.random.default_rng(0).normal(size=(n_rows, n_columns))


def _thin_rings(n_rows, n_columns):
    phases = np.random.default_rng(1).uniform(0, 2 * np.pi, (n_rows, 1)) + np.arange(n_columns)
    return np.sin(phases) + _noise(n_rows, n_columns) / 100


def _close_lines(n_rows, n_columns):
    return np.random.default_rng(1).normal(size=(n_rows, 1)) + _noise(n_rows, n_columns) / 10


def _counts(n_rows, n_columns):
    rng = np.random.default_rng(1)
    return rng.poisson(rng.lognormal(1, 1, (n_rows, 1)), (n_rows, n_columns))


def _share(fraction, shape):
    return np.random.default_rng(2).random(shape) < fraction


KINDS = {
    "independent": _noise,
    "thin rings": _thin_rings,
    "correlation 0.99": _close_lines,
    "counts": _counts,
    "70% zeros": lambda *shape: np.ceil(4 * abs(_noise(*shape))) * _share(0.3, shape),
    "5% missing": lambda *shape: np.where(_share(0.05, shape), np.nan, _noise(*shape)),
    "grid method": _noise,
    "DataFrame": lambda *shape: pd.DataFrame(related_columns(*shape)),
    "Fortran float32": lambda *shape: np.asfortranarray(related_columns(*shape), np.float32),
    "baseline build": related_columns,
}


def _on_baseline(X):
    selected = _kernels.instruction_set
    _kernels.select("baseline")
    try:
        it.pairwise_mutual_info(X)
    finally:
        _kernels.select(selected)


def sweep_cell(kind, n_rows, n_columns, n_peer_columns):
    """parmigene takes no gaps, so it gets zeros there.

    Its time on long columns is scaled up linearly from their head, which flatters it.
    """
    X = KINDS[kind](n_rows, n_columns)
    head = np.nan_to_num(np.asarray(X[:100_000], float))
    peer = parmigene(head, n_peer_columns)
    ours = {
        "grid method": partial(it.pairwise_mutual_info, method="grid"),
        "baseline build": _on_baseline,
    }.get(kind, it.pairwise_mutual_info)
    return Race(
        "MI",
        f"MI, {n_columns} columns x {n_rows:,}, {kind}",
        partial(ours, X),
        {"parmigene": lambda: Seconds(peer() * n_rows / len(head))},
    )


# Rows, columns, and the columns that the peer is timed on.
_SHAPES = [(12, 400, 200), (50, 300, 100), (200, 100, 40), (2_500, 20, 12), (60_000, 8, 3)]
_ANY_SHAPE = ["independent", "thin rings", "counts", "70% zeros", "5% missing", "grid method"]
_CELLS = [(kind, shape) for shape in _SHAPES for kind in _ANY_SHAPE]
_CELLS += [(kind, shape) for shape in _SHAPES[2::2] for kind in KINDS if kind not in _ANY_SHAPE]
_CELLS += [(kind, (10_000_000, 2, 2)) for kind in _ANY_SHAPE]
SWEEP = {f"MI-{shape[0]}-{kind}": partial(sweep_cell, kind, *shape) for kind, shape in _CELLS}
