"""What gaps cost mutual information, what a second thread gains, and how it grows with rows.

python -m benchmarks.information_scaling
"""

import tracemalloc
from functools import partial

import infotide as it
from benchmarks.peers_information import KINDS
from benchmarks.timing import best_times


def growth(n_rows):
    x, y = KINDS["independent"](2, n_rows)
    calls = {"ours": partial(it.mutual_info, x, y), "sort": lambda: (x.argsort(), y.argsort())}
    ours, sorting = best_times(calls, 2).values()
    tracemalloc.start()
    it.mutual_info(x, y)
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    print(
        f"one pair of {n_rows:,}: {1e3 * ours:.0f} ms, {megabytes:,.0f} MB reserved; "
        f"arg-sorting both takes {1e3 * sorting:.0f} ms"
    )


def main():
    growth(10**6)
    growth(10**7)
    for shape in [(18, 600), (200, 600), (2_467, 18), (60_000, 80), (10**6, 2)]:
        full, gappy = KINDS["independent"](*shape), KINDS["5% missing"](*shape)
        calls = {
            "full": partial(it.pairwise_mutual_info, full, n_jobs=2),
            "gaps": partial(it.pairwise_mutual_info, gappy, n_jobs=2),
            "one thread": partial(it.pairwise_mutual_info, full, n_jobs=1),
        }
        full, gaps, one_thread = best_times(calls, 2 if full.size > 4e6 else 5).values()
        print(
            f"{shape[1]} columns x {shape[0]:,}: {1e3 * full:.1f} ms; "
            f"gaps cost {gaps / full:.1f}x; two threads gain {one_thread / full:.2f}x"
        )


if __name__ == "__main__":
    main()
