"""The data frames in R's .rds and .RData files. Nothing else in them is looked at."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rdata.conversion import convert_char
from rdata.parser import RObject
from rdata.parser import RObjectType as Type

from ...checks import check_choice
from ...formula.values.vectors import SECONDS_PER_DAY, listing
from ..read_options import Block, Cells, Reading, Source
from ..value_labels import ValueLabels
from .r_objects import pairs, parse

_PLAIN_TYPES = (Type.LGL, Type.INT, Type.REAL, Type.STR)


class _Object:
    """An R object, converted only as far as it is asked for."""

    def __init__(self, parsed: RObject, encoding: str) -> None:
        self.parsed, self.encoding = parsed, encoding
        self.attributes = {name: _Object(each, encoding) for name, each in pairs(parsed.attributes)}

    @property
    def is_plain(self) -> bool:
        return self.parsed.info.type in _PLAIN_TYPES

    @cached_property
    def members(self) -> list["_Object"]:
        return [_Object(each, self.encoding) for each in self.parsed.value]

    @cached_property
    def cells(self) -> Cells:
        values = self.parsed.value
        if self.parsed.info.type is Type.STR:
            texts = [convert_char(each, default_encoding=self.encoding) for each in values]
            cells = pa.array(texts)
            return cells.cast(pa.string()) if pa.types.is_null(cells.type) else cells
        data = np.ma.getdata(values)
        if "integer64" in self.get("class"):
            # The bit64 package, which fread uses for large whole numbers, hides them in doubles.
            data = data.view(np.int64)
            return pa.array(data, mask=data == np.iinfo(np.int64).min)
        gaps = np.isnan(data) if data.dtype.kind == "f" else np.ma.getmaskarray(values)
        return pa.array(data.astype(np.int64) if data.dtype.kind == "i" else data, mask=gaps)

    def get(self, attribute: str) -> list[Any]:
        found = self.attributes.get(attribute)
        return found.cells.to_pylist() if found and found.is_plain else []


def open_source(path: Path, extension: str, reading: Reading) -> Source:
    with reading.as_a("R data", "Save the data frame alone, with saveRDS(),"):
        parsed = parse(path.read_bytes())
        encoding = parsed.extra.encoding if reading.encoding == "utf-8" else None
        frame = _choose_frame(parsed.object, encoding or reading.encoding, reading)
        names, columns = [str(name or "") for name in frame.get("names")], frame.members
        row_names = frame.attributes["row.names"].cells
        labels = {at: found for at, each in enumerate(columns) if (found := _labels(each))}
        contrasts = {at: coding for at, each in enumerate(columns) if (coding := _contrast(each))}
    # R stores the row names 1 to n as NA and -n.
    counted = row_names.null_count and pa.types.is_integer(row_names.type)
    length = abs(row_names[1].as_py()) if counted else len(row_names)

    def cells(at: int) -> Cells:
        return _column(columns[at], names[at], length, reading) if at < len(names) else row_names

    def blocks(positions: Sequence[int], size: int | None) -> Iterator[Block]:
        with reading.as_a("R data"):
            block = Block({at: cells(at) for at in positions}, np.arange(1, length + 1))
        yield block

    return Source(
        names if counted else [*names, ""],
        blocks,
        row_names=None if counted else len(names),
        typed=True,
        labels=labels,
        contrasts=contrasts,
    )


def _choose_frame(contents: RObject, encoding: str, reading: Reading) -> _Object:
    whole = _Object(contents, encoding)
    if "data.frame" in whole.get("class"):
        return whole
    objects = {name: _Object(each, encoding) for name, each in pairs(contents)}
    if contents.info.type is Type.VEC:
        objects = dict(zip(whole.get("names"), whole.members, strict=False))
    frames = {name: each for name, each in objects.items() if "data.frame" in each.get("class")}
    if not frames:
        raise reading.error("it holds no data frame. In R, save as.data.frame() of the object.")
    if reading.sheet is not None:
        return frames[check_choice("sheet", reading.sheet, frames)]
    if len(frames) > 1:
        raise reading.error(
            f"it holds the data frames {listing(list(frames))}. Choose one, as in "
            f"{reading.option('sheet', next(iter(frames)))}."
        )
    return next(iter(frames.values()))


def _column(column: _Object, name: str, length: int, reading: Reading) -> Cells:
    if "POSIXlt" in column.get("class"):
        raise reading.error(f"column {name!r} is a POSIXlt. In R, apply as.POSIXct() to it.")
    # A matrix of one column, as scale() leaves it, has the right length.
    if not column.is_plain or len(column.cells) != length:
        raise reading.error(
            f"column {name!r} is not a plain vector, but a list, a matrix or the like. Drop it or "
            "flatten it in R."
        )
    cells, classes = _without_declared_gaps(column.cells, column), column.get("class")
    text = column.attributes["levels"].cells if "factor" in classes else cells
    if pa.types.is_binary(text.type):
        raise reading.error(
            f"column {name!r} is not {column.encoding} text. Give its encoding, as in "
            f"{reading.option('encoding', 'cp1252')}, or apply enc2utf8() to it in R."
        )
    if "factor" in classes:
        # addNA() makes NA a level, which R then prints as <NA>.
        return pa.DictionaryArray.from_arrays(
            pc.subtract(cells, 1), text.fill_null("<NA>"), ordered="ordered" in classes
        )
    if "Date" in classes:
        return _microseconds(cells, SECONDS_PER_DAY).cast(pa.timestamp("us"))
    if "POSIXct" in classes:
        return _microseconds(cells).cast(pa.timestamp("us", _zone(column)))
    # A difftime stays a number in its own units, as in R's models.
    return cells


def without_noted_gaps(cells: Cells, note: bytes) -> Cells:
    """R's arrow notes a haven column's attributes beside it, as an R vector of no length."""
    return _without_declared_gaps(cells, _Object(parse(note).object, "utf-8"))


def _without_declared_gaps(cells: Cells, column: _Object) -> Cells:
    """haven keeps SPSS's codes for a missing value in the data, and lists them beside it."""
    ranges = [(code, code) for code in column.get("na_values")]
    if ends := column.get("na_range"):
        ranges.append((ends[0], ends[1]))
    for low, high in ranges:
        inside = pc.and_(pc.greater_equal(cells, low), pc.less_equal(cells, high))
        cells = pc.if_else(inside, None, cells)
    return cells


def _microseconds(cells: Cells, seconds_each: int = 1) -> Cells:
    seconds = cells.to_numpy(zero_copy_only=False) * float(seconds_each)
    gaps = ~np.isfinite(seconds)
    return pa.array(np.round(np.where(gaps, 0, seconds) * 1e6).astype(np.int64), mask=gaps)


def _zone(column: _Object) -> str:
    """The moments are the same in any zone, so one that is unknown here does no harm."""
    with suppress(LookupError, ValueError, OSError):
        return ZoneInfo(column.get("tzone")[0] or "UTC").key
    return "UTC"


def _labels(column: _Object) -> ValueLabels | None:
    if "haven_labelled" not in column.get("class") or not column.get("labels"):
        return None
    names = column.attributes["labels"].get("names")
    return ValueLabels(dict(zip(column.get("labels"), names, strict=True)), levels=False)


def _contrast(column: _Object) -> str | dict[str, Any] | None:
    """What `contrasts(g) <-` left on a factor: a function's name, or a matrix."""
    values, levels = column.get("contrasts"), column.get("levels")
    if not (values and levels):
        return None
    if isinstance(values[0], str):
        return values[0]
    matrix = np.array(values, np.float64).reshape(-1, len(levels)).T
    names = [str(number + 1) for number in range(matrix.shape[1])]
    dimnames = column.attributes["contrasts"].attributes.get("dimnames")
    if dimnames and dimnames.members[1].is_plain:
        names = dimnames.members[1].cells.to_pylist()
    levels = ["<NA>" if level is None else level for level in levels]
    return {"levels": levels, "names": names, "matrix": matrix.tolist()}
