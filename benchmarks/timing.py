"""Timing of several calls side by side."""

import time


def best_times(calls, repeat=3):
    """Return the shortest time of each named call in seconds, after one run to warm it up."""
    times = {}
    for name, call in calls.items():
        time.sleep(0.2)  # lets the previous call's BLAS or OpenMP threads stop spinning
        call()
        times[name] = min(_time_once(call) for _ in range(repeat))
    return times


def _time_once(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start
