"""Tables on disk and on Dask's workers give the result of tables in memory."""

import os
import signal
import tracemalloc

import dask.array as da
import numpy as np
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from benchmarks.profiles import planted_profiles
from infotide import KLSOM


@pytest.fixture(scope="module")
def X():
    X = planted_profiles(24_001, 9, np.float32, missing=0.02)
    X[5] = 0
    return X


def assert_same_fit(model, expected):
    assert_array_equal(model.labels_, expected.labels_)
    assert_allclose(model.cluster_centers_, expected.cluster_centers_, rtol=1e-11)


@pytest.mark.parametrize("settings", [{}, {"algorithm": "online", "init": "uniform"}])
def test_stores_give_the_result_in_memory(X, tmp_path, settings):
    h5py = pytest.importorskip("h5py")
    expected = KLSOM(5, random_state=0, **settings).fit(X)
    stored = zarr.open_array(
        tmp_path / "X.zarr", mode="w", shape=X.shape, chunks=(5000, 4), dtype="f4"
    )
    stored[:] = X
    with h5py.File(tmp_path / "X.h5", "w") as file:
        whole, chunked = (
            file.create_dataset("a", data=X),
            file.create_dataset("b", data=X, chunks=True),
        )
        for table in stored, whole, chunked:
            model = clone(expected).fit(table)
            assert_same_fit(model, expected)
            assert_array_equal(model.predict(table), expected.labels_)


def test_sparse_input_is_never_densified_whole(rng):
    table = sparse.random_array((400_000, 50), density=0.05, format="csr", rng=rng)
    tracemalloc.start()
    KLSOM(4, max_iter=2, tol=0, n_jobs=2, random_state=0).fit(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.1 * 400_000 * 50 * 8


@pytest.mark.parametrize("algorithm", ["batch", "online"])
def test_dask_gives_the_local_result(client, X, rng, algorithm):
    weights, table = rng.random(len(X)), da.from_array(X, chunks=(7000, 4))
    expected = KLSOM(5, algorithm=algorithm, max_iter=4, random_state=0).fit(
        X, sample_weight=weights
    )
    model = clone(expected).fit(table, sample_weight=weights)
    assert_same_fit(model, expected)
    assert_allclose(model.transform(table), expected.transform(X), atol=1e-6)


def test_dask_chunks_of_unknown_size_and_bad_rows(client, X):
    model, table = KLSOM(3, n_init=1, max_iter=1).fit(X), da.from_array(X, chunks=(7000, 9))
    assert_array_equal(model.predict(table[table[:, 0] > 20]), model.labels_[X[:, 0] > 20])
    table[15_000, 2] = -1
    with pytest.raises(ValueError, match="row 15000, column 2"):
        model.predict(table)


def test_killing_a_worker_changes_nothing(client, X):
    table = da.from_array(X, chunks=(3000, 9)).persist()
    killed = []

    def kill_a_worker(epoch, centers):
        if epoch == 2:
            killed.append(min(client.run(os.getpid).values()))
            os.kill(killed[0], signal.SIGKILL)

    expected = KLSOM(5, init=np.nan_to_num(X[10:15], nan=1), max_iter=4, tol=0).fit(X)
    assert_same_fit(clone(expected).set_params(callback=kill_a_worker).fit(table), expected)
    assert killed[0] not in client.run(os.getpid, on_error="ignore").values()
