"""Gene sets that are over-represented in clusters."""

import warnings
from collections.abc import Collection, Mapping
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from infotide._validation import check_integer

_LEAST_SHARE_MATCHED = 0.05


def enrichment(
    labels: pd.Series | Mapping[Any, Any],
    gene_sets: Mapping[str, Collection[Any]],
    *,
    min_size: int = 5,
    max_q: float = 1.0,
) -> pd.DataFrame:
    """Test every gene set for over-representation in every cluster.

    The test is hypergeometric and one-sided, and the background is the genes that were clustered.
    Benjamini and Hochberg's rule controls the false discovery rate over all tests.

    Parameters
    ----------
    labels : Series or mapping
        The cluster of each gene id. Genes that are -1 or missing are left out. A repeated id
        counts once in the background, and once in each cluster that it is in.
    gene_sets : mapping
        The ids in each set, as from `infotide.data.read_gene_sets`. They must match exactly.
    min_size : int
        Test only sets with at least this many clustered genes.
    max_q : float
        Return only the rows up to this q-value. It does not change any q-value.

    Returns
    -------
    DataFrame
        A row for each cluster and set that share a gene, by cluster and then by p-value:
        ``cluster``, ``gene_set``, ``overlap``, ``cluster_size``, ``set_size``,
        ``fold_enrichment``, ``p_value``, ``q_value``, and the shared ``genes`` joined by commas.
        ``attrs`` has ``n_tests``, ``n_genes`` and ``n_annotated``, the genes that are in any set.

    Raises
    ------
    ValueError
        If no id matches, or no set is large enough to test.

    Warns
    -----
    UserWarning
        If under 5% of the ids on each side are found on the other.

    Examples
    --------
    >>> labels = pd.Series([0] * 5 + [1] * 5, list("abcdefghij"))
    >>> enrichment(labels, {"early": list("abcde")})[["cluster", "overlap", "q_value"]].round(4)
       cluster  overlap  q_value
    0        0        5   0.0079
    """
    from scipy.stats import false_discovery_control  # slow to import

    if not 0 <= max_q <= 1:
        raise ValueError(f"max_q is {max_q!r}. Give a number from 0 to 1.")
    genes, clusters, in_cluster = _clustered_genes(labels)
    in_set = _set_members(gene_sets, genes)
    n_annotated = int(np.count_nonzero(np.bincount(in_set.indices)))
    tested = np.diff(in_set.indptr) >= check_integer("min_size", min_size, 1)
    if not tested.any():
        raise ValueError(
            f"No gene set has {min_size} or more of the {len(genes):,} clustered genes "
            f"({n_annotated:,} are in any set). Check the ids, or use larger sets."
        )
    in_set, names = in_set[tested], np.fromiter(gene_sets, object)[tested]

    shared = (in_set @ in_cluster.T).tocoo()
    sets, rows, overlap = shared.row, shared.col, shared.data
    set_size, cluster_size = np.diff(in_set.indptr)[sets], np.diff(in_cluster.indptr)[rows]
    # Pairs that share no gene are tests too, with a p-value of one.
    p_values = np.ones(len(names) * len(clusters))
    p_values[: len(overlap)] = _upper_tail(overlap, set_size, cluster_size, len(genes))
    table = pd.DataFrame(
        {
            "cluster": clusters[rows],
            "gene_set": names[sets],
            "overlap": overlap,
            "cluster_size": cluster_size,
            "set_size": set_size,
            "fold_enrichment": overlap / cluster_size * len(genes) / set_size,
            "p_value": p_values[: len(overlap)],
            "q_value": false_discovery_control(p_values)[: len(overlap)],
        }
    )
    order = np.lexsort((sets, table["p_value"], rows))
    order = order[table["q_value"].to_numpy()[order] <= max_q]
    table = table.iloc[order].reset_index(drop=True)
    table["genes"] = _shared_genes(in_set, in_cluster, sets[order], rows[order], genes)
    table.attrs = {"n_tests": len(p_values), "n_genes": len(genes), "n_annotated": n_annotated}
    return table


def _clustered_genes(labels: Any) -> tuple[pd.Index, pd.Index, sparse.csr_array]:
    """Return the ids, the clusters, and the clusters x genes matrix of who is where."""
    if not isinstance(labels, pd.Series | Mapping):
        raise ValueError("labels has no gene ids. Give pandas.Series(labels, index=ids).")
    labels = pd.Series(labels).dropna()
    if (labels := labels[~labels.isin([-1])]).empty:
        raise ValueError("No gene is in a cluster.")
    columns, genes = pd.factorize(labels.index.map(str))
    rows, clusters = pd.factorize(labels, sort=True)
    return genes, clusters, _incidence(rows, columns, (len(clusters), len(genes)))


def _set_members(gene_sets: Mapping[str, Collection[Any]], genes: pd.Index) -> sparse.csr_array:
    """Return the sets x genes matrix of who is in what."""
    if not isinstance(gene_sets, Mapping) or any(isinstance(s, str) for s in gene_sets.values()):
        raise ValueError(
            "gene_sets must map each name to a list of ids. infotide.data.read_gene_sets reads "
            "them from a GMT file."
        )
    codes, ids = pd.factorize(
        np.fromiter(chain.from_iterable(gene_sets.values()), object), use_na_sentinel=False
    )
    positions = genes.get_indexer(list(map(str, ids)))
    if (n_matched := np.count_nonzero(positions >= 0)) <= _LEAST_SHARE_MATCHED * min(
        len(ids), len(genes)
    ):
        ours, theirs = (", ".join(map(str, islice(side, 3))) for side in (genes, ids))
        message = (
            f"{n_matched or 'None'} of the {len(ids):,} ids in the gene sets ({theirs}) are among "
            f"the clustered genes ({ours}). Use the same kind of id, and species, in both."
        )
        if not n_matched:
            raise ValueError(message)
        warnings.warn(message, stacklevel=3)
    columns = positions[codes]
    rows = np.repeat(np.arange(len(gene_sets)), [len(members) for members in gene_sets.values()])
    return _incidence(rows[columns >= 0], columns[columns >= 0], (len(gene_sets), len(genes)))


def _incidence(rows: Any, columns: Any, shape: tuple[int, int]) -> sparse.csr_array:
    """Return a matrix with a one at each place, however often it is listed."""
    return sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), shape).astype(np.int32)


def _upper_tail(overlap: Any, set_size: Any, cluster_size: Any, n_genes: int) -> Any:
    """Return ``hypergeom.sf(overlap - 1, ...)``, many times faster than SciPy does."""
    from scipy.stats import hypergeom

    # Sum the tail whose terms fall. Under the mean, that is the set's tail outside the cluster.
    under = overlap < set_size * (cluster_size / n_genes)
    hits = np.where(under, set_size - overlap + 1, overlap).astype(float)
    drawn = np.where(under, n_genes - cluster_size, cluster_size)
    term = np.exp(hypergeom.logpmf(hits, n_genes, set_size, drawn))
    tail, live = term.copy(), np.flatnonzero(term)
    while len(live):
        x, members, n = hits[live], set_size[live], drawn[live]
        term[live] *= (members - x) * (n - x) / ((x + 1) * (n_genes - members - n + x + 1))
        tail[live] += term[live]
        hits[live] += 1
        live = live[term[live] > 1e-12 * tail[live]]
    return np.where(under, 1 - tail, tail).clip(0, 1)


def _shared_genes(
    in_set: sparse.csr_array,
    in_cluster: sparse.csr_array,
    sets: NDArray[np.integer],
    clusters: NDArray[np.integer],
    genes: pd.Index,
) -> list[str]:
    """List the genes common to each pair of a set and a cluster. Pairs come by cluster."""
    ids, by_gene, listed = genes.to_numpy(object), in_set.tocsc(), []
    for cluster in np.unique(clusters):
        members = in_cluster[[cluster]].indices
        shared = by_gene[:, members].tocsr()[sets[clusters == cluster]]
        names = ids[members][shared.indices].tolist()
        listed += [",".join(names[a:b]) for a, b in pairwise(shared.indptr.tolist())]
    return listed
