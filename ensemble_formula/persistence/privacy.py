"""What a file may hold of the training rows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..core.fit import Fit
from ..core.spec import Spec, brief, holds_rows
from ..core.training import Training, Withheld, columns_named
from ..formula import Design, Formula, Frame
from .classes import field_types, marked
from .field_types import ROW_VALUES

NOT_SAVED = "(not saved)"


class WithoutRows:
    """The default: a file holds nothing that has a value for each row."""

    def __init__(self) -> None:
        self._digests: dict[Training, str] = {}

    def fields_of(self, record: Any) -> dict[str, Any]:
        if hasattr(record, "before_saving"):
            record = record.before_saving()
        cls: type = type(record)
        values, per_row = _values(record), marked(cls, "per_row")
        if isinstance(record, Spec):
            # The call must still show that the option was given.
            options = per_row | _row_options(record)
            return values | {name: _withheld(name, values[name]) for name in options}
        if isinstance(record, Fit) and (training := record.training) is not None:
            # Enough to recognise the rows later, and to predict without them.
            if training not in self._digests:
                self._digests[training] = training.digest()
            values["sample"] = replace(
                record.sample, digest=self._digests[training], **training.for_prediction()
            )
        return values | dict.fromkeys(per_row)


class WithRows:
    """`keep_data=True`: the user's tables, cut down to the columns that the fit reads."""

    def __init__(self, fit: Fit) -> None:
        self._read = {*fit.design.columns, *fit.design.response_columns}
        # A stacker's table has columns of its own, which the user's may happen to have too.
        self._read_by_table: dict[int, set[str]] = defaultdict(set)
        self._named: set[str] = set()
        self._expressions: set[str] = set()
        self._cut: dict[int, pd.DataFrame] = {}
        for part in _parts(fit, set()):
            if isinstance(part, Frame):
                design = part.design
                self._read_by_table[id(part.table)].update(design.columns, design.response_columns)
            elif isinstance(part, Spec):
                self._note(part)

    def fields_of(self, record: Any) -> dict[str, Any]:
        values = _values(record)
        for name in _users_tables(record):
            table = values[name]
            if id(table) not in self._cut:
                self._cut[id(table)] = self._used_columns(table)
            values[name] = self._cut[id(table)]
        return values

    def _used_columns(self, table: pd.DataFrame) -> pd.DataFrame:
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
        given = (getattr(spec, name) for name in _row_options(spec))
        self._expressions.update(each for each in given if isinstance(each, str))


def _values(record: Any) -> dict[str, Any]:
    return {each.name: getattr(record, each.name) for each in fields(record)}


def _row_options(spec: Spec) -> set[str]:
    """The options that take a column's name, an expression or one value per row."""
    return {name for name, kind in field_types(type(spec)).items() if kind is ROW_VALUES}


def _withheld(option: str, value: Any) -> Any:
    if value is None or np.isscalar(value) or isinstance(value, Withheld):
        return value
    return Withheld(f"<{len(value)} values>" if holds_rows(option, value) else brief(value, str))


def _users_tables(record: Any) -> list[str]:
    """The fields that hold a table as the user gave it: a frame's, or an option like `valids`."""
    if isinstance(record, Frame):
        return ["table"]
    options = marked(type(record), "per_row") if isinstance(record, Spec) else ()
    return [name for name in options if isinstance(getattr(record, name), pd.DataFrame)]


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
