"""The evaluation of Kasturi et al. (2003): the KL map beside Pearson linkage.

python -m benchmarks.kasturi
"""

import numpy as np

from benchmarks.quality import CHO, EISEN, arrays
from infotide.cluster import (
    KLSOM,
    compare_partitions,
    davies_bouldin,
    pearson_linkage,
    silhouette,
    topographic_error,
)


def main():
    tables = {
        "Iyer, k = 10": (arrays("iyer/iyer.tsv", ".", "linear"), 10),
        "Eisen alpha, k = 16": (arrays(EISEN, "alpha"), 16),
        "Cho, k = 5": (arrays(CHO, "t", "linear"), 5),
    }
    print("| Data | Method | Davies-Bouldin, KL | Euclidean | Silhouette | Smallest | Largest |")
    print("|---" * 7 + "|")
    notes = []
    for name, (values, k) in tables.items():
        som = KLSOM(k, algorithm="online", init="uniform", random_state=0).fit(values)
        baseline = pearson_linkage(np.log(values), k)
        for method, labels in {"KL map": som.labels_, "Pearson linkage": baseline}.items():
            scores = [davies_bouldin(values, labels, metric) for metric in ("kl", "euclidean")]
            cells = [f"{score:.2f}" for score in (*scores, silhouette(values, labels))]
            sizes = np.bincount(labels)
            print(f"| {name} | {method} | {' | '.join(cells)} | {sizes.min()} | {sizes.max()} |")
        test = compare_partitions(som.labels_, baseline)
        notes.append(
            f"{name}: chi-square {test.statistic:.0f} on {test.dof} degrees of freedom, "
            f"p = {test.p_value:.0e}, adjusted Rand {test.adjusted_rand:.2f}; "
            f"topographic error {topographic_error(values, som):.2f}"
        )
    print(*notes, sep="\n")


if __name__ == "__main__":
    main()
