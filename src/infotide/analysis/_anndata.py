"""The workflow as one call on AnnData, in the manner of scanpy."""

from typing import Any

import pandas as pd

from infotide.analysis._analyze import analyze


def analyze_anndata(
    adata: Any,
    time_key: str | None = None,
    *,
    condition_key: str | None = None,
    layer: str | None = None,
    key_added: str = "infotide",
    copy: bool = False,
    **options: Any,
) -> Any:
    """Cluster the genes of an AnnData object along time or pseudotime.

    Up to 12 observations at each time are replicate samples. More are cells, which are pooled by
    time, or into bins of equal size along pseudotime.
    Sparse and backed data are read a block at a time.

    Parameters
    ----------
    adata : AnnData
        Observations x genes.
    time_key : str, optional
        The column of ``obs`` with times. By default, the one with "time" in its name.
    condition_key : str, optional
        The column of ``obs`` with conditions. By default ``condition``, if there is one.
    layer : str, optional
        The layer to use instead of ``X``.
    key_added : str
        The prefix of what is written.
    copy : bool
        Return a copy, held in memory, and leave `adata` as it is.
    **options
        As for `analyze`: ``n_clusters``, ``scale``, ``n_bins`` and others.

    Returns
    -------
    AnnData or None
        A copy if ``copy=True``. With the default key, these fields are written:

        ``var["infotide_cluster"]``
            Categorical, missing for a gene that was left out.
        ``var["infotide_status"]``, ``var["infotide_pattern"]`` and so on
            The other columns of genes.tsv.
        ``varm["infotide_profiles"]``
            Each gene's prepared values, genes x points.
        ``uns["infotide"]``
            ``params``, ``centers``, ``clusters``, ``points``, ``notes`` and any ``period``.

    Examples
    --------
    >>> from anndata import AnnData
    >>> from infotide.data import simulate
    >>> counts, _ = simulate(300, range(0, 126, 7), kind="counts")
    >>> adata = AnnData(counts.T)
    >>> adata.obs["minute"] = range(0, 126, 7)
    >>> analyze_anndata(adata, "minute", n_clusters=4)
    >>> adata.var["infotide_cluster"].cat.categories.tolist()
    ['0', '1', '2', '3']
    """
    if options.get("repeated_ids", "keep") != "keep":
        raise ValueError("var needs a row for every gene, so repeated ids cannot be merged.")
    result = analyze(
        adata, time_column=time_key, condition_column=condition_key, layer=layer, **options
    )
    if copy:
        adata = adata.to_memory(copy=True)
    labels = [str(cluster) for cluster in result.centers.index]
    for name, column in result.findings.items():
        if name.startswith(("cluster", "runner_up")):
            codes = column.fillna(-1).to_numpy(int)
            values = pd.Categorical.from_codes(codes, labels)
        else:
            values = pd.Categorical(column) if column.dtype.kind == "O" else column.array
        adata.var[f"{key_added}_{name}"] = values
    adata.varm[f"{key_added}_profiles"] = result.prepared.values.to_numpy(copy=True)
    parameters = result.parameters | {"random_state": result.seed}
    found = {
        "params": {name: value for name, value in parameters.items() if value is not None},
        "centers": result.centers.set_axis(labels),
        "clusters": result.clusters.set_axis(labels),
        "points": result.prepared.design.points,
        "notes": result.notes,
        "period": result.period,
    }
    adata.uns[key_added] = {name: value for name, value in found.items() if value is not None}
    return adata if copy else None
