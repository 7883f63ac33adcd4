"""Random forests, as R's ranger grows them."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...core.records import record
from ...core.training import Training
from ...engines.forest import Grown, Settings, grow, prepare
from ...runtime import rng
from .ranger_factors import apply_numbers, number_levels
from .ranger_fit import RangerFit, out_of_bag_statistics
from .ranger_options import RangerOptions, public_name, refuse_unsupported
from .ranger_settings import engine_settings, sampling_weights

__all__ = ["Ranger", "RangerFit", "ranger"]


@record
class Ranger(RangerOptions):
    """The spec of `ranger`, to fit later. It takes the same options.

    >>> ef.Ranger("y ~ .", num_trees=100, replace=False)
    Ranger('y ~ .', num_trees=100, replace=False)
    """

    def __init__(self, formula: str | None = None, **options: Any) -> None:
        refuse_unsupported(options)
        if "replace" in options:
            options["with_replacement"] = options.pop("replace")
        RangerOptions.__init__(self, formula, **options)

    def replace(self, **changes: Any) -> Ranger:
        options = {public_name(name): value for name, value in vars(self).items()}
        if "case_weights" in changes:
            options["weights"] = None
        return Ranger(**options | changes)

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
            **out_of_bag_statistics(settings, training.response, grown.out_of_bag),
        )

    def _importance(self, grown: Grown, settings: Settings) -> Any:
        if not self.scale_permutation_importance or grown.importance_spread is None:
            return grown.importance
        errors = grown.importance_spread / np.sqrt(settings.num_trees)
        return grown.importance / np.where(errors > 0, errors, 1)


def ranger(formula: str, data: Any, **options: Any) -> RangerFit:
    """Grow a random forest: from the same seed, the one that R's `ranger` grows.

    A numeric response gives regression. A factor, text or boolean response, or
    `classification=True`, gives votes; `probability=True` gives class probabilities.

    Trees: `num_trees=500`, `mtry`, `min_node_size`, `min_bucket`, `max_depth`, `splitrule`
    ("variance", "gini" or "extratrees" with `num_random_splits`), `always_split_variables`,
    `class_weights`, `respect_unordered_factors` ("ignore" or "order").
    Rows: `replace=True`, `sample_fraction`, `case_weights` (or `weights`), `subset`, `na_action`.
    Results: `importance` ("impurity" or "permutation"), `scale_permutation_importance`, `quantreg`,
    `keep_inbag`, `oob_error=True`. Running: `seed`, `num_threads`, `verbose=True`, `functions`.

    >>> data = {"x": range(100), "y": [0] * 50 + [10] * 50}
    >>> fit = ef.ranger("y ~ x", data, seed=1)
    >>> fit.predict({"x": [10, 90]}).tolist(), round(fit.r_squared, 2)
    ([0.0, 10.0], 0.98)
    """
    spec = Ranger(formula, **options)
    return spec.fit_training(spec.prepare(data))
