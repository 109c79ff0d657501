import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from benchmarks.time_structure import NOISES, false_discovery_shares
from infotide import TemporalPatterns

TIMES = np.arange(0, 48, 3.0)


@pytest.fixture
def planted(rng):
    """Fifty genes each that peak at 6 h, fall and rise, then 350 that do nothing."""
    logs = rng.normal(0, 0.15, (500, 16))
    logs[:50] += 1.5 * np.cos(2 * np.pi * (TIMES - 6) / 24)
    logs[50:100] += 2 * np.exp(-TIMES / 8)
    logs[100:150] -= 2 * np.exp(-TIMES / 8)
    return pd.DataFrame(2**logs * rng.lognormal(4, 1, (500, 1))).rename(index="g{}".format)


@pytest.mark.parametrize("missing", [0, 0.08])
def test_planted_patterns_and_their_sizes_are_recovered(planted, rng, missing):
    planted = planted.mask((rng.random(planted.shape) < missing) & (TIMES > 0))
    model = TemporalPatterns().fit(planted, times=TIMES)
    truth = np.repeat(["periodic", "descending", "stationary"], [50, 100, 350])
    assert (model.labels_ == truth).mean() > 0.97
    assert model.labels_.index.equals(planted.index)
    table = model.table_
    assert_allclose(table[:50][["amplitude", "phase"]].median(), [1.5, 6], rtol=0.03)
    assert table["response"][50:100].median() == pytest.approx(2, rel=0.05)
    assert table["sign"][50:150].tolist() == [1] * 50 + [-1] * 50


def test_one_gene_gets_the_f_test_less_a_degree_of_freedom_for_the_choice_of_shape(rng):
    fading = np.exp(-TIMES / 22.5)
    logs = rng.normal(0, 0.3, 16) + 0.6 * np.sin(2 * np.pi * TIMES / 24) + 9 * fading
    logs[3] = np.nan
    row = TemporalPatterns(24).fit(2 ** logs[None], times=TIMES).table_.iloc[0]
    angle = 2 * np.pi * TIMES / 24
    design = np.delete(np.column_stack([angle**0, fading, np.cos(angle), np.sin(angle)]), 3, 0)
    reduced, full = (np.linalg.lstsq(design[:, :n], np.delete(logs, 3))[1][0] for n in (2, 4))
    assert row["periodic_p"] == pytest.approx(stats.f.sf((reduced - full) / 2 / (full / 10), 2, 10))


def test_a_pulse_after_an_untreated_sample_is_a_fading_response(rng):
    minutes = np.repeat([0, 15, 30, 60, 120, 180], 3)
    logs = rng.normal(0, 0.2, (300, 18))
    logs[:100] += np.repeat([0, 1, 2, 1, 0.2, 0], 3)
    table = TemporalPatterns(None).fit(2**logs, times=minutes).table_[:100]
    assert set(table["pattern"]) == {"descending"}
    assert table["response_time"].median() == pytest.approx(30)


def test_a_damped_cycle_is_periodic(rng):
    logs = rng.normal(0, 0.15, (500, 16))
    logs[:100] += 2 * np.cos(2 * np.pi * (TIMES / 24 + rng.random((100, 1)))) * np.exp(-TIMES / 20)
    assert set(TemporalPatterns(24).fit_predict(2**logs, times=TIMES)[:100]) == {"periodic"}


@pytest.mark.parametrize("noise", NOISES)
def test_the_false_discovery_rate_holds(noise):
    shares = np.mean([false_discovery_shares(noise, 18, seed) for seed in range(6)], axis=0)
    assert shares.max() < 0.06


def test_with_no_period_no_gene_is_periodic(planted):
    model = TemporalPatterns(period=None)
    assert "periodic" not in set(model.fit_predict(planted, times=TIMES))
    assert model.table_[["periodic_q", "amplitude", "phase"]].isna().all(axis=None)


def test_one_cycle_needs_its_period_given(rng):
    times = rng.permutation(np.repeat(np.arange(0, 24, 4.0), 3))
    logs = rng.normal(0, 0.2, (300, 18))
    logs[:60] += np.cos(2 * np.pi * (times / 24 + rng.random((60, 1))))
    with pytest.warns(UserWarning, match="too short"):
        assert "periodic" not in TemporalPatterns().fit_predict(2**logs, times=times)
    assert (TemporalPatterns(24).fit_predict(2**logs, times=times)[:60] == "periodic").all()


def test_silent_flat_and_unmeasured_genes_are_stationary(planted):
    planted.iloc[0], planted.iloc[1], planted.iloc[2, 3:] = 0, 7.7, np.nan
    table = TemporalPatterns(24).fit(planted, times=TIMES).table_[:3]
    assert set(table["pattern"]) == {"stationary"}
    assert_allclose(table["periodic_q"], [1, 1, np.nan])


@pytest.mark.parametrize(
    ("settings", "times", "message"),
    [
        ({}, [0, 1, 2], "too short to tell patterns"),
        ({"period": 3}, [0, 1, 2, 3], "too short to tell a cycle"),
        ({"period": 2}, range(8), "cannot show a period of 2"),
        ({"period": -1}, range(8), "positive number"),
        ({"fdr": 5}, range(8), "between 0 and 1"),
    ],
)
def test_what_cannot_be_told_is_refused(rng, settings, times, message):
    with pytest.raises(ValueError, match=message):
        TemporalPatterns(**settings).fit(rng.random((30, len(times))), times=times)


def test_lone_spikes_of_heavy_tailed_noise_are_not_responses(rng):
    tables = 2 ** (0.3 * rng.standard_t(3, (20, 2000, 12)))
    assert sum((TemporalPatterns(6).fit_predict(X) != "stationary").any() for X in tables) <= 3
