"""Root mean square error of mutual information, beside scikit-learn's, where the truth is known.

python -m benchmarks.information_accuracy [N ...]
"""

import sys

import numpy as np
import pandas as pd
from sklearn.feature_selection import mutual_info_regression

import infotide as it
from benchmarks.known_information import random_suite, tuning_suite

REPEATS = {18: 100, 200: 50, 2_500: 16, 50_000: 3}
ESTIMATORS = {
    "quadtree": it.mutual_info,
    "grid": lambda x, y: it.mutual_info(x, y, "grid"),
    "scikit-learn": lambda x, y: mutual_info_regression(x[:, None], y, random_state=0)[0],
}


def errors(suite, n, repeats, estimators=tuple(ESTIMATORS)):
    """Return the error of each estimator on each distribution, all on the same samples."""
    rng, rows = np.random.default_rng(n), {}
    for name, (truth, draw) in suite.items():
        samples = [draw(rng, n) for _ in range(repeats)]
        found = pd.DataFrame({k: [ESTIMATORS[k](*pair) for pair in samples] for k in estimators})
        rows[name] = ((found - truth) ** 2).mean() ** 0.5
    return pd.DataFrame(rows).T


def main():
    for n in map(int, sys.argv[1:] or REPEATS):
        for suite in (tuning_suite, random_suite):
            table = errors(suite(), n, REPEATS.get(n, 30))
            ratios = table["quadtree"] / table["scikit-learn"]
            print(f"N = {n:,}, {suite.__name__}: {table.mean().round(4).to_dict()}")
            print(f"  better on {(ratios < 1).sum()} of {len(ratios)}; worst:", end=" ")
            print(ratios.nlargest(3).round(2).to_dict(), flush=True)


if __name__ == "__main__":
    main()
