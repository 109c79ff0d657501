import os
import signal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from infotide import _kernels

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A shell's background job starts with Ctrl-C ignored, and some tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data sets."""
    folder = os.environ.get("INFOTIDE_TEST_DATA")
    if not folder:
        pytest.skip("INFOTIDE_TEST_DATA is unset")
    return Path(folder)


@pytest.fixture(params=["baseline", "avx2", "avx512"])
def simd(request):
    """Run the test once on each instruction set."""
    if request.param not in _kernels.supported_instruction_sets():
        pytest.skip(f"this processor cannot run {request.param}")
    before = _kernels.instruction_set
    _kernels.select(request.param)
    yield request.param
    _kernels.select(before)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def client():
    """A Dask client with two worker processes on loopback."""
    from distributed import Client, LocalCluster

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster, Client(cluster) as client:
        yield client
