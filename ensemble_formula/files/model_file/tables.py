"""Tables in Arrow's file format, and the choice of the columns that a file may hold."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ...formula import Design, Formula, Frame
from ...models.fit import Fit
from ...models.spec import Spec
from ...models.training import columns_named
from .archive import Bytes
from .classes import ROW_VALUES, field_types, saved_name

NOT_SAVED = "(not saved)"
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


def read_table(content: Bytes) -> pd.DataFrame:
    table = pa.ipc.open_stream(pa.py_buffer(content)).read_all()
    table.validate(full=True)
    return table.to_pandas(use_threads=False)


class UsedColumns:
    """Cuts the user's tables down to the columns that some part of a fit reads."""

    def __init__(self, fit: Fit) -> None:
        self._read = {*fit.design.columns, *fit.design.response_columns}
        # A stacker's table has columns of its own, which the user's may happen to have too.
        self._read_by_table: dict[int, set[str]] = defaultdict(set)
        self._named: set[str] = set()
        self._expressions: set[str] = set()
        for part in _parts(fit, set()):
            if isinstance(part, Frame):
                design = part.design
                self._read_by_table[id(part.table)].update(design.columns, design.response_columns)
            elif isinstance(part, Spec):
                self._note(part)

    def of(self, table: pd.DataFrame) -> pd.DataFrame:
        read = self._read | self._read_by_table[id(table)]
        read.update(columns_named(table, *self._expressions))
        wanted = read | self._named
        kept = table.loc[:, [str(name) in wanted for name in table.columns]]
        for position, name in enumerate(kept.columns):
            if str(name) not in read:
                # After `y ~ . - id`, fitting again needs only to know where id is missing.
                codes = -kept.iloc[:, position].isna().to_numpy(dtype=np.int8)
                kept.isetitem(position, pd.Categorical.from_codes(codes, [NOT_SAVED]))
        return kept

    def _note(self, spec: Spec) -> None:
        if spec.formula is not None:
            self._named.update(Formula.parse(spec.formula).names)
        name = saved_name(type(spec))
        for field, kind in field_types(name).items() if name else ():
            if kind is ROW_VALUES and isinstance(value := getattr(spec, field), str):
                self._expressions.add(value)


def _parts(value: Any, seen: set[int]) -> Iterator[Any]:
    """Every dataclass within a value, once each."""
    inside: Any = ()
    if is_dataclass(value) and id(value) not in seen:
        seen.add(id(value))
        yield value
        if not isinstance(value, Design):
            inside = [getattr(value, each.name) for each in fields(value)]
    elif isinstance(value, Mapping | tuple | list):
        inside = value.values() if isinstance(value, Mapping) else value
    for each in inside:
        yield from _parts(each, seen)


def _storable(values: Any) -> Any:
    """As text, where Arrow cannot give them back: `pd.cut`'s levels, or 1, 2 and "total"."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        levels = values.dtype.categories
        if levels.inferred_type not in (*_MIXED, "interval", "period"):
            return values
        return values.array.rename_categories(list(map(str, levels)))
    mixed = pd.api.types.infer_dtype(values) in _MIXED
    return values.astype(str) if mixed and not isinstance(values, pd.MultiIndex) else values
