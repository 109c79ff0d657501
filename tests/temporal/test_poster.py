import pytest

from benchmarks.poster import POSTER_OUTLIERS, against_spellman, read_experiment, second_hump
from infotide import TemporalMI, TemporalPatterns


@pytest.fixture(scope="module")
def alpha(data_dir):
    return read_experiment(data_dir / "eisen/eisen.tsv", "alpha_")


@pytest.fixture(scope="module", params=["quadtree", "grid"])
def model(alpha, request):
    return TemporalMI(request.param).fit(alpha[0], times=alpha[1])


@pytest.fixture(scope="module")
def patterns(alpha):
    return TemporalPatterns().fit(alpha[0], times=alpha[1])


def test_the_period_and_the_second_hump_are_near_63_minutes(model):
    assert 56 <= model.period_ <= 70
    assert 56 <= second_hump(model) <= 70


def test_the_first_array_keeps_its_information_where_its_correlation_is_gone(model):
    assert model.correlation_.iloc[0, 4:13].max() < 0.07
    assert model.mi_.iloc[0, 4:13].min() > 0.05


def test_the_highest_outliers_are_found_and_descend(model, patterns):
    for row in POSTER_OUTLIERS:
        assert patterns.labels_.index[row - 1] in model.outliers_
        assert patterns.labels_.iloc[row - 1] == "descending"


def test_periodic_calls_agree_with_spellmans_list(data_dir, patterns):
    auroc, n_calls, precision = against_spellman(data_dir, patterns.table_)
    assert auroc >= 0.85
    assert n_calls > 158
    assert precision >= 0.8
