"""Joining batches of trees into one forest, without ever holding the forest twice."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats
from .forest import Forest, read_only

_LEAVES_WORTH_CODING = 2**20
_MOST_CODES = 2**16


class Assembly:
    """Takes batches as they arrive. A large forest whose leaves repeat keeps each value once."""

    def __init__(self, num_trees: int) -> None:
        self._num_trees = num_trees
        self._trees = 0
        self._split_counts: list[NDArray[np.int64]] = []
        self._arrays: dict[str, NDArray[Any]] = {}
        self._used: dict[str, int] = {}
        self._codebook: _Codebook | None = None

    def add(self, batch: Forest) -> None:
        values = batch.values_of(slice(None))
        # Judged on the first tree alone, so that the size of the batches cannot matter.
        is_large = batch.leaf_starts[1] * (self._num_trees - 1) >= _LEAVES_WORTH_CODING
        if is_large and not self._trees:
            self._codebook = _Codebook(values.shape[1])
        self._last = batch
        self._trees += batch.num_trees
        self._split_counts.append(np.diff(batch.split_starts))
        self._append("links", batch.links)
        self._append("thresholds", batch.thresholds)
        if batch.leaf_responses is not None:
            self._append("leaf_responses", batch.leaf_responses)
        if self._codebook is None:
            self._append("leaf_values", values)
        elif (codes := self._codebook.encode(values)) is not None:
            self._append("leaf_codes", codes)
        else:
            earlier = self._arrays.pop("leaf_codes", np.empty(0, np.uint16))
            decoded = self._codebook.values[earlier[: self._used.get("leaf_codes", 0)]]
            self._append("leaf_values", np.concatenate([decoded, values]))
            self._codebook = None

    def finish(self) -> Forest:
        arrays: dict[str, Any] = {"leaf_codes": None}
        for name, array in self._arrays.items():
            array.resize((self._used[name], *array.shape[1:]), refcheck=False)
            arrays[name] = array
        if self._codebook is not None:
            arrays["leaf_values"] = self._codebook.values[: self._codebook.size].copy()
        starts = np.concatenate([np.zeros(1, np.int64), *self._split_counts]).cumsum()
        return replace(self._last, split_starts=starts, **arrays)

    def _append(self, name: str, part: NDArray[Any]) -> None:
        start = self._used.get(name, 0)
        self._used[name] = end = start + len(part)
        expected = end * self._num_trees // self._trees
        if name not in self._arrays:
            # Pages that are never written cost nothing, so the first guess is generous.
            self._arrays[name] = np.empty((expected * 5 // 4, *part.shape[1:]), part.dtype)
        elif end > len(self._arrays[name]):
            self._arrays[name].resize((expected * 21 // 20, *part.shape[1:]), refcheck=False)
        self._arrays[name][start:end] = part


class _Codebook:
    """The distinct leaf values met so far, numbered in order of appearance."""

    def __init__(self, width: int) -> None:
        self.values = np.empty((_MOST_CODES, width))
        self.size = 0
        self._table = np.full(4 * _MOST_CODES, -1, np.int32)

    def encode(self, values: Floats) -> NDArray[np.uint16] | None:
        """None once there are too many distinct values."""
        from .native.ranks import encode_rows

        codes = np.empty(len(values), np.uint16)
        bits, known = read_only(values).view(np.uint64), self.values.view(np.uint64)
        self.size = encode_rows(bits, known, self.size, self._table, codes)
        return codes if self.size >= 0 else None


def join(forests: Sequence[Forest]) -> Forest:
    """One forest with the trees of several that were grown on the same data."""
    assembly = Assembly(sum(forest.num_trees for forest in forests))
    for forest in forests:
        assembly.add(forest)
    return assembly.finish()
