"""The whole workflow, from Python and from the command."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from benchmarks.timing import forget_peak_memory
from infotide import analyze, analyze_anndata
from infotide.cli import main
from infotide.data import simulate, write_table


def run(*arguments):
    subprocess.run([sys.executable, "-m", "infotide", *arguments], check=True, capture_output=True)


class Quick:
    rounds, number, repeat, warmup_time = 1, 1, 2, 0


class Workflow(Quick):
    params = [[2_000, 40_000]]
    param_names = ["n_genes"]

    def setup(self, n_genes):
        self.folder = TemporaryDirectory()
        self.path, self.out = (Path(self.folder.name, name) for name in ("counts.tsv", "out"))
        write_table(simulate(n_genes, kind="counts", n_replicates=2)[0], self.path)
        forget_peak_memory()

    def teardown(self, n_genes):
        self.folder.cleanup()

    def time_analyze(self, n_genes):
        analyze(self.path)

    def peakmem_analyze(self, n_genes):
        analyze(self.path)

    def time_command(self, n_genes):
        run("analyze", self.path, "-o", self.out)

    def peakmem_command(self, n_genes):
        main(["analyze", str(self.path), "-o", str(self.out)], standalone_mode=False)


class Results(Quick):
    params = [[2_000, 20_000]]
    param_names = ["n_genes"]

    def setup(self, n_genes):
        self.folder = TemporaryDirectory()
        counts, self.truth = simulate(n_genes, kind="counts", n_replicates=2)
        self.result = analyze(counts, n_clusters=6)
        forget_peak_memory()

    def teardown(self, n_genes):
        self.folder.cleanup()

    def time_edit(self, n_genes):
        self.result.edit(merge=[[0, 1]], split=[3])

    def time_write_tables(self, n_genes):
        self.result.write(self.folder.name, figures=None)

    def time_write_workbook(self, n_genes):
        self.result.write(self.folder.name, figures=None, workbook=True)

    def peakmem_write_workbook(self, n_genes):
        self.result.write(self.folder.name, figures=None, workbook=True)

    def track_planted_clusters_ari(self, n_genes):
        kept = self.result.prepared.kept
        return adjusted_rand_score(self.truth["cluster"][kept], self.result.genes["cluster"][kept])


class Cells(Quick):
    params = [[2_000, 100_000]]
    param_names = ["n_cells"]

    def setup(self, n_cells):
        from anndata import AnnData

        rng = np.random.default_rng(0)
        genes = rng.integers(2_000, size=(n_cells, 100)).ravel()
        cells = np.repeat(np.arange(n_cells), 100)
        self.adata = AnnData(sparse.csr_matrix((np.ones(len(genes), np.float32), (cells, genes))))
        self.adata.obs["pseudotime"] = rng.random(n_cells)
        forget_peak_memory()

    def time_analyze_anndata(self, n_cells):
        analyze_anndata(self.adata, n_clusters=8, min_level=0, flat_fdr=1)

    def peakmem_analyze_anndata(self, n_cells):
        analyze_anndata(self.adata, n_clusters=8, min_level=0, flat_fdr=1)


class StartUp(Quick):
    def time_help(self):
        run("--help")

    def time_demo(self):
        with TemporaryDirectory() as folder:
            run("demo", "-o", folder)

    def peakmem_demo(self):
        with TemporaryDirectory() as folder:
            main(["demo", "-o", folder], standalone_mode=False)
