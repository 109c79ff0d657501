"""The kernels check nothing, so whatever reaches them must have been checked above.

A fault here shows as a crash, or under ``make sanitize`` as a report.
"""

import copy
import os
import subprocess
import sys
from contextlib import suppress
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal

import infotide as it
from infotide import cluster

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::UserWarning")

REFUSALS = (ValueError, TypeError, AttributeError, OverflowError, MemoryError)
TABLE = np.random.default_rng(0).gamma(2, size=(70, 9))
LABELS = np.arange(70) % 3
ODD_VALUES = [
    *(None, "text", -1, 0, 1, 2**63, 0.5, np.nan, np.inf, (), (0, 0), (-2, -3), (2**40, 2**40)),
    *(np.empty((0, 9)), np.empty((70, 0)), np.ones((3, 8)), np.ones((3, 10)), np.ones((2, 3, 9))),
    *(np.zeros((3, 9)), np.full((3, 9), np.nan), np.full((3, 9), 1e308), np.full((3, 9), 5e-324)),
    *(np.ones(69), np.full(70, np.nan), np.full(70, 1e308), LABELS - 5, LABELS * 2**40),
    np.full((3, 2), 2**31 - 1, np.int32),
]


def fit(estimator, X=TABLE, times=None, **options):
    return estimator(**options).fit(X, **({} if times is None else {"times": times}))


PAIR = {"x": TABLE[:, 0], "y": TABLE[:, 1]}
SOM = {"X": TABLE, "n_clusters": 3, "init": "auto", "tol": 1e-3, "n_jobs": 2, "random_state": 0}
CALLS = [
    (it.kl_divergence, {"p": TABLE, "q": TABLE[0], "out": None}),
    (it.pairwise_divergence, {"P": TABLE, "Q": TABLE[:3], "metric": "js", "out": None}),
    (it.nearest_profiles, {"P": TABLE, "Q": TABLE[:3], "k": 2, "n_jobs": 2}),
    (it.mutual_info, PAIR),
    (it.mutual_info, PAIR | {"method": "grid", "bins": None, "box_size": None}),
    (it.pairwise_mutual_info, {"X": TABLE, "Y": None, "out": None, "n_jobs": 2}),
    (it.pairwise_mutual_info, {"X": TABLE, "Y": TABLE, "method": "grid", "bins": None}),
    (it.mutual_info_scores, {"X": TABLE, "y": LABELS}),
    (it.mutual_info_test, PAIR),
    (it.entropy_variation, PAIR),
    (it.quadtree_boxes, PAIR),
    (partial(fit, it.KLSOM), SOM | {"topology": "grid", "grid_shape": None}),
    (partial(fit, it.KLSOM), SOM | {"algorithm": "online", "learning_rate": (0.3, 0.1)}),
    (it.KLSOM(3).fit, {"X": TABLE, "sample_weight": None}),
    (partial(fit, it.TemporalMI), {"X": TABLE, "times": range(9)}),
    (partial(fit, it.MINetwork), {"X": TABLE[:5], "times": range(9), "top_k": 2, "lag": 1}),
    (cluster.assign_genes, {"X": TABLE, "centers": TABLE[:3], "labels": LABELS}),
    (cluster.davies_bouldin, {"X": TABLE, "labels": LABELS}),
    (cluster.silhouette, {"X": TABLE, "labels": LABELS}),
    (cluster.cluster_stability, {"X": TABLE, "labels": LABELS}),
]


@pytest.mark.parametrize(("function", "arguments"), CALLS)
def test_an_odd_argument_is_taken_or_refused(function, arguments):
    function(**arguments)
    for name in arguments:
        for value in ODD_VALUES:
            with suppress(*REFUSALS):
                function(**arguments | {name: copy.copy(value)})
    assert_array_equal(TABLE, np.random.default_rng(0).gamma(2, size=(70, 9)))


def test_an_altered_model_answers_or_refuses():
    fitted = it.KLSOM(3, random_state=0).fit(TABLE)
    for name in vars(fitted):
        for value in ODD_VALUES:
            model = copy.deepcopy(fitted)
            setattr(model, name, value)
            for method in model.transform, model.score, model.membership, model.partial_fit:
                with suppress(*REFUSALS):
                    method(TABLE)
            with suppress(*REFUSALS):
                labels = model.predict(TABLE)
                assert 0 <= labels.min() <= labels.max() < len(model.cluster_centers_)


@st.composite
def tables(draw, min_value=None):
    """Strided tables of any finite values, with ties, gaps and subnormals."""
    dtype = np.dtype(draw(st.sampled_from(["<f4", "<f8", ">f8", "<u1", "<i8"])))
    values = arrays.from_dtype(dtype, min_value=min_value, allow_nan=False, allow_infinity=False)
    if dtype.kind == "f":
        values = st.one_of(values, values, st.sampled_from([0, 1, np.nan]))
    table = draw(arrays.arrays(dtype, (draw(st.integers(2, 70)), 4), elements=values))
    return draw(st.sampled_from([table, table[::-1, ::2], np.asfortranarray(table)]))


@pytest.mark.parametrize("method", ["quadtree", "grid"])
@given(table=tables())
def test_information_is_symmetric_and_within_its_bounds(simd, method, table):
    if method == "grid":
        table = np.clip(table, np.float64(-1e307), np.float64(1e307))
    information = it.pairwise_mutual_info(table, method)
    assert_array_equal(information, information.T)
    assert not (information < 0).any()
    assert not (information > np.log(len(table)) + 1e-6).any()
    present = ~np.isnan(table) * 1
    assert_array_equal(np.isnan(information), present.T @ present < 2)


@pytest.mark.parametrize("algorithm", ["batch", "online"])
@given(table=tables(min_value=0))
def test_any_table_gives_a_consistent_map(simd, algorithm, table):
    width = table.shape[1]
    table = np.vstack([table, np.eye(2, width, dtype=table.dtype)])  # two distinct profiles
    som = it.KLSOM(2, algorithm=algorithm, max_iter=5, random_state=0).fit(table)
    assert_array_equal(som.predict(table), som.labels_)
    assert (som.cluster_centers_ > 0).all()
    assert som.cluster_centers_.sum(axis=1) == pytest.approx(1)
    assert 0 <= som.inertia_ < np.inf


OVERSIZED = """
import resource
import numpy as np, infotide as it
from infotide import cluster

def ones(*shape):
    return np.broadcast_to(np.float64(1), shape)

long = np.broadcast_to(np.int8(1), 10**10)
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
for call in [
    lambda: it.mutual_info(long, long),
    lambda: it.entropy_variation(long, long),
    lambda: it.pairwise_mutual_info(long[:, None]),
    lambda: it.pairwise_mutual_info(ones(20, 70_000)),
    lambda: it.pairwise_divergence(ones(70_000, 20)),
    lambda: it.KLSOM(65_537).fit(ones(10**6, 20)),
    lambda: it.KLSOM(2).fit(ones(20, 10**6 + 1)),
    lambda: it.TemporalMI().fit(ones(100, 5_001), times=range(5_001)),
    lambda: it.MINetwork().fit(ones(10**7, 1000)),
    lambda: cluster.scan_k(np.eye(300), [257]),
    lambda: cluster.pearson_linkage(np.random.default_rng(0).random((15_001, 3)), 2),
    lambda: cluster.compare_partitions(range(5_001), range(5_001)),
]:
    try:
        call()
    except (ValueError, MemoryError) as error:
        print(error)
"""


@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="the sanitizer reserves terabytes")
def test_sizes_past_a_limit_are_refused_within_a_gigabyte():
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    printed = subprocess.check_output([sys.executable, "-c", OVERSIZED], env=environment, text=True)
    limits = 3 * ["50,000,000"] + 2 * ["39.2 GB"]
    limits += ["65,536", "1,000,000", "5,000", "1,000,000", "256", "15,000", "5,000"]
    for message, limit in zip(printed.splitlines(), limits, strict=True):
        assert limit in message
