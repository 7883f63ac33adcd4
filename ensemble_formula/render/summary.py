"""A summary: text and tables, laid out as R prints them or as HTML."""

from dataclasses import dataclass
from html import escape

import pandas as pd


@dataclass(frozen=True, eq=False)
class PrintedTable:
    """One table of a summary: its formatted cells, and the same cells in R's layout."""

    cells: pd.DataFrame
    text: str

    def html(self) -> str:
        # A model is named by its formula or its terms, which are users' text: never markup.
        return str(self.cells.to_html(escape=True, border=0))


class Summary:
    """Prints as R prints it, and shows as HTML in a notebook."""

    def __init__(self, *blocks: str | PrintedTable) -> None:
        self.blocks = blocks

    def __repr__(self) -> str:
        return "\n".join(block if isinstance(block, str) else block.text for block in self.blocks)

    def _repr_html_(self) -> str:
        parts = [
            _paragraph(block) if isinstance(block, str) else block.html() for block in self.blocks
        ]
        # The classes stop a notebook from reading text between dollar signs as mathematics.
        return f'<div class="summary tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _paragraph(text: str) -> str:
    shown = text.strip("\n")
    return f"<pre>{escape(shown)}</pre>" if shown else ""
