"""Time `read_table` beside a bare `pandas.read_csv`, and at ten times the rows.

Run as ``python -m benchmarks.reading``.
"""

import tempfile
import timeit
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from infotide.data import read_table, simulate, write_table


def peak_megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main():
    print("| table | read_table | read_csv | ratio | peak memory |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.tsv")
        for kind in ("counts", "abundances"):
            write_table(simulate(6_000, np.arange(100), kind=kind)[0], path, digits=6)
            header, *rows = path.read_text().splitlines(keepends=True)
            for copies in (1, 10):
                path.write_text(header + "".join(f"{i}{r}" for i in range(copies) for r in rows))
                calls = partial(read_table, path), partial(pd.read_csv, path, sep="\t")
                rounds = [[timeit.timeit(call, number=1) for call in calls] for _ in range(3)]
                ours, bare = np.min(rounds, axis=0)
                print(
                    f"| {kind}, {6_000 * copies:,} x 100 | {ours:.3f} s | {bare:.3f} s "
                    f"| {ours / bare:.2f} | {peak_megabytes(calls[0]):.0f} MB |"
                )


if __name__ == "__main__":
    main()
