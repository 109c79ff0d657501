"""Read gene sets and lists of genes."""

from infotide.data._cells import unescape_formulas
from infotide.data._text import (
    FilePath,
    find_separator,
    read_text,
    reading,
    split_lines,
    split_rows,
)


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
    >>> path = getfixture("tmp_path") / "sets.gmt"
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


def read_gene_list(path: FilePath) -> list[str]:
    """Read ids from the first column of a file."""
    with reading(path) as file:
        lines = split_lines(read_text(file)[0])
        rows = split_rows(lines, find_separator(lines[:200]).replace(" ", "\t"))
    return unescape_formulas(row[0] for row in rows.values())
