"""Average precision of networks against known edges, and p-values on unrelated genes.

python -m benchmarks.network_quality
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_selection import mutual_info_regression
from sklearn.metrics import average_precision_score

import infotide as it


def syntren(folder):
    """Return the genes x samples table, the options of `fit` and the true adjacency matrix."""
    table = pd.read_csv(folder / "syntren-expression.tsv", sep="\t", index_col=0).T
    truth = pd.read_csv(folder / "syntren-edges.tsv", sep="\t", index_col=0)
    return table, {}, truth.loc[table.index, table.index].to_numpy() > 0


def dream4(folder):
    table = pd.read_csv(folder / "dream4-1-timeseries.tsv", sep="\t", index_col=0).T
    times = table.columns.to_numpy()
    edges = pd.read_csv(folder / "dream4-1-edges.tsv", sep="\t", header=None)
    truth = edges.pivot(index=0, columns=1, values=2).loc[table.index, table.index]
    return table, {"times": times, "series": np.cumsum(times == 0)}, truth.to_numpy() > 0


def precision(scores, truth):
    """Average precision over unordered pairs."""
    upper = np.triu_indices(len(truth), 1)
    return average_precision_score((truth | truth.T)[upper], scores[upper])


def clr(matrix):
    others = np.where(np.eye(len(matrix), dtype=bool), np.nan, matrix)
    z = np.maximum((matrix - np.nanmean(others, axis=0)) / np.nanstd(others, axis=0), 0)
    return np.hypot(z, z.T)


def aracne(matrix):
    matrix = matrix * ~np.eye(len(matrix), dtype=bool)
    return matrix * (matrix >= np.minimum(matrix[:, None], matrix).max(axis=2))


POSTPROCESSING = {"relevance": lambda matrix: matrix, "clr": clr, "aracne": aracne}


def nearest_neighbour_matrix(table):
    values, matrix = table.to_numpy().T, np.zeros((len(table),) * 2)
    for i in range(1, len(table)):
        matrix[i, :i] = mutual_info_regression(values[:, :i], values[:, i], random_state=0)
    return matrix + matrix.T


def unrelated_genes(rng, n_genes=200):
    """Tables of independent genes, each with the options of `fit`."""
    tables = {}
    for n in (18, 50):
        shape, even = (n_genes, n), {"times": np.arange(n)}
        counts = rng.negative_binomial(2, 0.2, shape)
        walks = rng.normal(size=shape).cumsum(axis=1)
        uneven = np.cumsum(rng.exponential(size=n) ** 2)
        steps = rng.normal(size=shape) * np.sqrt(np.diff(uneven, prepend=0))
        replicated = np.repeat(walks[:, : n // 3], 3, axis=1)
        replicated += 0.3 * rng.normal(size=replicated.shape)
        repeated = {"times": np.repeat(np.arange(n // 3), 3), "series": np.tile([0, 1, 2], n // 3)}
        tables |= {
            ("Gaussian", n): (rng.normal(size=shape), {}),
            ("zero-inflated counts", n): (
                counts * (rng.random(shape) < rng.random((n_genes, 1))),
                {},
            ),
            ("Gaussian, as a course", n): (rng.normal(size=shape), even),
            ("random walks", n): (walks, even),
            ("walks, 10% missing", n): (np.where(rng.random(shape) < 0.1, np.nan, walks), even),
            ("walks at uneven times", n): (steps.cumsum(axis=1), {"times": uneven}),
            ("walks with replicates", n): (replicated, {"times": repeated["times"]}),
            ("one walk in three series", n): (replicated, repeated),
            ("counts of walks", n): (rng.poisson(np.exp(walks / 3)), even),
            ("walks, times not given", n): (walks, {}),
        }
    return tables


def main():
    p_values = {
        name: it.MINetwork(top_k=None).fit(table, **options).edges_.p_value
        for name, (table, options) in unrelated_genes(np.random.default_rng(0)).items()
    }
    shares = {
        k: {level: (p < level).mean() for level in (0.05, 0.001)} for k, p in p_values.items()
    }
    print(pd.DataFrame(shares).T.unstack().round(4), end="\n\n")

    folder = Path(os.environ["INFOTIDE_TEST_DATA"]) / "networks"
    for load in (syntren, dream4):
        table, options, truth = load(folder)
        rho = table.T.corr("spearman").to_numpy()
        peers = {
            "Spearman": abs(rho),
            "Spearman in nats": -np.log(np.maximum(1 - rho**2, 1e-6)) / 2,
        }
        peers["nearest neighbour"] = nearest_neighbour_matrix(table)
        rows = {}
        for algorithm, process in POSTPROCESSING.items():
            ours = it.MINetwork(algorithm).fit(table, **options).to_sparse().toarray()
            rows[algorithm] = {"infotide": precision(ours, truth)}
            rows[algorithm] |= {k: precision(process(v), truth) for k, v in peers.items()}
        print(load.__name__, pd.DataFrame(rows).round(3), sep="\n", end="\n\n")


if __name__ == "__main__":
    main()
