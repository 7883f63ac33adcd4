"""Turns a fit into a flat list of records, with arrays and text set aside in the archive."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import is_dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...errors import EnsembleFormulaError
from ...formula import Frame
from ...models.fit import Fit
from ...models.spec import Spec, brief, holds_rows
from ...models.training import Withheld
from .archive import ArchiveWriter
from .classes import ROW_VALUES, field_types, misfit, per_row_fields, saved_name
from .lightgbm_text import check_text
from .tables import UsedColumns, read_table, table_bytes

ARRAY_KINDS = "biufMm"


class Writer:
    """Each record comes after those that it holds, and one that is shared is written once."""

    def __init__(self, fit: Fit, archive: ArchiveWriter, keep_data: bool) -> None:
        self._fit, self._archive, self._keep_data = fit, archive, keep_data
        self._records: list[dict[str, Any]] = []
        self._functions: dict[str, Callable[..., Any]] = {}
        self._trusted: set[str] = set()
        self._entry_count = 0
        self._made: dict[tuple[int, Callable[[Any], Any]], tuple[Any, Any]] = {}

    def describe(self) -> dict[str, Any]:
        self._encode(self._fit, "fit")
        return {
            "keep_data": self._keep_data,
            "functions": list(self._functions),
            "needs_trust": sorted(self._trusted),
            "records": self._records,
        }

    def _encode(self, value: Any, label: str) -> Any:
        """`label` is the field or the key that holds the value."""
        if value is None or isinstance(value, str) or type(value) in (bool, int):
            return value
        if type(value) is float:
            return value if math.isfinite(value) else {"float": repr(value)}
        if isinstance(value, tuple):
            return [self._encode(each, label) for each in value]
        if isinstance(value, list):
            return {"list": self._encode(tuple(value), label)}
        if isinstance(value, Mapping):
            pairs = [
                [self._encode(key, label), self._encode(item, str(key))]
                for key, item in value.items()
            ]
            return {"dict": pairs}
        if isinstance(value, np.generic) and value.dtype.kind in "biuf":
            return {"scalar": [value.dtype.str, self._encode(value.item(), label)]}
        return self._encode_object(value, label)

    def _encode_object(self, value: Any, label: str) -> Any:
        if is_dataclass(value) and saved_name(type(value)):
            return self._once(value, self._record)
        if isinstance(value, np.ndarray) and value.dtype.kind in ARRAY_KINDS:
            return self._once(value, self._array)
        if isinstance(value, pd.DataFrame):
            return self._once(value, self._table)
        if isinstance(value, pd.Series):
            return {"series": [self._table(value.to_frame("")), self._encode(value.name, label)]}
        if isinstance(value, Fit | Spec):
            raise EnsembleFormulaError(
                f"{type(value).__name__} is not one of this package's models. Pickle it instead."
            )
        if any(base.__module__.startswith("sklearn.") for base in type(value).__mro__):
            return self._once(value, self._estimator)
        if callable(value):
            return self._function(value, label)
        if np.ndim(value) == 1:
            return {"values": self._table(pd.DataFrame({"": pd.Series(value)}))}
        raise EnsembleFormulaError(
            f"{label} is a {type(value).__name__}, which a file cannot hold. Give it as numbers, "
            "text or lists of those, or pickle the model."
        )

    def _once(self, value: Any, make: Callable[[Any], Any]) -> Any:
        key = id(value), make
        if key not in self._made:
            # Holding the value stops another from taking its id.
            self._made[key] = value, make(value)
        return self._made[key][1]

    def _record(self, record: Any) -> Any:
        name = type(record).__name__
        if not self._keep_data and hasattr(record, "before_saving"):
            record = record.before_saving()
        values = {field: self._kept(record, field) for field in field_types(name)}
        if reason := misfit(name, values):
            raise EnsembleFormulaError(f"{reason[0].upper()}{reason[1:]}.")
        encoded = {
            field: self._lightgbm(value)
            if (name, field) == ("Boosted", "text")
            else self._encode(value, field)
            for field, value in values.items()
        }
        return self._listed({"class": name, "fields": encoded})

    def _kept(self, record: Any, field: str) -> Any:
        """As much of a field as the file may hold."""
        name, value = type(record).__name__, getattr(record, field)
        per_row = field in per_row_fields(name)
        if self._keep_data:
            from_user = isinstance(record, Frame) or (per_row and isinstance(record, Spec))
            if from_user and isinstance(value, pd.DataFrame):
                return self._once(value, self._used_columns.of)
        elif isinstance(record, Spec):
            single = value is None or np.isscalar(value) or isinstance(value, Withheld)
            if not single and (per_row or field_types(name)[field] is ROW_VALUES):
                rows = holds_rows(field, value)
                return Withheld(f"<{len(value)} values>" if rows else brief(value, str))
        elif per_row:
            return None
        elif field == "sample" and getattr(record, "training", None) is not None:
            return replace(value, digest=self._once(record.training, type(record.training).digest))
        return value

    @cached_property
    def _used_columns(self) -> UsedColumns:
        return UsedColumns(self._fit)

    def _array(self, array: NDArray[Any]) -> Any:
        # Keeping the order keeps the order of sums, and so the last digit of predictions.
        by_column = array.ndim > 1 and abs(array.strides[0]) < abs(array.strides[-1])
        flat = array.ravel("F" if by_column else "C")
        layout = {
            "dtype": array.dtype.str,
            "shape": array.shape,
            "order": "F" if by_column else "C",
            "offset": self._archive.append(flat.view(np.uint8)),
        }
        return self._listed({"array": layout})

    def _table(self, table: pd.DataFrame) -> Any:
        try:
            content = table_bytes(table)
            read_table(content)  # Arrow writes some types that it cannot read.
        except (ValueError, TypeError, NotImplementedError) as error:
            raise EnsembleFormulaError(
                f"A table in it holds what a file cannot: {error}. Save without keep_data."
            ) from error
        return self._listed({"table": self._array(content)})

    def _lightgbm(self, text: str) -> Any:
        check_text(text)
        return self._listed({"text": self._entry("lightgbm/{}.txt", text.encode())})

    def _estimator(self, estimator: Any) -> Any:
        from .estimators import estimator_bytes

        content, foreign = estimator_bytes(estimator, self._keep_data)
        self._trusted.update(foreign)
        return self._listed({"estimator": self._entry("estimators/{}.skops", content)})

    def _function(self, function: Callable[..., Any], name: str) -> Any:
        if self._functions.setdefault(name, function) != function:
            raise EnsembleFormulaError(
                f"Its members use two different functions named {name!r}. Rename one of them."
            )
        return {"function": name}

    def _entry(self, pattern: str, content: bytes) -> str:
        self._entry_count += 1
        name = pattern.format(self._entry_count)
        self._archive.add(name, content)
        return name

    def _listed(self, record: dict[str, Any]) -> Any:
        self._records.append(record)
        return {"record": len(self._records) - 1}
