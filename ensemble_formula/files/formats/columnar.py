"""Parquet and Feather, read by Arrow."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from ..reading import Block, Reading, Source

_READ_BUFFER = 2**20


def open_source(path: Path, extension: str, reading: Reading) -> Source:
    is_parquet = extension in ("parquet", "pq")
    kind = "Parquet" if is_parquet else "Feather"
    with reading.as_a(kind), pa.OSFile(bytes(path)) as file:
        schema = pyarrow.parquet.read_schema(file) if is_parquet else pa.ipc.open_file(file).schema

    def blocks(positions: Sequence[int], size: int | None) -> Iterator[Block]:
        tables, done = _parquet_tables if is_parquet else _feather_tables, 0
        with reading.as_a(kind), pa.OSFile(bytes(path)) as file:
            for table in tables(file, [schema.names[at] for at in positions], size):
                # Arrow trusts a Feather file's offsets, and would follow damaged ones.
                table.validate(full=not is_parquet)
                cells = {at: table[schema.names[at]] for at in positions}
                yield Block(cells, np.arange(done + 1, done + 1 + len(table)))
                done += len(table)

    # pandas stores an index without a name as a column, which is no variable.
    names = [re.sub(r"^__index_level_\d+__$", "", name) for name in schema.names]
    return Source(names, blocks, names.index("") if "" in names else None, typed=True)


def _parquet_tables(file: pa.OSFile, names: list[str], size: int | None) -> Iterable[pa.Table]:
    # Without a buffer size, Arrow would hold a whole row group's bytes.
    parquet = pyarrow.parquet.ParquetFile(file, buffer_size=_READ_BUFFER, pre_buffer=False)
    if size is None or parquet.metadata.num_rows == 0:
        return [parquet.read(names)]
    return parquet.iter_batches(size, columns=names)


def _feather_tables(file: pa.OSFile, names: list[str], size: int | None) -> Iterable[pa.Table]:
    feather = pa.ipc.open_file(file)
    if size is None or feather.num_record_batches == 0:
        return [feather.read_all()]
    return map(feather.get_batch, range(feather.num_record_batches))
