"""Parquet and Feather, read by Arrow, with what pandas and Polars noted about their columns."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from ...formula.values.arrow_columns import as_levels, restored
from ..read_options import Block, Cells, Reading, Source

_READ_BUFFER = 2**20

# Without pandas' own Arrow types, a month would be read as a count of months.
import_module("pandas.core.arrays.arrow.extension_types")


def open_source(path: Path, extension: str, reading: Reading) -> Source:
    is_parquet = extension in ("parquet", "pq")
    kind = "Parquet" if is_parquet else "Feather"
    with reading.as_a(kind), pa.OSFile(bytes(path)) as file:
        schema = pyarrow.parquet.read_schema(file) if is_parquet else pa.ipc.open_file(file).schema
        notes = schema.pandas_metadata or {}
        written = {each.get("field_name"): each for each in notes.get("columns", ())}
        attrs = json.loads((schema.metadata or {}).get(b"PANDAS_ATTRS", "{}"))
        contrasts = dict(attrs.get("contrasts", {}))
    stored = schema.names

    def column(cells: Cells, at: int) -> Cells:
        if pa.types.is_time(cells.type):  # converted later, so that --keep can copy it
            return cells
        note = (schema.field(at).metadata or {}).get(b"ARROW:extension:metadata", b"")
        if b"haven_labelled_spss" in note:
            from .r_data import without_noted_gaps

            return without_noted_gaps(cells, note)
        return _categorical(restored(cells, schema.field(at)), written.get(stored[at], {}))

    def blocks(positions: Sequence[int], size: int | None) -> Iterator[Block]:
        tables, done = _parquet_tables if is_parquet else _feather_tables, 0
        # Parquet's columns can be chosen only by name.
        by_name = is_parquet and len(set(stored)) == len(stored)
        wanted = list(dict.fromkeys(stored[at] for at in positions)) if by_name else None
        with reading.as_a(kind), pa.OSFile(bytes(path)) as file:
            for table in tables(file, wanted, size):
                # Arrow trusts a Feather file's offsets, and would follow damaged ones.
                table.validate(full=not is_parquet)
                cells = {at: column(table[stored[at] if by_name else at], at) for at in positions}
                yield Block(cells, np.arange(done + 1, done + 1 + len(table)))
                done += len(table)

    # pandas stores its index as columns, which are no variables.
    names = [re.sub(r"^__index_level_\d+__$", "", name) for name in stored]
    index = [stored.index(each) for each in notes.get("index_columns", ()) if each in stored]
    index = index or [at for at, name in enumerate(names) if not name]
    return Source(
        names,
        blocks,
        index[0] if index else None,
        typed=True,
        index=index,
        contrasts={at: contrasts[name] for at, name in enumerate(names) if name in contrasts},
    )


def _categorical(cells: Cells, written: Mapping[str, Any]) -> Cells:
    """Parquet keeps the levels of text alone. Of other categoricals, only the values are left."""
    if written.get("pandas_type") != "categorical" or pa.types.is_dictionary(cells.type):
        return cells
    if pa.types.is_null(cells.type):
        return cells
    ordered = bool(written["metadata"]["ordered"])
    return as_levels(cells, pc.unique(cells).drop_null().sort(), ordered=ordered)


def _parquet_tables(file: pa.OSFile, names: list[str] | None, size: int | None) -> Iterable[Any]:
    # Without a buffer size, Arrow would hold a whole row group's bytes.
    parquet = pyarrow.parquet.ParquetFile(file, buffer_size=_READ_BUFFER, pre_buffer=False)
    if size is None or parquet.metadata.num_rows == 0:
        return [parquet.read(names)]
    return parquet.iter_batches(size, columns=names)


def _feather_tables(file: pa.OSFile, names: list[str] | None, size: int | None) -> Iterable[Any]:
    feather = pa.ipc.open_file(file)
    if size is None or feather.num_record_batches == 0:
        return [feather.read_all()]
    return map(feather.get_batch, range(feather.num_record_batches))
