"""Read gene sets and gene lists, and find their genes in a table."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import zip_longest
from os import PathLike

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from infotide._wording import counted, list_some
from infotide.data._layout import ID_COLUMN
from infotide.data._text import FilePath, read_rows, read_text, reading, split_lines, split_rows

GeneSets = FilePath | Iterable[FilePath] | Mapping[str, Iterable[str]]

_NUMBERED_IDS = re.compile(r"id$|entrez|ncbi", re.I)  # other numbers would match by chance
_VERSIONED = re.compile(r"(ens[a-z]*\d+|[nx][mr]_\d+)\.\d+")


def read_gene_sets(*paths: FilePath) -> dict[str, list[str]]:
    """Read GMT files: one set a line, as its name, a description and then its genes.

    Returns
    -------
    dict
        The ids in each set. Different sets that share a name get `` (2)``, `` (3)`` and so on.

    Raises
    ------
    ValueError
        If a file holds no set.

    Examples
    --------
    >>> from pathlib import Path
    >>> path = Path("sets.gmt")
    >>> _ = path.write_text("cyclins\\tG1\\tCLN1\\tCLN2\\n")
    >>> read_gene_sets(path)
    {'cyclins': ['CLN1', 'CLN2']}
    """
    sets: dict[str, list[str]] = {}
    for source in paths:
        with reading(source) as path:
            lines = split_lines(read_text(path)[0])
            # Sets differ in length, so the commonest mark is the separator.
            separator = max("\t;,", key="".join(lines).count)
            rows = [row for line in lines for row in split_rows([line], separator).values()]
            rows = [row for row in rows if any(row[2:]) and not row[0].startswith("#")]
            if not rows:
                raise ValueError(
                    "there is no gene set. A GMT line holds a name, a description and then "
                    "the genes, with tabs between them."
                )
        for name, _, *cells in rows:
            genes = list(dict.fromkeys(filter(None, cells)))
            label, copy = name, 1
            while sets.setdefault(label, genes) != genes:
                copy += 1
                label = f"{name} ({copy})"
    return sets


def match_gene_sets(sets: GeneSets, annotations: pd.DataFrame) -> tuple[dict[str, list[str]], str]:
    """Return the sets in the table's own ids, and a note on how they were matched."""
    if not isinstance(sets, Mapping):
        sets = read_gene_sets(*([sets] if isinstance(sets, str | PathLike) else sets))
    members = {name: list(map(str, genes)) for name, genes in sets.items()}
    rows, column = _find_rows(set().union(*members.values()), annotations)
    ids = annotations.index.tolist()
    matched = {
        name: [ids[row] for gene in genes for row in rows.get(gene, ())]
        for name, genes in members.items()
    }
    covered = counted(len(set().union(*rows.values())), "gene")
    return matched, f"Read {counted(len(sets), 'gene set')} with {covered}, matched by {column}."


def find_listed(
    genes: FilePath | Iterable[str], annotations: pd.DataFrame, notes: list[str]
) -> NDArray[np.bool_]:
    """Tell which rows are in a list, or in a file's best column. Note the genes not found."""
    lists = _read_lists(genes) if isinstance(genes, str | PathLike) else [list(map(str, genes))]
    rows, column = _find_rows({gene for each in lists for gene in each}, annotations)
    wanted = max(lists, key=lambda each: len(rows.keys() & each))
    if column != "id":
        notes.append(f"The listed genes were matched by {column}.")
    if unknown := [gene for gene in wanted if gene not in rows]:
        notes.append(f"Listed, but not in the table: {list_some(unknown)}.")
    return np.isin(np.arange(len(annotations)), [r for g in wanted for r in rows.get(g, ())])


def _read_lists(source: FilePath) -> list[list[str]]:
    """Return each column of a file, less a header such as ``gene``, or else its only row."""
    with reading(source) as path:
        rows = read_rows(path, separators=";,\t|")
        if rows and any(map(ID_COLUMN.fullmatch, rows[0])):
            rows[0] = []
        if not any(rows):
            raise ValueError("the list is empty. Write one id to a line.")
    return [list(filter(None, cells)) for cells in (zip_longest(*rows) if rows[1:] else rows)]


def _find_rows(
    genes: Collection[str], annotations: pd.DataFrame
) -> tuple[dict[str, list[int]], str]:
    """Return the rows of each gene that is found, and the column that holds most of the genes.

    That is the ids or an annotation, such as the symbol. A gene with no exact match is
    matched in any letter case, and in any version of an Ensembl or RefSeq id.
    """
    columns = {"id": annotations.index} | {
        f"column {name!r}": column
        for name, column in annotations.items()
        if column.dtype.kind == "O" or _NUMBERED_IDS.search(str(name))
    }
    keys, found = {gene: _key(gene) for gene in genes}, {}
    for name, column in columns.items():
        exact, loose = defaultdict(list), defaultdict(list)
        for row, cell in enumerate(map(str, column)):
            exact[cell].append(row)
            loose[_key(cell)].append(row)
        found[name] = {g: exact.get(g) or loose[key] for g, key in keys.items() if key in loose}
    best = max(found, key=lambda name: len(found[name]))
    if not found[best]:
        raise ValueError(
            f"None of the genes given ({list_some(sorted(genes), 3)}) is in the table "
            f"({list_some(annotations.index[:3])}). Use the same kind of id in both."
        )
    return found[best], best


def _key(gene: str) -> str:
    folded = gene.casefold()
    return match[1] if (match := _VERSIONED.fullmatch(folded)) else folded
