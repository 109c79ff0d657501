"""MINetwork and its command. As a script, one fit at the scale of a genome:

python -m benchmarks.bench_network [N_GENES]
"""

import resource
import sys
import tempfile
import time

import numpy as np
import pandas as pd

from benchmarks.timing import forget_peak_memory
from infotide import MINetwork
from infotide.cli import main as command


def modules(n_genes, n_samples):
    """Log-normal genes in modules of twenty."""
    rng = np.random.default_rng(0)
    logs = rng.normal(size=(n_genes // 20, n_samples)).repeat(20, axis=0)
    return np.exp(logs + rng.normal(size=logs.shape))


class Fit:
    rounds, number, repeat, warmup_time = 1, 1, 2, 0
    params = ([(200, 18), (2000, 200)], ["clr", "aracne"])
    param_names = ["shape", "algorithm"]

    def setup(self, shape, algorithm):
        self.X = modules(*shape)
        forget_peak_memory()

    def time_fit(self, shape, algorithm):
        MINetwork(algorithm).fit(self.X)

    def time_lagged_course(self, shape, algorithm):
        MINetwork(algorithm, lag=1).fit(self.X, times=np.arange(shape[1]))

    def peakmem_fit(self, shape, algorithm):
        MINetwork(algorithm).fit(self.X)


class Sparse:
    rounds, repeat = 1, 3
    params = [200, 2000]
    param_names = ["n_genes"]

    def setup(self, n_genes):
        self.network = MINetwork().fit(modules(n_genes, 40))
        forget_peak_memory()

    def time_to_sparse(self, n_genes):
        self.network.to_sparse()

    def peakmem_to_sparse(self, n_genes):
        self.network.to_sparse()


class Command:
    rounds, number, repeat, warmup_time = 1, 1, 2, 0
    params = [200, 2000]
    param_names = ["n_genes"]

    def setup(self, n_genes):
        self.folder = tempfile.TemporaryDirectory()
        path = f"{self.folder.name}/table.csv"
        pd.DataFrame(modules(n_genes, 100)).add_prefix("GSM10").add_prefix("g", axis=0).to_csv(path)
        self.arguments = ["network", path, "--scale", "linear", "-o", f"{self.folder.name}/out"]
        forget_peak_memory()

    def teardown(self, n_genes):
        self.folder.cleanup()

    def time_network(self, n_genes):
        command(self.arguments, standalone_mode=False)

    def peakmem_network(self, n_genes):
        command(self.arguments, standalone_mode=False)


def track_random_walks_under_five_percent():
    walks = np.random.default_rng(0).normal(size=(200, 50)).cumsum(axis=1)
    return (MINetwork(top_k=None).fit(walks, times=np.arange(50)).edges_.p_value < 0.05).mean()


def main():
    X = modules(int(sys.argv[1]) if sys.argv[1:] else 20_000, 200)
    start, cpu_start = time.perf_counter(), time.process_time()
    network = MINetwork(n_jobs=2).fit(X)
    wall, cpu = time.perf_counter() - start, time.process_time() - cpu_start
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{network.n_pairs_:,} pairs, {len(network.edges_):,} edges: {wall:.1f} s")
    print(f"peak memory {megabytes:.0f} MB; serial share at most {(2 * wall - cpu) / cpu:.1%}")


if __name__ == "__main__":
    main()
