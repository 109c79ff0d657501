import json
import os

import numpy as np
import pandas as pd
import pytest

from infotide import analyze, read_table
from infotide.analysis import Result
from infotide.analysis._folder import result_folder
from infotide.data import simulate

IDS = ["=A1", "007", "NA", "1-Mar", "<b>", "SEPT2"]


@pytest.fixture(scope="module")
def result():
    table = simulate(120)[0]
    return analyze(table.set_axis([*IDS, *table.index[len(IDS) :]]), "linear", n_clusters=4)


def contents(folder):
    return {p.relative_to(folder): p.is_file() and p.read_bytes() for p in folder.rglob("*")}


def write(folder, files, command="analyze", inputs=()):
    with result_folder(folder, {"command": command}, inputs) as stage:
        for name, text in files.items():
            (stage / name).parent.mkdir(exist_ok=True)
            (stage / name).write_text(text)


def test_the_files_hold_the_result(result, tmp_path):
    result.write(tmp_path, workbook=True, figures=None)
    genes = pd.read_csv(tmp_path / "genes.tsv", sep="\t", keep_default_na=False)
    assert genes["gene"].tolist()[:6] == ["'=A1", *IDS[1:]]
    assert genes["cluster"].tolist() == result.genes["cluster"].tolist()
    np.testing.assert_allclose(read_table(tmp_path / "centers.tsv"), result.centers, rtol=1e-12)
    assert read_table(tmp_path / "prepared.tsv").index.tolist()[:6] == IDS
    sheet = pd.read_excel(
        tmp_path / "results.xlsx", engine="calamine", dtype=object, na_filter=False
    )
    assert sheet["gene"].tolist()[:6] == IDS
    lists = {p.stem: p.read_text().split() for p in (tmp_path / "gene_lists").iterdir()}
    assert sorted(lists.pop("background")) == sorted(g for own in lists.values() for g in own)

    record = json.loads((tmp_path / "run.json").read_text())
    assert (record["format_version"], record["seed"], record["period"]) == (1, 0, result.period)
    assert record["parameters"]["scale"] == "linear"
    assert "genes.tsv" in record["files"]


def test_a_failing_figure_spares_an_earlier_result_or_else_the_tables(
    result, tmp_path, monkeypatch
):
    monkeypatch.setattr(Result, "_write_report", lambda *args: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        result.write(tmp_path)
    before = contents(tmp_path)
    assert (tmp_path / "genes.tsv").is_file()
    with pytest.raises(ZeroDivisionError):
        result.merge([0, 1]).write(tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
@pytest.mark.parametrize("n_moves", range(6))
def test_a_failure_at_any_rename_restores_the_earlier_result(tmp_path, monkeypatch, error, n_moves):
    write(tmp_path, {"a": "old", "b": "old"})
    before, calls, rename = contents(tmp_path), iter(range(99)), os.replace

    def failing(source, target):
        if next(calls) == n_moves:
            raise error
        rename(source, target)

    monkeypatch.setattr(os, "replace", failing)
    with pytest.raises(error):
        write(tmp_path, {"a": "new", "c": "new"})
    assert contents(tmp_path) == before


def test_a_rerun_removes_stale_files_and_no_others(tmp_path):
    folder = tmp_path / "out"
    write(folder, {"a": "old", "lists/b": "old"})
    for path in (folder / "mine", tmp_path / "outside"):
        path.write_text("mine")
    record = json.loads((folder / "run.json").read_text())
    record["files"] += ["../outside", str(tmp_path / "outside")]
    (folder / "run.json").write_text(json.dumps(record))
    write(folder, {"a": "new"})
    assert sorted(os.listdir(folder)) == ["a", "mine", "run.json"]
    assert (tmp_path / "outside").exists()


def test_what_a_run_did_not_write_is_never_replaced(tmp_path):
    write(tmp_path, {"a": "old"})
    (tmp_path / "mine").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(ValueError, match="not from an earlier result"):
        write(tmp_path, {"mine": "new"})
    with pytest.raises(ValueError, match="is an input"):
        write(tmp_path, {"a": "new"}, inputs=[tmp_path / "a"])
    with pytest.raises(ValueError, match="infotide analyze"):
        write(tmp_path, {"b": "new"}, command="network")
    assert contents(tmp_path) == before
    (tmp_path / "run.json").write_text('{"format_version": 2, "files": []}')
    with pytest.raises(ValueError, match="format_version 2"):
        write(tmp_path, {})
