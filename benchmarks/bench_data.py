"""Reading, preparing and writing tables."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import forget_peak_memory
from infotide import data

SHAPES = {"small": (2_000, 6), "tall": (60_000, 18), "wide": (100, 1_500)}  # genes, times


class Tables:
    params = [
        [
            *("simulate", "read_table", "load_table", "load_experiment", "read_design"),
            *("read_gene_sets", "match_gene_sets", "find_listed", "size_factors", "prepare"),
            "write_table",
        ],
        list(SHAPES),
    ]
    param_names = ["function", "shape"]
    rounds, number, repeat, warmup_time = 1, 1, 3, 0

    def setup(self, function, shape):
        n_genes, n_times = SHAPES[shape]
        self.folder = TemporaryDirectory()
        path = Path(self.folder.name, "file")
        course = partial(data.simulate, n_genes, range(n_times), kind="counts", n_replicates=3)
        counts = course()[0]
        genes, annotations = counts.index, counts[[]]
        sets = {f"set{i}": genes[i : i + 50].tolist() for i in range(0, n_genes, 10)}
        if function == "read_gene_sets":
            path.write_text("\n".join("\t".join([name, "", *ids]) for name, ids in sets.items()))
        elif function in ("read_table", "load_experiment"):
            data.write_table(counts, path)
        arguments = {
            "load_table": [counts],
            "read_design": [counts],
            "match_gene_sets": [sets, annotations],
            "find_listed": [genes[::3], annotations, []],
            "size_factors": [counts],
            "prepare": [counts],
            "write_table": [counts, path],
        }.get(function, [path])
        self.call = (
            course if function == "simulate" else partial(getattr(data, function), *arguments)
        )
        forget_peak_memory()

    def teardown(self, function, shape):
        self.folder.cleanup()

    def time_call(self, function, shape):
        self.call()

    def peakmem_call(self, function, shape):
        self.call()
