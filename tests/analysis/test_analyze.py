import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy
from sklearn.metrics import adjusted_rand_score

from infotide import analyze, read_table
from infotide.data import simulate

COUNTS, TRUTH = simulate(800, kind="counts", n_replicates=2)


@pytest.fixture(scope="module")
def result():
    return analyze(COUNTS, n_clusters=6)


def agreement(one, other):
    both = one.notna() & other.notna()
    return adjusted_rand_score(one[both], other[both])


def test_what_was_planted_is_found(result):
    genes = result.genes
    assert genes.index.equals(COUNTS.index)
    assert genes["cluster"].notna().equals(genes["status"] == "kept")
    assert agreement(genes["cluster"], TRUTH["cluster"]) > 0.9
    assert (genes["pattern"] == TRUTH["pattern"]).mean() > 0.93
    assert result.period == pytest.approx(63, rel=0.05)
    assert result.clusters[["stability", "replicate_agreement"]].min(axis=None) > 0.6
    assert result.clustering.evaluation["baseline"]["p_value"] < 1e-6


def test_divergence_is_from_the_own_centre(result):
    kept = result.genes.dropna(subset="cluster")
    expected = entropy(result.prepared.profiles, result.centers.loc[kept["cluster"]], axis=1)
    np.testing.assert_allclose(kept["divergence"].to_numpy(float), expected, atol=1e-10)


def test_fold_changes_are_as_measured_and_centres_as_equalised():
    shapes = np.repeat([[1.0, 64, 8], [64, 1, 8]], 5, axis=0) * np.arange(1, 11)[:, None]
    result = analyze(pd.DataFrame(shapes), "linear", n_clusters=2)
    folds, centers = result.tables()["fold_changes"], np.log2(result.centers)
    np.testing.assert_allclose(folds.max(axis=1) - folds.min(axis=1), 6)
    assert (centers.max(axis=1) - centers.min(axis=1) < 4).all()
    assert "--equalize 0.35" in str(result)


def test_without_k_a_scan_finds_the_planted_number():
    result = analyze(COUNTS)
    assert abs(len(result.centers) - 6) <= 1
    assert len(result.centers) in result.clustering.scan.index


def test_the_order_of_columns_changes_nothing(result):
    assert analyze(COUNTS.iloc[:, ::-1], n_clusters=6).genes.equals(result.genes)


def test_merging_and_splitting_leave_other_genes_together(result):
    before = result.genes["cluster"]
    merged, split = result.merge([1, 2]), result.split(3)
    assert (len(merged.centers), len(split.centers)) == (5, 7)
    assert agreement(merged.genes["cluster"], before.replace(2, 1)) == 1
    assert agreement(split.genes["cluster"], before.mask(before == 3)) == 1
    assert split.genes["cluster"][before == 3].nunique() == 2
    with pytest.raises(ValueError, match="6"):
        result.merge([0, 6])


def test_a_new_table_is_assigned_to_saved_centres(tmp_path):
    first = analyze(COUNTS, n_clusters=6, equalize=1)
    first.write(tmp_path, figures=None)
    renamed = COUNTS.rename(columns=lambda name: name[1:].replace("_", "min_"))
    again = analyze(renamed, centers=tmp_path / "centers.tsv")
    assert again.genes["cluster"].equals(first.genes["cluster"])
    np.testing.assert_allclose(again.centers, first.centers)
    with pytest.raises(ValueError, match="same times"):
        analyze(COUNTS.iloc[:, 2:], centers=tmp_path / "centers.tsv")
    with pytest.raises(ValueError, match="numbered from 0"):
        analyze(COUNTS, centers=first.centers.iloc[1:])


def test_genes_that_switch_cluster_between_conditions(rng):
    table, truth = simulate(600, kind="abundances", periodic=0.6, descending=0.4, noise=0.05)
    mutant = table * rng.lognormal(0, 0.05, table.shape)
    mutant.iloc[:60] = mutant.iloc[60:120].to_numpy()
    switched = np.zeros(600, bool)
    switched[:60] = truth["cluster"].to_numpy()[:60] != truth["cluster"].to_numpy()[60:120]
    both = pd.concat([table.add_prefix("wt_"), mutant.add_prefix("ko_")], axis=1)

    within = analyze(both, "linear", n_clusters=6, conditions="within")
    assert within.centers.shape == (6, 18)
    assert within.tables()["prepared"]["condition"].tolist() == ["ko"] * 600 + ["wt"] * 600
    assert (within.genes["switches"] == switched).mean() > 0.99
    joint = analyze(both, "linear", n_clusters=6)
    assert joint.centers.shape == (6, 36)
    assert {"pattern_wt", "pattern_ko"} <= set(joint.genes)
    assert joint.mutual_information.notna().sum().eq(18).all()


def test_gene_sets_are_matched_by_symbol_in_any_case():
    table = COUNTS.assign(symbol=[f"Sym{i}" for i in range(len(COUNTS))])
    planted = table["symbol"][TRUTH["cluster"] == 0].str.upper()
    sets = {"planted": planted, "random": table["symbol"][:100]}
    result = analyze(table, n_clusters=6, gene_sets=sets)
    assert set(result.enrichment.query("q_value < 1e-3")["gene_set"]) == {"planted"}
    assert result.genes["symbol"].equals(table["symbol"])
    with pytest.raises(ValueError, match="same kind of id"):
        analyze(COUNTS, gene_sets={"other": ["x"]})


def test_repeated_ids_are_kept_unless_merging_is_chosen():
    table = COUNTS.rename(index={"gene2": "gene1"})
    assert len(analyze(table, n_clusters=3).genes) == 800
    merged = analyze(table, n_clusters=3, repeated_ids="sum")
    assert merged.genes["n_rows"].tolist() == [2] + [1] * 798


def test_a_short_course_says_so():
    result = analyze(COUNTS[["t0_r1", "t28_r1"]], n_clusters=2)
    assert result.period is None
    assert result.genes["pattern"].isna().all()
    assert "too short" in str(result)


def test_one_entrained_day_has_a_period_of_24_hours():
    table, truth = simulate(300, range(0, 24, 4), period=24, descending=0, n_replicates=3)
    result = analyze(table.rename(columns=lambda name: f"Z{name}"), "linear", n_clusters=4)
    assert result.period == 24
    assert (result.genes["pattern"] == truth["pattern"]).mean() > 0.95


def test_a_failed_time_point_is_a_gap():
    table, truth = simulate(400, kind="abundances", periodic=0.6, descending=0.4)
    genes = analyze(table.assign(t35=0.0), "linear", n_clusters=6).genes
    assert agreement(genes["cluster"], truth["cluster"]) > 0.9
    assert (genes["pattern"] == truth["pattern"]).mean() > 0.95


def test_gaps_and_zeros(rng):
    table = COUNTS.mask(rng.random(COUNTS.shape) < 0.2)
    table.iloc[0], table.iloc[1] = 0, np.nan
    genes = analyze(table, n_clusters=6).genes
    assert genes["status"].tolist()[:2] == ["zero", "missing"]
    assert agreement(genes["cluster"], TRUTH["cluster"]) > 0.85


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (COUNTS, {"n_clusters": 700}, "700 clusters"),
        (COUNTS.iloc[:1], {}, "0 of 1 genes"),
        (COUNTS, {"period": -1}, "period"),
        (COUNTS, {"layer": "x"}, "AnnData"),
        (COUNTS, {"centers": COUNTS, "n_clusters": 2}, "Leave out -k"),
    ],
)
def test_bad_settings_are_named(table, options, cause):
    with pytest.raises(ValueError, match=cause):
        analyze(table, **options)


def test_an_unknown_argument_is_refused_before_reading():
    with pytest.raises(TypeError, match="n_clusters"):
        analyze("absent.tsv", k=3)


@pytest.mark.parametrize("name", ["fission", "mouse-liver"])
def test_real_counts_give_no_silent_cluster_and_ignore_library_size(data_dir, name):
    counts = read_table(data_dir / name / "counts.tsv.gz")
    clusters = analyze(counts, n_clusters=9).genes["cluster"]
    assert counts.mean(axis=1).groupby(clusters).median().min() > 20
    counts.iloc[:, 4] *= 5
    assert agreement(analyze(counts, n_clusters=9).genes["cluster"], clusters) > 0.9
