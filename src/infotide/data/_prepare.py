"""From measurements to the profiles that are clustered."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from infotide._wording import counted, list_some
from infotide.data import _normalize
from infotide.data._design import Design, read_design
from infotide.data._genes import find_listed
from infotide.data._scale import LOG_BASES, settle_scale
from infotide.data._table import Table, load_table
from infotide.data._text import FilePath

Floats = NDArray[np.float64]

_FEWEST_READS = 10
_PEAK_OVER_MEAN = 5  # a gene that is on at one time only passes by its peak
_FEWEST_CHANGING = 50
_FEWEST_TO_TELL_FAILURE = 20  # genes, which are not all zero in a sample by chance


@dataclass(frozen=True)
class Prepared:
    """A table made ready for clustering. All values are linear and non-negative.

    Attributes
    ----------
    values : DataFrame of shape (n_genes, n_points)
        Every gene, with replicates averaged.
    samples : DataFrame of shape (n_genes, n_samples)
        Every gene and sample, in the design's order, scaled and with the pseudocount added.
    status : Series of shape (n_genes,)
        ``kept``, or why not: ``not_listed``, ``missing``, ``zero``, ``low`` or ``flat``.
    design : Design
    size_factors : Series of shape (n_samples,) or None
    parameters : dict
        The settings used, with defaults filled in.
    notes : list of str
        What was assumed or changed.
    """

    values: pd.DataFrame
    samples: pd.DataFrame
    status: pd.Series
    design: Design
    size_factors: pd.Series | None
    parameters: dict[str, Any]
    notes: list[str]

    @cached_property
    def kept(self) -> NDArray[np.bool_]:
        """Which genes have a row in `profiles`."""
        return (self.status == "kept").to_numpy()

    @cached_property
    def profiles(self) -> pd.DataFrame:
        """What is clustered: the kept rows of `values`, after equalising."""
        return self.equalized(self.values[self.kept])

    def halves(self) -> list[pd.DataFrame]:
        """Return the kept genes' `values` from alternate replicates, if most points have some."""
        samples = self.samples[self.kept]
        by_point = self.design.samples.groupby("point", sort=False)
        turn, alone = by_point.cumcount().to_numpy(), by_point["time"].transform("size") == 1
        if 2 * alone.sum() > by_point.ngroups:
            return []
        # A point with one sample is a gap in both halves, since sharing it would flatter them.
        halves = (np.where((turn % 2 == parity) & ~alone, samples, np.nan) for parity in (0, 1))
        points, scale = by_point.ngroup().to_numpy(), self.parameters["scale"]
        return [pd.DataFrame(_average_points(h, points, scale), samples.index) for h in halves]

    def equalized(self, values: pd.DataFrame) -> pd.DataFrame:
        """Equalise other values, such as one replicate's, as `profiles` were."""
        return _equalize(values, self.parameters["equalize"])


def prepare(
    table: FilePath | pd.DataFrame | Table,
    design: Design | None = None,
    *,
    scale: str | None = None,
    trust_scale: bool = False,
    size_factors: Mapping[str, float] | Sequence[float] | pd.Series | None = None,
    pseudocount: float | None = None,
    min_level: float | None = None,
    min_fold: float = 1.2,
    flat_fdr: float = 0.05,
    max_missing: float = 0.5,
    genes: FilePath | Iterable[str] | None = None,
    equalize: float = 0.35,
) -> Prepared:
    """Scale samples, average replicates and leave out genes that have no usable profile.

    Parameters
    ----------
    table : path, DataFrame or Table
        Genes x samples.
    design : Design, optional
        From `read_design`. By default it is read from the column names.
    scale : {"counts", "linear", "log2", "ln", "log10"}, optional
        Needed unless the values are whole counts.
    trust_scale : bool
        Take `scale` even if the values look like another.
    size_factors : mapping, Series or sequence, optional
        What to divide each sample by: by name, or in the order of the table's columns. By default
        counts get `size_factors` and other scales get none.
    pseudocount : float, optional
        Added after scaling. By default about one read for counts, 0.1 for abundances with zeros,
        and otherwise 0.
    min_level : float, optional
        A gene is ``low`` if its mean is under this and its peak is under five times this. By
        default about ten reads for counts, 1 for abundances with zeros, and otherwise 0.
    min_fold : float
        A gene is ``flat`` if its highest point is under this many times its lowest.
    flat_fdr : float
        A gene is also ``flat`` unless it changes more than its replicates differ, or more than
        counting noise, at this false discovery rate. 1 turns the test off.
    max_missing : float
        A gene is ``missing`` if it lacks more than this share of the points.
    genes : path or iterable of str, optional
        Use these genes, and skip the filters for low and flat genes. Size factors still come
        from all genes.
    equalize : float
        From 0, which keeps each gene's amplitude, to 1, which compares shape alone. The default
        did best across the data sets of the quality benchmark.

    Returns
    -------
    Prepared

    Raises
    ------
    ValueError
        If the scale is needed or contradicted, or there are fewer than two points.

    Examples
    --------
    >>> from infotide.data import simulate
    >>> counts, _ = simulate(500, kind="counts", n_replicates=3)
    >>> prepared = prepare(counts)
    >>> prepared.values.shape, sorted(set(prepared.status))
    ((500, 18), ['flat', 'kept', 'low'])
    """
    _check_range(0, 1, flat_fdr=flat_fdr, max_missing=max_missing, equalize=equalize)
    _check_range(0, 1e100, pseudocount=pseudocount, min_level=min_level, min_fold=min_fold)
    table = load_table(table)
    design = design or read_design(table)
    points, point_names = pd.factorize(design.samples["point"])
    if len(point_names) < 2:
        raise ValueError("There is only one time point. A profile needs two or more.")
    raw = table.values.iloc[:, _positions(table.values, design)]
    if table.scale:
        scale, notes = table.scale, list[str]()
    else:
        scale, notes = settle_scale(raw.to_numpy(), scale, trust_scale)

    linear = _to_linear(raw, scale, notes)
    factors = _choose_factors(raw, design, scale, size_factors)
    scaled = linear if factors is None else linear / factors.to_numpy()
    # What a read of each library is worth after scaling.
    reads = _normalize.counts_per_read(linear) / np.asarray(factors) if scale == "counts" else None
    one_read = table.one_read or _one_read(scaled, scale, reads)
    min_level = _FEWEST_READS * one_read if min_level is None else min_level
    pseudocount = one_read if pseudocount is None else pseudocount
    means = _average_points(scaled, points, scale)
    samples, values = scaled + pseudocount, means + pseudocount

    status = _filter(
        means, pseudocount, max_missing, *((min_level, min_fold) if genes is None else (0, 0))
    )
    if genes is not None:
        status[~find_listed(genes, table.annotations, notes)] = "not_listed"
    elif flat_fdr < 1:
        rows = np.flatnonzero((status == "kept") | (status == "flat"))
        if len(point_names) < len(points):
            p_values = _normalize.change_p_values(samples[rows], points)
            _mark_unchanging(status, rows, p_values, flat_fdr, notes)
        elif reads is not None:
            p_values = _normalize.poisson_p_values(scaled[rows] / reads, 1 / reads)
            _mark_unchanging(status, rows, p_values, flat_fdr, notes)

    parameters = {
        "scale": scale,
        "pseudocount": pseudocount,
        "min_level": min_level,
        "min_fold": min_fold,
        "flat_fdr": flat_fdr,
        "max_missing": max_missing,
        "equalize": equalize,
    }
    return Prepared(
        values=pd.DataFrame(values, raw.index, point_names, copy=False),
        samples=pd.DataFrame(samples, raw.index, raw.columns, copy=False),
        status=pd.Series(status, raw.index, name="status"),
        design=design,
        size_factors=factors,
        parameters=parameters,
        notes=notes,
    )


def _average_points(samples: Floats, points: NDArray[np.intp], scale: str) -> Floats:
    """Average each point's replicates, geometrically if they were given as logarithms."""
    if points[-1] + 1 == len(points):
        return samples
    if scale in LOG_BASES:
        return np.exp(_normalize.point_means(np.log(samples), points)[0])
    return _normalize.point_means(samples, points)[0]


def _check_range(low: float, high: float, **settings: float | None) -> None:
    for name, value in settings.items():
        if value is not None and not low <= value <= high:
            raise ValueError(f"{name} is {value!r}. Give a number from {low:g} to {high:g}.")


def _positions(values: pd.DataFrame, design: Design) -> NDArray[np.intp]:
    """Locate the design's samples: by name, unless the table repeats names."""
    names = design.samples["sample"]
    if absent := names[~names.isin(values.columns)].tolist():
        raise ValueError(f"The table has no sample {list_some(absent)}. Use its own design.")
    return values.columns.get_indexer(names) if values.columns.is_unique else names.index.to_numpy()


def _to_linear(raw: pd.DataFrame, scale: str, notes: list[str]) -> Floats:
    values = raw.to_numpy()
    if scale in LOG_BASES:
        return np.exp(values * np.log(LOG_BASES[scale]))
    if scale == "counts":
        _normalize.check_counts(raw)
    elif len(values) >= _FEWEST_TO_TELL_FAILURE and not (lit := (values > 0).any(axis=0)).all():
        notes.append(f"Nothing is above zero in {list_some(raw.columns[~lit])}: taken as gaps.")
        values = np.where(lit, values, np.nan)
    if not (negative := values < 0).any():
        return values
    genes = list_some(raw.index[negative.any(axis=1)], 3)
    notes.append(
        f"Set {counted(negative.sum(), 'negative value')} to 0, as below detection ({genes})."
    )
    return np.maximum(values, 0)


def _choose_factors(raw: pd.DataFrame, design: Design, scale: str, given: Any) -> pd.Series | None:
    if given is None:
        return _normalize.size_factors(raw) if scale == "counts" else None
    if isinstance(given, Mapping | pd.Series):
        factors = pd.Series(given, dtype=float).reindex(raw.columns).to_numpy()
    elif len(given) == raw.shape[1]:
        factors = np.asarray(given, float)[design.samples.index.argsort().argsort()]
    else:
        raise ValueError(f"There are {len(given)} size factors for {raw.shape[1]} samples.")
    if not (usable := np.isfinite(factors) & (factors > 0)).all():
        raise ValueError(f"Give a positive size factor for {list_some(raw.columns[~usable])}.")
    return pd.Series(factors, raw.columns, name="size_factor")


def _one_read(scaled: Floats, scale: str, reads: Floats | None) -> float:
    """Return what a read is worth in the typical library, or 0 if nothing was sequenced."""
    if reads is not None:
        return float(np.median(reads))
    # Exact zeros among large values mark abundances such as TPM.
    sequenced = scale == "linear" and np.mean(scaled == 0) > 0.01 and np.mean(scaled > 10) > 0.01
    return 0.1 if sequenced else 0.0


def _filter(
    means: Floats, pseudocount: float, max_missing: float, min_level: float, min_fold: float
) -> NDArray[np.object_]:
    n_seen = (~np.isnan(means)).sum(axis=1)
    peak, trough = np.fmax.reduce(means, axis=1), np.fmin.reduce(means, axis=1)
    total = np.nansum(means, axis=1)
    reasons = {
        "missing": n_seen < max((1 - max_missing) * means.shape[1], 2),
        "zero": peak == 0,
        "low": (total < min_level * n_seen) & (peak < _PEAK_OVER_MEAN * min_level),
        "flat": peak + pseudocount < min_fold * (trough + pseudocount),
    }
    codes = np.select(list(reasons.values()), range(len(reasons)), len(reasons))
    return np.array([*reasons, "kept"], object)[codes]


def _mark_unchanging(
    status: NDArray[np.object_],
    rows: NDArray[np.intp],
    p_values: Floats,
    fdr: float,
    notes: list[str],
) -> None:
    from scipy.stats import false_discovery_control  # slow to import, and reading needs none of it

    tested = ~np.isnan(p_values)
    unchanging = rows[tested][false_discovery_control(p_values[tested]) > fdr]
    if (n_changing := len(rows) - len(unchanging)) >= _FEWEST_CHANGING:
        status[unchanging] = "flat"
    elif len(unchanging):
        notes.append(
            f"Only {n_changing} genes change by more than their noise, too few to cluster alone, "
            "so the others were kept. Read the clusters with care."
        )


def _equalize(values: pd.DataFrame, strength: float) -> pd.DataFrame:
    """Draw each gene's log amplitude towards that of a two-fold swing."""
    if not strength or values.empty:
        return values
    # A zero has no logarithm: it stays zero, and does not count towards the amplitude.
    logs = np.log(values.where(values > 0))
    level, spread = logs.mean(axis=1), logs.std(axis=1, ddof=0)
    gain = (np.log(2) / 2 / spread.where(spread > 1e-12)).fillna(1) ** strength
    shaped = np.exp(logs.sub(level, axis=0).mul(gain, axis=0).add(level, axis=0))
    return shaped.mask(values == 0, 0)
