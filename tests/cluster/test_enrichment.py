import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control, fisher_exact, hypergeom

from infotide.cluster import enrichment

IDS = [f"g{i}" for i in range(200)]
LABELS = pd.Series(np.repeat([0, 1, 2, -1], [20, 60, 100, 20]), IDS)


@pytest.fixture
def sets(rng):
    drawn = {f"s{i}": [*rng.choice(IDS, 14).tolist(), "other"] for i in range(15)}
    return drawn | {"first": IDS[:12], "tiny": IDS[:4] + IDS[-9:]}


def test_every_test_is_fishers_against_the_clustered_genes(sets):
    background, expected = set(IDS[:180]), {}
    for cluster in range(3):
        inside = set(LABELS.index[cluster == LABELS])
        for name in sets.keys() - {"tiny"}:
            members = background & set(sets[name])
            cells = [
                [len(row & members), len(row - members)] for row in (inside, background - inside)
            ]
            expected[cluster, name] = (
                fisher_exact(cells, alternative="greater")[1],
                inside & members,
            )
    q_values = dict(
        zip(expected, false_discovery_control([p for p, _ in expected.values()]), strict=True)
    )
    table = enrichment(LABELS, sets)
    assert table.attrs["n_tests"] == 48
    assert len(table) == sum(bool(genes) for _, genes in expected.values()) < 48
    for row in table.itertuples():
        p_value, genes = expected[row.cluster, row.gene_set]
        assert row.p_value == pytest.approx(p_value, rel=1e-9, abs=0)
        assert row.q_value == pytest.approx(q_values[row.cluster, row.gene_set], rel=1e-9, abs=0)
        assert set(row.genes.split(",")) == genes


@pytest.mark.parametrize("sizes", [(3000,), (1, 2999), (1500, 1400, 100)])
def test_both_far_tails_match_scipy(sizes):
    labels = pd.Series(np.repeat(range(len(sizes)), sizes))
    spans = [(0, 3000), (1, 3000), (0, 1501), (0, 300), (1490, 2950), (700, 2200), (2890, 3000)]
    table = enrichment(labels, {str(span): range(*span) for span in spans})
    expected = hypergeom.sf(table["overlap"] - 1, 3000, table["set_size"], table["cluster_size"])
    np.testing.assert_allclose(table["p_value"], expected, rtol=1e-9, atol=1e-300)


def test_a_limit_on_q_only_drops_rows(sets):
    table = enrichment(LABELS, sets, max_q=0.01)
    pd.testing.assert_frame_equal(table, enrichment(LABELS, sets).head(1))
    assert table.loc[0, ["gene_set", "fold_enrichment"]].tolist() == ["first", 9]
    assert enrichment(LABELS, sets, max_q=0).empty


def test_a_repeated_id_counts_once(sets):
    repeated = pd.concat([LABELS, LABELS[:10]])
    pd.testing.assert_frame_equal(enrichment(repeated, sets), enrichment(LABELS, sets))


def test_numeric_ids_match_their_text():
    table = enrichment(dict.fromkeys(range(5), "up") | {9: "down"}, {"s": list("01234")})
    assert table[["cluster", "overlap"]].to_numpy().tolist() == [["up", 5]]


def test_few_matching_ids_are_reported():
    with pytest.warns(UserWarning, match="5 of the 305 ids"):
        enrichment(LABELS, {"s": IDS[:5] + [f"G{i}" for i in range(300)]})


@pytest.mark.parametrize(
    ("labels", "gene_sets", "message"),
    [
        (LABELS, {"s": ["TP53"]}, r"None of the 1 ids .*TP53.*g0"),
        (LABELS, {"s": IDS[:3]}, "No gene set has 5"),
        (LABELS, "sets.gmt", "read_gene_sets"),
        (LABELS.to_numpy(), {"s": IDS}, "no gene ids"),
        (LABELS[180:], {"s": IDS}, "No gene is in"),
    ],
)
def test_bad_input_names_the_cause(labels, gene_sets, message):
    with pytest.raises(ValueError, match=message):
        enrichment(labels, gene_sets)
