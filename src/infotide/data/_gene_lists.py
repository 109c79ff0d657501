"""Read gene sets and lists of genes."""

from collections.abc import Iterable
from itertools import zip_longest
from os import PathLike

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from infotide._wording import list_some
from infotide.data._layout import ID_COLUMN
from infotide.data._text import FilePath, read_rows, read_text, reading, split_lines, split_rows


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


def _read_gene_list(source: FilePath, known: set[str]) -> list[str]:
    """Read the column that holds most of the `known` ids, less its header, or else a lone row."""
    with reading(source) as path:
        rows = read_rows(path, separators=";,\t|")
        if not rows:
            raise ValueError("the list is empty. Write one id to a line.")
    columns = zip_longest(*rows, fillvalue="") if len(rows) > 1 else rows
    first, *rest = max(columns, key=lambda cells: sum(cell.casefold() in known for cell in cells))
    is_header = first.casefold() not in known and ID_COLUMN.fullmatch(first)
    return list(filter(None, rest if is_header else [first, *rest]))


def find_listed(
    ids: pd.Index, genes: FilePath | Iterable[str], notes: list[str]
) -> NDArray[np.bool_]:
    """Tell which ids are in a list, ignoring case where it must. Note those that are not found."""
    folded = ids.str.casefold()
    exact, known = set(ids), set(folded)
    if isinstance(genes, str | PathLike):
        genes = _read_gene_list(genes, known)
    wanted = list(map(str, genes))
    listed = ids.isin(wanted) | folded.isin([g.casefold() for g in wanted if g not in exact])
    if not listed.any():
        raise ValueError(
            f"No listed gene ({list_some(wanted, 3)}) is in the table ({list_some(ids[:3])}). "
            "Use the same kind of id in both."
        )
    if unknown := [gene for gene in wanted if gene.casefold() not in known]:
        notes.append(f"Listed, but not in the table: {list_some(unknown)}.")
    return listed
