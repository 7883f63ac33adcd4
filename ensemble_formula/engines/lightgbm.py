"""Gradient boosting on arrays, through LightGBM."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats
from ..errors import EnsembleFormulaError
from ..parallel import inside_task, progress, stop_if_abandoned, thread_count

if TYPE_CHECKING:
    import lightgbm


# Below these sizes, waking a second thread costs more than it saves.
_CELLS_PER_THREAD = 20_000
_ROWS_PER_PREDICTING_THREAD = 200
# On such tall tables, summing row by row takes a quarter less time than column by column.
_FEWEST_ROWS_BY_ROW = 50_000
_MOST_COLUMNS_BY_ROW = 100
# With these, rows that all lie far to one side of their offset have one and the same gradient.
_FLAT_GRADIENTS = ("regression_l1", "quantile", "mape", "huber")


@dataclass(frozen=True, eq=False)
class Rows:
    features: Floats
    labels: NDArray[Any]
    weights: Floats | None = None
    offset: Floats | None = None
    # For ranking: the lengths of the runs of rows that are ranked together.
    group_sizes: NDArray[np.int64] | None = None

    def shifted(self, shift: float) -> Rows:
        assert self.offset is not None
        return replace(self, offset=self.offset + shift)


@dataclass(frozen=True, eq=False)
class Boosted:
    """A trained model in LightGBM's text format, cut at its best round if it was validated."""

    text: str
    rounds: int
    parameters: dict[str, Any]
    # Each metric on the validation rows, by round.
    validation: dict[str, Floats]
    # Each feature's total gain, which the text holds to six digits only.
    gains: Floats
    # What was added to the offset in training.
    offset_shift: float = 0.0

    @cached_property
    def booster(self) -> lightgbm.Booster:
        import lightgbm

        return lightgbm.Booster(model_str=self.text)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "booster"}

    @property
    def splits(self) -> bool:
        return any(line[11:] != "1" for line in self.text.split("\n") if line[:11] == "num_leaves=")

    def predict(
        self, features: Floats, kind: str, offset: Floats | None = None, rounds: int | None = None
    ) -> NDArray[Any]:
        """Shape (rows, columns). `kind` is "response", "raw", "leaf" or "contrib"."""
        if kind == "contrib" and self.parameters.get("linear_tree"):
            raise EnsembleFormulaError(
                "LightGBM has no contributions for linear_tree. Leave it out."
            )
        if not len(features):
            return self.predict(np.zeros((1, features.shape[1])), kind, None, rounds)[:0]
        values = np.asarray(
            self.booster.predict(
                features,
                num_iteration=rounds,
                raw_score=kind == "raw" or (kind == "response" and offset is not None),
                pred_leaf=kind == "leaf",
                pred_contrib=kind == "contrib",
                num_threads=_threads(self.parameters, len(features) // _ROWS_PER_PREDICTING_THREAD),
            )
        ).reshape(len(features), -1)
        if offset is None or kind == "leaf":
            return values
        # The last column is the score, or the baseline of the contributions.
        values[:, -1] += offset + self.offset_shift
        return self._inverse_link(values) if kind == "response" else values

    def split_totals(self) -> Floats:
        """For each feature, over its splits: total gain, rows reached, and their number."""
        model = self.booster.dump_model()
        totals = np.outer(self.gains, [1, 0, 0])
        nodes = [tree["tree_structure"] for tree in model["tree_info"]]
        while nodes:
            if "split_feature" in (node := nodes.pop()):
                totals[node["split_feature"]] += 0, node["internal_count"], 1
                nodes += node["left_child"], node["right_child"]
        return totals

    def _inverse_link(self, scores: Floats) -> Floats:
        from scipy.special import expit

        match self.parameters["objective"]:
            case "poisson" | "gamma" | "tweedie":
                return np.exp(scores)
            case "binary":
                return expit(self.parameters.get("sigmoid", 1) * scores)
            case "cross_entropy":
                return expit(scores)
            case "cross_entropy_lambda":
                return np.logaddexp(0, scores)
        return np.sign(scores) * scores**2 if self.parameters.get("reg_sqrt") else scores


def boost(
    rows: Rows,
    categorical: Sequence[int],
    parameters: Mapping[str, Any],
    rounds: int,
    validation: Rows | None = None,
    patience: int | None = None,
) -> Boosted:
    """Train as R does. Where that gives no split at all, remove the obstacle and train again."""
    settings, shift = dict(parameters), 0.0
    model = _train(rows, categorical, settings, rounds, validation, patience)
    if not model.splits and rows.offset is not None and settings["objective"] in _FLAT_GRADIENTS:
        shift = float(np.median(rows.labels - rows.offset))
        rows, validation = rows.shifted(shift), validation and validation.shifted(shift)
        model = _train(rows, categorical, settings, rounds, validation, patience)
    if not model.splits and "min_data_in_leaf" not in settings:
        leaf = min(20, max(1, len(rows.labels) // 6))
        small = {"min_data_in_leaf": leaf, "min_data_in_bin": 1}
        if categorical:
            small |= {"min_data_per_group": leaf, "cat_smooth": 1}
        model = _train(rows, categorical, small | settings, rounds, validation, patience)
    return replace(model, offset_shift=shift)


def _train(
    rows: Rows,
    categorical: Sequence[int],
    parameters: dict[str, Any],
    rounds: int,
    validation: Rows | None,
    patience: int | None,
) -> Boosted:
    import lightgbm

    def dataset(part: Rows, reference: lightgbm.Dataset | None = None) -> lightgbm.Dataset:
        return lightgbm.Dataset(
            part.features,
            part.labels,
            reference=reference,
            weight=part.weights,
            group=part.group_sizes,
            init_score=part.offset,
            categorical_feature=list(categorical),
        )

    # By default LightGBM times two ways of summing and takes the faster, which may change digits.
    count, width = rows.features.shape
    is_tall = count >= _FEWEST_ROWS_BY_ROW and width <= _MOST_COLUMNS_BY_ROW
    by_row = parameters.get("force_row_wise", is_tall and not parameters.get("force_col_wise"))
    repeatable = {"deterministic": True, "force_row_wise": by_row, "force_col_wise": not by_row}
    # Sums by row are split among threads. An ensemble must not depend on their number.
    useful = 1 if by_row and inside_task() else rows.features.size // _CELLS_PER_THREAD
    threads = {"num_threads": _threads(parameters, useful)}
    training = dataset(rows)
    history: dict[str, dict[str, list[Any]]] = {}
    try:
        with progress(rounds, "Boosting") as advance:
            callbacks: list[Any] = [lambda _: stop_if_abandoned(), lambda _: advance()]
            if validation is not None:
                callbacks.append(lightgbm.record_evaluation(history))
            # R's package also predicts from the best round when it does not stop early.
            if validation is not None and parameters.get("boosting") != "dart":
                first_only = patience is None or bool(parameters.get("first_metric_only"))
                least_gain = parameters.get("early_stopping_min_delta", 0.0)
                callbacks.append(
                    lightgbm.early_stopping(patience or rounds, first_only, False, least_gain)
                )
            booster = lightgbm.train(
                {"verbosity": -1} | repeatable | parameters | threads,
                training,
                rounds,
                valid_sets=None if validation is None else [dataset(validation, training)],
                callbacks=callbacks,
                keep_training_booster=True,
            )
    except (lightgbm.basic.LightGBMError, ValueError, TypeError) as error:
        raise EnsembleFormulaError(
            f"LightGBM refused the data or a parameter: {str(error).strip()}"
        ) from error
    metrics = {name: np.array(values) for name, values in history.get("valid_0", {}).items()}
    kept = min(booster.best_iteration or rounds, booster.current_iteration())
    gains = booster.feature_importance("gain")
    return Boosted(booster.model_to_string(), kept, parameters, metrics, gains)


def _threads(parameters: Mapping[str, Any], useful: int) -> int:
    return max(1, min(thread_count(parameters.get("num_threads")), useful))
