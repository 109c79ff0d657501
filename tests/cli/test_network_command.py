import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import sparse

from infotide.cli import main


@pytest.fixture
def run(tmp_path, rng):
    """Run the command on counts in which =A1 follows TF1, at once and a step later."""
    logs = rng.normal(6, 0.5, (40, 60))
    logs[1, 1:] = (logs[0, 1:] + logs[0, :-1]) / 2
    counts = np.vstack([rng.poisson(np.exp(logs)), np.zeros(60, int)])
    ids = ["TF1", "=A1", *(f"g{i}" for i in range(38)), "silent"]
    names = [f"GSM{4100 + i}" for i in range(60)]
    pd.DataFrame(counts, ids, names).to_csv(tmp_path / "counts.csv")

    def run(*options):
        arguments = ["network", tmp_path / "counts.csv", "-o", tmp_path / "out", *options]
        return CliRunner().invoke(main, list(map(str, arguments)))

    return run


def read(tmp_path, name):
    return pd.read_csv(tmp_path / "out" / name, sep="\t")


def test_writes_edges_genes_and_a_matrix(run, tmp_path):
    result = run("--top-k", 3)
    assert "taken as independent" in result.output
    edges, genes = read(tmp_path, "edges.tsv"), read(tmp_path, "genes.tsv")
    assert edges.loc[edges.mi.idxmax(), ["source", "target"]].tolist() == ["TF1", "'=A1"]
    assert genes.iloc[-1].tolist() == ["silent", "zero", 0]
    matrix = sparse.load_npz(tmp_path / "out/network.npz")
    assert np.diff(matrix.indptr).tolist() == genes.degree.tolist()
    assert json.loads((tmp_path / "out/run.json").read_text())["n_pairs"] == 40 * 39 // 2


def test_a_lag_from_listed_regulators(run, tmp_path):
    (tmp_path / "tfs.txt").write_text("tf1\ng3\nabsent\n")
    times = ",".join(map(str, range(60)))
    result = run("--regulators", tmp_path / "tfs.txt", "--lag", 1, "--times", times, "--fdr", 0.1)
    assert "absent" in result.output
    edges = read(tmp_path, "edges.tsv")
    assert edges.loc[0, ["source", "target"]].tolist() == ["TF1", "'=A1"]
    assert set(edges.source) <= {"TF1", "g3"}


def test_samples_in_rows_are_refused_until_transposed(data_dir, tmp_path):
    table = data_dir / "networks/syntren-expression.tsv"
    arguments = ["network", str(table), "--scale", "linear", "-o", str(tmp_path / "out")]
    assert "--transpose" in CliRunner().invoke(main, arguments).stderr
    assert "taken as independent" in CliRunner().invoke(main, [*arguments, "--transpose"]).output
    assert read(tmp_path, "genes.tsv")["gene"].tolist()[:2] == ["CDC11", "SWI4"]


@pytest.mark.parametrize(
    ("options", "message"), [(["--lag", 1], "--times"), (["--columns", "GSM410[0-4]"], "too few")]
)
def test_a_refusal_is_one_message_and_keeps_the_earlier_result(options, message, run, tmp_path):
    run()
    before = (tmp_path / "out/edges.tsv").read_bytes()
    result = run(*options)
    assert result.exit_code == 1
    assert message in result.output
    assert (tmp_path / "out/edges.tsv").read_bytes() == before
