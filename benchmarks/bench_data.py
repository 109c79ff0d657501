"""Reading, preparing and writing tables."""

from pathlib import Path
from tempfile import TemporaryDirectory

from infotide import data


class Tables:
    params = [[2_000, 60_000]]
    param_names = ["n_genes"]

    def setup(self, n_genes):
        self.folder = TemporaryDirectory()
        self.path = Path(self.folder.name, "counts.tsv")
        self.sets = Path(self.folder.name, "sets.gmt")
        self.counts = data.simulate(n_genes, kind="counts", n_replicates=3)[0]
        data.write_table(self.counts, self.path)
        genes = self.counts.index
        lines = (f"set{i}\t\t" + "\t".join(genes[i : i + 50]) for i in range(0, n_genes, 10))
        self.sets.write_text("\n".join(lines))

    def teardown(self, n_genes):
        self.folder.cleanup()

    def time_simulate(self, n_genes):
        data.simulate(n_genes, kind="counts", n_replicates=3)

    def time_read_table(self, n_genes):
        data.read_table(self.path)

    def peakmem_read_table(self, n_genes):
        data.read_table(self.path)

    def time_read_design(self, n_genes):
        data.read_design(self.counts)

    def time_read_gene_sets(self, n_genes):
        data.read_gene_sets(self.sets)

    def time_size_factors(self, n_genes):
        data.size_factors(self.counts)

    def time_prepare(self, n_genes):
        data.prepare(self.counts)

    def peakmem_prepare(self, n_genes):
        data.prepare(self.counts)

    def time_write_table(self, n_genes):
        data.write_table(self.counts, self.path)

    def peakmem_write_table(self, n_genes):
        data.write_table(self.counts, self.path)
