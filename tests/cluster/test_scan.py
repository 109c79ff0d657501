import numpy as np
import pandas as pd
import pytest

from benchmarks.choice_of_k import error
from infotide.cluster import KLSOM, scan_k
from infotide.data import prepare, read_design


def counts(rng, sizes=(150, 60, 30, 20), n_times=10):
    shapes = rng.lognormal(0, 0.7, (len(sizes), n_times))
    return rng.poisson(200 * np.repeat(shapes, sizes, axis=0)).astype(float)


def test_suggestion_is_within_one_of_the_planted_number():
    assert sum(abs(error(seed, mean_size=60)) <= 1 for seed in range(2000, 2005)) >= 4


def test_table_describes_the_map_that_each_k_gives(rng):
    X = counts(rng)
    scan = scan_k(X, range(2, 9), random_state=0)
    assert (scan.suggested, scan.structured) == (4, True)
    assert "4 groups" in scan.note
    assert scan.table.index.tolist() == list(range(2, 9))
    assert scan.table["divergence"].is_monotonic_decreasing
    row = scan.table.loc[4]
    assert row["divergence"] == pytest.approx(KLSOM(4, random_state=0).fit(X).inertia_ / len(X))
    assert (row["smallest"], row["stability"]) == (20, 1)
    assert scan.table["silhouette"].idxmax() == 4


def test_gaps_zeros_and_empty_rows_leave_the_suggestion(rng):
    X = counts(rng)
    X[:150, 0] = 0
    X[rng.random(X.shape) < 0.05] = np.nan
    X = np.vstack([X, np.zeros(10), np.full(10, np.nan)])
    assert scan_k(X, range(2, 9), random_state=0).suggested == 4


@pytest.mark.parametrize("shape", [(60, 6), (600, 3), (600, 12), (200, 40)])
def test_noise_has_no_structure_even_on_unequal_arrays(rng, shape):
    X = rng.lognormal(rng.normal(0, 0.3, shape[1]), rng.uniform(0.2, 0.4, shape[1]), shape)
    scan = scan_k(X, random_state=0)
    assert (scan.structured, scan.suggested) == (False, 2)
    assert "shuffled" in scan.note


def test_a_real_course_is_a_continuum_until_it_is_shuffled(data_dir, rng):
    path = data_dir / "eisen/eisen.tsv"
    X = prepare(path, read_design(path, columns="alpha_*"), scale="log2").profiles
    scan = scan_k(X, random_state=0)
    assert scan.structured
    assert 6 <= scan.suggested <= 16
    assert "shade" in scan.note
    assert not scan_k(rng.permuted(X, axis=1), random_state=0).structured


def test_smallest_counts_genes_beyond_the_sample(rng):
    scan = scan_k(counts(rng, (11_000, 1_000), 4), [2], random_state=0)
    assert scan.table.loc[2, "smallest"] == 1_000


def test_threads_change_nothing(rng):
    X = rng.lognormal(size=(3000, 8))
    one, other = (scan_k(X, range(2, 8), n_jobs=n_jobs, random_state=1) for n_jobs in (1, 3))
    pd.testing.assert_frame_equal(one.table, other.table, check_exact=True)


def test_few_distinct_profiles_end_the_scan():
    scan = scan_k(np.repeat([[9, 3, 1], [1, 3, 9], [1, 9, 1]], 20, axis=0), random_state=0)
    assert (scan.table.index.tolist(), scan.suggested) == ([2, 3], 3)
    assert scan_k([[1, 2], [2, 1]], random_state=0).suggested == 2


@pytest.mark.parametrize(
    ("X", "ks", "message"),
    [
        ([[1, 2], [2, 4], [0, 0]], None, "1 distinct"),
        ([[1], [2]], None, "two time points"),
        ([[1, 2], [2, -1]], None, "row 1"),
        ([[1, 2], [2, 1]], 5, "values of k"),
        ([[1, 2], [2, 1]], range(2, 10**12), "from 2 to 256"),
    ],
)
def test_bad_input_names_the_cause(X, ks, message):
    with pytest.raises(ValueError, match=message):
        scan_k(X, ks)
