"""Out-of-bag results found after the fit, by drawing each tree's sample again from the seed."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats
from ...runtime.memory import check_memory
from ...runtime.parallel import run_tasks
from .forest import Forest, Integers, as_matrix
from .settings import Settings, check_inputs


@dataclass(frozen=True, eq=False)
class LeftOut:
    """A forest with everything that `grow` was given."""

    forest: Forest
    x: Floats
    y: Floats
    settings: Settings
    case_weights: Floats | None = None

    def predict(self, num_trees: int, threads: int | None = None) -> Floats:
        """What `Grown.out_of_bag` would be for a forest of the first trees."""
        from .native.walking import add_leaves

        totals, times = np.zeros((len(self.y), self.forest.n_outputs)), np.zeros(len(self.y))
        ones = np.ones(num_trees)
        for tree, (rows, leaves, _) in enumerate(self._trees(num_trees, threads)):
            add_leaves(self.forest.native, tree, rows, leaves[rows][None], ones, totals)
            times[rows] += 1
        return averaged(totals if self.forest.n_classes else totals[:, 0], times)

    def neighbours(self, num_trees: int, threads: int | None = None) -> Integers:
        """(rows, trees): another row of the same leaf at random, or -1 if the tree drew the row."""
        from .batches import pick_rows

        found = np.full((num_trees, len(self.y)), -1, np.int32)
        for tree, (rows, leaves, stream) in enumerate(self._trees(num_trees, threads)):
            first, second = pick_rows(stream, leaves, self.case_weights)[leaves[rows]].T
            found[tree, rows] = np.where(first == rows, second, first)
        return found.T

    def _trees(
        self, num_trees: int, threads: int | None
    ) -> Iterator[tuple[Integers, Integers, NDArray[np.uint64]]]:
        """For each tree: the rows that it left out, every row's leaf, and its random stream."""
        from .native.walking import find_leaves
        from .sampling import make_sampler, tree_streams

        # All of this may have been read from a file.
        self.forest.check_request(self.x, num_trees)
        check_inputs(self.x.shape, self.y, self.settings, None, self.case_weights)
        sampler = make_sampler(self.y, self.settings, None, self.case_weights)
        check_memory(4 * sampler.size, "Drawing a tree's sample", "Fit with smaller samples")
        matrix, every_row = as_matrix(self.x), np.arange(len(self.y), dtype=np.int32)

        def revisit(tree: int) -> tuple[Integers, Integers, NDArray[np.uint64]]:
            streams = tree_streams(self.settings.seed, range(tree, tree + 1))
            (counts,) = sampler.draw(streams)[1]
            leaves = np.empty((1, len(every_row)), np.int32)
            find_leaves(self.forest.native, tree, matrix, every_row, leaves)
            return every_row[counts == 0], leaves[0], streams[0]

        return run_tasks(revisit, range(num_trees), threads=threads)


def averaged(totals: Floats, times: NDArray[np.number]) -> Floats:
    """Sums over the learners that left each row out, as means; NaN where none did."""
    return (totals.T / np.where(times > 0, times, np.nan)).T
