"""Each figure, drawn and saved, and the report's page.

``python -m benchmarks.bench_plot`` times the figures at 60,000 genes without asv.
"""

import io
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.courses import cycling_course
from benchmarks.timing import best_times, forget_peak_memory
from infotide import TemporalMI, TemporalPatterns, plot
from infotide.report import GeneSearch, render


class Figures:
    params = (sorted(set(plot.__all__) - {"save", "MOST_PANELS"}), [2_500, 60_000])
    param_names = ["figure", "n_genes"]

    def setup(self, figure, n_genes):
        X, times = cycling_course(n_genes, 18)
        mi = TemporalMI().fit(X, times=times)
        scan = pd.DataFrame(X[:29, :2], range(2, 31), ["divergence", "stability"])
        self.arguments = {
            "cluster_panels": (X, X[:, :16].argmax(axis=1)),
            "heatmap": (X, X[:, :16].argmax(axis=1)),
            "k_scan": (scan,),
            "lag_profiles": (mi,),
            "mi_matrix": (mi,),
            "patterns": (X, TemporalPatterns(24).fit(X, times=times)),
            "quadtree": np.log2(X.T[:2]),
            "quarter_boxes": np.log2(X.T[:2]),
        }[figure]
        forget_peak_memory()

    def time_figure(self, figure, n_genes):
        plot.save(getattr(plot, figure)(*self.arguments, ax=Figure()), io.BytesIO())

    peakmem_figure = time_figure


class Report:
    params = [2_500, 60_000]
    param_names = ["n_genes"]

    def setup(self, n_genes):
        X, times = cycling_course(n_genes, 18)
        table = pd.DataFrame({"gene": [f"ENSG{i:011}" for i in range(n_genes)]})
        folds, clusters = X / X.mean(axis=1, keepdims=True), X.argmax(axis=1)[:, None]
        self.search = GeneSearch(table, 1, folds, clusters, times, {"": np.arange(18)})
        forget_peak_memory()

    def time_render(self, n_genes):
        render("Report", {}, self.search, [])

    peakmem_render = time_render

    def track_megabytes(self, n_genes):
        return len(render("Report", {}, self.search, [])) / 1e6


if __name__ == "__main__":
    suite = Figures()
    for name in suite.params[0]:
        suite.setup(name, 60_000)
        seconds = best_times({name: partial(suite.time_figure, name, 60_000)}, repeat=1)
        print(f"{name}: {seconds[name]:.2f} s")
