"""Sections of text, tables and pictures, put into the page's template."""

import base64
import struct
from collections.abc import Mapping, Sequence
from importlib.resources import files
from numbers import Integral, Real
from typing import NamedTuple

import pandas as pd
from jinja2 import Environment, FunctionLoader, StrictUndefined

from infotide.report._search import GeneSearch


class Picture(NamedTuple):
    """A PNG image at 200 dots an inch, and what it shows."""

    png: bytes
    caption: str

    @property
    def uri(self) -> str:
        """The image as a data URI."""
        return "data:image/png;base64," + base64.b64encode(self.png).decode()

    @property
    def width(self) -> int:
        """The width on a screen, at which the figure's text is as large as the page's."""
        return round(0.62 * struct.unpack_from(">I", self.png, 16)[0])


class Section(NamedTuple):
    """A heading and its blocks: paragraphs, lists of sentences, tables and pictures."""

    title: str
    blocks: Sequence[str | list[str] | pd.DataFrame | Picture]


def render(
    title: str, facts: Mapping[str, str], search: GeneSearch, sections: Sequence[Section]
) -> str:
    """Return the page. All text is escaped, so it may come from anywhere.

    Parameters
    ----------
    title : str
    facts : mapping
        The few headline results, by name.
    search : GeneSearch
    sections : sequence of Section
    """
    environment = Environment(
        loader=FunctionLoader(lambda name: (files(__package__) / name).read_text("utf-8")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["cell"] = _cell
    return environment.get_template("page.html").render(
        title=title, facts=facts, genes=search.to_json(), sections=sections
    )


def _cell(value: object) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, Integral):
        return f"{value:,}"
    return f"{value:.3g}" if isinstance(value, Real) else str(value)
