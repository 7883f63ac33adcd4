"""Tables in Arrow's file format."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from .archive import Bytes

_MIXED = ("mixed", "mixed-integer")


def table_bytes(table: pd.DataFrame) -> Bytes:
    table = table.copy(deep=False)
    table.attrs = {}
    table = table.set_axis(_storable(table.index))
    for position, dtype in enumerate(table.dtypes):
        if dtype.name in ("object", "category"):
            table.isetitem(position, _storable(table.iloc[:, position]))
    converted, sink = pa.Table.from_pandas(table, nthreads=1), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, converted.schema) as writer:
        writer.write_table(converted)
    return np.frombuffer(sink.getvalue(), np.uint8)


def table_from_bytes(content: Bytes) -> pd.DataFrame:
    table = pa.ipc.open_stream(pa.py_buffer(content)).read_all()
    table.validate(full=True)
    return table.to_pandas(use_threads=False)


def _storable(values: Any) -> Any:
    """As text, where Arrow cannot give them back: `pd.cut`'s levels, or 1, 2 and "total"."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        levels = values.dtype.categories
        if levels.inferred_type not in (*_MIXED, "interval", "period"):
            return values
        return values.array.rename_categories(list(map(str, levels)))
    mixed = pd.api.types.infer_dtype(values) in _MIXED
    return values.astype(str) if mixed and not isinstance(values, pd.MultiIndex) else values
