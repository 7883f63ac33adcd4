"""LightGBM with constructed features, stopped on the folds' error."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ...arrays import Floats
from ...checks import check_count, check_share
from ...core.declaring.records import record
from ...core.response import Classes, Numbers
from ...engines.boosting.gate import Boosted, Rows
from ...engines.boosting.stepwise import Stepwise, scorer
from ..smooth.linear_trees import categorical_features, tree_sizes
from ..smooth.lockstep import Learned, Learner, LockstepFit, LockstepSpec, Starter
from ..smooth.numeric_inputs import at_most
from ..smooth.scored import WorkingRows
from .constructed import Encoding, Pair, encode, useful_pairs

_FIRST_STAGE = 20
_GROWTH = 1.35
_MOST_ROWS_FOR_PAIRS = 20_000


@record
class Boosting(LockstepSpec):
    """Gradient boosting that needs no tuning.

    LightGBM runs on five folds at once until the held-out error stops falling. Besides the
    variables, it sees the most useful differences, products and ratios of pairs of them, and each
    large factor as the mean response of its level in the other folds.

    Parameters
    ----------
    learning_rate
        By default 0.06, or 0.12 from 20,000 rows on.
    nrounds
        The most rounds.

    Examples
    --------
    >>> rows = pd.DataFrame({"x": np.linspace(0, 3, 200)}).eval("y = 1 + 2 * x")
    >>> ef.Boosting("y ~ x", seed=1).fit(rows).predict({"x": [2]}).round().tolist()
    [5.0]
    """

    name: ClassVar[str] = "boosting"
    _powers: ClassVar[tuple[float, ...]] = (1,)
    # Beyond, the folds' models add little, and would make prediction six times as slow.
    _most_rows_to_average: ClassVar[float] = 20_000

    learning_rate: float | None = None
    nrounds: int = 700

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle(nrounds=check_count("nrounds", self.nrounds, most=1_000_000))
        if self.learning_rate is not None:
            check_share("learning_rate", self.learning_rate, allow_one=True)

    def _stages(self, rows: int) -> list[int]:
        ends = [self.nrounds]
        while ends[-1] > _FIRST_STAGE:
            ends.append(int(ends[-1] / _GROWTH))
        return np.diff([0, *ends[::-1]]).tolist()

    def _patience(self, rows: int) -> int:
        return int(rows < 2000)

    def _starter(self, whole: WorkingRows) -> Starter:
        rows = len(whole.x)
        parameters = tree_sizes(rows, most_leaves=31 if rows < 20_000 else 63) | {
            "learning_rate": self.learning_rate or usual_rate(rows),
            "feature_fraction_bynode": 0.5,
            "bagging_fraction": 0.7,
            "bagging_freq": 1,
            "lambda_l2": 1,
            "max_bin": 63 if rows < 2000 else 127 if rows < 20_000 else 255,
        }
        # Log loss punishes the overconfidence of small leaves. Squared error does not.
        leaf = whole.kind.pick({Numbers: 3 + rows // 5000, Classes: 20}, "Boosting")
        parameters["min_data_in_leaf"] = min(parameters["min_data_in_leaf"], leaf)
        # Where one learner predicts alone, the folds must test its very columns. On so many rows,
        # choosing them once flatters nothing.
        pairs = _choose_pairs(whole, parameters) if rows > self._most_rows_to_average else None
        return partial(_BoostingLearner, parameters=parameters, pairs=pairs)

    def _fit_type(self) -> type[LockstepFit]:
        return BoostingFit


def usual_rate(rows: int) -> float:
    return 0.06 if rows < 20_000 else 0.12


class _BoostingLearner(Learner):
    def __init__(
        self,
        working: WorkingRows,
        held_out: Floats,
        seed: int,
        parameters: dict[str, Any],
        pairs: tuple[Pair, ...] | None,
    ) -> None:
        x, design = working.x, working.design
        self._pairs = _choose_pairs(working, parameters) if pairs is None else pairs
        self._encodings, encoded = encode(
            x, working.targets, working.weights, working.folds, design.features
        )
        columns = np.column_stack([x, *(pair.column(x) for pair in self._pairs), *encoded])
        self._trees = Stepwise(
            _rows(working, columns),
            _columns(held_out, self._pairs, self._encodings),
            categorical_features(design),
            parameters | {"seed": seed % 2**31},
        )
        self._kept = 0

    def advance(self, length: int, noise: float) -> Floats:
        return self._trees.advance(length)

    def keep(self) -> None:
        self._kept = self._trees.rounds

    def best(self) -> BoostingPart:
        return BoostingPart(self._pairs, self._encodings, self._trees.model(self._kept))


def _rows(working: WorkingRows, columns: Floats) -> Rows:
    return Rows(columns, working.targets, working.weights if np.ptp(working.weights) else None)


def _choose_pairs(working: WorkingRows, parameters: dict[str, Any]) -> tuple[Pair, ...]:
    """A short run of small trees shows the leading variables, and what they leave unexplained."""
    part = working.take(at_most(_MOST_ROWS_FOR_PAIRS, len(working.x)))
    numeric = [i for i, each in enumerate(part.design.features) if each.levels is None]
    if len(numeric) < 2 or len(part.x) < 20:
        return ()
    quick = parameters | {"num_leaves": 6, "learning_rate": 0.25, "max_bin": 63}
    quick |= {"feature_fraction_bynode": 1, "bagging_freq": 0, "min_data_in_leaf": 5}
    pilot = Stepwise(_rows(part, part.x), part.x, categorical_features(part.design), quick)
    fitted = part.scale.expected_targets(pilot.advance(30))
    gains = pilot.model(pilot.rounds).gains
    leading = sorted(numeric, key=lambda i: -gains[i])[: 8 if len(part.x) < 10_000 else 14]
    return useful_pairs(part.x, part.targets - fitted, leading)


def _columns(x: Floats, pairs: tuple[Pair, ...], encodings: tuple[Encoding, ...]) -> Floats:
    return np.column_stack([x, *(p.column(x) for p in pairs), *(e.columns(x) for e in encodings)])


@dataclass(frozen=True, eq=False)
class BoostingPart(Learned):
    pairs: tuple[Pair, ...]
    encodings: tuple[Encoding, ...]
    trees: Boosted

    def scores(self, x: Floats) -> Floats:
        return self._scorer(_columns(x, self.pairs, self.encodings))

    @cached_property
    def _scorer(self) -> Callable[[Floats], Floats]:
        return scorer(self.trees)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_scorer"}


@record
class BoostingFit(LockstepFit):
    """The mean of some boosted models, each of `steps` rounds.

    Examples
    --------
    >>> rows = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 2)), columns=["a", "b"])
    >>> ef.Boosting("y ~ .", seed=1).fit(rows.eval("y = a * b")).tidy().term[0].count("*")
    1
    """

    parts: tuple[BoostingPart, ...]

    def tidy(self) -> pd.DataFrame:
        """The columns that the trees of all the rows split on, the most useful first.

        Returns
        -------
        DataFrame
            Each `term`, constructed ones included, and its share of the `gain`.
        """
        part, names = self.parts[0], [feature.name for feature in self.design.features]
        owners = [names[each.feature] for each in part.encodings for _ in each.means.T]
        terms = [*names, *(pair.name(names) for pair in part.pairs), *owners]
        gains = pd.Series(part.trees.gains / (part.trees.gains.sum() or 1), name="gain")
        by_term = gains.groupby(pd.Index(terms, name="term"), sort=False).sum()
        return by_term.sort_values(ascending=False, kind="stable").reset_index()
