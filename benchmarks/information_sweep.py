"""Mutual information at sizes and on data that it was not tuned for, beside parmigene.

python -m benchmarks.information_sweep [N ...]
"""

import sys
import timeit

import numpy as np
from scipy.stats import gmean

import infotide as it
from benchmarks.peers_information import parmigene

# Rows, our columns, and the columns that the peer is timed on.
SHAPES = [(12, 600, 200), (50, 400, 100), (200, 200, 40), (2_500, 30, 12), (60_000, 8, 3)]
SHAPES += [(1_000_000, 2, 0), (10_000_000, 2, 0)]


def tables(n_rows, n_columns):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(n_rows, n_columns))
    phases = rng.uniform(0, 2 * np.pi, (n_rows, 1)) + np.arange(n_columns)
    return {
        "independent": noise,
        "thin rings": np.sin(phases) + noise / 100,
        "70% zeros": rng.poisson(4, noise.shape) * (rng.random(noise.shape) < 0.3) * 1.0,
        "5% missing": np.where(rng.random(noise.shape) < 0.05, np.nan, noise),
    }


def seconds(table, **options):
    repeat = 3 if table.size < 10**6 else 1
    return min(
        timeit.repeat(lambda: it.pairwise_mutual_info(table, **options), number=1, repeat=repeat)
    )


def main():
    speedups = []
    print("ms, and the speed-up over parmigene (which takes no gaps, and gets the full table)")
    for n_rows, n_columns, n_peer in SHAPES:
        if sys.argv[1:] and str(n_rows) not in sys.argv:
            continue
        kinds = tables(n_rows, n_columns)
        ours = {kind: seconds(table) for kind, table in kinds.items()}
        ours["grid"] = seconds(kinds["independent"], method="grid")
        cells = {kind: f"{1e3 * time:.1f}" for kind, time in ours.items()}
        if n_peer:
            peers = {kind: parmigene(kinds[kind], n_peer)() for kind in list(kinds)[:3]}
            for kind, time in ours.items():
                speedups.append(peers.get(kind, peers["independent"]) / time)
                cells[kind] += f" ({speedups[-1]:.1f}x)"
        threads = seconds(kinds["independent"], n_jobs=1) / ours["independent"]
        print(f"{n_columns} x {n_rows:,}: {cells}; threads gain {threads:.2f}", flush=True)
    if speedups:
        print(f"geometric mean {gmean(speedups):.1f}x")


if __name__ == "__main__":
    main()
