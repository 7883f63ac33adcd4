"""Excel and OpenDocument workbooks, read by calamine."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from ...checks import check_choice, check_count
from ...formula.values.vectors import listing
from ..read_options import Block, Reading, Source
from .grid import Record, decimal_mark, find_header, record_blocks, take_head


def open_source(path: Path, extension: str, reading: Reading) -> Source:
    with (
        reading.as_a("a workbook"),
        path.open("rb") as file,
        CalamineWorkbook.from_filelike(file) as book,
    ):
        merges = extension != "ods"
        sheet = _choose_sheet(book, reading, merges)
        grid: list[list[Any]] = sheet.to_python(preserve_errors=True)
        top, left = sheet.start or (0, 0)
        # A label merged down several rows holds for each of them, but is stored only in the first.
        for (first, column), (last, last_column) in sheet.merged_cell_ranges if merges else ():
            if column == last_column and first >= top and 0 <= column - left < sheet.width:
                for cells in grid[first - top + 1 : last - top + 1]:
                    cells[column - left] = grid[first - top][column - left]

    def records(after: int, mark: str) -> Iterator[Record]:
        for row, cells in islice(enumerate(grid, top + 1), max(after - top, 0), None):
            yield row, [_as_text(cell, mark) for cell in cells]

    head = take_head(records(reading.skip or 0, "."))
    header = find_header(head, reading)
    body = [grid[row - top - 1] for row, _ in head if row > header.above]
    _warn_of_rounded_ids(header.names, body, reading)
    decimal = decimal_mark((each for row in body for each in row if isinstance(each, str)), reading)

    def blocks(positions: Sequence[int], size: int | None) -> Iterator[Block]:
        return record_blocks(records(header.above, decimal.mark), header, size, reading)

    return Source(header.names, blocks, header.row_names, decimal=decimal)


def _choose_sheet(book: CalamineWorkbook, reading: Reading, merges: bool) -> CalamineSheet:
    """The sheet asked for, or else the first that is visible and has the shape of a table."""
    load = partial(book.get_sheet_by_name, load_merged_cells=merges)
    names, wanted = book.sheet_names, reading.sheet
    if isinstance(wanted, str) and (wanted in names or not wanted.isdecimal()):
        return load(check_choice("sheet", wanted, names))
    if wanted is not None:
        number = int(wanted) if isinstance(wanted, str) else wanted
        return load(names[check_count("sheet", number, most=len(names)) - 1])
    sheets = [
        load(each.name)
        for each in book.sheets_metadata
        if each.typ == SheetTypeEnum.WorkSheet and each.visible == SheetVisibleEnum.Visible
    ]
    used = [sheet for sheet in sheets if sheet.height] or [load(names[0])]
    chosen = next((sheet for sheet in used if sheet.height > 1 and sheet.width > 1), used[0])
    if others := [sheet.name for sheet in used if sheet is not chosen]:
        reading.warn(
            f"sheet {chosen.name!r} is read, and not {listing(others)}. To choose, pass "
            f"{reading.option('sheet', chosen.name)} or another name."
        )
    return chosen


def _warn_of_rounded_ids(names: Sequence[str], body: list[list[Any]], reading: Reading) -> None:
    for name, cells in zip(names, zip(*body, strict=True), strict=False):
        sizes = [abs(cell) for cell in cells if isinstance(cell, int | float)]
        if name not in reading.col_classes and sizes and min(sizes) >= 10**15:
            reading.warn(
                f"column {name!r} has numbers of more than the 15 digits that a workbook keeps. "
                "If they are ids, some may have merged: enter them again in cells formatted as "
                f"text. If not, pass {reading.option('col_classes', {name: 'numeric'})}."
            )


def _as_text(cell: object, mark: str) -> str:
    """A cell as it would stand in a CSV file, with every digit, so that both are read alike."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", mark)
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, timedelta):
        hours, rest = divmod(abs(cell), timedelta(hours=1))
        return f"{'-' * (cell.days < 0)}{hours}{str(rest).removeprefix('0')}"
    return cell.value if isinstance(cell, CellError) else str(cell)
