"""Turns a fit into a flat list of records, with arrays and text set aside in the archive."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..core.fit import Fit
from ..core.spec import Spec
from ..errors import EnsembleFormulaError
from .archive import ArchiveWriter
from .arrow_tables import table_bytes, table_from_bytes
from .classes import field_types, is_listed, marked, misfit, saved_name, version
from .lightgbm_text import check_text
from .privacy import WithoutRows, WithRows

ARRAY_KINDS = "biufMm"


class Encoder:
    """Each record comes after those that it holds, and one that is shared is written once."""

    def __init__(self, fit: Fit, archive: ArchiveWriter, keep_data: bool) -> None:
        self._fit, self._archive, self._keep_data = fit, archive, keep_data
        self._privacy = WithRows(fit) if keep_data else WithoutRows()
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
        if is_listed(type(value)) or isinstance(value, Fit | Spec):
            return self._once(value, self._record)
        if isinstance(value, np.ndarray) and value.dtype.kind in ARRAY_KINDS:
            return self._once(value, self._array)
        if isinstance(value, pd.DataFrame):
            return self._once(value, self._table)
        if isinstance(value, pd.Series):
            return {"series": [self._table(value.to_frame("")), self._encode(value.name, label)]}
        if _is_estimator(value):
            return self._once(value, self._estimator)
        if callable(value):
            return self._function(value, label)
        if is_dataclass(value):
            return self._once(value, self._record)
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
        cls: type = type(record)
        if not is_listed(cls):
            _check_outside_record(record)
            self._trusted.add(saved_name(cls))
        values = self._privacy.fields_of(record)
        if reason := misfit(cls, values):
            raise EnsembleFormulaError(f"{reason[0].upper()}{reason[1:]}.")
        findings = {name: values.pop(name) for name in sorted(marked(cls, "finding"))}
        entry: dict[str, Any] = {"class": saved_name(cls), "fields": {}}
        for name, value in values.items():
            is_text = name in marked(cls, "lightgbm_text")
            entry["fields"][name] = self._lightgbm(value) if is_text else self._encode(value, name)
        if findings:
            entry["findings"] = {name: self._finding(each, name) for name, each in findings.items()}
        if version(cls) > 1:
            entry["version"] = version(cls)
        return self._listed(entry)

    def _finding(self, value: Any, name: str) -> Any:
        if not _is_plain(value):
            raise EnsembleFormulaError(
                f"The finding {name} must be a table, an array, a number, text or a dict of those."
            )
        return self._encode(value, name)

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
            table_from_bytes(content)  # Arrow writes some types that it cannot read.
        except (ValueError, TypeError, NotImplementedError) as error:
            raise EnsembleFormulaError(
                f"A table in it holds what a file cannot: {error}. Save without keep_data."
            ) from error
        return self._listed({"table": self._array(content)})

    def _lightgbm(self, text: str) -> Any:
        check_text(text)
        return self._listed({"text": self._entry("lightgbm/{}.txt", text.encode())})

    def _estimator(self, estimator: Any) -> Any:
        from .estimator_versions import description
        from .skops_estimators import estimator_bytes

        content, foreign = estimator_bytes(estimator, self._keep_data)
        self._trusted.update(foreign)
        entry = self._entry("estimators/{}.skops", content)
        return self._listed({"estimator": entry, **description(estimator)})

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


def _is_estimator(value: Any) -> bool:
    if any(base.__module__.startswith("sklearn.") for base in type(value).__mro__):
        return True
    return hasattr(value, "fit") and hasattr(value, "predict") and not isinstance(value, type)


def _is_plain(value: Any) -> bool:
    """Whether a value can be read without any class, so that no change of one can spoil it."""
    if isinstance(value, Mapping):
        return all(map(_is_plain, value.values()))
    tables = pd.DataFrame | pd.Series | np.ndarray
    return value is None or np.isscalar(value) or isinstance(value, tables)


def _check_outside_record(record: Any) -> None:
    """Only fields are saved, so any other state would be lost in silence."""
    cls: type = type(record)
    for name in getattr(record, "__dict__", {}).keys() - field_types(cls).keys():
        if not isinstance(getattr(cls, name, None), cached_property):
            raise EnsembleFormulaError(
                f"{cls.__name__}.{name} is not a field, so the file would lack it. Declare it in "
                "the class with its type, under @record, or pickle the model."
            )
