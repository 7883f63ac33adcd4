"""The blocks that a fit's residuals point to, each with the number that it was the best of."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from ....arrays import Floats, Mask
from .basis import Basis, Block, Factor

_MOST_CROSSED = 30  # inputs whose pairs are screened
_MOST_IN_PRODUCTS = 12
_MOST_IN_KERNEL = 5
_MOST_IN_BOX = 3
_LEAST_IN_BOX = 5  # rows
_BEST = 3


class Proposer:
    def __init__(self, basis: Basis, inputs: Sequence[int]) -> None:
        self.basis, self.inputs = basis, inputs
        self.rounds = 0
        self.tried: set[Block] = set()

    def blocks(self, scores: Floats, model: dict[Block, Floats]) -> dict[Block, int]:
        """`scores` are weighted residuals, and `model` holds each block's coefficients."""
        strengths: dict[int, float] = defaultdict(float)
        bends: dict[int, float] = defaultdict(float)
        for block, coefficients in model.items():
            for i in block.inputs:
                size = float(np.abs(coefficients).max())
                strengths[i] += size
                bends[i] += size * (block.kind not in ("line", "products", "index"))
        leading = sorted(self.inputs, key=lambda i: -strengths[i])
        inputs = self.basis.inputs
        proposed = {Block("line", (i,)): 1 for i in self.inputs}
        proposed |= {Block("curve", (i,)): 1 for i in self.inputs if inputs[i].is_curved}
        if self.rounds > 1:  # these were refused twice
            proposed = {}
        proposed |= dict(self._boxes(scores, model, leading[:_MOST_CROSSED]))
        if len(leading) > 1:
            proposed |= dict(self._interactions(scores, model, sorted(leading[:_MOST_CROSSED])))
            wide = [*self._index(model), *self._kernel(bends)]
            if len(leading) > 2 and not any(block.kind == "products" for block in self.tried):
                wide += [Block("products", tuple(sorted(leading[:_MOST_IN_PRODUCTS])))]
            proposed |= {block: 2 for block in wide if block not in self.tried}
            self.tried.update(wide)
        self.rounds += 1
        return {block: count for block, count in proposed.items() if block not in model}

    def _index(self, model: dict[Block, Floats]) -> Iterator[Block]:
        lines = {block.inputs[0]: each for block, each in model.items() if block.kind == "line"}
        if len(lines) > 1 and self.rounds < 3:
            yield Block("index", tuple(lines), tuple(np.concatenate(list(lines.values()))))

    def _kernel(self, bends: dict[int, float]) -> Iterator[Block]:
        """Among the inputs that are known to act otherwise than along a line."""
        inputs = self.basis.inputs
        bent = [
            i
            for i, size in sorted(bends.items(), key=lambda each: -each[1])
            if size > 0.15 * max(bends.values()) and not isinstance(inputs[i], Factor)
        ]
        if len(bent) > 1 and self.rounds in (1, 3):
            yield Block("kernel", tuple(sorted(bent[:_MOST_IN_KERNEL])))

    def _interactions(
        self, scores: Floats, model: dict[Block, Floats], inputs: list[int]
    ) -> Iterator[tuple[Block, int]]:
        margins = [self.basis.margin(i) for i in inputs]
        widths = np.array([len(sizes) for _, sizes in margins])
        shapes = np.vstack([shapes for shapes, _ in margins])
        starts, owners = widths.cumsum() - widths, np.repeat(np.arange(len(inputs)), widths)
        orders = np.arange(len(shapes)) - starts[owners]
        priors = np.concatenate([sizes for _, sizes in margins])
        weighted = shapes * scores
        squares = shapes**2
        # Squared score statistics of every product of two features.
        statistics = (weighted @ shapes.T) ** 2 / (weighted**2 @ squares.T + 1e-300)
        statistics[owners[:, None] >= owners] = 0
        pairs = len(inputs) * (len(inputs) - 1) // 2
        # A product of rough shapes is less likely than one of lines, and must show more.
        odds = pairs / np.outer(priors, priors) ** 2
        for one, other in _largest(statistics - 2 * np.log(odds), _BEST):
            if owners[one] < owners[other]:
                crossed = (inputs[owners[one]], inputs[owners[other]])
                block = Block("product", crossed, (orders[one], orders[other]))
                yield block, int(odds[one, other])
        excess = np.triu((statistics - 1) * np.outer(priors, priors))
        totals = np.add.reduceat(np.add.reduceat(excess, starts), starts, axis=1)
        fresh = [
            Block("surface", (inputs[one], inputs[other]))
            for one, other in _largest(np.triu(totals, 1), len(model) + _BEST)
            if totals[one, other] > 0 and one < other
        ]
        yield from [(block, pairs) for block in fresh if block not in model][:_BEST]
        one, other = divmod(int(statistics.argmax()), len(shapes))
        if statistics[one, other] > 2 * np.log(100 * pairs):
            yield self._cross(scores, inputs[owners[one]], inputs[owners[other]]), 200 * pairs
        if len(inputs) > 2:
            yield from self._triples(scores, inputs, shapes[starts])

    def _cross(self, scores: Floats, i: int, j: int) -> Block:
        """The best product of two steps, which neither step need give away."""
        bins = self.basis.bins(i), self.basis.bins(j)
        one, other = (np.bincount(each).cumsum() / len(scores) for each in bins)
        cells = np.bincount(bins[0] * len(other) + bins[1], scores, len(one) * len(other))
        sums = cells.reshape(len(one), -1).cumsum(axis=0).cumsum(axis=1)
        sums = sums - np.outer(one, sums[-1]) - np.outer(sums[:, -1], other)
        # The margin keeps the cuts away from the corners, where a few rows would decide.
        gains = sums**2 / np.outer(one * (1 - one) + 0.02, other * (1 - other) + 0.02)
        return Block("cross", (i, j), divmod(int(gains.argmax()), len(other)))

    def _triples(
        self, scores: Floats, inputs: list[int], lines: Floats
    ) -> Iterator[tuple[Block, int]]:
        """The best product of three lines, which no pair of them need give away."""
        size, best = len(inputs), (0.0, (0, 1, 2))
        for first in range(size - 2):
            rest = lines[first + 1 :]
            sums = np.triu(np.abs(rest * (lines[first] * scores) @ rest.T), 1)
            one, other = divmod(int(sums.argmax()), len(rest))
            best = max(best, (sums[one, other], (first, first + 1 + one, first + 1 + other)))
        block = Block("product", tuple(inputs[i] for i in best[1]), (0, 0, 0))
        yield block, size * (size - 1) * (size - 2) // 2

    def _boxes(
        self, scores: Floats, model: dict[Block, Floats], inputs: list[int]
    ) -> Iterator[tuple[Block, int]]:
        """Steps: in all the rows, then within the best of those and the boxes already chosen."""
        steps = self._steps(scores, np.ones(len(scores), dtype=bool), inputs)[: 2 * _BEST]
        parents: dict[tuple[tuple[int, tuple[int, bool]], ...], None] = {}
        for i, cut in steps:
            yield Block("box", (i,), ((cut, True),)), 20 * len(inputs)
        for i, cut in steps[:1]:
            parents |= {((i, (cut, above)),): None for above in (True, False)}
        for block in [block for block in model if block.kind == "box"][-_BEST:]:
            sides = tuple(zip(block.inputs, block.detail, strict=True))
            *others, (i, (cut, above)) = sides
            # Without one side, the best step moves that side to where it belongs.
            shorter = [sides[:k] + sides[k + 1 :] for k in range(len(sides))]
            for parent in (sides, (*others, (i, (cut, not above))), *shorter):
                if 0 < len(parent) < _MOST_IN_BOX:
                    parents[parent] = None
        for parent in parents:
            box = Block("box", *map(tuple, zip(*parent, strict=True)))
            for i, cut in self._steps(scores, self.basis.features(box)[0] > 0, inputs)[:1]:
                for above in (True, False):
                    block = Block("box", (*box.inputs, i), (*box.detail, (cut, above)))
                    yield block, 50 * len(inputs) * len(parents)

    def _steps(self, scores: Floats, inside: Mask, inputs: list[int]) -> list[tuple[int, int]]:
        """Each input's best cut of these rows, the best first."""
        rows = np.flatnonzero(inside)
        if len(rows) < 2 * _LEAST_IN_BOX:
            return []
        centred, found = scores[rows] - scores[rows].mean(), []
        for i in inputs:
            bins = self.basis.bins(i)[rows]
            below = np.bincount(bins).cumsum()
            sizes = below * (len(rows) - below)
            gains = np.bincount(bins, centred).cumsum() ** 2 / np.maximum(sizes, 1)
            gains[sizes < _LEAST_IN_BOX * (len(rows) - _LEAST_IN_BOX)] = 0
            if gains[cut := int(gains.argmax())] > 0:
                found.append((-gains[cut], i, cut))
        return [(i, cut) for _, i, cut in sorted(found)]


def _largest(matrix: Floats, count: int) -> list[tuple[int, int]]:
    places = np.argsort(-matrix, axis=None, kind="stable")[:count]
    return [divmod(int(place), len(matrix)) for place in places]
