"""Match gene sets to a table's genes."""

import re
from collections.abc import Iterable, Mapping
from os import PathLike

import pandas as pd

from infotide._wording import list_some
from infotide.data import FilePath, read_gene_sets

GeneSets = FilePath | Iterable[FilePath] | Mapping[str, Iterable[str]]

_VERSIONED = re.compile(r"(ens[a-z]*\d+|[nx][mr]_\d+)\.\d+")


def match_gene_sets(
    source: GeneSets, annotations: pd.DataFrame
) -> tuple[dict[str, list[str]], str]:
    """Return the sets in the table's own ids, and a note on how they were matched.

    Sets are matched to the ids or, if it fits better, to an annotation such as the symbol.
    Letter case and the versions of Ensembl and RefSeq ids are ignored.
    """
    if not isinstance(source, Mapping):
        source = read_gene_sets(*([source] if isinstance(source, str | PathLike) else source))
    members = {gene: _key(gene) for gene in set().union(*source.values())}
    ids = annotations.index
    columns = {"id": ids} | {f"column {name!r}": column for name, column in annotations.items()}
    keys = {name: [_key(cell) for cell in column] for name, column in columns.items()}
    known = set(members.values())
    best = max(keys, key=lambda name: len(known.intersection(keys[name])))
    genes: dict[str, list[str]] = {}
    for gene, key in zip(ids, keys[best], strict=True):
        if key in known:
            genes.setdefault(key, []).append(gene)
    if not genes:
        raise ValueError(
            f"No gene in the sets ({list_some(sorted(map(str, members)), 3)}) is in the table "
            f"({list_some(ids[:3])}). Use the same kind of id in both."
        )
    sets = {
        name: [gene for member in group for gene in genes.get(members[member], ())]
        for name, group in source.items()
    }
    return sets, f"{len(sets):,} gene sets cover {len(genes):,} genes, matched by {best}."


def _key(gene: object) -> str:
    text = str(gene).casefold()
    return match[1] if (match := _VERSIONED.fullmatch(text)) else text
