import pickle
import threading

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import stats
from sklearn.base import clone

import infotide as it
from benchmarks import network_quality as quality
from infotide._pairs import unclipped_statistics
from infotide.network import _estimator, _sweep


@pytest.fixture(scope="module")
def table():
    """150 genes, over several tiles, in modules of five. Some have ties or gaps."""
    rng = np.random.default_rng(0)
    values = np.repeat(rng.normal(size=(30, 140)), 5, axis=0) + rng.normal(size=(150, 140))
    values[::7] = np.maximum(values[::7], 0)
    values[::11, rng.random(140) < 0.3] = np.nan
    return pd.DataFrame(values, index=[f"g{i}" for i in range(150)])


@pytest.fixture(scope="module")
def matrix(table):
    return it.pairwise_mutual_info(table.T).to_numpy() * (1 - np.eye(150))


@pytest.fixture(scope="module")
def complete(table):
    return it.MINetwork(top_k=None).fit(table)


def pairs_of(edges):
    return set(zip(edges.source, edges.target, strict=True))


def test_all_edges_match_the_full_matrices(complete, table, matrix):
    edges = complete.edges_
    assert len(edges) == complete.n_pairs_ == 150 * 149 // 2
    assert edges.score.is_monotonic_decreasing
    assert_array_equal(complete.to_sparse("mi").toarray(), matrix)
    bounds = unclipped_statistics(table.T.to_numpy(), table.T.to_numpy(), 1)[1].clip(0)
    tempered = (matrix + bounds) / 2 * (1 - np.eye(150))
    assert_allclose(complete.to_sparse().toarray(), quality.clr(tempered), atol=1e-9)
    assert_allclose(complete.to_sparse("correlation").toarray() + np.eye(150), table.T.corr())
    assert_allclose(edges.q_value, stats.false_discovery_control(edges.p_value))


@pytest.mark.parametrize("k", [1, 7, 70])
def test_top_k_keeps_each_genes_best_with_the_same_figures(k, complete, table, matrix):
    network = it.MINetwork(top_k=k).fit(table)
    kept = network.to_sparse("mi").toarray()
    assert_allclose(np.sort(kept)[:, -k:], np.sort(matrix)[:, -k:])
    assert len(pairs_of(network.edges_)) == len(network.edges_) <= 150 * k
    expected = network.edges_[["source", "target"]].merge(complete.edges_)
    assert_frame_equal(network.edges_, expected)


@pytest.mark.parametrize("foreseen", [1, 1000, 10**9])
def test_fdr_keeps_the_edges_that_pass(foreseen, complete, table, monkeypatch):
    monkeypatch.setattr(_estimator, "MAX_EDGES", foreseen)
    edges = it.MINetwork(fdr=0.1).fit(table).edges_
    assert_frame_equal(edges, complete.edges_.query("q_value <= 0.1").reset_index(drop=True))
    is_true = edges.source.str[1:].astype(int) // 5 == edges.target.str[1:].astype(int) // 5
    assert is_true.sum() > 200
    assert is_true.mean() > 0.85


def test_too_many_significant_edges_are_refused(table, monkeypatch):
    monkeypatch.setattr(_sweep, "MAX_EDGES", 100)
    with pytest.raises(ValueError, match="smaller top_k or fdr"):
        it.MINetwork(fdr=0.1).fit(table)


def test_aracne_drops_the_weakest_edge_of_each_triangle(table, matrix):
    pruned = it.MINetwork("aracne", top_k=None).fit(table).to_sparse().toarray()
    assert_array_equal(pruned, quality.aracne(matrix))
    lenient = it.MINetwork("aracne", top_k=None, tolerance=0.3).fit(table)
    assert len(lenient.edges_) > np.count_nonzero(pruned) / 2


@pytest.mark.parametrize("top_k", [None, 3])
def test_regulators_are_the_only_sources(top_k, table, matrix):
    network = it.MINetwork("relevance", top_k=top_k, regulators=["g90", "g4"]).fit(table)
    assert set(network.edges_.source) == {"g4", "g90"}
    assert network.n_pairs_ == 2 * 149 - 1
    others = np.ix_([4, 90], np.delete(np.arange(150), [4, 90]))
    assert_allclose(network.to_sparse().toarray()[others], matrix[others])


@pytest.mark.parametrize("top_k", [None, 2])
def test_a_lag_points_from_cause_to_effect(top_k, rng):
    values = rng.normal(size=(80, 4, 40))
    values[5, :, 1:] += 2 * values[70, :, :-1]
    values[9, :, 1:] += values[5, :, :-1]
    order = rng.permutation(160)
    times, series = np.tile(np.arange(40), 4)[order], np.repeat(list("abcd"), 40)[order]
    network = it.MINetwork("aracne", top_k=top_k, fdr=0.01, lag=1)
    edges = network.fit(values.reshape(80, -1)[:, order], times, series).edges_
    assert pairs_of(edges) == {(70, 5), (5, 9)}
    expected = it.mutual_info(values[70, :, :-1].ravel(), values[5, :, 1:].ravel())
    assert network.to_sparse()[70, 5] == pytest.approx(expected)
    assert network.to_sparse()[5, 70] == 0
    assert network.n_pairs_ == 80 * 79


unrelated = quality.unrelated_genes(np.random.default_rng(5), n_genes=120)


@pytest.mark.parametrize(
    "kind", [kind for kind in unrelated if "not given" not in kind[0]], ids=str
)
def test_unrelated_genes_pass_no_more_often_than_the_level(kind):
    values, options = unrelated[kind]
    p_values = it.MINetwork(top_k=None).fit(values, **options).edges_.p_value
    assert 0.02 < (p_values < 0.05).mean() < 0.07


def test_unrelated_on_off_genes_give_no_edges(rng):
    assert it.MINetwork(fdr=0.05).fit(rng.random((600, 20)) < 0.2).edges_.empty


@pytest.mark.parametrize("seed", range(3))
def test_noise_deep_in_the_tail_gives_no_edges(seed):
    values = np.random.default_rng(seed).normal(size=(900, 200))
    assert it.MINetwork(fdr=0.05, random_state=seed).fit(values).edges_.empty


def test_rare_genes_get_their_own_null(rng):
    values = rng.normal(size=(160, 100))
    values[:80] *= rng.random((80, 100)) < 0.05
    edges = it.MINetwork(top_k=None).fit(values).edges_
    assert (edges.query("target < 80").p_value < 0.05).mean() < 0.07
    assert (edges.query("source >= 80").p_value < 0.05).mean() == pytest.approx(0.05, abs=0.015)


@pytest.mark.parametrize(("load", "floor"), [(quality.syntren, 0.28), (quality.dream4, 0.11)])
def test_finds_known_edges_as_well_as_spearman(load, floor, data_dir):
    table, options, truth = load(data_dir / "networks")
    ours = quality.precision(it.MINetwork().fit(table, **options).to_sparse().toarray(), truth)
    spearman = abs(table.T.corr("spearman").to_numpy())
    assert ours > max(floor, quality.precision(quality.clr(spearman), truth))


def test_threads_and_copies_change_nothing(table):
    network = it.MINetwork(top_k=5, n_jobs=1).fit(table)
    assert_frame_equal(clone(network).set_params(n_jobs=7).fit(table).edges_, network.edges_)
    assert_frame_equal(pickle.loads(pickle.dumps(network)).edges_, network.edges_)


def test_dask_gives_the_local_result_even_if_a_worker_dies(client, table):
    network = it.MINetwork(top_k=5)
    local = network.fit(table).edges_
    assert_frame_equal(network.fit(table, client=client).edges_, local, check_exact=True)
    assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    def kill_a_worker(done, total):
        if done == 1:
            client.cluster.workers[0].process.process._process.kill()

    survived = network.fit(table, client=client, progress=kill_a_worker).edges_
    assert_frame_equal(survived, local, check_exact=True)


def test_an_interrupt_stops_the_other_threads(table, monkeypatch):
    stopped = []

    def wait(X, Y, n_jobs, stop):
        if threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt
        stopped.append(stop.wait(5))
        return unclipped_statistics(X, Y, n_jobs, stop)

    monkeypatch.setattr(_sweep, "unclipped_statistics", wait)
    with pytest.raises(KeyboardInterrupt):
        it.MINetwork(n_jobs=2).fit(table)
    assert all(stopped)


def test_seventy_thousand_genes_keep_their_numbers(rng):
    values = rng.normal(size=(70_000, 20))
    values[69_998] = values[69_999]
    edges = it.MINetwork("relevance", top_k=1, regulators=[69_999]).fit(values).edges_
    assert len(edges) == 69_999
    assert (edges.source[0], edges.target[0]) == (69_999, 69_998)


def test_monotone_edges_are_about_as_significant_as_by_correlation(rng):
    values = rng.normal(size=(50, 200))
    values[1] += 0.6 * values[0]
    edge = it.MINetwork().fit(values).edges_.query("source == 0 and target == 1").iloc[0]
    assert np.log(edge.p_value) < 0.7 * np.log(stats.pearsonr(*values[:2]).pvalue)


def test_every_gene_is_accounted_for(rng):
    values = rng.normal(size=(6, 20))
    values[2], values[3, 5:], values[4, :10], values[5, 10:] = 1, np.nan, np.nan, np.nan
    network = it.MINetwork().fit(pd.DataFrame(values, ["a", "a", "flat", "few", "late", "early"]))
    graph = nx.from_pandas_edgelist(network.edges_, edge_attr=True)
    assert list(network.skipped_) == ["flat", "few"]
    assert set(graph) == {"a", "a (2)", "late", "early"}
    assert not graph.has_edge("late", "early")


def test_labelled_times_are_matched_by_name(rng):
    walks = pd.DataFrame(rng.normal(size=(9, 12)).cumsum(axis=1), columns=list("abcdefghijkl"))
    times = pd.Series(range(12), walks.columns)
    expected = it.MINetwork().fit(walks, times.to_numpy()).edges_
    assert_frame_equal(
        it.MINetwork().fit(walks, times.sample(frac=1, random_state=0)).edges_, expected
    )


noise = np.random.default_rng(0).normal(size=(4, 10))


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({}, [noise[:, :5]], "5 samples, too few"),
        ({}, [noise[:1].tolist()], "needs two"),
        ({}, [np.where(noise > 1, np.inf, noise)], "infinite in row 0"),
        ({}, [np.broadcast_to(0.0, (2**21, 10))], "limits"),
        ({}, [noise, range(4)], "genes x samples"),
        ({}, [noise, [np.nan] * 10], "each sample's time"),
        ({}, [noise, None, [0] * 10], "without times"),
        ({}, [noise, range(10), [None] * 10], "each sample's series"),
        ({}, [np.tile(noise, 400), range(4000)], "bins of time"),
        ({"top_k": None}, [np.tile(noise, (3000, 1))], "smaller top_k"),
        ({"lag": 1}, [noise], "no times"),
        ({"lag": 30}, [noise, range(10)], "lag of 30 leaves 0"),
        ({"regulators": "TP53"}, [noise], "'TP53'"),
        ({"regulators": []}, [noise], "None of the regulators"),
        ({"fdr": 5}, [noise], "fdr is 5"),
        ({"top_k": 0}, [noise], "top_k is 0"),
        ({"tolerance": 1}, [noise], "tolerance is 1"),
    ],
)
def test_bad_input_is_named(options, arguments, message):
    with pytest.raises(ValueError, match=message):
        it.MINetwork(**options).fit(*arguments)
