import numpy as np
import pandas as pd
import pytest

from infotide.cluster import merge_clusters, split_cluster

SHAPES = np.array([[8, 1, 1], [6, 3, 1], [1, 8, 1], [1, 1, 8]])
X = np.repeat(SHAPES, 2, axis=0)
LABELS = np.repeat(range(4), 2)


def test_merging_gives_the_union_and_its_mean():
    labels, centers = merge_clusters(X, LABELS, [[2, 0]])
    assert labels.tolist() == [0, 0, 1, 1, 0, 0, 2, 2]
    np.testing.assert_allclose(centers, [[0.45, 0.45, 0.1], [0.6, 0.3, 0.1], [0.1, 0.1, 0.8]])


def test_overlapping_groups_become_one():
    assert merge_clusters(X, LABELS, [[2, 3], [1, 3]]).labels.tolist() == [0, 0, 1, 1, 1, 1, 1, 1]


def test_splitting_undoes_merging():
    merged = merge_clusters(X, LABELS, [[0, 1]])
    labels, centers = split_cluster(X, merged.labels, 0, random_state=0)
    assert labels.tolist() == LABELS.tolist()
    np.testing.assert_allclose(centers, SHAPES / 10)


def test_gaps_do_not_bias_a_centre_and_empty_rows_stay_out():
    gappy = [[1, 2, 7], [np.nan, 4, 14], [3, 6, np.nan], [0, 0, 0]]
    labels, centers = merge_clusters(gappy, [0, 0, 1, 1], [[0, 1]])
    assert labels.tolist() == [0, 0, 0, -1]
    np.testing.assert_allclose(centers, [[0.1, 0.2, 0.7]], atol=1e-7)


def test_a_series_of_labels_is_matched_by_gene():
    table = pd.DataFrame(X, list("abcdefgh"))
    backwards = pd.Series(LABELS, table.index)[::-1]
    assert merge_clusters(table, backwards, []).labels.tolist() == LABELS.tolist()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: merge_clusters(X, LABELS, [0, 1]), "list of lists"),
        (lambda: merge_clusters(X, LABELS, [[0, 4]]), "no cluster 4"),
        (lambda: split_cluster(X, LABELS, 0, 3), "too few"),
        (lambda: split_cluster(X, LABELS, 0), "distinct"),
    ],
)
def test_bad_input_names_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
