import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import mutual_info_score

import infotide as it


def box_entropy(x, y, dx, dy):
    boxes = np.floor([(x - x.min()) / dx + 1e-9, (y - y.min()) / dy + 1e-9])
    return stats.entropy(np.unique(boxes, axis=1, return_counts=True)[1])


@pytest.mark.parametrize("n", [3, 101, 900])
def test_surfaces_are_those_of_counted_boxes(n, simd, rng):
    x, noise = rng.standard_t(2, (2, n))
    y = x + noise
    scan = it.entropy_variation(x, y)
    for i, j in np.ndindex(scan.variation.shape):
        dx, dy = scan.x_sizes[i], scan.y_sizes[j]
        coarse, fine = box_entropy(x, y, dx, dy), box_entropy(x, y, dx / 2, dy / 2)
        margins = box_entropy(x, x, dx, dx) + box_entropy(y, y, dy, dy)
        found = scan.joint_entropy[i, j], scan.variation[i, j], scan.mutual_info[i, j]
        assert_allclose(found, [coarse, np.log(4) - fine + coarse, margins - coarse], atol=1e-9)
    assert scan.variation[scan.best] == pytest.approx(scan.variation.min())
    assert it.mutual_info(y, x, "grid") == pytest.approx(scan.mutual_info[scan.best])


@pytest.mark.parametrize("bins", [1, 10, (3, 17)])
def test_given_bins_are_those_of_a_histogram(bins, rng):
    x, y = rng.normal(size=(2, 9000)).cumsum(axis=0)
    expected = mutual_info_score(None, None, contingency=np.histogram2d(x, y, bins)[0])
    assert it.mutual_info(x, y, "grid", bins=bins) == pytest.approx(expected, abs=1e-9)


def test_unit_boxes_count_labels(rng):
    x, y = rng.integers(5, size=(2, 500)).cumsum(axis=0)
    assert it.mutual_info(x, y, "grid", box_size=1) == pytest.approx(mutual_info_score(x, y))
    assert it.mutual_info(x, x, "grid", box_size=1, normalize=True) == pytest.approx(1)


def test_far_outliers_change_little(rng):
    x, y = rng.normal(size=(2, 5000)).cumsum(axis=0)
    tame = it.mutual_info(x, y, "grid")
    x[:2], y[2:4] = [-1e300, 1e300], [-1e18, 1e18]
    assert it.mutual_info(x, y, "grid") == pytest.approx(tame, abs=0.04)


@pytest.mark.parametrize("zeros", [0.6, 0.7, 0.9])
def test_shared_zeros_invent_nothing(zeros, rng):
    x, y = rng.exponential(size=(2, 4000)) * (rng.random((2, 4000)) > zeros)
    assert it.mutual_info(x, y, "grid") < 0.015
    assert it.mutual_info(x, x + y / 9, "grid") > 0.2


def test_pairs_use_their_complete_rows(rng):
    table = np.column_stack(
        [rng.normal(size=(200, 2)).cumsum(axis=1), np.full((200, 2), [1, np.nan])]
    )
    table[::5, 0] = np.nan
    matrix = it.pairwise_mutual_info(table, "grid")
    assert matrix[1, 0] == it.mutual_info(*table[~np.isnan(table[:, 0]), :2].T, "grid")
    assert_allclose(matrix[2], [0, 0, 0, np.nan])


def test_long_columns_give_the_same_on_threads(rng):
    table = rng.normal(size=(50_001, 2)).cumsum(axis=1)
    matrix, scan = it.pairwise_mutual_info(table, "grid"), it.entropy_variation(*table.T, n_jobs=1)
    assert matrix[0, 1] == matrix[1, 0] == scan.mutual_info[scan.best]
    assert matrix[0, 1] == pytest.approx(np.log(2) / 2, abs=0.03)


def test_the_posters_pair_of_arrays(data_dir):
    table = pd.read_csv(data_dir / "eisen/eisen.tsv", sep="\t").filter(like="alpha_")
    scan = it.entropy_variation(2 ** table.iloc[:, 16], 2 ** table.iloc[:, 17])
    assert 0.1 < scan.x_sizes[scan.best[0]] < 0.25
    assert 0.1 < scan.y_sizes[scan.best[1]] < 0.25
    assert scan.mutual_info[scan.best] == pytest.approx(0.09, abs=0.025)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bins": 0}, "bins is 0"),
        ({"bins": (1, 2, 3)}, "one each"),
        ({"box_size": -1.0}, "positive size"),
        ({"bins": 2, "box_size": 1}, "one of them"),
        ({}, "infinite"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        it.mutual_info([0, 1, np.inf], [0, 1, 2], "grid", **options)
