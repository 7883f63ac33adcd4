"""Builds a fit from a file's records, trusting none of them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...models.fit import Fit
from .archive import ArchiveReader, Damage
from .classes import CLASSES, defaults, misfit, saved_class
from .lightgbm_text import check_text
from .tables import read_table
from .writing import ARRAY_KINDS

# Records that share records could describe a model far larger than its file.
MOST_PARTS = 10**9


class Reader:
    def __init__(
        self,
        archive: ArchiveReader,
        functions: Mapping[str, Callable[..., Any]],
        trusted: Collection[str],
    ) -> None:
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
            case {"class": str(name), "fields": dict(values)} if name in CLASSES:
                return self._instance(name, {key: self._decode(v) for key, v in values.items()})
            case {"array": dict(layout)}:
                return self._array(**layout)
            case {"table": {"record": int(number)} as content}:
                self._open_once(number)
                return read_table(self._decode(content))
            case {"text": str(name)}:
                self._open_once(name)
                return self._archive.read(name).decode()
            case {"estimator": str(name)}:
                from .estimators import read_estimator

                self._open_once(name)
                return read_estimator(self._archive.read(name), self._trusted)
        raise Damage(f"record {len(self._built)} is of no known kind")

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

    def _instance(self, name: str, values: dict[str, Any]) -> Any:
        values = defaults(name) | values
        if reason := misfit(name, values):
            raise Damage(reason)
        # A constructor would check and convert its arguments by the rules of a later release.
        instance: Any = object.__new__(saved_class(name))
        for field, value in values.items():
            object.__setattr__(instance, field, value)
        # What compiled code will follow must be sound before anything can reach it.
        if name == "Forest":
            instance.check()
        elif name == "Boosted":
            check_text(instance.text)
        return instance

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


def _plain_dtype(text: str) -> np.dtype[Any]:
    dtype = np.dtype(text)
    if dtype.kind not in ARRAY_KINDS:
        raise Damage(f"it has an array of {dtype}")
    return dtype
