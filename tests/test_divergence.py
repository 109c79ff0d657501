from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist, squareform
from scipy.stats import entropy

from infotide import kl_divergence, nearest_profiles, pairwise_divergence
from tests import oracle
from tests.layouts import LAYOUTS

METRICS = ["kl", "symmetric_kl", "js"]
TOLERANCE = {np.float32: 1e-6, np.float64: 1e-12}


def assert_close(found, expected):
    """Absolute error, or relative above one."""
    scale = np.where(np.isfinite(expected), np.maximum(expected, 1), 1)
    assert_allclose(found / scale, expected / scale, rtol=0, atol=TOLERANCE[found.dtype.type])
    assert not (found < 0).any()


def table(rng, n_rows, n_times, dtype, kind):
    X = rng.gamma({"flat": 1e6, "peaked": 0.1}.get(kind, 2), size=(n_rows, n_times))
    if kind == "level":  # equal values all round the same way
        X = np.where(rng.random(X.shape) < 2 / n_times, X**4, 1)
    if kind in ("zeros", "gaps"):
        X[rng.random(X.shape) < 0.15] = 0
    if kind == "gaps":
        X[rng.random(X.shape) < 0.2] = np.nan
    return X.astype(dtype)


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("kind", ["plain", "flat", "peaked", "level", "zeros", "gaps"])
def test_every_function_matches_scipy(simd, rng, dtype, kind):
    for n_times in 1, 2, 3, 7, 18, 33, 301:
        P, Q = (table(rng, n, n_times, dtype, kind) for n in (23, 37))
        for metric in METRICS:
            found = pairwise_divergence(P, Q, metric)
            assert found.dtype == dtype
            assert_close(found, oracle.pairwise(P, Q, metric))
        assert_close(kl_divergence(P[:, None], Q), oracle.pairwise(P, Q))


def test_definitions_are_scipys(rng):
    P, Q = rng.random((2, 6, 9))
    assert_close(kl_divergence(P, Q), entropy(P, Q, axis=-1))
    assert_close(kl_divergence(P, Q[0]), entropy(P, Q[0], axis=-1))
    assert_close(pairwise_divergence(P, Q, "js"), cdist(P, Q, "jensenshannon") ** 2)
    assert kl_divergence([1, 0], [1, 1]) == pytest.approx(np.log(2), abs=1e-15)
    assert kl_divergence([1, 1], [1, 0]) == np.inf


@pytest.mark.parametrize("metric", METRICS)
def test_float32_stays_accurate_over_many_time_points(rng, metric):
    P, Q = rng.gamma(1, size=(2, 5, 40_000)).astype(np.float32)
    assert_close(pairwise_divergence(P, Q, metric), oracle.pairwise(P, Q, metric))


@pytest.mark.parametrize("dtype", TOLERANCE)
@given(data=st.data())
def test_any_magnitudes_match_scipy(dtype, data):
    width = np.finfo(dtype).bits
    values = st.floats(0, 2.0**120, width=width) | st.floats(0, 2.0**-120, width=width)
    n_times = data.draw(st.integers(1, 20))
    P, Q = data.draw(arrays(dtype, (2, 5, n_times), elements=values))
    assert_close(pairwise_divergence(P, Q, "js"), oracle.pairwise(P, Q, "js"))
    expected = oracle.pairwise(P, Q)
    # A share under the smallest normal double has lost digits, in SciPy too.
    exact = ~((Q > 0) & (oracle.shares(Q) < 1e-300)).any(axis=1)
    exact = exact & ~((P > 0) & (oracle.shares(P) < 1e-300)).any(axis=1, keepdims=True)
    assert_close(pairwise_divergence(P, Q)[exact], expected[exact])
    assert_close(kl_divergence(P[:, None], Q)[exact], expected[exact])


@pytest.mark.parametrize("scale", [5e-324, 1e-300, 4e307])
def test_the_scale_of_a_row_does_not_matter(simd, scale):
    p, q = np.array([[1.0, 2, 3]]), np.array([[3.0, 1, 1]])
    assert_close(kl_divergence(p * scale, q), entropy(p, q, axis=1))
    assert_close(pairwise_divergence(q, p * scale)[0], entropy(q, p, axis=1))


@pytest.mark.parametrize("metric", METRICS)
def test_nearly_proportional_float32_profiles_are_close(simd, rng, metric):
    P = rng.random((50, 24), np.float32)
    P[:, 3] = 0
    found = pairwise_divergence(P, P * np.float32(1.7), metric).diagonal()
    assert ((found >= 0) & (found < 1e-6)).all()


@pytest.mark.parametrize("dtype", TOLERANCE)
def test_a_row_is_no_divergence_from_itself(simd, rng, dtype):
    P = table(rng, 45, 41, dtype, "zeros")
    assert_array_equal(pairwise_divergence(P).diagonal(), 0)
    assert pairwise_divergence(P, P.copy()).diagonal().max() < 2e-15


@pytest.mark.parametrize("metric", ["symmetric_kl", "js"])
@pytest.mark.parametrize("kind", ["plain", "zeros", "gaps"])
def test_symmetric_metrics_are_exactly_symmetric(simd, rng, metric, kind):
    found = pairwise_divergence(table(rng, 45, 41, np.float32, kind), metric=metric)
    assert_array_equal(squareform(squareform(found)), found)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("k", [1, 4, 131])
def test_nearest_profiles_sorts_the_full_matrix(simd, rng, metric, k):
    P, Q = table(rng, 29, 5, np.float32, "zeros"), table(rng, 131, 5, np.float32, "zeros")
    P[:, 0] = Q[:, 0] = 1
    Q[70] = Q[3]
    full = pairwise_divergence(P, Q, metric)
    indices, divergences = nearest_profiles(P, Q, k, metric)
    assert_array_equal(indices, full.argsort(axis=1, kind="stable")[:, :k])
    assert_array_equal(divergences, np.sort(full, axis=1)[:, :k])


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("kind", ["flat", "zeros", "gaps"])
def test_the_nearest_of_positive_rows_matches_scipy(simd, rng, dtype, kind):
    P, Q = table(rng, 301, 9, dtype, kind), table(rng, 43, 9, dtype, "plain")
    P[:, :2], P[7], Q[40] = 1, 0, Q[3]
    indices, divergences = nearest_profiles(P, Q)
    full = oracle.pairwise(P, Q)
    assert_array_equal(indices[:, 0], np.where(P.any(axis=1), full.argmin(axis=1), -1))
    assert_close(divergences[:, 0], full.min(axis=1))


def test_a_row_with_no_profile_has_and_is_no_neighbour():
    indices, divergences = nearest_profiles([[0, 0], [1, 2]], [[0, 0], [1, 2]], k=2)
    assert indices.tolist() == [[-1, -1], [1, -1]]
    assert_array_equal(divergences, [[np.nan, np.nan], [0, np.nan]])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_changes_nothing(rng, tmp_path, layout):
    X = rng.integers(0, 9, (40, 7)).astype(float)
    given = LAYOUTS[layout](X, tmp_path)
    assert_array_equal(pairwise_divergence(given, given), pairwise_divergence(X))
    assert_array_equal(kl_divergence(given, X[::-1]), kl_divergence(X, X[::-1]))
    assert_array_equal(nearest_profiles(X, given, 3)[0], nearest_profiles(X, X, 3)[0])


def test_threads_change_nothing_and_callers_may_be_threads(rng):
    P, Q = rng.random((900, 20)), rng.random((4100, 20))
    expected = pairwise_divergence(P, Q, n_jobs=1)
    assert_close(expected[-3:], oracle.pairwise(P[-3:], Q))
    with ThreadPoolExecutor(3) as pool:
        for found in pool.map(lambda n: pairwise_divergence(P, Q, n_jobs=n), [2, 7, None]):
            assert_array_equal(found, expected)
    assert_array_equal(nearest_profiles(P, Q, n_jobs=7)[0][:, 0], expected.argmin(axis=1))


def test_labels_carry_through_and_columns_match_by_name(rng):
    P = pd.DataFrame(rng.random((3, 4)), list("abc"), list("wxyz"))
    Q = P.iloc[:2, ::-1]
    found = pairwise_divergence(P, Q)
    assert (list(found.index), list(found.columns)) == (list("abc"), list("ab"))
    assert found.loc["b", "b"] == 0
    assert kl_divergence(P, P.iloc[:, ::-1]).to_dict() == {"a": 0, "b": 0, "c": 0}
    assert kl_divergence(P, P.loc["b"].iloc[::-1])["b"] == 0
    assert nearest_profiles(P, Q)[0].loc["b", 0] == 1


def test_out_receives_the_result(rng):
    P = rng.random((5, 4))
    matrix, vector, indices = np.empty((5, 5)), np.empty(5), np.empty((5, 5), np.intp)
    assert pairwise_divergence(P, out=matrix) is matrix
    assert_close(matrix, oracle.pairwise(P, P))
    assert kl_divergence(P, P[0], out=vector) is vector
    assert_close(vector, matrix[:, 0])
    assert nearest_profiles(P, P, 5, out=(indices, matrix))[0] is indices
    assert indices[:, 0].tolist() == [0, 1, 2, 3, 4]


def test_out_may_not_be_an_input(rng):
    P = rng.random((5, 5))
    with pytest.raises(ValueError, match="shares memory"):
        pairwise_divergence(P, out=P)


def test_no_rows_give_an_empty_result():
    assert pairwise_divergence(np.ones((0, 3)), np.ones((2, 3))).shape == (0, 2)
    assert kl_divergence(np.ones((0, 3)), np.ones(3)).shape == (0,)


def test_a_matrix_that_cannot_fit_is_refused_with_the_call_that_streams():
    with pytest.raises(MemoryError, match=r"8,000\.0 GB.*nearest_profiles"):
        pairwise_divergence(np.broadcast_to(1.0, (1_000_000, 3)))


@pytest.mark.parametrize("function", [kl_divergence, pairwise_divergence, nearest_profiles])
@pytest.mark.parametrize(("value", "cure"), [(-2, "log scale"), (np.inf, "NaN"), (-np.inf, "NaN")])
@pytest.mark.parametrize("side", [0, 1])
def test_a_bad_value_is_named_with_its_cure(simd, function, value, cure, side):
    tables = [pd.DataFrame(np.ones((3, 5)), list("abc")) for _ in range(2)]
    tables[side].iloc[1, 4] = value
    with pytest.raises(
        ValueError, match=rf"(?i){'pq'[side]} has .* row 1 \('b'\), column 4.*{cure}"
    ):
        function(*tables)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kl_divergence([1, 2], [1, 2, 3]), "same time points"),
        (lambda: kl_divergence(1, 2), "each time point"),
        (lambda: kl_divergence(["a", "b"], [1, 2]), "holds text"),
        (lambda: kl_divergence([1j, 2], [1, 2]), "real numbers"),
        (lambda: kl_divergence([[1, 2], [1]], [1, 2]), "same length"),
        (lambda: pairwise_divergence([1, 2]), "Reshape"),
        (lambda: pairwise_divergence([[1, 2]], [[1, 2, 3]]), "same samples"),
        (lambda: pairwise_divergence([[1, 2]], metric="l2"), "'symmetric_kl'"),
        (lambda: pairwise_divergence([[1, 2]], out=np.empty((1, 2))), "out must be"),
        (lambda: pairwise_divergence([[1, 2]], n_jobs=0), "number of threads"),
        (lambda: nearest_profiles([[1, 2]], [[1, 2]], k=2), "from 1 to 1"),
    ],
)
def test_bad_arguments_are_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize("function", [kl_divergence, pairwise_divergence])
def test_a_sparse_index_out_of_range_is_refused(kind, function):
    damaged = kind((np.ones(4), [0, 1, 0, 10**9], [0, 2, 4]), shape=(2, 2))
    with pytest.raises(ValueError, match="damaged sparse"):
        function(damaged, np.ones((2, 2)))


def test_the_same_genes_in_another_order_are_aligned(rng):
    P = pd.DataFrame(rng.random((5, 4)), list("abcde"))
    assert_array_equal(kl_divergence(P, P.iloc[::-1, ::-1]), 0)
