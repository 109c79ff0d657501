import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import (
    check_no_attributes_set_in_init,
    check_parameters_default_constructible,
)

from infotide import TemporalMI, TemporalPatterns, pairwise_mutual_info

TIMES = np.arange(0, 48, 3.0)
both = pytest.mark.parametrize("estimator", [TemporalMI, TemporalPatterns])


@pytest.fixture
def ratios(rng):
    logs = np.cos(2 * np.pi * (TIMES / 24 + rng.random((400, 1))))
    return 2 ** rng.normal(logs, 0.3)


def test_matrices_match_the_pairwise_functions(ratios, rng):
    ratios[rng.random(ratios.shape) < 0.1] = np.nan
    model = TemporalMI().fit(ratios, times=TIMES)
    assert not model.centered_
    assert_allclose(model.mi_, pairwise_mutual_info(ratios))
    assert_allclose(model.correlation_, pd.DataFrame(ratios).corr(), atol=1e-12)
    assert_allclose(model.lags_, TIMES[1:])
    assert_allclose(model.lag_mi_, [np.diagonal(model.mi_, k).mean() for k in range(1, 16)])


def test_ratios_to_the_first_sample_leave_it_no_correlation_and_no_blame(ratios):
    ratios[:, 0] = 1
    model = TemporalMI().fit(ratios, times=TIMES)
    assert np.isnan(model.correlation_[0]).all()
    assert np.isfinite(model.lag_correlation_[:-1]).all()
    assert not len(model.outlier_samples_)


def test_gene_level_and_silent_genes_are_taken_out_of_abundances(ratios, rng):
    plain = TemporalMI().fit(ratios * rng.lognormal(5, 2, (400, 1)), times=TIMES)
    other = np.vstack([ratios * rng.lognormal(3, 3, (400, 1)), np.zeros((300, 16))])
    assert plain.centered_
    assert_allclose(TemporalMI().fit(other, times=TIMES).lag_mi_, plain.lag_mi_, atol=1e-3)


def test_column_order_and_time_origin_change_nothing(ratios, rng):
    order = rng.permutation(16)
    model = TemporalMI().fit(ratios, times=TIMES)
    shuffled = TemporalMI().fit(ratios[:, order], times=TIMES[order] - 100)
    assert_allclose(shuffled.mi_, model.mi_[np.ix_(order, order)], atol=1e-9)
    assert_allclose(shuffled.lag_mi_, model.lag_mi_, atol=1e-9)
    assert shuffled.period_ == pytest.approx(model.period_)


def test_replicates_add_no_lag_and_irregular_lags_are_pooled(ratios, rng):
    assert_allclose(TemporalMI().fit(ratios, times=np.arange(16) // 4).lags_, [1, 2, 3])
    lags = TemporalMI().fit(ratios, times=rng.random(16)).lags_
    assert len(lags) == 16
    assert (np.diff(lags) > 0).all()


def test_an_outlier_gene_is_named_with_its_true_influence(ratios):
    ratios[7, 2] = 60
    table = pd.DataFrame(ratios).rename(index="g{}".format, columns="t{}".format)
    model = TemporalMI().fit(table, times=pd.Series(TIMES, table.columns)[::-1])
    assert list(model.outliers_) == ["g7"]
    change = (table.corr() - table.drop("g7").corr())["t2"].abs().max()
    assert model.influence_["g7"] == pytest.approx(change, rel=0.05)
    assert list(model.mi_.index) == list(table.columns)
    assert_array_equal(model.times_, TIMES)


@pytest.mark.parametrize("level_spread", [0, 2])
def test_a_scrambled_array_is_named(ratios, rng, level_spread):
    X = ratios * rng.lognormal(0, level_spread, (400, 1))
    assert not len(TemporalMI().fit(X, times=TIMES).outlier_samples_)
    X[:, 5] = rng.permutation(X[:, 5])
    assert list(TemporalMI().fit(X, times=TIMES).outlier_samples_) == [5]


@both
def test_an_empty_array_and_an_empty_gene_are_passed_over(estimator, ratios):
    ratios[:, 4] = ratios[9] = np.nan
    assert estimator().fit(ratios, times=TIMES).period_ == pytest.approx(24, rel=0.03)


@both
@pytest.mark.parametrize("form", [np.asfortranarray, sparse.csr_array, lambda X: X.astype(">i4")])
def test_the_form_of_the_input_changes_nothing(estimator, form, ratios):
    counts = np.round(ratios * 3)
    counts.flags.writeable = False
    model = pickle.loads(pickle.dumps(clone(estimator()).fit(form(counts), times=TIMES)))
    assert model.period_ == estimator().fit(counts, times=TIMES).period_ > 0


@both
@pytest.mark.parametrize(
    ("X", "times", "message"),
    [
        (pd.DataFrame([[1, -2.0]], index=["a"]), None, r"-2 in row 0 \('a'\).*2\*\*X"),
        ([[1, np.inf]], None, "inf in row 0"),
        (np.ones((0, 3)), None, "at least one gene"),
        (np.eye(5), [0, 1], "5 columns"),
        (np.eye(2), [0, np.nan], "finite time"),
        (np.eye(2), ["0h", "1h"], "plain numbers"),
        (np.eye(5), [3] * 5, "one time point|too short"),
    ],
)
def test_bad_input_names_its_cause(estimator, X, times, message):
    with pytest.raises(ValueError, match=message):
        estimator().fit(X, times=times)


@both
def test_times_in_place_of_y_are_not_dropped_silently(estimator, ratios):
    with pytest.raises(ValueError, match="times=times"):
        estimator().fit(ratios, TIMES)


@pytest.mark.parametrize(("shape", "message"), [((30, 9), "genes that vary"), ((3, 5001), "limit")])
def test_a_constant_or_transposed_table_is_refused(shape, message):
    with pytest.raises(ValueError, match=message):
        TemporalMI().fit(np.ones(shape))


@both
def test_estimators_follow_scikit_learns_conventions(estimator):
    check_no_attributes_set_in_init(estimator.__name__, estimator())
    check_parameters_default_constructible(estimator.__name__, estimator())
    assert get_tags(estimator()).input_tags.allow_nan
