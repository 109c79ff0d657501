"""Importing, CPU selection, threads and interruption."""

import doctest
import os
import pkgutil
import signal
import subprocess
import sys
import threading
from importlib import import_module

import pytest

import infotide
from infotide import _kernels
from infotide._parallel import chunk_slices, effective_n_jobs, map_chunks, run_chunks


def run_python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_the_array_functions_load_nothing_heavier_than_numpy():
    loaded = run_python(
        "import sys, infotide as it; it.kl_divergence([1, 2], [2, 1]); "
        "it.mutual_info(range(9), range(9)); print(*sys.modules)"
    ).stdout.split()
    assert "numpy" in loaded
    assert not {"scipy", "sklearn", "pandas", "matplotlib"} & set(loaded)


def test_every_public_name_loads():
    assert all(getattr(infotide, name) is not None for name in dir(infotide))
    assert not hasattr(infotide, "missing")
    assert not hasattr(_kernels, "missing")


def test_docstring_examples_run(tmp_path, monkeypatch):
    pytest.importorskip("anndata")
    monkeypatch.chdir(tmp_path)
    names = [module.name for module in pkgutil.walk_packages(infotide.__path__, "infotide.")]
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    results = [
        doctest.testmod(import_module(name), optionflags=flags)
        for name in names
        if "_kernels" not in name and "__main__" not in name
    ]
    assert sum(result.attempted for result in results) > 20
    assert sum(result.failed for result in results) == 0


def test_the_environment_forces_an_instruction_set_and_caps_threads():
    code = "import infotide; infotide.show_config()"
    shown = run_python(code, INFOTIDE_SIMD="Baseline", OMP_NUM_THREADS="1").stdout
    assert "instruction set: baseline" in shown
    assert "threads: 1\n" in shown
    assert "use one of baseline" in run_python(code, INFOTIDE_SIMD="neon").stderr


def test_negative_n_jobs_counts_back_from_all_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    assert [effective_n_jobs(n) for n in (-1, -3, -99, 5)] == [8, 6, 1, 5]


@pytest.mark.parametrize("n_items", [0, 1, 1001, 10**7 + 1])
def test_chunks_cover_every_item_once(n_items):
    chunks = chunk_slices(n_items, 5000, multiple=6)
    assert [0, *(chunk.stop for chunk in chunks)] == [*(chunk.start for chunk in chunks), n_items]
    assert all(chunk.start % 6 == 0 for chunk in chunks)


def test_nested_results_come_back_in_order():
    def total(n):
        return sum(map_chunks(abs, range(n), 3))

    assert list(map_chunks(total, range(200), 3)) == [n * (n - 1) // 2 for n in range(200)]


def test_an_interrupt_drops_the_waiting_chunks():
    started, interrupted = [], threading.Event()

    def work(chunk):
        started.append(chunk)
        if threading.current_thread() is threading.main_thread():
            threading.Timer(0.2, interrupted.set).start()
            signal.raise_signal(signal.SIGINT)
        interrupted.wait()

    with pytest.raises(KeyboardInterrupt):
        run_chunks(work, range(50), 2)
    assert len(started) <= 2
