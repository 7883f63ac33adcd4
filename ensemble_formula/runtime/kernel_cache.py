"""Keeps compiled code on disk to save time. Nothing depends on that succeeding.

numba has no public way to change its cache, so the private names that this needs are all here.
"""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from numba import njit
from numba.core.caching import FunctionCache, IndexDataCacheFile

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function, **options: Any) -> Function:
    """numba's `njit` with `cache=True`, but for a cache that cannot be read or written."""
    dispatcher = njit(function, **options)
    with suppress(RuntimeError, OSError):  # No folder can be written to.
        dispatcher._cache = _OptionalCache(function)
    return dispatcher


class _OptionalCache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # A damaged pickle can raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        # Saving reads the index first, which may be damaged beyond our power to replace it.
        with suppress(Exception):
            super().save_overload(sig, data)


class _CheckedFiles(IndexDataCacheFile):
    """Machine code with a checksum, since a changed byte would be run."""

    def save(self, key: Any, data: Any) -> None:
        content = self._dump((key, data))
        super().save(key, (hashlib.sha256(content).digest(), content))

    def load(self, key: Any) -> Any:
        entry = super().load(key)
        if entry is None or hashlib.sha256(entry[1]).digest() != entry[0]:
            return None
        # Two processes that compile at once can give one file to different signatures.
        saved_key, data = pickle.loads(entry[1])
        return data if saved_key == key else None
