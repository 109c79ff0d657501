import numpy as np
import pytest

from infotide.data import simulate


def test_a_seed_fixes_the_table():
    assert simulate(50)[0].equals(simulate(50)[0])
    assert not simulate(50)[0].equals(simulate(50, random_state=1)[0])


def test_truth_describes_the_noiseless_table():
    table, truth = simulate(200, range(60), period=60, noise=0)
    logs = np.log(table)
    cycles, fades, flat = (truth["pattern"] == p for p in ("periodic", "descending", "stationary"))
    assert (cycles.sum(), fades.sum(), flat.sum()) == (50, 30, 120)
    np.testing.assert_allclose(logs[cycles].to_numpy().argmax(1), truth["peak"][cycles], atol=1)
    np.testing.assert_allclose(logs.loc[fades, "t0"], truth["amplitude"][fades])
    assert (logs[flat] == 0).all(axis=None)


def test_counts_are_whole_and_named_by_replicate():
    table, _ = simulate(10, [0, 1.5], kind="counts", n_replicates=2)
    assert list(table) == ["t0_r1", "t0_r2", "t1.5_r1", "t1.5_r2"]
    assert table.to_numpy().dtype.kind == "i"


@pytest.mark.parametrize(
    "bad", [{"kind": "logs"}, {"times": [1, 1]}, {"periodic": 0.9}, {"period": 0}]
)
def test_bad_arguments_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        simulate(**bad)
