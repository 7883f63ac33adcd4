"""Blocks of features: lines, curves, products, steps and kernels. Each has shape (width, rows)."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....arrays import Floats, Positions
from ....runtime.memory import check_memory

# A factor's commonest levels get an indicator each, and fewer of them take part in interactions.
MOST_LEVELS = 400
_MOST_CROSSED_LEVELS = 12
_BINS = 256


class Block(NamedTuple):
    """Features that share a penalty. `kind` names the method of `Basis` that builds them."""

    kind: str
    inputs: tuple[int, ...]
    detail: tuple[Any, ...] = ()


class Number:
    """A numeric input, with the splines that its values call for."""

    def __init__(self, values: Floats) -> None:
        self.sample = values
        self.centre, self.scale = values.mean(), values.std() or 1.0
        self.distinct = np.unique(values)
        self.is_curved = len(self.distinct) > 2
        # Finer surfaces can be afforded, and are needed, as the standard errors shrink.
        self.resolution = int(np.clip(round(len(values) ** 0.21), 3, 7))

    def line(self, values: Floats) -> Floats:
        return ((values - self.centre) / self.scale)[None]

    def curve(self, values: Floats) -> Floats:
        """Orthogonal to the line; smooth shapes come first and largest, so a ridge favours them."""
        spline, trend, rotation, _ = self._shapes
        line = self.line(values)
        return rotation.T @ (spline(line[0]).T - trend[0][:, None] - trend[1][:, None] * line)

    def margin(self, values: Floats, curve: Callable[[], Floats]) -> tuple[Floats, Floats]:
        """What products are made of, with unit variance, and the prior scale of each."""
        if not self.is_curved:
            return self.line(values), np.ones(1)
        sizes = self._shapes[3][: self.resolution - 1]
        shapes = np.vstack([self.line(values), curve()[: len(sizes)] / sizes[:, None]])
        return shapes, 1 / np.arange(1.0, len(shapes) + 1)

    @cached_property
    def cuts(self) -> Floats:
        """Where a step may be."""
        if len(self.distinct) <= _BINS:
            return self.distinct[:-1]
        return np.unique(np.sort(self.sample)[np.arange(1, _BINS) * len(self.sample) // _BINS])

    @cached_property
    def _shapes(self) -> tuple[Any, Floats, Floats, Floats]:
        from scipy.interpolate import BSpline

        z, distinct = self.line(self.sample)[0], self.line(self.distinct)[0]
        pieces = int(np.clip(1.4 * len(z) ** (1 / 3), 4, 30))
        if len(distinct) <= pieces + 3:
            degree, knots = 1, distinct
        else:
            degree, knots = 3, np.unique(np.quantile(z, np.linspace(0, 1, pieces + 1)))
        size = len(knots) + degree - 1
        orders = np.arange(1, size)
        cosines = np.cos(np.pi * np.outer(np.arange(size) + 0.5, orders) / size) / orders**1.5
        inner = BSpline(np.pad(knots, degree, "edge"), cosines, degree)

        def spline(at: Floats) -> Floats:
            return np.asarray(inner(np.clip(at, knots[0], knots[-1])))

        shapes = spline(z)
        trend = np.array([shapes.mean(axis=0), z @ shapes / len(z)])
        shapes -= trend[0] + np.outer(z, trend[1])
        variances, rotation = np.linalg.eigh(shapes.T @ shapes / len(z))
        kept = np.flatnonzero(variances > 1e-10 * variances[-1])[::-1]
        rotation = rotation[:, kept] / math.sqrt(variances[-1])
        return spline, trend, rotation, np.sqrt(variances[kept] / variances[-1])


class Factor:
    """An input of level codes."""

    is_curved = False

    def __init__(self, codes: Positions) -> None:
        counts = np.bincount(codes)
        self.size = np.count_nonzero(counts)
        self.levels = np.argsort(-counts, kind="stable")[: min(self.size, MOST_LEVELS)]
        self.shares = (counts[self.levels] / len(codes))[:, None]
        self.cuts = np.flatnonzero(counts)[:-1] if self.size <= _BINS else np.empty(0)

    def line(self, codes: Positions) -> Floats:
        return (codes == self.levels[:, None]) - self.shares

    def margin(self, codes: Positions, curve: object) -> tuple[Floats, Floats]:
        shares = self.shares[:_MOST_CROSSED_LEVELS]
        sizes = np.sqrt(shares * (1 - shares))
        return ((codes == self.levels[: len(shares), None]) - shares) / sizes, 2 * sizes[:, 0]


class Basis:
    """The features of some rows. `values` holds floats for numbers and integers for factors.

    Knots and centres are those of `reference`, which keeps the blocks that it has built.
    """

    def __init__(self, values: Sequence[NDArray[Any]], reference: Basis | None = None) -> None:
        self.values, self.reference = values, reference or self
        self.inputs: list[Number | Factor] = (
            reference.inputs
            if reference
            else [Number(each) if each.dtype.kind == "f" else Factor(each) for each in values]
        )
        self._built: dict[Block, Floats] = {}
        self._learned: dict[Block, Any] = {}
        self._margins: dict[int, tuple[Floats, Floats]] = {}
        self._bins: dict[int, Positions] = {}

    def features(self, block: Block) -> Floats:
        if block in self._built:
            return self._built[block]
        built: Floats = getattr(self, f"_{block.kind}")(block)
        if self.reference is self and block.kind in ("line", "curve"):
            self._built[block] = built
        return built

    def matrix(self, fixed: Floats, blocks: Sequence[Block], widths: Sequence[int]) -> Floats:
        """The `fixed` features, then the blocks'."""
        shape = (len(fixed) + sum(widths), fixed.shape[1])
        what = f"Adjusting {shape[1]:,} rows for {shape[0]:,} features"
        check_memory(8 * math.prod(shape), what, "Use a sample of the rows")
        matrix, start = np.empty(shape), len(fixed)
        matrix[:start] = fixed
        for block, width in zip(blocks, widths, strict=True):
            matrix[start : start + width] = self.features(block)
            start += width
        return matrix

    def margin(self, i: int) -> tuple[Floats, Floats]:
        if i not in self._margins:
            curve = Block("curve", (i,))
            self._margins[i] = self.inputs[i].margin(self.values[i], lambda: self.features(curve))
        return self._margins[i]

    def bins(self, i: int) -> Positions:
        """For each row, how many of the input's cuts lie below it."""
        if i not in self._bins:
            self._bins[i] = np.searchsorted(self.inputs[i].cuts, self.values[i])
        return self._bins[i]

    def _line(self, block: Block) -> Floats:
        (i,) = block.inputs
        return self.inputs[i].line(self.values[i])

    def _curve(self, block: Block) -> Floats:
        (i,) = block.inputs
        number = self.inputs[i]
        assert isinstance(number, Number)
        return number.curve(self.values[i])

    def _product(self, block: Block) -> Floats:
        """One product: `detail` says which feature of each input's margin."""
        parts = [self.margin(i)[0][k] for i, k in zip(block.inputs, block.detail, strict=True)]
        return np.prod(parts, axis=0, keepdims=True)

    def _surface(self, block: Block) -> Floats:
        """The tensor product of two margins."""
        one, other = (shapes * sizes[:, None] for shapes, sizes in map(self.margin, block.inputs))
        return (one[:, None] * other).reshape(-1, one.shape[1])

    def _products(self, block: Block) -> Floats:
        """Every pair of lines, for interactions that are many and each too weak to find."""
        lines = [self.margin(i)[0][0] for i in block.inputs]
        return np.array([one * other for one, other in combinations(lines, 2)])

    def _box(self, block: Block) -> Floats:
        """An indicator: `detail` holds each input's bin, and whether the box lies above it."""
        pairs = zip(block.inputs, block.detail, strict=True)
        inside = [(self.bins(i) > cut) == above for i, (cut, above) in pairs]
        return np.all(inside, axis=0, keepdims=True).astype(np.float64)

    def _cross(self, block: Block) -> Floats:
        """The product of two centred steps, at the bins in `detail`."""
        pairs = zip(block.inputs, block.detail, strict=True)
        steps = [(self.bins(i) > cut) - (self.reference.bins(i) > cut).mean() for i, cut in pairs]
        return np.prod(steps, axis=0, keepdims=True)

    def _index(self, block: Block) -> Floats:
        """A curve in a weighted sum of the inputs, as a link function makes."""

        def index(basis: Basis) -> Floats:
            lines = [basis.features(Block("line", (i,))) for i in block.inputs]
            return np.array(block.detail) @ np.vstack(lines)

        number = self._once(block, lambda: Number(index(self.reference)))
        if not number.is_curved:
            return np.zeros((1, len(self.values[0])))
        return np.asarray(number.curve(index(self)))

    def _kernel(self, block: Block) -> Floats:
        """Nystrom features of a Gaussian kernel, for smooth functions of several inputs at once."""

        def points(basis: Basis) -> Floats:
            lines = [basis.features(Block("line", (i,))) for i in block.inputs]
            return np.vstack(lines).clip(-4, 4) / math.sqrt(0.8 * len(lines))

        def landmarks() -> tuple[Floats, Floats]:
            known = points(self.reference)
            centres = _spread_out(known, min(int(2.5 * math.sqrt(known.shape[1])), 300))
            among = _gaussian(centres, centres) + 1e-6 * np.eye(centres.shape[1])
            return centres, np.linalg.inv(np.linalg.cholesky(among))

        centres, whitening = self._once(block, landmarks)
        return np.asarray(whitening @ _gaussian(centres, points(self)))

    def _once(self, block: Block, learn: Callable[[], Any]) -> Any:
        learned = self.reference._learned
        if block not in learned:
            learned[block] = learn()
        return learned[block]


def _gaussian(centres: Floats, points: Floats) -> Floats:
    exponent = centres.T @ points
    exponent -= (centres**2).sum(axis=0)[:, None] / 2
    exponent -= (points**2).sum(axis=0) / 2
    return np.exp(exponent, out=exponent)


def _spread_out(points: Floats, count: int) -> Floats:
    """Each next point is the farthest from those before, so the rows' order does not matter."""
    squares = (points**2).sum(axis=0)
    chosen, distances = [int(squares.argmin())], np.full(len(squares), np.inf)
    while len(chosen) < count:
        last = chosen[-1]
        np.minimum(distances, squares + squares[last] - 2 * points[:, last] @ points, out=distances)
        if distances[farthest := int(distances.argmax())] < 1e-6:
            break
        chosen.append(farthest)
    return points[:, chosen]
