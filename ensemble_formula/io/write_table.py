"""Writes a table that arrives in blocks, as CSV, TSV, JSON or Parquet, with every digit."""

import json
import math
from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import EnsembleFormulaError
from ..runtime.atomic import replacing
from .read_options import ARROW_CODECS, Cells

_FORMATS = {
    "csv": "csv",
    "txt": "csv",
    "": "csv",
    "tsv": "tsv",
    "json": "json",
    "parquet": "parquet",
}
# A spreadsheet runs a cell that starts with one of these, unless it is just a number or a sign.
_FORMULA = r"^(\s*[-+=@]|[\t\r])"
_HARMLESS = r"^\s*[-+]([0-9.,]+([eE][-+]?[0-9]+)?|Inf)?\s*$"
_TEXT = pa.large_string()


def output_format(path: Path) -> tuple[str, str | None]:
    """The format and the compression that a file's name asks for."""
    codec = ARROW_CODECS.get(path.suffix.lower()[1:])
    suffix = (path.with_suffix("") if codec else path).suffix.lower()
    if suffix[1:] not in _FORMATS:
        raise EnsembleFormulaError(
            f"Cannot write {path}: end its name with .csv, .tsv, .json or .parquet."
        )
    return _FORMATS[suffix[1:]], codec


def write_file(blocks: Iterable[pa.Table], path: Path) -> None:
    """Replace `path` once the last block is written, and not before."""
    format, codec = output_format(path)
    with (
        replacing(path) as temporary,
        pa.output_stream(pa.OSFile(bytes(temporary), "w"), codec) as stream,
    ):
        write_stream(blocks, stream, format)


def write_stream(blocks: Iterable[pa.Table], stream: IO[bytes], format: str) -> None:
    """Text is UTF-8. There must be a first block, even if it has no rows."""
    rest = iter(blocks)
    first = next(rest)
    blocks = chain([first], rest)
    if format == "parquet":
        from pyarrow.parquet import ParquetWriter

        with ParquetWriter(stream, first.schema) as writer:
            for block in blocks:
                writer.write_table(block)
    elif format == "json":
        stream.write(b"[")
        gap = "\n"
        for block in filter(len, blocks):
            stream.write((gap + ",\n".join(map(as_json, block.to_pylist()))).encode())
            gap = ",\n"
        stream.write(b"\n]\n")
    else:
        sep = "\t" if format == "tsv" else ","
        names = _fields(pa.array(first.column_names, _TEXT)).to_pylist()
        stream.write(f"{sep.join(names)}\n".encode())
        for block in filter(len, blocks):
            stream.write(_lines(block, sep))


def as_json(value: Any, indent: int | None = None) -> str:
    """Strict JSON: a missing number is null, and an infinite one "Inf" or "-Inf"."""
    return json.dumps(_plain(value), ensure_ascii=False, indent=indent, default=str)


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Inf" if value > 0 else "-Inf"
    if isinstance(value, Mapping):
        return {str(name): _plain(each) for name, each in value.items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value


def _lines(block: pa.Table, sep: str) -> pa.Buffer:
    fields = []
    for name, column in zip(block.column_names, block.columns, strict=True):
        try:
            fields.append(_fields(column.combine_chunks()))
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            raise EnsembleFormulaError(
                f"Column {name!r} holds {column.type}, which is not text. Write to .parquet."
            ) from None
    lines = _joined(*fields, between=sep)
    whole = pa.LargeListArray.from_arrays([0, len(lines)], _joined(lines, "\n"))
    return pc.binary_join(whole, pa.scalar("", _TEXT))[0].as_buffer()


def _fields(cells: Cells) -> Cells:
    """Cells as R reads them back, with NA for a gap."""
    if pa.types.is_dictionary(cells.type):
        return _fields(cells.dictionary).take(cells.indices).fill_null("NA")
    text = cells.cast(_TEXT)
    if pa.types.is_boolean(cells.type):
        text = pc.ascii_upper(text)
    elif pa.types.is_floating(cells.type):
        # R and SPSS hold ids as doubles, and Arrow would give the long ones an exponent.
        size = pc.abs(cells.cast(pa.float64()))
        long = pc.and_(pc.greater_equal(size, 1e10), pc.less(size, 2.0**63))
        if pc.any(long).as_py():
            whole = pc.and_(long, pc.equal(size, pc.floor(size)))
            digits = pc.if_else(whole, cells, None).cast(pa.int64()).cast(_TEXT)
            text = pc.coalesce(digits, text)
        if not pc.all(pc.is_finite(cells)).as_py():
            text = pc.replace_substring(pc.replace_substring(text, "inf", "Inf"), "nan", "NA")
    elif not pa.types.is_primitive(cells.type):
        runs = pc.and_not(
            pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _HARMLESS)
        )
        text = pc.if_else(runs, _joined("'", text), text)
        # Some spreadsheets split at semicolons and tabs too.
        awkward = pc.match_substring_regex(text, '[",;\t\r\n]|^$')
        text = pc.if_else(awkward, _joined('"', pc.replace_substring(text, '"', '""'), '"'), text)
    return text.fill_null("NA")


def _joined(*parts: Cells | str, between: str = "") -> Cells:
    pieces = [
        pa.scalar(each, _TEXT) if isinstance(each, str) else each for each in (*parts, between)
    ]
    return pc.binary_join_element_wise(*pieces)
