import numpy as np
import pandas as pd
import pytest

from infotide.data import prepare, read_design, read_table, simulate, size_factors

COUNTS, TRUTH = simulate(1000, range(0, 80, 10), kind="counts", n_replicates=3)
RATIOS = simulate(300)[0]
ABUNDANCES = simulate(300, kind="abundances")[0]


def frame(rows, names="t0 t1 t2"):
    return pd.DataFrame(rows, [f"g{i}" for i in range(len(rows))], names.split(), dtype=float)


def test_size_factors_follow_the_definition():
    counts = COUNTS.to_numpy()[(COUNTS > 0).all(axis=1)]
    ratios = np.log(counts) - np.log(counts).mean(axis=1, keepdims=True)
    np.testing.assert_allclose(size_factors(COUNTS), np.exp(np.median(ratios, axis=0)))


def test_size_factors_match_pydeseq2(data_dir):
    peer = pytest.importorskip("pydeseq2.preprocessing")
    counts = read_table(data_dir / "fission/counts.tsv.gz")
    np.testing.assert_allclose(size_factors(counts), peer.deseq2_norm(counts.to_numpy().T)[1])


def test_size_factors_without_a_complete_gene():
    factors = size_factors(frame([[0, 2, 2], [4, 0, 4], [8, 8, 0]]))
    np.testing.assert_allclose(factors, 1)
    with pytest.raises(ValueError, match="'t1' has no counts"):
        size_factors(frame([[1, 0, 2]]))


@pytest.mark.parametrize("factors", [[2, 1, 4], {"t0_r1": 1, "t0_r2": 4, "t5_r1": 2}])
def test_replicates_are_averaged_after_scaling(factors):
    counts = frame([[100, 10, 120], [8, np.nan, 80]], "t5_r1 t0_r1 t0_r2")
    prepared = prepare(counts, size_factors=factors, pseudocount=0.5)
    assert prepared.values.to_dict("list") == {"t0": [20.5, 20.5], "t5": [50.5, 4.5]}


@pytest.mark.parametrize(("scale", "log"), [("log2", np.log2), ("ln", np.log), ("log10", np.log10)])
def test_logarithms_are_undone(scale, log):
    np.testing.assert_allclose(prepare(log(RATIOS), scale=scale).values, RATIOS)


def test_logarithms_are_averaged_as_logarithms():
    values = prepare(frame([[-1, 3, 0]], "t0_r1 t0_r2 t1_r1"), scale="log2").values
    np.testing.assert_allclose(values, [[2, 1]])


def test_every_gene_has_a_status():
    rows = [[10, 200, 30], [0, 0, 0], [1, 5, 2], [100, 101, 100], [5, np.nan, np.nan], [0, 0, 90]]
    prepared = prepare(frame(rows), size_factors=[1, 1, 1])
    assert prepared.status.tolist() == ["kept", "zero", "low", "flat", "missing", "kept"]
    assert prepared.profiles.index.tolist() == ["g0", "g5"]


def test_the_flat_filter_holds_its_false_discovery_rate():
    status, planted = prepare(COUNTS).status, TRUTH["pattern"] != "stationary"
    assert (~planted[status == "kept"]).mean() < 0.07
    assert (status[planted] == "kept").mean() > 0.95


def test_counting_noise_alone_is_flat(rng):
    means = np.full((1000, 6), 30.0)
    means[:100, 3] = 120
    kept = prepare(frame(rng.poisson(means), "t0 t1 t2 t3 t4 t5")).kept
    assert kept[:100].all()
    assert kept[100:].sum() < 20


@pytest.mark.parametrize("columns", ["*", "*_r1"])
@pytest.mark.parametrize("library", range(0, 24, 3))
def test_multiplying_any_library_changes_no_profile(library, columns):
    design, deeper = read_design(COUNTS, columns=columns), COUNTS.copy()
    deeper.iloc[:, library] *= 5
    ratios = prepare(deeper, design).profiles / prepare(COUNTS, design).profiles
    np.testing.assert_allclose(ratios, 5 ** (1 / len(design.samples)))


def test_a_few_round_counts_are_taken_at_face_value():
    prepared = prepare(frame([[100, 200, 10], [300, 400, 30]]), size_factors=[1, 1, 1])
    assert (prepared.parameters["pseudocount"], prepared.parameters["min_level"]) == (1, 10)


def test_a_failed_sample_does_not_drag_its_replicates_down():
    table = frame([[400, 0, 900], [700, 0, 100]] * 10, "t0_r1 t0_r2 t1_r1")
    prepared = prepare(table, scale="linear")
    assert prepared.values["t0"].tolist() == [400, 700] * 10
    assert "above zero in 't0_r2'" in prepared.notes[0]


def test_the_order_of_columns_changes_nothing():
    assert prepare(COUNTS).profiles.equals(prepare(COUNTS.iloc[:, ::-1]).profiles)


def test_a_design_finds_its_samples_by_name():
    assert prepare(COUNTS.iloc[:, ::-1], read_design(COUNTS)).values.equals(prepare(COUNTS).values)
    with pytest.raises(ValueError, match="no sample 't0_r1'"):
        prepare(COUNTS.iloc[:, 1:], read_design(COUNTS))


def test_a_gene_list_replaces_the_filters_but_not_the_size_factors(tmp_path):
    (tmp_path / "genes.txt").write_text("GENE1\ngene2\nother\n")
    prepared = prepare(COUNTS, genes=tmp_path / "genes.txt")
    assert prepared.profiles.index.tolist() == ["gene1", "gene2"]
    assert prepared.size_factors.equals(prepare(COUNTS).size_factors)
    assert "'other'" in prepared.notes[-1]


def test_full_equalising_leaves_shape_alone():
    shape = np.array([1.0, 4, 2])
    profiles = prepare(frame([shape, 7 * shape**3]), scale="linear", equalize=1).profiles.to_numpy()
    np.testing.assert_allclose(*(profiles / profiles.sum(axis=1, keepdims=True)))


def test_a_few_negative_intensities_become_zero_with_a_note():
    table = ABUNDANCES.copy()
    table.iloc[0, :2] = -3, np.nan
    prepared = prepare(table, scale="linear")
    np.testing.assert_array_equal(prepared.values.iloc[0, :2], [0, np.nan])
    assert "1 negative" in prepared.notes[0]


Z_SCORES = RATIOS.sub(RATIOS.mean(axis=1), axis=0).div(RATIOS.std(axis=1), axis=0)


@pytest.mark.parametrize(
    ("table", "looks", "refused"),
    [
        (np.log2(RATIOS), "logarithms", ["linear", "counts"]),
        (np.log2(ABUNDANCES + 1), "logarithms of abundances", ["linear", "counts"]),
        (Z_SCORES, "z-scores", ["linear", "counts"]),
        (RATIOS, "ratios", ["log2", "counts"]),
        (ABUNDANCES, "abundances", ["log2", "log10"]),
    ],
)
def test_a_scale_is_asked_for_and_checked(table, looks, refused):
    for scale in [None, *refused]:
        with pytest.raises(ValueError, match=f"look like {looks}"):
            prepare(table, scale=scale)


def test_small_linear_values_are_taken_with_a_note(rng):
    level = rng.uniform(2, 14, (300, 1))
    for values in (level * rng.lognormal(0, 0.1, (300, 9)), level + rng.uniform(0, 8, (300, 9))):
        assert "If these are logarithms" in prepare(values, scale="linear").notes[0]


def test_a_scale_that_only_looks_wrong_can_be_trusted(rng):
    narrow = frame(rng.uniform(2, 20, (300, 1)) + rng.uniform(0, 3, (300, 3)))
    logs = frame(rng.uniform(0.5, 1.5, (300, 3)))
    for table, scale, linear in [(narrow, "linear", narrow), (logs, "log2", 2**logs)]:
        with pytest.raises(ValueError, match="--trust-scale"):
            prepare(table, scale=scale)
        prepared = prepare(table, scale=scale, trust_scale=True)
        np.testing.assert_allclose(prepared.values, linear)
        assert "although" in prepared.notes[0]
    with pytest.raises(ValueError, match="cannot be log2"):
        prepare(ABUNDANCES, scale="log2", trust_scale=True)


@pytest.mark.parametrize(
    "name", ["fission/counts.tsv.gz", "mouse-liver/counts.tsv.gz", "cho/cho-384.tsv"]
)
@pytest.mark.parametrize("log", [np.log2, np.log, np.log10])
def test_real_logarithms_are_refused_as_linear(data_dir, name, log):
    with pytest.raises(ValueError, match="logarithms"):
        prepare(log(read_table(data_dir / name) + 1), scale="linear")


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (COUNTS.iloc[:, :1], {}, "one time point"),
        (COUNTS * 1e300, {}, "Divide"),
        (COUNTS.replace(COUNTS.iloc[0, 0], -3), {"scale": "counts"}, "negative, as in 'gene1'"),
        (COUNTS.iloc[0], {}, "path or a DataFrame"),
        (COUNTS, {"equalize": 2}, "equalize"),
        (COUNTS, {"scale": "log"}, "scale"),
        (COUNTS, {"size_factors": [1, 2]}, "2 size factors"),
        (COUNTS, {"size_factors": {"t0_r1": 1}}, "'t0_r2'"),
        (COUNTS, {"genes": ["x"]}, "same kind of id"),
    ],
)
def test_bad_settings_are_named(table, options, cause):
    with pytest.raises(ValueError, match=cause):
        prepare(table, **options)
