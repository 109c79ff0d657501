"""The default preparation and map, on the real data where other methods are strongest."""

import numpy as np
import pytest

from benchmarks.quality import ROWS
from benchmarks.rivals import METHODS


@pytest.mark.parametrize(("row", "least"), [("Phases, Cho", 0.45), ("GO sets, Eisen alpha", 73)])
def test_default_clusters_match_the_biology(data_dir, row, least):
    assert np.mean(ROWS[row]()(METHODS["infotide"])) >= least
