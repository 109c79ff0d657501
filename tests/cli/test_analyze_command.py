import json
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from infotide import analyze
from infotide.cli import main
from infotide.data import simulate, write_table


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_table(simulate(300, range(0, 60, 10), kind="counts", n_replicates=2)[0], "counts.tsv")
    return lambda line: CliRunner().invoke(main, line, catch_exceptions=False)


def test_the_command_writes_what_python_writes(run, tmp_path):
    outcome = run("analyze counts.tsv -k 4 --merge 0,1 --split 3 --equalize 1 --seed 3 -o a")
    assert "taken as counts" in outcome.output
    assert "6 times (0, 10, 20, 30, 40, 50); 2 replicates" in outcome.output
    result = analyze("counts.tsv", n_clusters=4, equalize=1.0, random_state=3)
    result.edit([[0, 1]], [3]).write("b")
    for name in ["run.json", *json.loads((tmp_path / "a/run.json").read_text())["files"]]:
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes(), name


def test_a_trusted_scale_is_taken_with_a_note(run):
    write_table(np.log2(simulate(300, kind="abundances")[0] + 1), "small.tsv")
    line = "analyze small.tsv --scale linear -k 2 --figures none -o out"
    assert "--trust-scale" in run(line).stderr
    assert "although the values" in run(f"{line} --trust-scale").stdout


def test_the_demo(run, tmp_path):
    assert "Planted" in run("demo").output
    assert (tmp_path / "infotide-demo/report.html").is_file()
    record = json.loads((tmp_path / "infotide-demo/run.json").read_text())
    assert record["period"] == pytest.approx(63, rel=0.05)
    assert abs(record["n_clusters"] - 6) <= 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("bad.tsv", "line 2, column 't1' holds 'x'"),
        ("counts.tsv --scale log2", "cannot be log2"),
        ("counts.tsv --size-factors 1,x", "numbers with commas"),
        ("absent.tsv", "does not exist"),
    ],
)
def test_bad_input_gives_one_message_and_writes_nothing(run, tmp_path, arguments, cause):
    (tmp_path / "bad.tsv").write_text("gene\tt0\tt1\na\t1\tx\nb\t1\t2\n")
    outcome = run(f"analyze {arguments} -o out")
    assert outcome.exit_code != 0
    assert cause in outcome.stderr
    assert not (tmp_path / "out").exists()


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "infotide", "analyze", "--help"]
    outcome = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--scale" in outcome.stdout
    assert "numpy" not in outcome.stderr


def test_the_posters_data(run, data_dir):
    options = shlex.split("--scale log2 --columns alpha_* -k 16 -o out --figures none")
    sets = ["--gene-sets", str(data_dir / "yeast-go/go-slim.gmt")]
    assert run(["analyze", str(data_dir / "eisen/eisen.tsv"), *options, *sets]).exit_code == 0
    genes = pd.read_csv("out/genes.tsv", sep="\t", index_col=0)
    assert (len(genes), genes["cluster"].nunique()) == (2467, 16)
    assert genes.loc["YBR040W", "pattern"] == "descending"
    assert (pd.read_csv("out/enrichment.tsv", sep="\t")["q_value"] < 0.05).sum() > 50
