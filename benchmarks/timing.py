"""Timing of several calls side by side, and the start of a measurement of memory."""

import ctypes
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np


@dataclass
class Race:
    """One job, done by infotide and by its peers.

    ``ours`` and each peer are calls. A call that returns `Seconds` has timed itself.
    """

    name: str
    job: str
    ours: Callable
    peers: dict[str, Callable]
    target: float | None = None  # the speed-up over the fastest peer that we aim for
    multiply_adds: float = 0  # in float32, that the job cannot do without
    bytes_moved: float = 0  # likewise, from or to main memory

    def run(self, repeat=3):
        """Return our time, the fastest peer's name and its time."""
        times = best_times({"infotide": self.ours, **self.peers}, repeat)
        ours = times.pop("infotide")
        peer = min(times, key=times.get)
        return ours, peer, times[peer]

    def limit(self):
        """Return the least time that this machine needs for the job, or 0 if unknown."""
        multiply_adds_a_second, bytes_a_second = machine_limits()
        return max(self.multiply_adds / multiply_adds_a_second, self.bytes_moved / bytes_a_second)


class Seconds(float):
    """A time that a call measured itself, such as inside R or scaled up from part of the job."""


def scaled(call, factor):
    """Return a call whose time is that of ``call`` times ``factor``."""
    return lambda: Seconds(factor * _time_once(call))


def best_times(calls, repeat=3):
    """Return the shortest time of each named call in seconds.

    The calls take ``repeat`` turns, so that a busy spell on the machine spoils no one side. In its
    turn a call runs at least twice, and a short one for a tenth of a second.
    """
    runs = {name: [] for name in calls}
    for name, call in [*calls.items()] * repeat:
        time.sleep(0.2)  # lets the previous call's BLAS or OpenMP threads stop spinning
        runs[name].append(_time_once(call))
        end = time.perf_counter() + 0.1
        while time.perf_counter() < end:
            runs[name].append(_time_once(call))
    return {name: min(times) for name, times in runs.items()}


@cache
def machine_limits():
    """Return float32 multiply-adds a second (BLAS) and bytes a second (a threaded sum)."""
    from infotide._parallel import chunk_slices, run_chunks

    square, long = np.ones((2048, 2048), np.float32), np.ones(2**26, np.float32)
    spans = chunk_slices(len(long), 0.2)
    times = best_times(
        {
            "product": lambda: square @ square,
            "read": lambda: run_chunks(lambda span: long[span].max(), spans, None),
        }
    )
    return 2048**3 / times["product"], long.nbytes / times["read"]


def forget_peak_memory():
    """End an asv setup, whose own peak would hide the call's. It needs Linux and glibc."""
    with suppress(AttributeError, OSError):
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")


def _time_once(call):
    start = time.perf_counter()
    result = call()
    return result if isinstance(result, Seconds) else time.perf_counter() - start
