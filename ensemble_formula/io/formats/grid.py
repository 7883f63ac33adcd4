"""Finds the table in a grid of text cells, for delimited files and worksheets alike."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..cells.numbers import find_decimal_mark
from ..cells.text import tidy_text
from ..read_options import Block, Cells, DecimalMark, Reading, excerpt, rows_per_block

# A row's number in the file, from 1, and its cells.
Record: TypeAlias = tuple[int, list[str]]

_HEAD_ROWS, _HEAD_CELLS, _FEWEST_HEAD_ROWS = 1000, 20_000, 50
_is_number = re.compile(r"\s*[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?\s*").fullmatch


@dataclass(frozen=True)
class Header:
    """The columns' names, the number of the last row above the data, and where row names are."""

    names: list[str]
    above: int
    row_names: int | None = None
    # R's write.table gives the row names no field in the header.
    short: bool = False


def take_head(records: Iterable[Record]) -> list[Record]:
    """The first rows that hold anything: enough to judge the file by, whatever its size."""
    head: list[Record] = []
    cells = 0
    for record in records:
        if not _is_blank(record[1]):
            head.append(record)
            cells += len(record[1])
        if len(head) >= (_HEAD_ROWS if cells < _HEAD_CELLS else _FEWEST_HEAD_ROWS):
            break
    return head


def find_header(head: Sequence[Record], reading: Reading) -> Header:
    if not head:
        raise reading.error("there is no table in it: it is empty.")
    if reading.header is False:
        return Header([f"V{at + 1}" for at in range(len(head[0][1]))], head[0][0] - 1)
    start = _header_position(head[:_FEWEST_HEAD_ROWS]) if reading.skip is None else 0
    above, written = head[start]
    body = [cells for _, cells in head[start + 1 : start + _FEWEST_HEAD_ROWS]]
    names = [tidy_text(cell) for cell in written]
    short = bool(body) and all(len(cells) == len(names) + 1 for cells in body)
    if short:
        trailing = not any(cells[-1].strip() for cells in body)
        names, short = ([*names, ""], False) if trailing else (["", *names], True)
    if reading.header is None and not short and _is_data(names, body):
        raise reading.error(
            f"the column names look like data ({excerpt(', '.join(names))}). If the file has no "
            f"names, pass {reading.option('header', False)} to get V1, V2 and so on. If these are "
            f"the names, pass {reading.option('header', True)}.",
            above,
        )
    first_named = next((at for at, name in enumerate(names) if name), None)
    if first_named is None:
        raise reading.error(f"it has no names. Pass {reading.option('skip', above)}.", above)
    labelled = first_named and any(len(c) >= first_named and c[first_named - 1] for c in body)
    return Header(names, above, first_named - 1 if labelled else None, short)


def decimal_mark(cells: Iterable[str], reading: Reading, usual: str = ".") -> DecimalMark:
    if reading.dec is not None:
        return DecimalMark(reading.dec, certain=True)
    found = find_decimal_mark(list(cells), usual)
    if found.mark == "," != usual:
        reading.warn(
            f"commas in numbers are read as decimal marks. To settle it, pass "
            f"{reading.option('dec', ',')} or {reading.option('dec', '.')}."
        )
        # "1,2" may be a list of answers, which is too little to make 1.234 a thousand.
        return DecimalMark(",")
    return found


def record_blocks(
    records: Iterable[Record], header: Header, size: int | None, reading: Reading
) -> Iterator[Block]:
    """Blocks of the rows below the header."""
    width = len(header.names)
    fitted = _of_table_width(records, header, reading)
    # Even for a single block, rows are packed as they come: as Python lists they are huge.
    step = size or rows_per_block(width)
    batches = chain([list(islice(fitted, step))], iter(lambda: list(islice(fitted, step)), []))
    packed = (_pack(batch, width) for batch in batches)
    if size is None:
        parts = list(packed)
        columns = [pa.chunked_array([part[0][at] for part in parts]) for at in range(width)]
        yield text_block(columns, np.concatenate([part[1] for part in parts]))
    else:
        yield from (text_block(*part) for part in packed)


def text_block(columns: Sequence[Cells], rows: NDArray[np.int64]) -> Block:
    """A block without its empty rows. In a table of one column, they are missing values."""
    if len(columns) > 1 and (empty := _empty_rows(columns)) is not None:
        kept = pc.invert(empty)
        columns = [column.filter(kept) for column in columns]
        rows = rows[kept.to_numpy(zero_copy_only=False)]
    return Block(dict(enumerate(columns)), rows)


def _empty_rows(columns: Sequence[Cells]) -> Cells | None:
    empty = None
    for column in columns:
        blank = pc.utf8_is_space(column).fill_null(True)
        empty = blank if empty is None else pc.and_(empty, blank)
        if not pc.any(empty).as_py():
            return None
    return empty


def _pack(batch: Sequence[Record], width: int) -> tuple[list[Cells], NDArray[np.int64]]:
    columns = zip(*(cells for _, cells in batch), strict=True) if batch else [()] * width
    packed = [pa.array([cell or None for cell in column], pa.string()) for column in columns]
    return packed, np.array([row for row, _ in batch], np.int64)


def _of_table_width(
    records: Iterable[Record], header: Header, reading: Reading
) -> Iterator[Record]:
    width = len(header.names)
    named = max(at for at, name in enumerate(header.names) if name) + 1
    # Rows past `nrows` may be anything, such as a footnote.
    records = (each for each in records if width == 1 or not _is_blank(each[1]))
    for count, (row, cells) in enumerate(islice(records, reading.nrows)):
        if len(cells) != width and (len(cells) < named or not _is_blank(cells[width:])):
            raise reading.error(
                f"it has {len(cells)} field{'s' * (len(cells) != 1)} where the table has {width} "
                f"({excerpt(' | '.join(cells))}). Correct the row, or give the separator, as in "
                f"{reading.option('sep', ';')}, the number of lines above the names, as in "
                f"{reading.option('skip', 1)}, or, if the table ends above it, "
                f"{reading.option('nrows', count)}.",
                row,
            )
        yield row, cells if len(cells) == width else (cells + [""] * width)[:width]


def _header_position(head: Sequence[Record]) -> int:
    """How many rows of titles and notes lie above the names; 0 unless that is plain to see."""
    counts = [_filled(cells) for _, cells in head]
    usual = max(Counter(counts).items(), key=lambda item: item[::-1])[0]
    for position, (_, cells) in enumerate(head):
        is_note = cells[0].startswith(("# ", "##", "sep=")) and counts[position] < usual
        is_title = counts[position] <= usual / 2 and not (len(cells) == 2 and cells[1].strip())
        if not (is_note or is_title):
            return 0 if any(map(_is_number, cells)) else position
    return 0


def _is_data(names: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
    """Whether the supposed names have a number wherever the next row has one."""
    pairs = zip(names, body[0] if body else names, strict=False)
    above_numbers = [name for name, cell in pairs if name not in ("", "NA") and _is_number(cell)]
    return bool(above_numbers) and all(map(_is_number, above_numbers))


def _is_blank(cells: Sequence[str]) -> bool:
    return not any(map(str.strip, cells))


def _filled(cells: Sequence[str]) -> int:
    return len(cells) - [*map(str.strip, cells)].count("")
