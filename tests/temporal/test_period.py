import numpy as np
import pandas as pd
import pytest

from benchmarks.courses import aperiodic_course, periodic_course
from benchmarks.poster import read_experiment
from infotide import TemporalMI


def cycling(rng, times, period, wave=np.cos, n_genes=600):
    logs = rng.normal(0, 0.3, (n_genes, len(times)))
    logs[::3] += wave(2 * np.pi * (times / period + rng.random((len(logs[::3]), 1))))
    return 2**logs


def test_simulated_periods_are_found_and_never_halved():
    courses = [periodic_course(seed) for seed in range(5000, 5036)]
    clear = [c for c in courses if c[3]["share"] >= 0.1 and c[3]["noise"] <= 0.5]
    ratios = np.array([(TemporalMI().fit(X, times=t).period_ or 0) / p for X, t, p, _ in clear])
    assert np.mean(abs(ratios - 1) < 0.1) >= 0.9
    assert not any(abs(ratios - 0.5) < 0.1)


@pytest.mark.parametrize("kind", ["noise", "walk", "decay"])
def test_courses_without_a_cycle_have_no_period(kind):
    for seed in range(5000, 5002):
        X, times = aperiodic_course(kind, seed)
        model = TemporalMI().fit(X, times=times)
        assert model.period_ is None
        assert model.period_interval_ is None


@pytest.mark.parametrize(("n_times", "cycles"), [(12, 1.5), (12, 4), (50, 1.5), (104, 5)])
def test_the_corners_of_the_range(rng, n_times, cycles):
    times = np.arange(n_times) * 2.0
    period = 2 * n_times / cycles
    model = TemporalMI().fit(cycling(rng, times, period), times=times)
    assert model.period_ == pytest.approx(period, rel=0.03)
    low, high = model.period_interval_
    assert 0.9 * period < low < model.period_ < high < 1.1 * period


@pytest.mark.parametrize("seed", range(3))
def test_ten_cycling_genes_among_fading_ones_are_enough(seed):
    rng, times = np.random.default_rng(seed), np.arange(14.0)
    logs = rng.normal(0, 0.25, (300, 14))
    logs[:100] += rng.normal(0, 2, (100, 1)) * np.exp(-times / rng.uniform(1, 5, (100, 1)))
    assert TemporalMI().fit(2**logs).period_ is None
    logs[-10:] += np.cos(2 * np.pi * (times / 8 + rng.random((10, 1))))
    assert TemporalMI().fit(2**logs).period_ == pytest.approx(8, rel=0.1)


def test_genes_that_all_move_in_step(rng):
    times, noise = np.arange(16.0), rng.normal(0, 0.3, (200, 16))
    assert TemporalMI().fit(2 ** (np.cos(times) + noise)).period_ == pytest.approx(6.28, rel=0.03)
    for shifts in (3 * np.exp(-times / 4), rng.normal(size=16)):
        assert TemporalMI().fit(2 ** (shifts + noise)).period_ is None


@pytest.mark.parametrize(("n_times", "cycles", "share"), [(16, 4, 0.3), (13, 1.5, 1), (50, 1.7, 1)])
def test_sharp_bursts_of_one_phase(rng, n_times, cycles, share):
    times, logs = np.arange(n_times), rng.normal(0, 0.1, (600, n_times))
    period = times[-1] / cycles
    logs[: int(600 * share)] += np.exp(1.5 * np.sin(2 * np.pi * times / period)) / 2
    model = TemporalMI().fit(2**logs)
    assert model.period_ == pytest.approx(period, rel=0.05)
    assert model.period_interval_[0] < period < model.period_interval_[1]


@pytest.mark.parametrize("shape", [lambda t: t * np.exp(-t), lambda t: np.tanh(t - 10)])
def test_a_precise_mean_with_one_turn_is_no_cycle(rng, shape):
    logs = 3 * shape(np.arange(30.0)) + rng.normal(0, 0.02, (500, 30))
    assert TemporalMI().fit(2**logs).period_ is None


def test_an_empty_array_changes_nothing(rng):
    X = cycling(rng, np.arange(16.0), 7)
    padded = np.column_stack([X, np.full(len(X), np.nan)])
    assert TemporalMI().fit(padded).period_ == TemporalMI().fit(X).period_


def test_a_strong_overtone_does_not_halve_the_period(rng):
    times = np.arange(30.0)
    X = cycling(rng, times, 12, lambda angle: 0.6 * np.cos(angle) + np.cos(2 * angle))
    assert TemporalMI().fit(X, times=times).period_ == pytest.approx(12, rel=0.03)


def test_a_noiseless_cycle_and_a_noiseless_decay(rng):
    times, sizes = np.arange(18.0), rng.normal(size=(200, 1))
    cycle, decay = np.cos(2 * np.pi * times / 8 + 3 * sizes), sizes * np.exp(-times / 4)
    assert TemporalMI().fit(2**cycle).period_ == pytest.approx(8, rel=0.02)
    assert TemporalMI().fit(2**decay).period_ is None


def test_a_single_cycle_is_not_evidence_of_a_period(rng):
    times = np.arange(0, 24, 2.0)
    assert TemporalMI().fit(cycling(rng, times, 24), times=times).period_ is None


def test_too_little_data_says_so(rng):
    times = np.repeat(np.arange(0, 24, 4.0), 3)
    assert "too short" in TemporalMI().fit(cycling(rng, times, 24), times=times).period_note_
    assert "Too few genes" in TemporalMI().fit(rng.random((5, 12))).period_note_


@pytest.mark.parametrize(
    ("prefix", "low", "high"), [("alpha", 56, 70), ("cdc15_", 105, 125), ("cdc28_", 80, 95)]
)
def test_spellmans_cell_cycles(data_dir, prefix, low, high):
    X, times = read_experiment(data_dir / "spellman/combined.txt", prefix)
    assert low < TemporalMI().fit(X, times=times).period_ < high


def test_the_serum_response_has_no_period(data_dir):
    X = pd.read_csv(data_dir / "iyer/iyer.tsv", sep="\t", index_col=0)
    hours = [0, 0.25, 0.5, 1, 2, 4, 6, 8, 12, 16, 20, 24]
    assert TemporalMI().fit(X, times=hours).period_ is None
