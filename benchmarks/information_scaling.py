"""What gaps cost mutual information, what a second thread gains, and how it grows with rows.

python -m benchmarks.information_scaling
"""

import subprocess
import sys
from functools import partial

import infotide as it
from benchmarks.peers_information import KINDS
from benchmarks.timing import best_times

_FIRST_CALL = """
import resource, sys, time, numpy as np, infotide as it
peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
x, y = np.random.default_rng(0).normal(size=(2, int(sys.argv[1])))
it.mutual_info(x[:9], y[:9])
before, start = peak(), time.perf_counter()
it.mutual_info(x, y)
middle, grown = time.perf_counter(), peak() - before
x.argsort(), y.argsort()
print(middle - start, grown, time.perf_counter() - middle)
"""


def first_call(n_rows):
    """Return a pair's seconds and megabytes in a new process, and the seconds to arg-sort it."""
    output = subprocess.check_output([sys.executable, "-c", _FIRST_CALL, str(n_rows)])
    return tuple(map(float, output.split()))


def main():
    for n_rows in (10**6, 10**7):  # first, as a child inherits its parent's peak
        seconds, megabytes, sorting = min(first_call(n_rows) for _ in range(2))
        print(
            f"first call on {n_rows:,} rows: {1e3 * seconds:.0f} ms, {megabytes:.0f} MB; "
            f"arg-sorting both takes {1e3 * sorting:.0f} ms"
        )
    for shape in [(18, 600), (200, 600), (2_467, 18), (60_000, 80), (10**6, 2), (10**7, 2)]:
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
