import json
import re

import numpy as np
import pandas as pd
import pytest

from infotide import analyze
from infotide.analysis._figures import write_figures
from infotide.data import simulate

HOSTILE = "<b>../$x{$"


def written(result, folder, format="png"):
    write_figures(result, folder, format)
    page = (folder / "report.html").read_text("utf-8")
    genes = json.loads(re.search('application/json">(.*?)</script>', page)[1])
    return page, genes, sorted(path.name for path in (folder / "figures").iterdir())


def test_the_report_accounts_for_every_gene_and_figure(tmp_path):
    counts, truth = simulate(400, kind="counts", n_replicates=2)
    counts.insert(0, "symbol", [f"{HOSTILE}{row}" for row in range(400)])
    sets = {HOSTILE: truth.index[truth["pattern"] == "descending"], "rest": truth.index}
    result = analyze(counts, gene_sets=sets)
    page, genes, files = written(result, tmp_path)

    stems = "clusters heatmap k_scan lags mi_matrix patterns quadtree quarter_boxes"
    assert files == [f"{stem}.png" for stem in stems.split()]
    assert page.count("<img") == len(files)
    assert genes["values"][:2] == [counts.index.tolist(), counts["symbol"].tolist()]
    assert genes["panels"][0]["clusters"] == result.genes["cluster"].fillna(-1).tolist()
    assert "<b>" not in page
    assert "<td>&lt;b&gt;../$x{$</td>" in page
    for words in (f"period is {result.period:.3g}", "Anders S", "hypergeometric", "no clear peak"):
        assert words in page


@pytest.mark.parametrize("conditions", ["joint", "within"])
def test_two_short_conditions_with_awkward_names(tmp_path, rng, conditions):
    table = pd.DataFrame(rng.lognormal(5, 1, (60, 4)), columns=list("abcd")).rename(index=str)
    sheet = pd.DataFrame(
        {"sample": list("abcd"), "time": [0, 5, 0, 5], "condition": [HOSTILE] * 2 + ["é"] * 2}
    )
    result = analyze(table, "linear", sheet, n_clusters=2, conditions=conditions)
    page, genes, files = written(result, tmp_path, "svg")
    assert {"clusters.svg", "lags_1_-b-x-.svg", "lags_2_-.svg"} <= set(files)
    assert "too short" in page
    assert "harmonic" not in page
    for panel in genes["panels"]:
        column = f"cluster_{panel['name']}" if conditions == "within" else "cluster"
        assert np.array_equal(panel["clusters"], result.genes[column].fillna(-1))
