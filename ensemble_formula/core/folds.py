"""Which rows are held out together, and which rows predict them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..arrays import Mask, Positions


@dataclass(frozen=True, eq=False)
class Folds:
    """`numbers` holds the fold in which each row is held out: from 1, or 0 for never."""

    numbers: Positions
    description: str
    # Whether rows were dealt singly and at random, which is what out-of-bag predictions assume.
    independent: bool = False
    forward: bool = False
    # A splitter's training rows, shape (folds, rows), which need not be all the others.
    training: Mask | None = None

    @property
    def count(self) -> int:
        return int(self.numbers.max())

    @property
    def are_symmetric(self) -> bool:
        """Whether there are three folds or more, each predicted from all the others."""
        return self.count > 2 and all((rest | test).all() for rest, test in self)

    def take(self, rows: Positions) -> Folds:
        training = None if self.training is None else self.training[:, rows]
        return replace(self, numbers=self.numbers[rows], training=training)

    def parts(self, fold: int) -> tuple[Mask, Mask]:
        """The rows to fit to, and the rows to predict."""
        test = self.numbers == fold
        if self.training is not None:
            return self.training[fold - 1], test
        return (self.numbers < fold if self.forward else ~test), test

    def __iter__(self) -> Iterator[tuple[Mask, Mask]]:
        return map(self.parts, range(1, self.count + 1))
