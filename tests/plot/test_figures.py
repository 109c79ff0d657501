import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from infotide import KLSOM, TemporalMI, TemporalPatterns, entropy_variation, plot

TIMES = np.arange(0, 36, 3.0)
HOSTILE = r"$\oops{$"
LABELS = np.arange(300) // 100


@pytest.fixture(scope="module")
def X():
    rng = np.random.default_rng(0)
    logs = rng.normal(0, 0.2, (300, 12))
    logs[:100] += np.cos(2 * np.pi * (TIMES / 18 + rng.random((100, 1))))
    logs[100:200] += 2 * np.exp(-TIMES / 6)
    logs[::7, 5] = np.nan
    logs[3, 2] = -np.inf
    return pd.DataFrame(2**logs).rename(columns=lambda column: f"{HOSTILE}{column}")


@pytest.fixture(scope="module")
def figures(X):
    mi, patterns = (model.fit(X, times=TIMES) for model in (TemporalMI(), TemporalPatterns()))
    design = {"times": TIMES % 18, "conditions": [HOSTILE] * 6 + ["_b\0"] * 6, "unit": HOSTILE}
    scan = pd.DataFrame({"divergence": [3, 2, 1], "shuffled": 4, "stability": 0.5}, [2, 3, 4])
    return {
        "cluster_panels": lambda ax: plot.cluster_panels(
            X, LABELS, membership=np.linspace(0, 1, 300), ax=ax, **design
        ),
        "heatmap": lambda ax: plot.heatmap(X, np.where(LABELS, "a", HOSTILE), ax=ax, **design),
        "k_scan": lambda ax: plot.k_scan(scan, chosen=3, ax=ax),
        "lag_profiles": lambda ax: plot.lag_profiles(mi, unit=HOSTILE, ax=ax),
        "mi_matrix": lambda ax: plot.mi_matrix(mi, unit=HOSTILE, ax=ax),
        "patterns": lambda ax: plot.patterns(X, patterns, unit=HOSTILE, ax=ax),
        "quadtree": lambda ax: plot.quadtree(X.iloc[:, 0], X.iloc[:, 5], ax=ax),
        "quarter_boxes": lambda ax: plot.quarter_boxes(X.iloc[:, 0], X.iloc[:, 5], ax=ax),
    }


def saved(axes, format):
    plot.save(axes, file := io.BytesIO(), format)
    return file.getvalue()


@pytest.mark.parametrize("name", sorted(set(plot.__all__) - {"save", "MOST_PANELS"}))
def test_a_figure_fits_its_page_takes_any_text_and_changes_no_setting(figures, name):
    before = matplotlib.rcParams.copy()
    figures[name](figure := Figure())
    drawn = figure.get_tightbbox()  # lays out all text, which fails on bad mathtext
    assert (drawn.min >= 0).all()
    assert (drawn.max <= figure.get_size_inches()).all()
    assert dict.__eq__(matplotlib.rcParams, before)

    ax = Figure().subplots()
    assert {panel.figure for panel in np.ravel(figures[name](ax))} == {ax.figure}


@pytest.mark.parametrize(
    ("format", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?xml")]
)
def test_a_rerun_gives_the_same_bytes(figures, format, start):
    first, second = (saved(figures["mi_matrix"](Figure()), format) for _ in range(2))
    assert first == second
    assert first.startswith(start)
    assert b"Date" not in first


def test_without_ax_a_pyplot_figure_is_made(X, tmp_path):
    from matplotlib import pyplot

    ax = plot.heatmap(X, LABELS)
    assert ax.figure is pyplot.gcf()
    plot.save(ax, tmp_path / "heatmap.PDF")
    pyplot.close(ax.figure)
    assert (tmp_path / "heatmap.PDF").read_bytes().startswith(b"%PDF")


def test_panels_show_the_mean_profile_on_real_time():
    X = [[6, 1, 1, 4], [60, 10, 30, 20], [5, 5, 5, 5], [0, 0, 0, 0]]
    axes = plot.cluster_panels(X, [4, 4, 7, -1], times=[30, 0, 0, 5], ax=Figure())
    assert [ax.get_title("left") for ax in axes] == ["Cluster 4 · 2 genes", "Cluster 7 · 1 gene"]
    assert_allclose(axes[0].lines[0].get_xydata(), [[0, -1], [5, 0], [30, 1]], atol=1e-12)


def test_labels_follow_the_callers_own_grid(rng):
    axes = plot.cluster_panels(rng.random((8, 3)), range(8), ax=Figure().subplots(2, 4))
    assert [bool(ax.get_ylabel()) for ax in axes] == [True, False, False, False] * 2


def test_a_fitted_map_supplies_labels_and_membership(X):
    model = KLSOM(3, random_state=0).fit(X)
    given = plot.heatmap(X, model.labels_, membership=model.membership(X).max(axis=1), ax=Figure())
    taken = plot.heatmap(X, model, ax=Figure())
    assert_allclose(taken.images[0].get_array(), given.images[0].get_array())


def test_a_genome_makes_no_more_lines_or_rows_than_can_be_seen(rng):
    X, labels = rng.random((60_000, 6)), np.repeat([1, 0], 30_000)
    X[:30_000, 0] += 9
    assert len(plot.cluster_panels(X, labels, ax=Figure())[0].collections[0].get_paths()) <= 200
    image = plot.heatmap(X, labels, ax=Figure()).images[0].get_array()
    assert len(image) <= 1000
    assert image[0, 0] < 1 < image[-1, 0]


def test_the_star_marks_the_chosen_boxes(X):
    x, y = X.iloc[:, 0], X.iloc[:, 1]
    scan, axes = entropy_variation(x, y), plot.quarter_boxes(x, y, ax=Figure().subplots(2, 2))
    star = [scan.x_sizes[scan.best[0]], scan.y_sizes[scan.best[1]]]
    assert_allclose(axes[1].lines[0].get_xydata(), [star])


@pytest.mark.parametrize(
    ("X", "labels", "options", "message"),
    [
        ([[1, -1]], [0], {}, "non-negative"),
        ([[1, 2]], [0, 1], {}, "one for each of 1 genes"),
        ([[1, 2]], [-1], {}, "No gene has a cluster"),
        ([[1, 2]], [0], {"times": [1]}, "one for each of 2 columns"),
        (np.ones((101, 2)), range(101), {}, "Use heatmap"),
        (np.ones((3, 2)), range(3), {"ax": Figure().subplots(2)}, "3 panels"),
    ],
)
def test_bad_input_names_its_cause(X, labels, options, message):
    with pytest.raises(ValueError, match=message):
        plot.cluster_panels(X, labels, **options)
