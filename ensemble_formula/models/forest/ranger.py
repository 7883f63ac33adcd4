"""Random forests, as R's ranger grows them."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from ...arrays import Floats
from ...core.declaring.records import option, record
from ...core.fitting import fitting
from ...core.folds import Folds
from ...core.response import Classes
from ...core.spec import Host
from ...core.training import Table, Training
from ...engines.forest import Grown, Settings, grow, prepare
from ...runtime import rng
from ..features import unordered_factors
from .ranger_factors import apply_numbers, number_levels
from .ranger_fit import RangerFit, out_of_bag_statistics
from .ranger_options import RangerOptions
from .ranger_settings import engine_settings, sampling_weights

# With fewer trees, too many rows are never out of bag or rest on a handful of trees.
_FEWEST_TREES_OUT_OF_BAG = 15


@record
class Ranger(RangerOptions):
    """The spec of `ranger`, to fit later. It takes the same options.

    Examples
    --------
    >>> ef.Ranger("y ~ .", num_trees=100, replace=False)
    Ranger('y ~ .', num_trees=100, replace=False)
    """

    # Again, since mypy takes an inherited alias for an attribute, which would hide the method.
    with_replacement: bool = option(default=True, alias="replace")

    def replace(self, **changes: Any) -> Self:
        return super().replace(**({"weights": None} if "case_weights" in changes else {}) | changes)

    def as_member(self, host: Host) -> Self:
        member = super().as_member(host)
        # Votes make poor probabilities. A learner, whose host passes no formula, stays as set.
        wanted = isinstance(host.kind, Classes) and host.formula is not None
        return member.replace(probability=True) if wanted else member

    def cross_fits(self, training: Training, folds: Folds) -> bool:
        share, weights = self.sampled_share, training.weights_or_ones
        if not (folds.independent and self.oob_error and isinstance(share, float)):
            return False
        # Levels are ordered by the response of all the rows, out of bag or not.
        if self.respect_unordered_factors == "order" and unordered_factors(training.frame.design):
            return False
        # The heaviest row is drawn most often, and must still be left out by enough trees.
        heaviness = weights.max() / weights.mean()
        if heaviness > 1 and not self.with_replacement:
            return False
        share *= heaviness
        left_out = np.exp(-share) if self.with_replacement else 1 - share
        return bool(self.num_trees * left_out >= _FEWEST_TREES_OUT_OF_BAG)

    def cross_fit(
        self,
        training: Training,
        folds: Folds,
        threads: int | None = None,
        rival: Floats | None = None,
    ) -> tuple[RangerFit, Floats]:
        spec = self if threads is None else self.replace(num_threads=threads)
        fit = spec.fit_training(training)
        assert fit.out_of_bag is not None
        return fit, fit.out_of_bag

    def fit_training(self, training: Training) -> RangerFit:
        seed = rng.draw_seed() if self.seed is None else self.seed
        settings = engine_settings(self, training, seed)
        x = training.frame.whole_variables()
        numbers = number_levels(training, x, self.respect_unordered_factors == "order")
        predictors = prepare(apply_numbers(x, numbers), self.num_threads)
        del x  # The engine may have made a copy in another order.
        grown = grow(
            predictors,
            training.response,
            settings,
            case_weights=sampling_weights(training),
            threads=self.num_threads,
            label="Growing trees" if self.verbose else None,
        )
        return RangerFit(
            spec=self,
            sample=training.sample(),
            training=training,
            forest=grown.forest,
            settings=settings,
            level_numbers=numbers,
            variable_importance=self._importance(grown, settings),
            out_of_bag=grown.out_of_bag,
            inbag=grown.inbag,
            **out_of_bag_statistics(settings, training, grown.out_of_bag),
        )

    def _importance(self, grown: Grown, settings: Settings) -> Any:
        if not self.scale_permutation_importance or grown.importance_spread is None:
            return grown.importance
        errors = grown.importance_spread / np.sqrt(settings.num_trees)
        return grown.importance / np.where(errors > 0, errors, 1)


@fitting(Ranger)
def ranger(formula: str, data: Table, **options: Any) -> RangerFit:
    """Grow a random forest: from the same seed, the one that R's `ranger` grows.

    A numeric response gives regression. A factor, text or boolean response, or
    `classification=True`, gives votes; `probability=True` gives class probabilities.

    Returns
    -------
    RangerFit
        The forest, with its out-of-bag error.

    Examples
    --------
    >>> data = {"x": range(100), "y": [0] * 50 + [10] * 50}
    >>> fit = ef.ranger("y ~ x", data, seed=1)
    >>> fit.predict({"x": [10, 90]}).tolist(), round(fit.r_squared, 2)
    ([0.0, 10.0], 0.98)
    """
    spec = Ranger(formula, **options)
    return spec.fit_training(spec.prepare(data))
