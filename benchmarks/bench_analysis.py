"""The whole workflow, from Python and from the command."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import infotide
from infotide.data import simulate, write_table


def run(*arguments):
    subprocess.run([sys.executable, "-m", "infotide", *arguments], check=True, capture_output=True)


class Workflow:
    params = [[2_000, 40_000]]
    param_names = ["n_genes"]
    timeout = 300

    def setup(self, n_genes):
        self.folder = TemporaryDirectory()
        self.path, self.out = (Path(self.folder.name, name) for name in ("counts.tsv", "out"))
        counts, self.truth = simulate(n_genes, kind="counts", n_replicates=2)
        write_table(counts, self.path)
        self.result = infotide.analyze(self.path, n_clusters=6)

    def teardown(self, n_genes):
        self.folder.cleanup()

    def time_analyze(self, n_genes):
        infotide.analyze(self.path)

    def peakmem_analyze(self, n_genes):
        infotide.analyze(self.path).write(self.out)

    def time_write_tables(self, n_genes):
        self.result.write(self.out, figures=None)

    def time_write_workbook(self, n_genes):
        self.result.write(self.out, figures=None, workbook=True)

    def time_command(self, n_genes):
        run("analyze", self.path, "-o", self.out)

    def track_planted_clusters_ari(self, n_genes):
        kept = self.result.prepared.kept
        return adjusted_rand_score(self.truth["cluster"][kept], self.result.genes["cluster"][kept])


class Cells:
    params = [[2_000, 100_000]]
    param_names = ["n_cells"]

    def setup(self, n_cells):
        from anndata import AnnData

        rng = np.random.default_rng(0)
        genes = rng.integers(2_000, size=(n_cells, 100)).ravel()
        cells = np.repeat(np.arange(n_cells), 100)
        self.adata = AnnData(sparse.csr_matrix((np.ones(len(genes), np.float32), (cells, genes))))
        self.adata.obs["pseudotime"] = rng.random(n_cells)

    def time_analyze_anndata(self, n_cells):
        infotide.analyze_anndata(self.adata, n_clusters=8, min_level=0, flat_fdr=1)

    def peakmem_analyze_anndata(self, n_cells):
        infotide.analyze_anndata(self.adata, n_clusters=8, min_level=0, flat_fdr=1)


class StartUp:
    def time_help(self):
        run("--help")

    def time_demo(self):
        with TemporaryDirectory() as folder:
            run("demo", "-o", folder)
