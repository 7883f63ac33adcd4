"""Builds a fit from a file's records, trusting none of them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.fit import Fit
from ..errors import EnsembleFormulaError
from .archive import ArchiveReader, Damage
from .arrow_tables import table_from_bytes
from .classes import (
    CLASSES,
    RENAMED,
    defaults,
    field_types,
    marked,
    misfit,
    saved_class,
    upgrades,
    version,
)
from .encoding import ARRAY_KINDS
from .lightgbm_text import check_text
from .retired import RETIRED

# Records that share records could describe a model far larger than its file.
MOST_PARTS = 10**9


class Decoder:
    def __init__(
        self,
        archive: ArchiveReader,
        functions: Mapping[str, Callable[..., Any]],
        trusted: Mapping[str, type | None],
    ) -> None:
        """`trusted` has the outside classes by name, with None for those still to be imported."""
        self._archive, self._functions, self._trusted = archive, functions, trusted
        self._stream = archive.stream()
        self._stream_used = 0
        self._built: list[Any] = []
        self._parts: list[int] = []
        self._opened: set[object] = set()

    def build(self, records: list[Any]) -> Fit:
        for record in records:
            self._parts.append(1)
            self._built.append(self._build(record))
            if self._parts[-1] > MOST_PARTS:
                raise Damage(f"it describes over {MOST_PARTS:,} parts")
        if not isinstance(fit := self._built[-1], Fit):
            raise Damage("it holds no fitted model")
        return fit

    def _build(self, record: Any) -> Any:
        match record:
            case {"class": str(name), "fields": dict(fields)} if name in RETIRED:
                return RETIRED[name]({key: self._decode(each) for key, each in fields.items()})
            case {"class": str(name), "fields": dict()}:
                cls = self._class(RENAMED.get(name, name))
                return _instance(cls, self._findings(cls, record) | self._fields(cls, record))
            case {"array": dict(layout)}:
                return self._array(**layout)
            case {"table": {"record": int(number)} as content}:
                self._open_once(number)
                return table_from_bytes(self._decode(content))
            case {"text": str(name)}:
                self._open_once(name)
                return self._archive.read(name).decode()
            case {"estimator": str(name)}:
                from .estimator_versions import read_saved_estimator

                self._open_once(name)
                # In version 1, only the file as a whole names the libraries.
                described = {"versions": self._archive.model["versions"]} | record
                return read_saved_estimator(self._archive.read(name), self._trusted, described)
        raise Damage(f"record {len(self._built)} is of no known kind")

    def _class(self, name: str) -> type:
        if name in CLASSES:
            return saved_class(name)
        if "." not in name:
            raise _from_a_newer_release(f"a {name}")
        if name not in self._trusted:
            raise Damage(f"record {len(self._built)} is of no known kind")
        try:
            cls = self._trusted[name] or resolve_name(name)
        except (AttributeError, ValueError, ImportError) as error:
            raise EnsembleFormulaError(
                f"It needs the class {name}, which cannot be imported ({error}). Install or define "
                "it first, or put the class itself in trusted."
            ) from error
        if not (isinstance(cls, type) and is_dataclass(cls)):
            raise Damage(f"{name} is not a class with fields")
        return cls

    def _fields(self, cls: type, record: dict[str, Any]) -> dict[str, Any]:
        """Decoded, and brought up to the class's version."""
        saved = record.get("version", 1)
        if type(saved) is not int or saved < 1:
            raise Damage(f"record {len(self._built)} has no valid version")
        if saved > version(cls):
            raise _from_a_newer_release(f"version {saved} of {record['class']}")
        values = {name: self._decode(value) for name, value in record["fields"].items()}
        for upgrade in upgrades(cls)[saved - 1 :]:
            values = upgrade(values)
        if unknown := sorted(values.keys() - field_types(cls).keys()):
            raise _from_a_newer_release(f"{record['class']}.{unknown[0]}")
        return values

    def _findings(self, cls: type, record: dict[str, Any]) -> dict[str, Any]:
        """Those that the class still has, in the same form. Prediction needs none of them."""
        saved = record.get("findings", {})
        found = {name: self._decode(saved[name]) for name in marked(cls, "finding") & saved.keys()}
        return {name: each for name, each in found.items() if field_types(cls)[name].admits(each)}

    def _decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(self._decode, value))
        if not isinstance(value, dict):
            return value
        match value:
            case {"record": int(number)} if 0 <= number < len(self._built):
                self._parts[-1] += self._parts[number]
                return self._built[number]
            case {"dict": list(pairs)}:
                return {self._decode(key): self._decode(item) for key, item in pairs}
            case {"list": list(items)}:
                return list(map(self._decode, items))
            case {"float": "nan" | "inf" | "-inf" as text}:
                return float(text)
            case {"scalar": [str(dtype), number]}:
                return _plain_dtype(dtype).type(self._decode(number))
            case {"series": [table, name]}:
                return self._decode(table)[""].rename(self._decode(name))
            case {"values": table}:
                return self._decode(table)[""].to_numpy()
            case {"function": str(name)}:
                return self._functions[name]
        raise Damage(f"record {len(self._built)} holds a value of no known kind")

    def _array(self, dtype: str, shape: list[int], order: Any, offset: int) -> NDArray[Any]:
        # Arrays that overlapped could change one another after they were checked.
        if offset < self._stream_used:
            raise Damage("its arrays overlap")
        array: NDArray[Any] = np.ndarray(
            shape, _plain_dtype(dtype), self._stream, offset, None, order
        )
        self._stream_used = offset + array.nbytes
        return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())

    def _open_once(self, source: object) -> None:
        if source in self._opened:
            raise Damage(f"two records claim {source}")
        self._opened.add(source)


def _instance(cls: type, values: dict[str, Any]) -> Any:
    values = defaults(cls) | values
    if reason := misfit(cls, values):
        raise Damage(reason)
    # A constructor would check and convert its arguments by the rules of a later release.
    instance: Any = object.__new__(cls)
    for field, value in values.items():
        object.__setattr__(instance, field, value)
    # What compiled code will follow must be sound before anything can reach it.
    for field in marked(cls, "lightgbm_text"):
        check_text(values[field])
    if hasattr(cls, "after_loading"):
        instance.after_loading()
    return instance


def _from_a_newer_release(part: str) -> EnsembleFormulaError:
    return EnsembleFormulaError(
        f"It holds {part}, which the installed code does not know. Upgrade to the release that "
        "saved it, or a later one."
    )


def _plain_dtype(text: str) -> np.dtype[Any]:
    dtype = np.dtype(text)
    if dtype.kind not in ARRAY_KINDS:
        raise Damage(f"it has an array of {dtype}")
    return dtype
