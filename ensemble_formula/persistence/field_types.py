"""What a field's annotation admits, so that a file cannot put anything else there."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import is_dataclass
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray


class FieldType(NamedTuple):
    """A type in words that depend on neither Python's version nor ours, and the test for it."""

    text: str
    admits: Callable[[Any], bool]


def _instances(text: str, *classes: type) -> FieldType:
    return FieldType(text, lambda value: isinstance(value, classes))


ROW_VALUES = FieldType("row values", lambda _: True)
ANYTHING = FieldType("anything", lambda _: True)
_PLAIN_TYPES: dict[Any, FieldType] = {
    Any: ANYTHING,
    object: ANYTHING,
    NoneType: _instances("nothing", NoneType),
    bool: _instances("flag", bool, np.bool_),
    int: _instances("integer", Integral),
    float: _instances("number", Real),
    str: _instances("text", str),
    pd.DataFrame: _instances("table", pd.DataFrame),
    pd.Series: _instances("series", pd.Series),
}
_ARRAY_ITEMS: dict[type, str] = {np.floating: "numbers", np.integer: "integers", np.bool_: "flags"}


def field_type(hint: Any) -> FieldType:
    origin, arguments = get_origin(hint), get_args(hint)
    if hint is ArrayLike or ArrayLike in arguments:
        return ROW_VALUES
    if origin in (Union, UnionType):
        return _either(arguments)
    if origin is Literal:
        return FieldType(
            " or ".join(sorted(map(repr, arguments))),
            lambda value: isinstance(value, str | int) and value in arguments,
        )
    if origin in (np.ndarray, NDArray):
        return _array(arguments[-1])
    if origin is Callable:
        return FieldType("function", callable)
    if origin is not None:
        return _container(origin, [field_type(each) for each in arguments if each is not ...], hint)
    if isinstance(hint, type) and is_dataclass(hint):
        return _instances(hint.__name__, hint)
    return _PLAIN_TYPES[hint]


def _either(hints: tuple[Any, ...]) -> FieldType:
    # Up to NumPy 2.4, ArrayLike is a union, which melts into the one that holds it.
    if get_args(ArrayLike) and all(each in hints for each in get_args(ArrayLike)):
        return ROW_VALUES
    options = [field_type(each) for each in hints]
    return FieldType(
        " or ".join(sorted(each.text for each in options)),
        lambda value: any(each.admits(value) for each in options),
    )


def _array(item: Any) -> FieldType:
    scalar = get_args(item)[0] if get_origin(item) is np.dtype else item
    scalar = get_origin(scalar) or scalar
    ancestors = getattr(scalar, "__mro__", ())
    family = next((each for each in _ARRAY_ITEMS if each in ancestors), np.generic)
    return FieldType(
        f"array of {_ARRAY_ITEMS.get(family, 'anything')}",
        lambda value: isinstance(value, np.ndarray) and issubclass(value.dtype.type, family),
    )


def _container(origin: Any, parts: list[FieldType], hint: Any) -> FieldType:
    inside = ", ".join(part.text for part in parts)
    if issubclass(origin, Mapping):
        keys, items = (part.admits for part in parts)
        return FieldType(
            f"mapping of ({inside})",
            lambda value: (
                isinstance(value, Mapping)
                and all(keys(key) and items(item) for key, item in value.items())
            ),
        )
    if origin is tuple and ... not in get_args(hint):
        return FieldType(
            f"({inside})",
            lambda value: (
                isinstance(value, tuple)
                and len(value) == len(parts)
                and all(part.admits(item) for part, item in zip(parts, value, strict=True))
            ),
        )
    (part,) = parts
    return FieldType(
        f"sequence of ({inside})",
        lambda value: isinstance(value, Sequence) and all(map(part.admits, value)),
    )
