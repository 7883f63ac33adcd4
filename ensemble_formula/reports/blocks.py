"""The pieces that a report is made of: plain text and pictures, which the template escapes."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, TypeAlias

import pandas as pd
from matplotlib.figure import Figure

from ..render.printed_tables import STAR_LEGEND, frame_block
from ..render.summary import Summary
from ..render.svg import svg_text

MOST_ROWS = 200


class Passage(NamedTuple):
    """`content` is the text, a dict of facts, or a picture's address."""

    kind: Literal["text", "printed", "facts", "picture"]
    content: str | dict[str, str]
    caption: str = ""


@dataclass(frozen=True)
class Grid:
    """Each row starts with its label. Columns are numbers, apart from those in `wordy`."""

    kind: ClassVar[str] = "grid"
    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    wordy: Collection[str] = ()
    note: str = ""


Piece: TypeAlias = Passage | Grid


def grid(caption: str, cells: pd.DataFrame, wordy: Collection[str] = (), note: str = "") -> Grid:
    """A table of cells that are already text."""
    rows = [list(map(str, row)) for row in cells.itertuples()]
    return Grid(caption, list(map(str, cells.columns)), rows, wordy, note)


def numbers(caption: str, table: pd.DataFrame) -> Grid:
    """The top of a table, with R's digits."""
    wordy = list(map(str, table.select_dtypes(exclude="number")))
    note = f"The first {MOST_ROWS} of {len(table):,} rows." if len(table) > MOST_ROWS else ""
    return grid(caption, frame_block(table.head(MOST_ROWS)).cells, wordy, note)


def summary_blocks(summary: Summary) -> Iterator[Piece]:
    lines: list[str] = []
    for block in (*summary.blocks, None):
        if isinstance(block, str):
            lines.append(block)
            continue
        if text := "\n".join(lines).strip("\n"):
            yield Passage("printed", text)
        lines = []
        if block is not None:
            legend = STAR_LEGEND.splitlines()[-1] if block.text.endswith(STAR_LEGEND) else ""
            yield grid("", block.cells, wordy=("", "Model"), note=legend)


def picture(caption: str, draw: Callable[[], Figure]) -> Passage:
    content = svg_text(draw()).encode(errors="replace")
    return Passage("picture", f"data:image/svg+xml;base64,{b64encode(content).decode()}", caption)
