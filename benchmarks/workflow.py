"""Measure the command on real RNA-seq counts, and how much the clusters depend on accidents.

Run as ``python -m benchmarks.workflow``, with ``INFOTIDE_TEST_DATA`` set.
"""

import os
import resource
import tempfile
import timeit
from pathlib import Path

from sklearn.metrics import adjusted_rand_score

import infotide
from benchmarks.bench_analysis import run


def agreement(one, other):
    one, other = one.genes["cluster"], other.genes["cluster"]
    both = one.notna() & other.notna()
    return adjusted_rand_score(one[both], other[both])


def main():
    data = Path(os.environ["INFOTIDE_TEST_DATA"])
    print(f"--help: {min(timeit.repeat(lambda: run('--help'), number=1, repeat=3)):.2f} s")
    with tempfile.TemporaryDirectory() as out:
        liver = data / "mouse-liver/counts.tsv.gz"
        seconds = timeit.timeit(lambda: run("analyze", liver, "-o", out), number=1)
        memory = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
        report = Path(out, "report.html").stat().st_size / 1e6
        print(f"mouse liver: {seconds:.1f} s, {memory:.0f} MB, report {report:.1f} MB")

    print("| data | k | lowest cluster | one library x 5 | another seed |\n|---|---|---|---|---|")
    for name in ("fission", "mouse-liver"):
        counts = infotide.read_table(data / name / "counts.tsv.gz")
        deeper = counts.copy()
        deeper.iloc[:, 0] *= 5
        for k in (9, 16):
            result = infotide.analyze(counts, n_clusters=k)
            lowest = counts.mean(axis=1).groupby(result.genes["cluster"]).median().min()
            scaled = agreement(result, infotide.analyze(deeper, n_clusters=k))
            reseeded = agreement(result, infotide.analyze(counts, n_clusters=k, random_state=1))
            print(f"| {name} | {k} | {lowest:.0f} | {scaled:.2f} | {reseeded:.2f} |")


if __name__ == "__main__":
    main()
