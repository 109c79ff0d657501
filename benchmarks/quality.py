"""The quality of the default clusters beside other methods, on real and planted data.

python -m benchmarks.quality [--preparations] [ROW_PREFIX ...]
"""

import argparse
import os
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from benchmarks.planted import planted_course
from benchmarks.rivals import METHODS, PREPARATIONS, linkage
from infotide.cluster import enrichment
from infotide.data import prepare, read_gene_sets, read_table

EISEN, SPELLMAN, CHO = "eisen/eisen.tsv", "spellman/combined.txt", "cho/cho-384.tsv"
LEVEL = 0.95  # of the best score


def path_to(name):
    return Path(os.environ["INFOTIDE_TEST_DATA"]) / name


def arrays(name, columns, scale="log2"):
    """Return the genes that the default filters keep, over the columns that match a pattern."""
    table = read_table(path_to(name)).filter(regex=f"^({columns})")
    table.columns = [f"t{step}" for step in range(table.shape[1])]
    return prepare(table, scale=scale, equalize=0).profiles


def seeds(method):
    return range(1 if method is linkage else 5)


def go_sets(name, columns):
    """Score the number of GO-slim sets that are enriched in any of 16 clusters."""
    values, sets = arrays(name, columns), read_gene_sets(path_to("yeast-go/go-slim.gmt"))

    def count(labels):
        return enrichment(pd.Series(labels, values.index), sets, max_q=0.05)["gene_set"].nunique()

    return lambda method: [count(method(values, 16, seed)) for seed in seeds(method)]


def phases(values, truth):
    """Score the agreement of five clusters with the authors' five phases."""
    return lambda method: [
        adjusted_rand_score(truth, method(values, 5, seed)) for seed in seeds(method)
    ]


def cho_phases():
    return phases(arrays(CHO, "t", "linear"), pd.read_table(path_to(CHO))["phase"])


def spellman_phases(columns):
    peaks = pd.read_table(path_to("spellman/cell-cycle-genes.tsv"), index_col=0)["Peak"]
    values = arrays(SPELLMAN, columns)
    values = values[values.index.isin(peaks.index)]
    return phases(values, peaks[values.index])


def replicates(name):
    """Score the agreement between clusterings of single replicates, at five values of k."""
    prepared = prepare(path_to(f"{name}/counts.tsv.gz"))
    samples, which = prepared.samples[prepared.kept], prepared.design.samples["replicate"]
    tables = [samples.loc[:, (which == replicate).to_numpy()] for replicate in which.unique()]
    varies = np.all([table.std(axis=1) > 1e-9 for table in tables], axis=0)

    def agreement(method, k):
        labels = [method(table[varies], k, k) for table in tables]
        return np.mean([adjusted_rand_score(*pair) for pair in combinations(labels, 2)])

    return lambda method: [agreement(method, k) for k in (6, 8, 10, 12, 16)]


def planted():
    """Score the recovery of planted clusters. Flat genes that pass the filters get one more."""
    courses = []
    for seed in range(1000, 1015):
        counts, truth, _ = planted_course(seed)
        values = prepare(counts, equalize=0).profiles
        courses.append((values, truth[values.index].to_numpy()))
    return lambda method: [
        adjusted_rand_score(truth, method(values, len(set(truth)), 0)) for values, truth in courses
    ]


ROWS = {
    "GO sets, Eisen alpha": partial(go_sets, EISEN, "alpha"),
    "GO sets, Eisen all": partial(go_sets, EISEN, "."),
    "GO sets, Spellman alpha": partial(go_sets, SPELLMAN, "alpha"),
    "GO sets, Spellman cdc15": partial(go_sets, SPELLMAN, "cdc15"),
    "GO sets, Spellman all": partial(go_sets, SPELLMAN, "alpha|cdc|elu"),
    "Phases, Cho": cho_phases,
    "Phases, Spellman alpha": partial(spellman_phases, "alpha"),
    "Phases, Spellman cdc15": partial(spellman_phases, "cdc15"),
    "Phases, Spellman cdc28": partial(spellman_phases, "cdc28"),
    "Phases, Spellman all": partial(spellman_phases, "alpha|cdc|elu"),
    "Replicates, fission": partial(replicates, "fission"),
    "Replicates, mouse liver": partial(replicates, "mouse-liver"),
    "Planted clusters": planted,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=[""])
    parser.add_argument("--preparations", action="store_true")
    arguments = parser.parse_args()
    methods = PREPARATIONS if arguments.preparations else METHODS
    print("| |", " | ".join(methods), "|\n|" + "---|" * (len(methods) + 1))
    for row in (row for row in ROWS if row.startswith(tuple(arguments.rows))):
        score = ROWS[row]()
        means = [np.mean(score(method)) for method in methods.values()]
        cells = [f"{mean:.{0 if row.startswith('GO') else 3}f}" for mean in means]
        level = [mean >= LEVEL * max(means) for mean in means]
        marked = [f"**{cell}**" if bold else cell for cell, bold in zip(cells, level, strict=True)]
        print(f"| {row} |", " | ".join(marked), "|", flush=True)


if __name__ == "__main__":
    main()
