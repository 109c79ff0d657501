"""Inputs that have broken similar tools, through every public name that they can reach.

Each part tests its own core on these inputs. Here they take the other ways in.
"""

import errno
import multiprocessing
import pickle
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import infotide as it
from infotide import cluster, data
from infotide.analysis import _network, _result
from infotide.cli import main
from tests.layouts import LAYOUTS

pytestmark = pytest.mark.filterwarnings("ignore:X has feature names")

TIMES = np.arange(0, 120, 10)
COUNTS = data.simulate(120, TIMES, kind="counts", period=50, periodic=0.6, descending=0.4)[0]
COUNTS = (COUNTS + 1).clip(upper=30_000).astype(float)
SOM = it.KLSOM(3, random_state=0).fit(COUNTS.to_numpy())
LABELS, CENTERS = SOM.labels_, SOM.cluster_centers_
IDS = ["mt-Co1", "007", "NA", "1-Mar", "=A1", "<b>"]


def edges(X, **options):
    return it.MINetwork(**options).fit(X).edges_


# Each takes a pair of columns, and returns their information.
INFORMATION = {
    "quadtree": it.mutual_info,
    "grid": lambda x, y: it.mutual_info(x, y, "grid"),
    "pairwise": lambda x, y: it.pairwise_mutual_info(np.c_[x, y])[0, 1],
    "pairwise grid": lambda x, y: it.pairwise_mutual_info(np.c_[x, y], "grid")[0, 1],
    "scores": lambda x, y: it.mutual_info_scores(x[:, None], y)[0],
    "test": lambda x, y: it.mutual_info_test(x, y, n_permutations=1, random_state=0)[0],
    "network": lambda x, y: edges(np.array([x, y]), algorithm="relevance")["mi"].sum(),
}
# Each takes genes x samples and a number of threads, and returns numbers.
ON_PROFILES = {
    "analyze": lambda X, n: it.analyze(X, n_clusters=3, n_jobs=n).genes["divergence"].astype(float),
    "prepare": lambda X, n: data.prepare(X).values,
    "size_factors": lambda X, n: data.size_factors(X),
    "scan_k": lambda X, n: cluster.scan_k(X, [2, 3, 4], n_jobs=n, random_state=0).table,
    "assign_genes": lambda X, n: cluster.assign_genes(X, CENTERS, n_jobs=n),
    "stability": lambda X, n: cluster.cluster_stability(X, LABELS, n_jobs=n, random_state=0),
    "replicates": lambda X, n: (
        cluster.replicate_agreement(X, X, CENTERS, n_jobs=n, random_state=0).by_cluster
    ),
    "davies_bouldin": lambda X, n: cluster.davies_bouldin(X, LABELS),
    "silhouette": lambda X, n: cluster.silhouette(X, LABELS),
    "topographic_error": lambda X, n: cluster.topographic_error(X, SOM),
    "merge": lambda X, n: cluster.merge_clusters(X, LABELS, [[0, 1]])[1],
    "split": lambda X, n: cluster.split_cluster(X, LABELS, 0, n_jobs=n, random_state=0)[1],
    "TemporalMI": lambda X, n: it.TemporalMI(n_jobs=n).fit(X, times=TIMES).lag_mi_,
    "TemporalPatterns": lambda X, n: it.TemporalPatterns(50).fit(X, times=TIMES).table_["phase"],
}
ON_TABLES = ON_PROFILES | {
    "linkage": lambda X, n: cluster.pearson_linkage(X, 3),
    "network": lambda X, n: edges(X, top_k=3, n_jobs=n, random_state=0)[["mi", "p_value"]],
}


def each(calls):
    return pytest.mark.parametrize("call", calls.values(), ids=calls)


def numbers(result):
    return np.asarray(result, float)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(command, table, *options):
        data.write_table(table, "in.tsv")
        quick = ["-k", "3", "--figures", "none"] if command == "analyze" else []
        arguments = [command, "in.tsv", "-o", "out", *quick, *options]
        return CliRunner().invoke(main, arguments, catch_exceptions=False)

    return run


def read(name):
    return pd.read_csv(f"out/{name}", sep="\t", dtype=str, keep_default_na=False)


@each({name: call for name, call in INFORMATION.items() if name not in ("quadtree", "network")})
def test_a_constant_against_a_rare_label_has_no_information(call):
    assert call(np.ones(1_000_000), (np.arange(1_000_000) < 3).astype(float)) == 0


@pytest.mark.parametrize("name", INFORMATION)
def test_shared_zeros_and_gaps_invent_no_information(name, rng):
    call = INFORMATION[name]
    x, y = rng.exponential(size=(2, 2000))
    bias = 0.1 if "grid" in name else 0.02  # a plain count of boxes reads high
    assert call(x * (rng.random(2000) > 0.7), y * (rng.random(2000) > 0.7)) < bias
    assert call(x, np.where(x < 0.5, np.nan, y)) < bias


@each(INFORMATION)
@pytest.mark.parametrize(("n_labels", "n_rows"), [(12, 12), (12, 36), (50, 150)])
def test_identical_labels_stay_within_their_entropy(call, n_labels, n_rows):
    x = np.arange(n_rows) % n_labels
    assert 0 <= call(x, x) <= np.log(n_labels) + 1e-6


@each({name: call for name, call in INFORMATION.items() if name != "network"})  # its null is slow
def test_eighty_thousand_rows_in_two_classes_overflow_nothing(call):
    x = np.arange(80_000) % 2
    assert call(x, x) == pytest.approx(np.log(2), abs=1e-3)


@each(INFORMATION)
def test_type_and_order_change_no_information(call, rng):
    x = rng.integers(9, size=300)
    y, order = x + rng.integers(5, size=300), rng.permutation(300)
    others = [call(x.astype(float), y.astype(np.float32)), call(y, x), call(x[order], y[order])]
    assert_allclose(others, call(x, y), rtol=1e-5)


def test_nearly_proportional_genes_and_zeros_have_small_divergences(rng):
    X = (COUNTS.to_numpy()[:3].repeat(20, 0) * rng.uniform(1, 9, (60, 1))).astype(np.float32)
    X[:, 0] = 0
    som = it.KLSOM(3, random_state=0).fit(X)
    for divergences in (
        som.inertia_ / 60,
        som.transform(X).min(axis=1),
        cluster.assign_genes(X, som.cluster_centers_)["divergence"],
        it.analyze(X, "linear", n_clusters=3, pseudocount=0).genes["divergence"],
    ):
        assert_allclose(numbers(divergences), 0, atol=1e-5)
        assert np.all(numbers(divergences) >= 0)


def test_gaps_stay_gaps_and_zeros_stay_zeros_through_the_command(run):
    table = COUNTS.copy()
    table.iloc[0, :2] = np.nan, 0
    assert run("analyze", table, "--pseudocount", "0").exit_code == 0
    assert_array_equal(data.read_table("out/prepared.tsv").iloc[0, :2], [np.nan, 0])


@each(ON_TABLES)
def test_an_infinite_value_is_named_and_a_silent_gene_does_no_harm(call):
    table = COUNTS.copy()
    table.iloc[7] = 0
    assert np.isfinite(numbers(call(table, 1))).mean() > 0.5
    table.iloc[7, 2] = np.inf
    with pytest.raises(ValueError, match=r"gene8.*inf|inf.*gene8"):
        call(table, 1)


@pytest.mark.parametrize("command", ["analyze", "network"])
@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (COUNTS.iloc[:1], [], "gene"),
        (COUNTS.iloc[:, :1], [], "one time point"),
        (0 * COUNTS, [], "no counts"),
        (np.log2(COUNTS), ["--scale", "linear"], "logarithms"),
        (COUNTS.apply(lambda g: (g - g.mean()) / g.std(), axis=1), ["--scale", "linear"], "z-sc"),
        (COUNTS.rename(columns={"t0": "3d", "t10": "6M"}).iloc[:, :2], [], "minutes or months"),
    ],
)
def test_the_commands_name_what_is_wrong(run, command, table, options, cause):
    outcome = run(command, table, *options)
    assert (outcome.exit_code, cause in outcome.stderr) == (1, True)


def test_more_clusters_than_distinct_profiles_are_refused_by_the_workflow():
    with pytest.raises(ValueError, match="distinct"):
        it.analyze(np.tile(COUNTS.to_numpy()[:2], (30, 1)), "linear", n_clusters=3)


@each({n: c for n, c in ON_PROFILES.items() if n not in ("prepare", "analyze")})
def test_log_ratios_are_refused_as_abundances(call):
    with pytest.raises(ValueError, match="negative"):
        call(np.log2(COUNTS.div(COUNTS.mean(axis=1), axis=0)), 1)


def test_awkward_and_repeated_ids_stay_text_in_every_table(run, tmp_path):
    table = COUNTS.set_axis([*IDS, "twice", "twice", *COUNTS.index[8:]])
    written = [*IDS[:4], "'=A1", "<b>", "twice"]
    (tmp_path / "sets.gmt").write_text("=set\t\t" + "\t".join(table.index[:40]))
    outcome = run("analyze", table, "--gene-sets", "sets.gmt", "--min-level", "0")
    assert "'twice'" in outcome.output
    assert read("genes.tsv")["gene"].tolist()[:8] == [*written, "twice"]
    assert (tmp_path / "out/gene_lists/background.txt").read_text().split()[:7] == written
    assert set(read("enrichment.tsv")["gene_set"]) == {"'=set"}
    assert not read("enrichment.tsv")["genes"].str.startswith("=").any()

    (tmp_path / "out").rename("clusters")
    assert "'twice'" in run("network", table, "--top-k", "5").output
    assert read("genes.tsv")["gene"].tolist()[:8] == [*written, "twice (2)"]
    assert set(written) <= {*read("edges.tsv")["source"], *read("edges.tsv")["target"]}


@each(ON_TABLES)
def test_repeated_ids_threads_and_a_second_call_change_nothing(call):
    state = pickle.dumps(np.random.get_state())  # noqa: NPY002
    expected = numbers(call(COUNTS, 1))
    assert_array_equal(numbers(call(COUNTS, 2)), expected)
    assert_array_equal(numbers(call(COUNTS.rename(index={"gene2": "gene1"}), 7)), expected)
    assert pickle.dumps(np.random.get_state()) == state  # noqa: NPY002


@each(ON_TABLES)
def test_layout_changes_nothing_and_the_input_is_left_alone(call, tmp_path):
    X = COUNTS.to_numpy()
    expected = numbers(call(X, 1))
    for name in "mapped", "fortran", "strided", "big-endian", "integer", "csr", "nullable frame":
        given = LAYOUTS[name](X, tmp_path)
        assert_allclose(numbers(call(given, 1)), expected, 1e-7, 1e-12, err_msg=name)
        assert_array_equal(numbers(given.toarray() if name == "csr" else given), COUNTS)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_run_the_workflow_and_a_network():
    def work():
        return [ON_TABLES[name](COUNTS, 2) for name in ("analyze", "scan_k", "network")]

    work()
    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    child.join(30)
    assert child.exitcode == 0


@pytest.mark.parametrize("order", [1, -1])
def test_other_native_libraries_may_load_before_or_after(order):
    steps = [
        "import infotide; infotide.pairwise_divergence(X, n_jobs=2)",
        "import sklearn.cluster; sklearn.cluster.KMeans(2).fit(X)",
    ][::order]
    code = "; ".join(["import numpy; X = numpy.eye(900, 9) + 1", *steps, *steps])
    assert subprocess.run([sys.executable, "-c", code], timeout=60).returncode == 0


@pytest.mark.parametrize(
    ("model", "found"),
    [(it.TemporalMI(), "mi_"), (it.TemporalPatterns(), "labels_"), (it.MINetwork(), "edges_")],
)
def test_a_stored_or_cloned_model_holds_the_same(model, found, tmp_path):
    joblib.dump(model.fit(COUNTS, times=TIMES), tmp_path / "model")
    for other in joblib.load(tmp_path / "model"), clone(model).fit(COUNTS, times=TIMES):
        assert_array_equal(getattr(other, found), getattr(model, found))


def test_anndata_keeps_awkward_ids_and_names_an_infinite_gene():
    anndata = pytest.importorskip("anndata")
    adata = anndata.AnnData(COUNTS.set_axis([*IDS, *COUNTS.index[6:]]).T.copy())
    it.analyze_anndata(adata, n_clusters=3)
    assert adata.var_names.tolist()[:6] == IDS
    adata.X[2, 4] = np.inf
    with pytest.raises(ValueError, match="'=A1' is infinite"):
        it.analyze_anndata(adata, n_clusters=3)


def test_a_stored_result_holds_the_same():
    result = it.analyze(COUNTS, n_clusters=3)
    assert pickle.loads(pickle.dumps(result)).genes.equals(result.genes)


@pytest.mark.parametrize(("command", "module"), [("analyze", _result), ("network", _network)])
@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_full_disk_or_ctrl_c_spares_the_earlier_result(
    run, tmp_path, monkeypatch, command, module, error
):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.glob("out/**/*")}

    def write_half(table, path, **options):
        path.write_text("half")
        raise error

    run(command, COUNTS)
    before = contents()
    monkeypatch.setattr(module, "write_table", write_half)
    assert run(command, COUNTS[:100]).exit_code == 1
    assert before
    assert contents() == before
