"""Gradient boosting on arrays: the one way in to LightGBM.

`boost` settles the rows that count, the starting score, the scale and the leaf sizes, and every
call into the library takes its threads from `lightgbm_threads`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats
from ...errors import EnsembleFormulaError
from ...runtime.memory import check_memory
from ...runtime.parallel import inside_task, progress, stop_if_abandoned, thread_count
from .constraints import check_forced_splits
from .parameters import ADDITIVE_OBJECTIVES
from .rows import Rows, sizes_for_factors, small_sizes
from .scale import Scale, rescaled, scale_of
from .threads import lightgbm_threads

if TYPE_CHECKING:
    import lightgbm

__all__ = ["Boosted", "Rows", "boost"]

# Below these sizes, waking a second thread costs more than it saves.
_CELLS_PER_THREAD = 20_000
_ROWS_PER_PREDICTING_THREAD = 200
# On such tall tables, summing row by row takes a quarter less time than column by column.
_FEWEST_ROWS_BY_ROW = 50_000
_MOST_COLUMNS_BY_ROW = 100
_ROWS_CHECKED = 1000


@dataclass(frozen=True, eq=False)
class Boosted:
    """A trained model in LightGBM's text format, cut at its best round if it was validated."""

    text: str = field(metadata={"lightgbm_text": True})
    rounds: int
    parameters: dict[str, Any]
    # Each metric on the validation rows, by round.
    validation: dict[str, Floats]
    # Each feature's total gain, which the text holds to six digits only.
    gains: Floats
    # A score is `score_unit` times LightGBM's own, plus `offset_shift` and any offset.
    offset_shift: float = 0.0
    score_unit: float = 1.0
    # Shape (2, features): the origins and units in which LightGBM sees them, if not their own.
    feature_scales: Floats | None = None

    @cached_property
    def booster(self) -> lightgbm.Booster:
        return self._read()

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
        # LightGBM keeps these requests in the booster, where other threads would meet them.
        booster = self.booster if rounds is None and kind != "contrib" else self._read()
        is_moved = offset is not None or (self.offset_shift, self.score_unit) != (0, 1)
        useful = len(features) // _ROWS_PER_PREDICTING_THREAD
        with lightgbm_threads(_threads(self.parameters, useful)) as threads:
            output = booster.predict(
                rescaled(features, self.feature_scales),
                num_iteration=rounds,
                raw_score=kind == "raw" or (kind == "response" and is_moved),
                pred_leaf=kind == "leaf",
                pred_contrib=kind == "contrib",
                num_threads=threads["num_threads"],
            )
        values = np.asarray(output).reshape(len(features), -1)
        if not is_moved or kind == "leaf":
            return values
        values *= self.score_unit
        # A random forest's raw score is its trees' sum, and its response comes from their mean.
        is_forest = self.parameters.get("boosting") in ("rf", "random_forest")
        trees = (rounds or self.rounds) if is_forest else 1
        # The last column is the score, or the baseline of the contributions.
        values[:, -1] += trees * self.offset_shift + (0 if offset is None else offset)
        return self._inverse_link(values / trees) if kind == "response" else values

    def split_totals(self) -> Floats:
        """For each feature, over its splits: total gain, rows reached, and their number."""
        with lightgbm_threads(1):
            model = self.booster.dump_model()
        totals = np.outer(self.gains, [1, 0, 0])
        nodes = [tree["tree_structure"] for tree in model["tree_info"]]
        while nodes:
            if "split_feature" in (node := nodes.pop()):
                totals[node["split_feature"]] += 0, node["internal_count"], 1
                nodes += node["left_child"], node["right_child"]
        return totals

    def _read(self) -> lightgbm.Booster:
        import lightgbm

        with lightgbm_threads(1):
            return lightgbm.Booster(model_str=self.text)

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
    """Train as R does, but for where R's defaults give no intercept or bar the splits."""
    rows, validation = rows.counted(), validation and validation.counted()
    given, objective = dict(parameters), parameters["objective"]
    if objective == "huber" or objective not in ADDITIVE_OBJECTIVES:
        given.pop("reg_sqrt", None)  # These objectives pass over it.
    _check_suits(rows, given)
    scale = scale_of(rows, categorical, given)
    sample = rows.features[:_ROWS_CHECKED]
    rows = scale.applied(rows, objective)
    validation = validation and scale.applied(validation, objective)
    settings = sizes_for_factors(rows, categorical, given) | given
    model = _train(rows, categorical, settings, rounds, validation, patience, scale)
    if not model.splits and "min_data_in_leaf" not in given:
        small = small_sizes(rows, categorical) | given
        model = _train(rows, categorical, small, rounds, validation, patience, scale)
    if given.get("learning_rate", 0) > 1:
        with np.errstate(all="ignore"):
            if not np.isfinite(model.predict(sample, "response")).all():
                raise EnsembleFormulaError("Boosting ran off to infinity. Lower learning_rate.")
    return model


def _check_suits(rows: Rows, parameters: Mapping[str, Any]) -> None:
    """Refuse what LightGBM would not survive."""
    count, width = rows.features.shape
    if not count:
        raise EnsembleFormulaError("No rows are left: every weight is zero.")
    if parameters.get("linear_tree") and np.isinf(rows.features).any():
        raise EnsembleFormulaError("linear_tree needs finite predictors. Drop the infinite rows.")
    leaves, bins = parameters.get("num_leaves", 31), min(parameters.get("max_bin", 255), count)
    histograms = 16 * leaves * width * bins * (parameters.get("histogram_pool_size", -1) <= 0)
    equations = 8 * leaves * min(width, leaves) ** 2 * parameters.get("linear_tree", False)
    what = f"Growing trees of {leaves:,} leaves on {width:,} variables"
    check_memory(histograms + equations, what, "Lower num_leaves or max_bin")


def _train(
    rows: Rows,
    categorical: Sequence[int],
    parameters: dict[str, Any],
    rounds: int,
    validation: Rows | None,
    patience: int | None,
    scale: Scale,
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
    # The leaves' equations are summed by thread too.
    count = _threads(parameters, 1 if parameters.get("linear_tree") and inside_task() else useful)
    training = dataset(rows)
    history: dict[str, dict[str, list[Any]]] = {}
    try:
        with lightgbm_threads(count) as threads, progress(rounds, "Boosting") as advance:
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
            settings = {"verbosity": -1} | repeatable | scale.converted(parameters) | threads
            if "forcedsplits_filename" in settings:
                training.params = dict(settings)
                bins = map(training.construct().feature_num_bin, range(width))
                check_forced_splits(settings, rows.features, categorical, list(bins))
            booster = lightgbm.train(
                settings,
                training,
                rounds,
                valid_sets=None if validation is None else [dataset(validation, training)],
                callbacks=callbacks,
                keep_training_booster=True,
            )
            text, gains = booster.model_to_string(), booster.feature_importance("gain")
    except EnsembleFormulaError:
        raise
    except (lightgbm.basic.LightGBMError, ValueError, TypeError) as error:
        raise EnsembleFormulaError(
            f"LightGBM refused the data or a parameter: {str(error).strip()}"
        ) from error
    metrics = {
        name: scale.metric(name, np.array(values), validation or rows, parameters)
        for name, values in history.get("valid_0", {}).items()
    }
    kept = min(booster.best_iteration or rounds, booster.current_iteration())
    return Boosted(
        text, kept, parameters, metrics, gains, scale.shift, scale.score_unit, scale.features
    )


def _threads(parameters: Mapping[str, Any], useful: int) -> int:
    return max(1, min(thread_count(parameters.get("num_threads")), useful))
