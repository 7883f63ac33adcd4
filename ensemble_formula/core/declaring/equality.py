"""Equality by value for whatever an option may hold."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd


def same_value(one: Any, other: Any) -> bool:
    """Gaps equal gaps, and an estimator or a splitter equals one with the same settings."""
    pair = (one, other)
    if one is other:
        return True
    if any(isinstance(each, pd.Series | pd.DataFrame) for each in pair):
        # Their index decides which row a value belongs to.
        return type(one) is type(other) and one.equals(other)
    if all(isinstance(each, Mapping) for each in pair):
        return one.keys() == other.keys() and all(same_value(one[key], other[key]) for key in one)
    if all(isinstance(each, np.ndarray) and each.dtype != object for each in pair):
        return np.array_equal(one, other, equal_nan=one.dtype.kind == other.dtype.kind == "f")
    if any(sequences := [_is_sequence(each) for each in pair]):
        return all(sequences) and len(one) == len(other) and all(map(same_value, one, other))
    if type(one) is type(other) and not isinstance(one, type):
        if hasattr(one, "get_params"):
            return same_value(one.get_params(deep=False), other.get_params(deep=False))
        if hasattr(one, "get_n_splits"):
            return same_value(vars(one), vars(other))
    if any(gaps := [pd.isna(each) is True and each is not None for each in pair]):
        return all(gaps)
    return bool(one == other)


def _is_sequence(value: object) -> bool:
    return pd.api.types.is_list_like(value, allow_sets=False) and hasattr(value, "__len__")
