import functools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special, stats
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import mutual_info_score

import infotide as it
from benchmarks import known_information as known
from benchmarks.information_accuracy import errors


@functools.cache
def box_bias(n, n_parts):
    k = np.arange(1, n + 1)
    mean = n_parts * stats.binom.pmf(k, n, 1 / n_parts) @ (k * special.digamma(k))
    return mean - n * special.digamma(n) + n * np.log(n_parts)


def tree_levels(u, v):
    """Each level's variation and its variance under independence, by the plain recursion."""
    max_depth = min(len(u).bit_length(), 16)
    variation, variance = np.zeros((2, max_depth))

    def visit(points, on_x, on_y, level):
        if len(points) < 2 or level == max_depth:
            return
        halves = [
            [half for bit in (0, 1) if len(half := side[codes[side] >> (15 - level) & 1 == bit])]
            for side, codes in [(on_x, u), (on_y, v)]
        ]
        psi, total = special.digamma, 0
        for xs in halves[0]:
            for ys in halves[1]:
                inside = points[np.isin(points, xs) & np.isin(points, ys)]
                if n := len(inside):
                    log_share = psi(len(xs)) - psi(len(on_x)) + psi(len(ys)) - psi(len(on_y))
                    total += n * (psi(n) - psi(len(points)) - log_share)
                visit(inside, xs, ys, level + 1)
        n_parts, weight = len(halves[0]) * len(halves[1]), 1.5 if len(points) < 8 else 1
        variation[level] += weight * (total - box_bias(len(points), n_parts))
        variance[level] += weight**2 * (n_parts - 1) / 2

    visit(*[np.arange(len(u))] * 3, 0)
    return variation, variance


def oracle(x, y):
    """The estimator as the manual states it."""
    n = len(x)
    plans = [(32, 1, 3, 9), (128, 2.5, 3, 9), (512, 4, 2, 9), (8192, 4, 1, 3)]
    _, z, quiet, n_trees = next(plan for plan in plans if n < plan[0])
    quantiles = special.ndtri((np.arange(n) + 0.5) / n)
    scores = [
        pd.Series(quantiles[np.argsort(np.argsort(w))]).groupby(w).transform("mean") for w in (x, y)
    ]
    r = scores[0] @ scores[1] / (quantiles @ quantiles)
    nats = -0.5 * np.log(1 - r**2) - 0.5 / (n - 1)

    u, v = (((stats.rankdata(w) - 0.5) * 65536 / n).astype(int) for w in (x, y))
    depth = (n.bit_length() - 1) // 2
    variation, variance = (top[:depth] for top in tree_levels(u, v))
    excess = variation.cumsum() + variation / 2 - n * nats
    if nats > 0.3 * depth or (excess > z * np.sqrt(variance.cumsum())).any():
        shifts = np.ndindex(3, 3) if n_trees == 9 else [(k, k) for k in range(n_trees)]
        trees = [tree_levels((u + a * 0x5555) % 65536, (v + b * 0x5555) % 65536) for a, b in shifts]
        variation, variance = np.mean(trees, axis=0)
        n_levels = quiet
        for level in np.flatnonzero(variation > 3 * np.sqrt(variance) + 1e-9):
            if level < max(depth, n_levels):
                n_levels = level + 1 + quiet
        nats = max(nats, variation[:n_levels].sum() / n)
    return np.clip(nats * (1 + 2 / n), 0, min(entropy(x), entropy(y)))


def entropy(values):
    return stats.entropy(np.unique(values, return_counts=True)[1])


@functools.cache
def oracle_cases():
    shapes = [known.ring(0.05), known.gaussian(0.7), known.zero_inflated(0.9, 0.4, False)]
    shapes += [known.curve(np.square, 0.01), known.curve(np.positive, 0.05)]
    rng = np.random.default_rng(1)
    pairs = [shape.draw(rng, n) for n in (13, 37, 131) for shape in shapes]
    pairs += [np.round(shapes[0].draw(rng, 1027), 2), np.round(shapes[3].draw(rng, 64), 1)]
    return [(x, y, oracle(x, y)) for x, y in pairs]


def test_follows_the_plain_recursion(simd):
    for x, y, expected in oracle_cases():
        # Normal scores are rounded to 1/512 in the kernel.
        assert it.mutual_info(x, y) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(("n", "repeats"), [(18, 10), (200, 10), (2500, 2)])
def test_is_as_accurate_as_nearest_neighbours(n, repeats):
    ours, peer = errors(known.tuning_suite(), n, repeats, ["quadtree", "scikit-learn"]).mean()
    assert ours < peer


@pytest.mark.parametrize("shape", [known.gaussian(0.9), known.ring(0.1), known.counts(5, 2)])
def test_converges_on_the_truth(shape, simd, rng):
    assert it.mutual_info(*shape.draw(rng, 100_003)) == pytest.approx(shape.mutual_info, abs=0.012)


def test_a_line_thinner_than_the_top_levels_is_measured(rng):
    truth, draw = known.curve(np.positive, 0.03)
    found = [it.mutual_info(*draw(rng, 200)) for _ in range(20)]
    assert np.mean(found) == pytest.approx(truth, abs=0.15)


def test_independent_columns_have_almost_none(rng):
    values = rng.normal(size=(1000, 40))
    for table in (values, values.round(1), values * (rng.random(values.shape) < 0.3)):
        assert it.pairwise_mutual_info(table)[np.triu_indices(40, 1)].mean() < 0.001


def test_gaps_that_follow_the_other_column_invent_nothing(rng):
    x, y = rng.normal(size=(2, 5000))
    assert it.mutual_info(x, np.where(x < 0, np.nan, y)) < 0.005


def test_a_constant_against_a_rare_label_is_exactly_zero():
    assert it.mutual_info(np.ones(2**20), np.arange(2**20) == 7) == 0


@pytest.mark.parametrize("n_labels", [2, 12, 50])
@pytest.mark.parametrize("n", [4, 60, 80_000])
def test_identical_labels_share_their_entropy(n_labels, n, rng):
    labels = rng.integers(n_labels, size=n)
    assert it.mutual_info(labels, labels) == pytest.approx(entropy(labels), abs=1e-6)


def test_large_tables_of_labels_get_the_plug_in_value(rng):
    x = rng.integers(20, size=50_000)
    y = np.where(rng.random(len(x)) < 0.5, rng.permutation(20)[x], rng.integers(20, size=len(x)))
    assert it.mutual_info(x, y) == pytest.approx(mutual_info_score(x, y), abs=0.01)


awkward = st.sampled_from([np.nan, 0.0, -0.0, 1, 2, 5e-324, 1e308, -np.inf, np.inf]) | st.floats()


@given(st.integers(0, 300).flatmap(lambda n: arrays(float, (2, n), elements=awkward)))
def test_depends_only_on_the_ranks_of_complete_rows(pair):
    value = it.mutual_info(*pair)
    x, y = pair[:, ~np.isnan(pair).any(axis=0)][:, ::-1]
    assert_array_equal(value, it.mutual_info(stats.rankdata(y), stats.rankdata(x)))
    assert np.isnan(value) if len(x) < 2 else 0 <= value <= min(entropy(x), entropy(y)) + 1e-6


def hard_columns(n, rng):
    """Columns that go deep, tie, have gaps, or spread their keys over every bit."""
    x = rng.normal(size=n)
    ladder = rng.permutation(np.resize(2.0 ** np.arange(-1074, 1000, 7), n))
    twins = np.argsort(np.argsort(x)) // 2  # as many crowded boxes as there can be
    table = np.column_stack(
        [x, np.sin(9 * x), twins, twins ^ 1, np.maximum(x, 1), ladder, 1 + 2e-16 * twins, x * 1e306]
    )
    gaps = rng.random((n, 4)) < [0.002, 0.3, 0.7, 0.98]
    return np.hstack([table, np.where(gaps, np.nan, table[:, :4])])


# Both sides of each change of plan, of depth and of table.
@pytest.mark.parametrize("n", [2, 3, 4, 15, 16, 25, 32, 127, 128, 511, 512, 2048, 4097, 8191, 8200])
@pytest.mark.parametrize("method", ["quadtree", "grid"])
def test_hard_columns_stay_symmetric_and_under_their_entropy(n, method, rng):
    table = hard_columns(n, rng)
    matrix = it.pairwise_mutual_info(table, method, Y=table[:, ::-1])[:, ::-1]
    assert_array_equal(matrix, matrix.T)
    assert_array_equal(matrix, it.pairwise_mutual_info(rng.permutation(table), method))
    present = ~np.isnan(table)
    n_complete = present.T.astype(int) @ present
    assert_array_equal(np.isnan(matrix), n_complete < 2)
    assert not (matrix < 0).any()
    assert not (matrix > np.log(np.maximum(n_complete, 1)) + 1e-6).any()


@pytest.mark.parametrize("n", [31, 255, 1030, 20_001])
def test_each_entry_is_that_of_its_complete_rows(n, simd, rng):
    x, noise = rng.normal(size=(2, n))
    table = np.column_stack([x, x**2 + noise / 9, np.round(x + noise), np.exp(20 * noise)])
    table[:, 1:3][rng.random((n, 2)) < 0.2] = np.nan
    matrix = it.pairwise_mutual_info(table)
    for i, j in np.ndindex(4, 4):
        rows = rng.permutation(table[:, [i, j]])
        assert matrix[i, j] == it.mutual_info(*rows[~np.isnan(rows).any(axis=1)].T)
    assert matrix[0, 0] == pytest.approx(np.log(n))


@pytest.mark.parametrize("method", ["quadtree", "grid"])
def test_layout_and_threads_change_nothing(method, rng):
    table = rng.poisson(rng.gamma(2, 9, (3000, 1)), (3000, 12)).astype(float)
    expected = it.pairwise_mutual_info(table, method, n_jobs=1)
    table.flags.writeable = False
    forms = [table.astype(dtype) for dtype in (int, "f4", ">f8")]
    forms += [np.asfortranarray(table), np.repeat(table, 2, 0)[::-2], sparse.csr_array(table)]
    with ThreadPoolExecutor(3) as pool:
        for result in pool.map(lambda X: it.pairwise_mutual_info(X, method, n_jobs=7), forms):
            assert_allclose(result, expected, atol=1e-12)


def test_labels_carry_through_and_out_is_filled(rng):
    table = pd.DataFrame(rng.normal(size=(50, 3)).cumsum(axis=1), columns=list("abc"))
    out = np.empty((3, 2))
    result = it.pairwise_mutual_info(table, Y=table[["c", "a"]], out=out)
    pd.testing.assert_frame_equal(result, it.pairwise_mutual_info(table)[["c", "a"]])
    assert_array_equal(out, result)


def test_the_unit_scale_is_the_gaussian_correlation(rng):
    x, y = known.gaussian(-0.6).draw(rng, 50_000)
    assert it.mutual_info(x, y, normalize=True) == pytest.approx(0.6, abs=0.01)
    assert it.mutual_info(x > 0, x < 0, normalize=True) == 1


@pytest.mark.parametrize("form", [list, pd.Categorical])
def test_text_labels_may_have_gaps(form):
    x = form(["a", "a", np.nan, "b", "b"])
    assert it.mutual_info(x, [1, 1, 1, 2, 2]) == pytest.approx(np.log(2))


def test_selects_features_that_correlation_misses(rng):
    X = rng.normal(size=(400, 70))
    y = np.where(abs(X[:, 66]) > 0.7, "far", "near")
    for table in (X, sparse.csr_array(X)):
        assert SelectKBest(it.mutual_info_scores, k=1).fit(table, y).get_support(True) == [66]


@pytest.mark.parametrize("zeros", [0, 0.7])
def test_p_values_hold_their_level(zeros, rng):
    draw = known.zero_inflated(0, zeros, False).draw
    tests = [
        it.mutual_info_test(*draw(rng, 40), n_permutations=39, random_state=rng) for _ in range(500)
    ]
    p_values = np.array([test.p_value for test in tests])
    for level in (0.05, 0.5):
        assert np.sum(p_values <= level) <= stats.binom.ppf(0.995, 500, level)


def test_p_values_find_a_ring_whichever_way_round(rng):
    x, y = known.ring(0.1).draw(rng, 150)
    assert it.mutual_info_test(x, y) == (it.mutual_info(x, y), 0.001)
    z = rng.poisson(2, 150)
    assert it.mutual_info_test(x, z) == it.mutual_info_test(z[::-1], x[::-1])


def test_boxes_hold_the_points_that_they_count(rng):
    x, y = known.ring(0.05).draw(rng, 500)
    boxes = it.quadtree_boxes(x, y)
    in_x = (boxes.x[:, :1] <= x) & (x <= boxes.x[:, 2:])
    in_y = (boxes.y[:, :1] <= y) & (y <= boxes.y[:, 2:])
    assert_array_equal(boxes.count, (in_x & in_y).sum(axis=1))
    assert boxes.x[0, 1] == pytest.approx(np.median(x))
    assert boxes.level.max() >= 4


square = np.zeros((2, 2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: it.mutual_info([1, 2], [1, 2, 3]), "2 observations and y has 3"),
        (lambda: it.mutual_info(square, square), "pairwise_mutual_info"),
        (lambda: it.mutual_info([1, 2], [1, 2], "knn"), "'quadtree', 'grid'"),
        (lambda: it.mutual_info([1, 2], [1, 2], bins=3), "method='grid'"),
        (lambda: it.mutual_info(pd.Series([1, "n/a"]), [1, 2]), "mixes numbers with text"),
        (lambda: it.mutual_info(*np.broadcast_to(0.0, (2, 10**8))), "over the limit"),
        (lambda: it.mutual_info_test([1, np.nan], [1, 2]), "1 complete"),
        (lambda: it.pairwise_mutual_info(square, "grid", bins=(2, 3)), "one number"),
        (lambda: it.pairwise_mutual_info(square, out=square), "shares memory"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_matrix_that_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match=r"GB.*MINetwork"):
        it.pairwise_mutual_info(np.broadcast_to(0.0, (10, 700_000)))
