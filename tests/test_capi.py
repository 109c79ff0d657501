"""A downstream Cython module, compiled against the installed package."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import entropy

import infotide
from tests import oracle


@pytest.fixture(scope="module")
def downstream(tmp_path_factory):
    folder = tmp_path_factory.mktemp("downstream")
    shutil.copy(Path(__file__).with_name("downstream.pyx"), folder)
    # Cython finds capi.pxd on sys.path, where only an editable install does not put it.
    environment = {
        **os.environ,
        "CFLAGS": "-O0",
        "PYTHONPATH": str(Path(infotide.__file__).parents[1]),
    }
    command = [sys.executable, "-m", "Cython.Build.Cythonize", "-3", "-i", "downstream.pyx"]
    subprocess.run(command, cwd=folder, env=environment, check=True)
    spec = importlib.util.spec_from_file_location("downstream", next(folder.glob("*.so")))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_pairs(downstream):
    p, q = [4, 3, 2, 1], [1, 2, 3, 5]
    divergence, information = downstream.divergence_and_information()
    assert divergence == pytest.approx(entropy(p, q))
    assert information == infotide.mutual_info(p, q) > 0


def test_update_and_search(downstream, rng):
    rows, start = rng.random((31, 7)), oracle.shares(rng.random((3, 7)))
    centers, labels, divergences = start.copy(), np.empty(31, np.int32), np.empty(31)
    neighbors = np.array([[-1, 1], [0, 2], [1, -1]], np.int32)
    assert downstream.step_and_assign(rows, centers, neighbors, labels, divergences) == (0, 0)
    assert_allclose(centers, oracle.online_rule(rows, start, [0.2] * 31, [0.05] * 31))
    assert_array_equal(labels, oracle.pairwise(rows, centers).argmin(axis=1))
    assert_allclose(divergences, oracle.pairwise(rows, centers).min(axis=1))

    rows[9, 3], before = -1, centers.copy()
    assert downstream.step_and_assign(rows, centers, neighbors, labels, divergences) == (-1, -1)
    assert_array_equal(centers, before)
