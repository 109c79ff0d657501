"""The mutual information functions."""

import numpy as np

import infotide as it
from benchmarks.information_accuracy import errors
from benchmarks.known_information import random_suite, ring
from benchmarks.peers_information import KINDS, related_columns
from benchmarks.timing import forget_peak_memory


class _Quick:
    rounds, number, repeat, warmup_time = 1, 0, (2, 5, 1.0), 0


class Pair(_Quick):
    params = (["mutual_info", "entropy_variation", "quadtree_boxes"], [200, 1_000_000])
    param_names = ["function", "n_rows"]

    def setup(self, function, n_rows):
        self.pair = ring(0.1).draw(np.random.default_rng(0), n_rows)
        forget_peak_memory()

    def time_call(self, function, n_rows):
        getattr(it, function)(*self.pair)

    def peakmem_call(self, function, n_rows):
        getattr(it, function)(*self.pair)


class Pairwise(_Quick):
    params = (
        [(18, 500), (200, 1000), (2467, 18), (60_000, 40)],
        ["plain", "ties", "gaps", "rings"],
    )
    param_names = ["shape", "kind"]

    def setup(self, shape, kind):
        self.X = related_columns(*shape)
        if kind == "ties":
            self.X = np.floor(self.X)
        if kind == "rings":  # every pair goes deep, so fewer of them
            self.X = KINDS["thin rings"](shape[0], shape[1] // 4)
        if kind == "gaps":
            self.X[np.random.default_rng(0).random(shape) < 0.05] = np.nan
        forget_peak_memory()

    def time_pairwise(self, shape, kind):
        it.pairwise_mutual_info(self.X)

    def peakmem_pairwise(self, shape, kind):
        it.pairwise_mutual_info(self.X)


class Table(_Quick):
    params = [200, 20_000]
    param_names = ["n_rows"]

    def setup(self, n_rows):
        self.X = related_columns(n_rows, 18)
        forget_peak_memory()

    def time_grid(self, n_rows):
        it.pairwise_mutual_info(self.X, "grid")

    def time_scores(self, n_rows):
        it.mutual_info_scores(self.X, self.X[:, 0])

    def time_test(self, n_rows):
        it.mutual_info_test(self.X[:, 0], self.X[:, 1])

    def peakmem_grid(self, n_rows):
        it.pairwise_mutual_info(self.X, "grid")

    def peakmem_scores(self, n_rows):
        it.mutual_info_scores(self.X, self.X[:, 0])

    def peakmem_test(self, n_rows):
        it.mutual_info_test(self.X[:, 0], self.X[:, 1])


class Accuracy:
    params = [18, 200, 2_500, 50_000]
    param_names = ["n_rows"]
    unit = "nats"

    def track_mean_rmse(self, n_rows):
        return errors(random_suite(), n_rows, 10, ["quadtree"])["quadtree"].mean()
