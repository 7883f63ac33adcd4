"""The rows and terms that each of bagging's learners is given."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.training import Training
from ...engines.forest import Settings
from ...errors import EnsembleFormulaError
from ...runtime import rng

_DISTINCT_IN_A_BOOTSTRAP = 0.632
_LARGEST_SAMPLE = 2**28


class Samples:
    """Each learner's rows and terms: those that the forest engine draws for its trees."""

    def __init__(
        self,
        training: Training,
        seed: int,
        nbagg: int,
        ns: float | None,
        replace: bool | None,
        max_features: float | None,
    ) -> None:
        from ...engines.forest.sampling import make_sampler

        weights = training.weights
        n_rows = len(training) if weights is None else int(np.count_nonzero(weights))
        whole = _DISTINCT_IN_A_BOOTSTRAP if replace is False else n_rows
        size = _as_count(ns or whole, n_rows)
        with_replacement = size >= n_rows if replace is None else replace
        if size > (most := _LARGEST_SAMPLE if with_replacement else n_rows):
            raise EnsembleFormulaError(
                f"ns is {size:,}, but a sample {'with' if with_replacement else 'without'} "
                f"replacement can hold at most {most:,} rows here. Lower ns."
            )
        self._n_terms = len(training.frame.design.terms)
        wanted = None if max_features is None else _as_count(max_features, self._n_terms)
        if wanted is not None and wanted > self._n_terms:
            raise EnsembleFormulaError(
                f"max_features is {wanted}, but the formula has only {self._n_terms} terms. "
                "Lower it."
            )
        self.draws_all_terms = wanted in (None, self._n_terms)
        self.settings = Settings(
            num_trees=nbagg,
            # Scrambled, since the trees of seeds 1 and 2 would overlap; odd, so that none repeats.
            seed=2 * rng.Stream(seed).seed() + 1,
            sample_size=size,
            replace=with_replacement,
            variables_per_tree=None if self.draws_all_terms else wanted,
        )
        self._sampler = make_sampler(training.response, self.settings, weights, None)

    def seed_of(self, number: int) -> int:
        """The seed with which the engine's first tree is the one of this number."""
        return (number + 1) * self.settings.seed % 2**32

    def draw(
        self, number: int
    ) -> tuple[NDArray[np.int32], NDArray[np.bool_], Sequence[int] | None]:
        """The rows in the order drawn, which rows are left out, and the terms if not all."""
        from ...engines.forest.sampling import draw_pools, tree_streams

        streams = tree_streams(self.settings.seed, range(number, number + 1))
        (rows,), (counts,) = self._sampler.draw(streams)
        if self.draws_all_terms:
            return rows, counts == 0, None
        return rows, counts == 0, draw_pools(streams, self.settings, self._n_terms)[0].tolist()

    def term_uses(self) -> NDArray[np.int64]:
        """How many learners were given each term."""
        if self.draws_all_terms:
            return np.full(self._n_terms, self.settings.num_trees)
        drawn: Iterable[Any] = (self.draw(each)[2] for each in range(self.settings.num_trees))
        return np.bincount(np.concatenate(list(drawn)), minlength=self._n_terms)


def _as_count(wanted: float, available: int) -> int:
    return wanted if isinstance(wanted, int) else max(int(wanted * available + 1e-9), 1)
