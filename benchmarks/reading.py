"""Time `read_table` beside a bare `pandas.read_csv`, and at ten times the rows.

Run as ``python -m benchmarks.reading``.
"""

import multiprocessing
import resource
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from infotide.data import read_table, simulate, write_table


def first_read(path):
    """Return the seconds of a process's first read, and the megabytes that it adds (on Linux)."""
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    seconds = timeit.timeit(partial(read_table, path), number=1)
    return seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024


def main():
    print("| table | `read_table` | `read_csv` | ratio | first read | memory |")
    print("|---" * 6 + "|")
    cases = [("abundances", 10, 3), ("counts", 1, 3), ("counts", 10, 3), ("counts", 100, 2)]
    # Workers are forked first, so that they inherit no memory from the timings.
    workers = [multiprocessing.get_context("fork").Pool(1) for _ in cases]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.tsv")
        for (kind, copies, n_rounds), worker in zip(cases, workers, strict=True):
            write_table(simulate(6_000, np.arange(100), kind=kind)[0], path, digits=6)
            header, *rows = path.read_text().splitlines(keepends=True)
            path.write_text(header + "".join(f"{i}_{row}" for i in range(copies) for row in rows))
            with worker:
                first, memory = worker.apply(first_read, [path])
            calls = partial(read_table, path), partial(pd.read_csv, path, sep="\t")
            rounds = [[timeit.timeit(call, number=1) for call in calls] for _ in range(n_rounds)]
            ours, bare = np.min(rounds, axis=0)
            print(
                f"| {kind}, {6_000 * copies:,} x 100 | {ours:.3f} s | {bare:.3f} s "
                f"| {ours / bare:.2f} | {first:.3f} s | {memory:.0f} MB |"
            )


if __name__ == "__main__":
    main()
