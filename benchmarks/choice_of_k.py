"""How often the suggested k is right, and how often noise passes for structure.

python -m benchmarks.choice_of_k
"""

import numpy as np

from benchmarks.planted import planted_course
from infotide.cluster import scan_k
from infotide.data import prepare

FIRST_SEED = 1000  # the rule's constants were set on seeds below this
DESIGNS = {
    "As drawn": ({}, 60),
    "Clusters of 35 genes on average": ({"mean_size": 35}, 10),
    "Sizes that differ 50-fold": ({"size_ratio": 50}, 10),
    "Shapes that correlate up to 0.95": ({"most_alike": 0.95}, 10),
    "Six time points": ({"n_times": 6}, 10),
    "Median count of 30": ({"level": 30}, 10),
    "Dispersion of 0.2": ({"dispersion": 0.2}, 10),
    "Noise as large as the signal": ({"amplitude": 0.3, "dispersion": 0.08, "n_replicates": 1}, 10),
}


def scan_course(seed, **settings):
    """Return the scan of a default preparation, and the number of planted clusters."""
    counts, _, design = planted_course(seed, **settings)
    return scan_k(prepare(counts).profiles, random_state=0), design["k"]


def error(seed, **settings):
    scan, k = scan_course(seed, **settings)
    return scan.suggested - k


def main():
    print("| Design | Runs | Within one | Too few | Too many |\n|---|---|---|---|---|")
    first = FIRST_SEED
    for name, (settings, n_runs) in DESIGNS.items():
        errors = np.array([error(seed, **settings) for seed in range(first, first + n_runs)])
        counts = sum(abs(errors) <= 1), sum(errors < -1), sum(errors > 1)
        print(f"| {name} | {n_runs} |", " | ".join(map(str, counts)), "|", flush=True)
        first += n_runs
    flat = {"amplitude": 0, "k": 8}
    passed = sum(scan_course(seed, **flat)[0].structured for seed in range(first, first + 20))
    print(f"Courses of flat genes alone that are called structured: {passed} of 20")


if __name__ == "__main__":
    main()
