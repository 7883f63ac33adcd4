"""Boosting that goes on a few rounds at a time, so that several folds can stop together."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...arrays import Floats
from ...runtime.parallel import stop_if_abandoned
from .gate import Boosted
from .rows import Rows
from .scale import rescaled, scale_of
from .threads import lightgbm_threads


class Stepwise:
    """A model in training, on one thread. Labels are a standardised column, or indicators."""

    def __init__(
        self, rows: Rows, held_out: Floats, categorical: Sequence[int], given: Mapping[str, Any]
    ) -> None:
        import lightgbm

        outputs, self._count = rows.labels.shape[1], len(held_out)
        rows = replace(rows, labels=rows.labels.argmax(1) if outputs > 1 else rows.labels[:, 0])
        self._given: dict[str, Any] = dict(given) | {
            "objective": {1: "regression", 2: "binary"}.get(outputs, "multiclass"),
            "num_class": outputs if outputs > 2 else 1,
        }
        self._scales = scale_of(rows, categorical, self._given).features
        repeatable = {"verbosity": -1, "deterministic": True, "force_row_wise": True}
        with lightgbm_threads(1) as threads:
            settings = self._given | repeatable | {"metric": "None"} | threads
            training = lightgbm.Dataset(
                rescaled(rows.features, self._scales),
                rows.labels,
                weight=rows.weights,
                categorical_feature=list(categorical),
                params=settings,
            )
            self._booster = lightgbm.Booster(settings, training)
            if self._count:
                features = rescaled(held_out, self._scales)
                valid = training.create_valid(features, np.zeros(self._count), params=settings)
                self._booster.add_valid(valid, "")

    def advance(self, rounds: int) -> Floats:
        """Add some trees, and give the held-out rows' scores: numbers, or log probabilities."""
        import lightgbm

        found = [np.empty((0, self._given["num_class"]))]

        # LightGBM updates these tree by tree, and shows them only to a metric.
        def note(estimates: Floats, _: object) -> list[Any]:
            found.append(estimates.reshape(self._count, -1).copy())
            return []

        with lightgbm_threads(1) as threads:
            # Each thread has its own verbosity, which any call that takes parameters sets.
            lightgbm.Dataset(np.zeros((1, 1)), params={"verbosity": -1, **threads}).construct()
            for _ in range(rounds):
                stop_if_abandoned()
                self._booster.update()
            self._booster.eval_valid(note)
        if self._given["objective"] == "regression":
            return found[-1]
        shares = found[-1] if found[-1].shape[1] > 1 else np.hstack([1 - found[-1], found[-1]])
        return np.log(np.maximum(shares, 1e-300))

    @property
    def rounds(self) -> int:
        return self._booster.current_iteration()

    def model(self, rounds: int) -> Boosted:
        """The model as it was after these rounds."""
        with lightgbm_threads(1):
            text = self._booster.model_to_string(rounds)
            gains = self._booster.feature_importance("gain", rounds)
        return Boosted(text, rounds, self._given, {}, gains, feature_scales=self._scales)


def scorer(model: Boosted) -> Callable[[Floats], Floats]:
    """From features to numbers, or to log odds with a column for each class."""
    from .leaf_masks import leaf_masks, sum_trees

    masks, binary = leaf_masks(model.text), model.parameters["objective"] == "binary"

    def scores(features: Floats) -> Floats:
        outputs = max(model.parameters["num_class"], 1)
        raw = sum_trees(masks, rescaled(features, model.feature_scales), outputs)
        return np.hstack([np.zeros_like(raw), raw]) if binary else raw

    return scores
