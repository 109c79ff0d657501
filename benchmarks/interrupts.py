"""How long each long call takes to answer Ctrl-C: ``python -m benchmarks.interrupts``."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import infotide as it

DELAYS = (0.05, 0.4, 1.2)  # seconds into the call, to land in different phases


def wait_after(call: Callable[[], object], delay: float) -> float | None:
    """Return the seconds from the signal to the exception, or None if the call ended first."""
    timer = threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT))
    due = time.perf_counter() + delay  # a call that holds the GIL delays the timer too
    try:
        timer.start()
        call()
        timer.cancel()
        timer.join()
    except KeyboardInterrupt:
        return time.perf_counter() - due
    return None


def command_wait_after(arguments: list[str], delay: float) -> float | None:
    """The same for the command, up to the end of its process."""
    command = [sys.executable, "-m", "infotide", *arguments]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            process.wait(delay)
        except subprocess.TimeoutExpired:
            sent = time.perf_counter()
            process.send_signal(signal.SIGINT)
            process.wait()
            return time.perf_counter() - sent
    return None


def report(name: str, waits: list[float | None]) -> None:
    print(f"{name:52}", *("ended" if wait is None else f"{wait:5.2f}" for wait in waits))


def main() -> None:
    rng = np.random.default_rng(0)
    x = rng.normal(size=10_000_000)
    y = np.sin(3 * x) + 0.01 * rng.normal(size=len(x))
    genes = rng.random((2_000_000, 32), np.float32)
    wide = genes.reshape(-1, 200)[:20_000]
    som, online = it.KLSOM(1024), it.KLSOM(1024, algorithm="online")
    network, temporal, scan_k = it.MINetwork(), it.TemporalMI(), it.cluster.scan_k
    calls = {
        "mutual_info, 10M points": lambda: it.mutual_info(x, y),
        "mutual_info by grid, 10M points": lambda: it.mutual_info(x, y, "grid"),
        "mutual_info_test, 1M points": lambda: it.mutual_info_test(x[::10], y[::10]),
        "entropy_variation, 10M points": lambda: it.entropy_variation(x, y),
        "quadtree_boxes, 10M points": lambda: it.quadtree_boxes(x, y),
        "pairwise_mutual_info, 2M x 32": lambda: it.pairwise_mutual_info(genes),
        "pairwise_mutual_info by grid, 20,000 x 200": lambda: it.pairwise_mutual_info(wide, "grid"),
        "nearest_profiles, 2M x 2M": lambda: it.nearest_profiles(genes, genes),
        "pairwise_divergence, 10,000 x 200": lambda: it.pairwise_divergence(wide[::2], metric="js"),
        "KLSOM, 2M x 32, 1,024 nodes": lambda: som.fit(genes),
        "KLSOM online, the same": lambda: online.fit(genes),
        "scan_k, 20,000 x 200": lambda: scan_k(wide, range(2, 100)),
        "TemporalMI, 2M x 32": lambda: temporal.fit(genes, times=range(32)),
        "MINetwork, 20,000 x 200": lambda: network.fit(wide),
    }
    for name, call in calls.items():
        report(name, [wait_after(call, delay) for delay in DELAYS])
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "counts.tsv")
        it.data.simulate(40_000, kind="counts", n_replicates=2)[0].to_csv(table, sep="\t")
        for command in "analyze", "network":
            arguments = [command, str(table), "-o", f"{folder}/out"]
            waits = [command_wait_after(arguments, delay) for delay in (2, 3.5)]
            report(f"infotide {command}, 40,000 x 36", waits)


if __name__ == "__main__":
    main()
