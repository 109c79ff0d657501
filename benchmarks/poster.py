"""The claims of Chumakov et al. (2006), checked on the poster's own data.

Run as ``python -m benchmarks.poster DATA [FIGURES]``. DATA holds eisen/eisen.tsv and
spellman/cell-cycle-genes.tsv; the poster's two figures are redrawn in the folder FIGURES.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import infotide as it

POSTER_OUTLIERS = [1770, 183, 462, 1771, 2305]  # rows, counted from 1


def read_experiment(path, prefix):
    """Return the linear ratios and the minutes of one experiment in a table of log2 ratios."""
    logs = pd.read_csv(path, sep="\t", index_col=0).filter(regex=rf"^{prefix}\d+$")
    return 2**logs, logs.columns.str.removeprefix(prefix).to_numpy(float)


def second_hump(model):
    """Return the lag, beyond a third of the course, where three lags in a row share the most."""
    smooth = pd.Series(model.lag_mi_, model.lags_).rolling(3, center=True).mean()
    return smooth[smooth.index > model.lags_[-1] / 3].idxmax()


def against_spellman(data, table):
    """Return the AUROC of the periodic q-values, the number of calls and their precision."""
    listed = pd.read_csv(data / "spellman/cell-cycle-genes.tsv", sep="\t")["ORF"]
    truth, calls = table.index.isin(listed), table["pattern"] == "periodic"
    return roc_auc_score(truth, -table["periodic_q"]), calls.sum(), truth[calls].mean()


def main(data, figures=None):
    X, minutes = read_experiment(data / "eisen/eisen.tsv", "alpha_")
    for method in ("grid", "quadtree"):
        model = it.TemporalMI(method).fit(X, times=minutes)
        low, high = model.period_interval_
        print(f"{method}: period {model.period_:.1f} min ({low:.1f} to {high:.1f});", end=" ")
        print(f"second hump of MI at {second_hump(model):g} min")
    by_lag = {
        "MI": model.lag_mi_,
        "r": model.lag_correlation_,
        "t1 MI": model.mi_.iloc[0, 1:].to_numpy(),
        "t1 r": model.correlation_.iloc[0, 1:].to_numpy(),
        "t2 MI": np.append(model.mi_.iloc[1, 2:], np.nan),
        "t2 r": np.append(model.correlation_.iloc[1, 2:], np.nan),
    }
    named = X.index[np.subtract(POSTER_OUTLIERS, 1)]
    for name, kept in [("the five", X.drop(named)), ("t1 > 2", X[X.iloc[:, 0] <= 2])]:
        by_lag[f"t1 r without {name}"] = kept.corr().iloc[0, 1:].to_numpy()
    print(pd.DataFrame(by_lag, pd.Index(model.lags_, name="lag")).round(2).to_string())

    table = it.TemporalPatterns().fit(X, times=minutes).table_
    genes = table.loc[named, ["pattern"]].assign(row=POSTER_OUTLIERS, influence=model.influence_)
    print(genes.assign(outlier=named.isin(model.outliers_)).round(3))
    print(f"{len(model.outliers_)} outliers; {table['pattern'].value_counts().to_dict()}")
    auroc, n_calls, precision = against_spellman(data, table)
    print(f"Spellman's list: AUROC {auroc:.3f}, {n_calls} calls at precision {precision:.2f}")
    if figures:
        figures.mkdir(parents=True, exist_ok=True)
        pair = it.plot.quarter_boxes(X.iloc[:, 16], X.iloc[:, 17])
        it.plot.save(pair, figures / "poster-1.png")
        it.plot.save(it.plot.lag_profiles(model, unit="min"), figures / "poster-2.png")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
