import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from infotide import analyze, analyze_anndata, read_table
from infotide.data import _anndata, simulate

anndata = pytest.importorskip("anndata")

SHAPES = np.arange(90) % 3


@pytest.fixture
def cells(rng, monkeypatch):
    monkeypatch.setattr(_anndata, "_VALUES_PER_CHUNK", 9000)
    time = rng.random(600)
    means = 0.2 + 4 * np.exp(-(((time[:, None] - SHAPES / 2) / 0.25) ** 2))
    adata = anndata.AnnData(rng.poisson(means).astype(np.float32))
    adata.obs["pseudotime"] = np.where(np.arange(600) < 5, np.inf, time)
    return adata


@pytest.mark.parametrize("backed", [False, True])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_cells_are_pooled_along_pseudotime_in_any_storage(cells, store, backed, tmp_path):
    timed = cells[5:]
    bins = pd.qcut(timed.obs["pseudotime"], 8, labels=False).to_numpy()
    sums = pd.DataFrame(timed.X).groupby(bins).sum().to_numpy().T
    cells.X = store(cells.X)
    if backed:
        cells.write_h5ad(tmp_path / "cells.h5ad")
        cells = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    analyze_anndata(
        cells, "pseudotime", n_clusters=3, n_bins=8, size_factors=[1] * 8, pseudocount=1
    )
    np.testing.assert_allclose(cells.varm["infotide_profiles"], sums + 1)
    assert adjusted_rand_score(cells.var["infotide_cluster"], SHAPES) == 1


def test_logged_cells_are_copied_and_the_copy_can_be_saved(cells, tmp_path):
    cells.X, cells.uns["log1p"] = sparse.csr_matrix(np.log1p(cells.X)), {"base": None}
    cells.obs["condition"] = ["a", "b"] * 300
    cells.X[:, 0] *= 0
    cells.X[20:, 1] *= 0
    result = analyze_anndata(cells, n_clusters=3, key_added="x", copy=True, conditions="within")
    assert cells.var.empty
    result.write_h5ad(tmp_path / "out.h5ad")
    saved = anndata.read_h5ad(tmp_path / "out.h5ad")
    assert saved.var["x_status"].tolist()[:3] == ["zero", "low", "kept"]
    assert adjusted_rand_score(saved.var["x_cluster"][2:], SHAPES[2:]) == 1
    assert saved.uns["x"]["params"]["n_clusters"] == 3


def test_bulk_samples_give_what_the_table_gives():
    counts = simulate(300, range(0, 80, 10), kind="counts", n_replicates=2)[0]
    adata = anndata.AnnData(counts.T)
    expected = analyze(counts, n_clusters=4).genes["cluster"]
    assert analyze(adata, n_clusters=4).genes["cluster"].equals(expected)
    adata.obs["time"] = [name[1:].split("_")[0] + "min" for name in counts]
    assert analyze(adata, n_clusters=4).genes["cluster"].equals(expected)


def test_hourly_samples_are_not_binned():
    adata = anndata.AnnData(simulate(100, range(48), period=24)[0].T)
    adata.obs["time"] = np.arange(48)
    assert analyze(adata, "linear", n_clusters=2).centers.shape == (2, 48)


def test_mistakes_are_named(cells):
    with pytest.raises(ValueError, match="no column 'day'"):
        analyze_anndata(cells, "day")
    with pytest.raises(ValueError, match="no layer"):
        analyze_anndata(cells, layer="counts")
    cells.X -= 1
    with pytest.raises(ValueError, match="centred or scaled"):
        analyze_anndata(cells)


def test_a_real_file(data_dir):
    path = data_dir / "formats/cellrank_adata_100.h5ad"
    assert read_table(path).shape == (278, 100)
    result = analyze(path, "ln", time_column="dpt_pseudotime", n_clusters=4)
    assert (len(result.genes), result.centers.shape) == (278, (4, 10))
