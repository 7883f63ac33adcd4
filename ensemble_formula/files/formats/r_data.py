"""R's .rds and .RData files, read by the rdata package. No R code in them is run."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import rdata

from ...checks import check_choice
from ...formula.vectors import listing
from ..reading import Block, Cells, Reading, Source

Attributes = Mapping[str, Any]


@dataclass(frozen=True)
class _DataFrame:
    columns: Mapping[str, Any]
    attributes: Attributes


def open_source(path: Path, extension: str, reading: Reading) -> Source:
    # rdata warns of each class that it has no constructor for, such as a tibble's.
    with reading.as_a("R data"), warnings.catch_warnings(action="ignore"):
        parsed = rdata.parser.parse_data(path.read_bytes())
        contents = rdata.conversion.convert(
            parsed, _CONSTRUCTORS, default_encoding=parsed.extra.encoding or reading.encoding
        )
    frame = _choose_frame(contents, reading)
    names = [str(name) for name in frame.attributes.get("names", ())]
    columns = [frame.columns[name] for name in names]
    labels = frame.attributes["row.names"]
    # R stores the row names 1 to n as NA and -n.
    counted = np.ma.is_masked(labels)
    length = abs(int(labels[1])) if counted else len(labels)

    def blocks(positions: Sequence[int], size: int | None) -> Iterator[Block]:
        cells = {
            at: _as_cells(columns[at], names[at], reading) if at < len(names) else pa.array(labels)
            for at in positions
        }
        yield Block(cells, np.arange(1, length + 1))

    if counted:
        return Source(names, blocks, typed=True)
    return Source([*names, ""], blocks, row_names=len(names), typed=True)


def _choose_frame(contents: object, reading: Reading) -> _DataFrame:
    if isinstance(contents, _DataFrame):
        return contents
    objects = contents.items() if isinstance(contents, Mapping) else ()
    frames = {str(name): each for name, each in objects if isinstance(each, _DataFrame)}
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


def _as_cells(column: Any, name: str, reading: Reading) -> Cells:
    if isinstance(column, pa.Array):
        return column
    # scale() leaves a matrix of one column.
    values = column if isinstance(column, np.ndarray) else getattr(column, "values", None)
    if not isinstance(values, np.ndarray) or values.size != len(values) or values.dtype.kind == "c":
        raise reading.error(
            f"column {name!r} is not a plain vector, but a list, a matrix or the like. Drop it or "
            "flatten it in R."
        )
    cells = _vector(values.ravel())
    if pa.types.is_binary(cells.type):
        raise reading.error(
            f"column {name!r} is not {reading.encoding} text. Give its encoding, as in "
            f"{reading.option('encoding', 'cp1252')}, or apply enc2utf8() to it in R."
        )
    return cells


def _vector(values: Any) -> Cells:
    if values.dtype.kind in "UO":
        return pa.array(values.tolist())
    native = np.ma.getdata(values).astype(values.dtype.newbyteorder("="))
    gaps = np.isnan(native) if native.dtype.kind == "f" else np.ma.getmaskarray(values)
    cells = pa.array(native, mask=gaps)
    return cells.cast(pa.int64()) if native.dtype.kind == "i" else cells


def _factor(codes: Any, attributes: Attributes) -> Cells:
    levels = attributes["levels"].tolist()
    # addNA() makes NA a level, which R then prints as <NA>.
    labels = pa.array(["<NA>" if level is None else level for level in levels], pa.string())
    positions = pa.array(np.ma.getdata(codes) - 1, mask=np.ma.getmaskarray(codes))
    return pa.DictionaryArray.from_arrays(
        positions, labels, ordered="ordered" in attributes["class"]
    )


def _moments(seconds: Any, zone: str | None) -> Cells:
    seconds = np.ma.filled(seconds, np.nan)
    gaps = ~np.isfinite(seconds)
    microseconds = np.round(np.where(gaps, 0, seconds) * 1e6).astype(np.int64)
    return pa.array(microseconds, pa.timestamp("us", zone), mask=gaps)


def _integer64(bits: Any, attributes: Attributes) -> Cells:
    """The bit64 package, which fread uses for large whole numbers, hides them in doubles."""
    values = np.ma.getdata(bits).astype(np.float64).view(np.int64)
    return pa.array(values, mask=values == np.iinfo(np.int64).min)


_CONSTRUCTORS: dict[Any, Any] = {
    "data.frame": _DataFrame,
    "factor": _factor,
    "Date": lambda days, attributes: _moments(days * 86400.0, None),
    "POSIXct": lambda seconds, attributes: _moments(seconds * 1.0, "UTC"),
    "integer64": _integer64,
}
