"""Measure the command on real RNA-seq counts, and how much the clusters depend on accidents.

Run as ``python -m benchmarks.workflow``, with ``INFOTIDE_TEST_DATA`` set.
"""

import os
import resource
import tempfile
import timeit
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score

import infotide
from benchmarks.bench_analysis import run


def agreement(one, other):
    one, other = one.genes["cluster"], other.genes["cluster"]
    both = one.notna() & other.notna()
    return adjusted_rand_score(one[both], other[both])


def deeper(counts, library, rng=None):
    """Multiply a library by five. With ``rng``, also move each count above zero by up to two."""
    column = 5 * counts.iloc[:, library]
    if rng:
        column += rng.integers(-2, 3, len(column)) * (column > 0)
    return counts.assign(**{column.name: column})


def main():
    data = Path(os.environ["INFOTIDE_TEST_DATA"])
    print(f"--help: {min(timeit.repeat(lambda: run('--help'), number=1, repeat=3)):.2f} s")
    with tempfile.TemporaryDirectory() as out:
        liver = data / "mouse-liver/counts.tsv.gz"
        seconds = timeit.timeit(lambda: run("analyze", liver, "-o", out), number=1)
        memory = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
        report = Path(out, "report.html").stat().st_size / 1e6
        print(f"mouse liver: {seconds:.1f} s, {memory:.0f} MB, report {report:.1f} MB")

    print("| data | k | lowest cluster | x 5 | x 5, blurred | another seed |")
    for name, k in product(("fission", "mouse-liver"), (9, 16)):
        counts = infotide.read_table(data / name / "counts.tsv.gz")
        cluster = partial(infotide.analyze, n_clusters=k)
        result = cluster(counts)
        lowest = counts.mean(axis=1).groupby(result.genes["cluster"]).median().min()
        cells = [name, k, round(lowest)]
        for rng in (None, np.random.default_rng(0)):
            scores = [agreement(result, cluster(deeper(counts, j, rng))) for j in range(0, 36, 7)]
            cells.append(f"{min(scores):.2f}-{max(scores):.2f}")
        cells.append(f"{agreement(result, cluster(counts, random_state=1)):.2f}")
        print("|", *(f"{cell} |" for cell in cells))


if __name__ == "__main__":
    main()
