"""The figures of the manual's page on clustering.

python -m benchmarks.clustering quality DATA | costs | memory | disk | start
"""

import subprocess
import sys
import tempfile
import threading
import time
import tracemalloc
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from scipy.stats import entropy
from sklearn.cluster import KMeans

import infotide as it
from benchmarks.profiles import as_shares, planted_profiles
from benchmarks.timing import best_times
from infotide import _kernels, _parallel


def real_profiles(data):
    """Return the four tables that the quality of the optimum is judged on."""
    read = partial(pd.read_csv, sep="\t", index_col=0)
    eisen = 2 ** read(Path(data, "eisen/eisen.tsv"))
    tables = {
        "Eisen alpha": eisen.filter(like="alpha"),
        "Eisen, all": eisen,
        "Iyer": read(Path(data, "iyer/iyer.tsv")),
        "Cho": read(Path(data, "cho/cho-384.tsv")).drop(columns="phase"),
    }
    return {name: as_shares(np.ascontiguousarray(table)) for name, table in tables.items()}


def inertia_of_labels(profiles, labels):
    """Return the summed divergence from the nearest of the clusters' means."""
    means = pd.DataFrame(profiles).groupby(labels).mean().to_numpy()
    return entropy(profiles[:, None], means, axis=-1).min(axis=1).sum()


def neighbor_ratio(centers):
    """Return the mean divergence between neighbours on a chain, over that between all pairs."""
    between, k = it.pairwise_divergence(centers), len(centers)
    return between.diagonal(1).mean() / (between.sum() / (k * (k - 1)))


def quality(data):
    for name, profiles in real_profiles(data).items():
        cells = []
        for k in 5, 10, 16, 30:
            peers = [KMeans(k, n_init=10, random_state=seed) for seed in range(3)]
            roots = np.sqrt(profiles)
            least = min(inertia_of_labels(profiles, peer.fit_predict(roots)) for peer in peers)
            maps = [it.KLSOM(k, random_state=seed).fit(profiles) for seed in range(20)]
            calls = {"ours": partial(maps[0].fit, profiles), "peer": partial(peers[0].fit, roots)}
            ours, theirs = best_times(calls, 2).values()
            excess = max(fitted.inertia_ for fitted in maps) / least - 1
            order = max(neighbor_ratio(fitted.cluster_centers_) for fitted in maps)
            cells.append(f"{excess:+.2%}; {ours / theirs:.2f}; {order:.2f}")
        print("|", " | ".join([name, *cells]), "|", flush=True)


def _fit(X, n_nodes=64, n_epochs=20, **settings):
    return partial(it.KLSOM(n_nodes, max_iter=n_epochs, tol=0, random_state=0, **settings).fit, X)


def _on_baseline(call):
    before = _kernels.instruction_set
    _kernels.select("baseline")
    call()
    _kernels.select(before)


def costs():
    for shape, n_nodes in ((2000, 18), 16), ((60_000, 24), 16), ((60_000, 24), 64):
        table = partial(planted_profiles, *shape)
        X = table(np.float32)
        calls = {
            "plain": _fit(X, n_nodes),
            "5% missing": _fit(table(np.float32, missing=0.05), n_nodes),
            "float64": _fit(table(), n_nodes),
            "one thread": _fit(X, n_nodes, n_jobs=1),
            "baseline": partial(_on_baseline, _fit(X, n_nodes)),
            "ten times the genes": _fit(planted_profiles(10 * len(X), shape[1], "f4"), n_nodes),
        }
        times = best_times(calls)
        plain = times.pop("plain")
        ratios = {name: round(seconds / plain, 2) for name, seconds in times.items()}
        print(shape, n_nodes, f"{1e3 * plain:.1f} ms", ratios, flush=True)

    X = planted_profiles(1_000_000, 32, np.float32)
    one, two = best_times({n: _fit(X, 256, 10, n_jobs=n) for n in (1, 2)}, 1).values()
    print(f"{X.shape} 256: two threads gain {one / two:.2f}x")
    print(f"serial share {serial_share(_fit(X, 256, 10, n_jobs=2)):.1%}")
    print(f"of the default fit {serial_share(partial(it.KLSOM(256, n_jobs=2).fit, X)):.1%}")


def serial_share(call):
    """Return the share of one thread's time that is spent outside the chunks that threads share."""
    shared = []

    def run_alone(function, chunks, *_):
        start = time.perf_counter()
        results = [function(chunk) for chunk in chunks]
        shared.append(time.perf_counter() - start)
        return results

    with mock.patch.object(_parallel, "_run_wave", run_alone):
        start = time.perf_counter()
        call()
        return 1 - sum(shared) / (time.perf_counter() - start)


def memory():
    it.KLSOM(2).fit(pd.DataFrame(planted_profiles(10, 3)))  # does the lazy imports
    for shape, n_nodes in ((60_000, 24), 64), ((1_000_000, 32), 256):
        X = planted_profiles(*shape, np.float32)
        for kind, table in ("array", X), ("DataFrame", pd.DataFrame(np.asfortranarray(X))):
            tracemalloc.start()
            it.KLSOM(n_nodes, max_iter=10, random_state=0).fit(table)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            print(f"{shape} {n_nodes} {kind}: {peak / X.nbytes:.2f}x the input")


def _private_megabytes():
    status = Path("/proc/self/status").read_text()
    return int(status.split("RssAnon:")[1].split()[0]) / 1000


def disk():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "X")
        with path.open("wb") as file:
            for seed in range(200):
                planted_profiles(100_000, 32, np.float32, seed=seed % 10).tofile(file)
        X = np.memmap(path, np.float32, "r", shape=(20_000_000, 32))
        fit = threading.Thread(target=it.KLSOM(64, max_iter=10, random_state=0).fit, args=[X])
        fit.start()
        peak = 0
        while fit.is_alive():
            peak = max(peak, _private_megabytes())
            time.sleep(0.005)
        calls = {"disk": _fit(X, 64, 3), "memory": _fit(np.array(X[:2_000_000]), 64, 3)}
        mapped, held = best_times(calls, 1).values()
    print(
        f"peak private memory {peak:.0f} MB; {mapped / 10 / held:.2f}x the time per row in memory"
    )


def start():
    code = {
        "numpy": "import numpy",
        "ours": "import infotide as it; it.kl_divergence([1,2], [2,1])",
    }
    calls = {name: partial(subprocess.run, [sys.executable, "-c", code[name]]) for name in code}
    numpy, ours = best_times(calls, 9).values()
    print(f"import and a first call {1e3 * ours:.0f} ms: {ours / numpy:.2f}x import numpy")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (quality, costs, memory, disk, start)}
    parts[sys.argv[1]](*sys.argv[2:])
