"""Gradient boosting with LightGBM, behind a formula."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..checks import check_choice, check_count, print_settings
from ..core.declaring.records import per_row, record
from ..core.fitting import fitting
from ..core.response import Classes, Numbers, Response
from ..core.spec import Spec
from ..core.training import (
    Functions,
    RowValues,
    Table,
    Training,
    Withheld,
    check_held,
    columns_named,
    row_codes,
    row_weights,
)
from ..engines.boosting.constraints import for_features
from ..engines.boosting.gate import Boosted, Rows, boost
from ..engines.boosting.parameters import (
    CLASS_OBJECTIVES,
    MULTICLASS_OBJECTIVES,
    RANKING_OBJECTIVES,
    checked_parameters,
    under_main_names,
)
from ..errors import EnsembleFormulaError
from ..formula import Design, Frame, as_table
from ..render.exhibits import Exhibits
from ..render.number_format import format_number
from ..render.printed_tables import frame_block
from ..render.summary import Summary
from .features import feature_names, unordered_factors
from .staged import StagedFit

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MEASURES = ("gain", "cover", "frequency")
_VARIABLES_IN_SUMMARY = 20
_MOST_ROUNDS = 1_000_000
_SIZES = ("min_data_in_leaf", "min_data_per_group")


def _objective_for_classes(given: Mapping[str, Any], design: Design) -> dict[str, Any]:
    kind = Response.of(design)
    natural = "binary" if kind.width == 2 else "multiclass"
    objective = given.get("objective", natural)
    if objective not in (natural, *MULTICLASS_OBJECTIVES):
        raise EnsembleFormulaError(
            f"The objective {objective!r} does not suit {kind.label}, which has {kind.width} "
            f"classes. Use {natural!r}, or a numeric response."
        )
    if objective == "binary":
        return {"objective": objective}
    if design.has_offset:
        raise EnsembleFormulaError("One offset cannot serve several classes. Remove offset().")
    return {"objective": objective, "num_class": kind.width}


_OBJECTIVES: dict[type[Response], Callable[[Mapping[str, Any], Design], dict[str, Any]]] = {
    Numbers: lambda given, design: {"objective": "regression"},
    Classes: _objective_for_classes,
}


@record
class LightGBM(Spec):
    """The spec of `lightgbm`, to fit later. It takes the same options.

    Parameters
    ----------
    nrounds
        The rounds of boosting.
    params : dict
        LightGBM's own parameters, under any of their names.
    valids : DataFrame or dict of columns
        Held-out rows. Prediction then uses the rounds up to their best score.
    early_stopping_rounds
        Stop after so many rounds without a gain on `valids`.
    groups : str or array of shape (rows,)
        For a ranking objective, each row's query.
    **more
        LightGBM's parameters as keywords, such as `learning_rate=0.05` or `objective="poisson"`.

    Examples
    --------
    >>> ef.LightGBM("y ~ .", nrounds=50, eta=0.05)
    LightGBM('y ~ .', nrounds=50, learning_rate=0.05)
    """

    name: ClassVar[str] = "lightgbm"
    na_actions: ClassVar[tuple[str, ...]] = ("learn", *Spec.na_actions)
    takes_offsets = True

    na_action: str = "learn"
    nrounds: int = 100
    params: Mapping[str, Any]
    valids: pd.DataFrame | Withheld | None = per_row()
    early_stopping_rounds: int | None = None
    groups: RowValues = None

    def __init__(
        self,
        formula: str | None = None,
        nrounds: int = 100,
        *,
        params: Mapping[str, Any] | None = None,
        valids: Table | Withheld | None = None,
        early_stopping_rounds: int | None = None,
        groups: RowValues = None,
        weights: RowValues = None,
        subset: RowValues = None,
        na_action: str = "learn",
        functions: Functions = None,
        **more: Any,
    ) -> None:
        parameters = checked_parameters({**(params or {}), **more}) if params or more else {}
        rounds = parameters.pop("num_iterations", nrounds)
        patience = parameters.pop("early_stopping_round", early_stopping_rounds)
        if patience is not None:
            patience = check_count("early_stopping_rounds", patience)
        self._settle(
            formula=formula,
            weights=weights,
            subset=subset,
            na_action=na_action,
            functions=functions,
            nrounds=check_count("nrounds", rounds, most=2**31 - 1 if patience else _MOST_ROUNDS),
            params=parameters,
            valids=valids if isinstance(valids, Withheld | None) else as_table(valids),
            early_stopping_rounds=patience,
            groups=groups,
        )
        self.__post_init__()

    def replace(self, **changes: Any) -> LightGBM:
        own = {name: changes.pop(name, value) for name, value in vars(self).items()}
        # An alias in `changes` must take the place of the parameter that it stands for.
        own["params"] = {**own["params"], **under_main_names(changes)}
        return LightGBM(**own)

    def options(self) -> dict[str, Any]:
        options = super().options()
        parameters = options.pop("params")
        return {**options, **parameters}

    def design_options(self) -> dict[str, Any]:
        return {"class_response": self.params.get("objective") in CLASS_OBJECTIVES}

    def columns_left_out(self, table: pd.DataFrame) -> tuple[str, ...]:
        return columns_named(table, self.weights, self.groups)

    def fit_training(self, training: Training) -> LightGBMFit:
        design = training.frame.design
        names, categorical = feature_names(design), list(unordered_factors(design))
        self._check_options()
        objective = training.kind.pick(_OBJECTIVES, self.name)(self.params, design)
        model = boost(
            self._engine_rows(training),
            categorical,
            objective | for_features(self.params, names, categorical),
            self.nrounds,
            None if self.valids is None else self._engine_rows(self._validation(design)),
            self.early_stopping_rounds,
        )
        return LightGBMFit(spec=self, sample=training.sample(), training=training, model=model)

    def _check_options(self) -> None:
        if self.early_stopping_rounds is not None and self.valids is None:
            raise EnsembleFormulaError("early_stopping_rounds needs held-out rows. Pass valids=.")
        if self.early_stopping_rounds is not None and self.params.get("boosting") == "dart":
            raise EnsembleFormulaError("dart cannot stop early. Leave out early_stopping_rounds.")
        if (self.params.get("objective") in RANKING_OBJECTIVES) != (self.groups is not None):
            raise EnsembleFormulaError(
                'groups= and a ranking objective such as "lambdarank" go together. Give both or '
                "neither."
            )

    def _validation(self, design: Design) -> Training:
        check_held("valids", self.valids)
        assert isinstance(self.valids, pd.DataFrame)
        frame = design.evaluate(self.valids, response=True)
        weights = np.ones(len(frame))
        if isinstance(self.weights, str):
            weights = row_weights(self.weights, self.valids, self.functions)
        rows = Training(frame, weights)
        unknown = ~(weights > 0) | ~rows.kind.known(rows.response)
        if frame.offset is not None:
            unknown |= np.isnan(frame.offset)
        if unknown.all():
            raise EnsembleFormulaError("valids has no row with a known response.")
        return rows.take(np.flatnonzero(~unknown))

    def _engine_rows(self, training: Training) -> Rows:
        sizes = None
        if self.groups is not None:
            groups = row_codes("groups", self.groups, training.frame.table)[training.frame.rows]
            training = training.take(np.argsort(groups, kind="stable"))
            sizes = np.unique_counts(groups).counts
        frame = training.frame
        return Rows(
            frame.whole_variables(), training.response, training.weights, frame.offset, sizes
        )


@record
class LightGBMFit(StagedFit):
    """A fitted LightGBM model. `model.booster` is LightGBM's own object.

    Besides the usual types, `predict` has "raw", "leaf" and "contrib", and `num_iteration=k` uses
    the first k rounds.

    Examples
    --------
    >>> ef.lightgbm("y ~ x", {"x": range(100), "y": [0] * 50 + [10] * 50}, 5).best_iter
    5
    """

    _stage_option: ClassVar[str] = "num_iteration"

    spec: LightGBM
    model: Boosted

    @property
    def best_iter(self) -> int:
        """The rounds that prediction uses: all, or with `valids` those up to the best."""
        return self.model.rounds

    _stages = best_iter

    def estimate(self, frame: Frame) -> NDArray[np.float64]:
        return self._as_estimates(self._engine_output(frame, "response"))

    def importance(self, measure: str = "gain") -> pd.Series:
        """Each variable's share of the splits, largest first.

        Parameters
        ----------
        measure : {"gain", "cover", "frequency"}, default "gain"
            A split counts by its reduction of the loss, by its rows, or once.

        Returns
        -------
        Series
            By variable, summing to 1.
        """
        shares = self.tidy().set_index("term")[check_choice("measure", measure, _MEASURES)]
        return shares.sort_values(ascending=False, kind="stable")

    def tidy(self) -> pd.DataFrame:
        """R's `lgb.importance`, with unused variables at 0.

        Returns
        -------
        DataFrame
            `term`, `gain`, `cover` and `frequency`.
        """
        totals = self.model.split_totals()
        table = pd.DataFrame(totals / np.maximum(totals.sum(axis=0), 1e-300), columns=_MEASURES)
        table.insert(0, "term", feature_names(self.design))
        return table.sort_values("gain", ascending=False, kind="stable", ignore_index=True)

    def evaluations(self) -> pd.DataFrame:
        """Each metric on `valids`, by round.

        Returns
        -------
        DataFrame of shape (rounds, metrics)
            Rounds count from 1.
        """
        if not self.model.validation:
            raise EnsembleFormulaError("This model had no validation rows. Fit it with valids=.")
        table = pd.DataFrame(self.model.validation)
        return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="round"))

    def summary(self, digits: int | None = None, scipen: int = 0) -> Summary:
        """The call, the validation scores and the importance.

        Parameters
        ----------
        digits : int, optional
            Significant digits; by default as in R.
        scipen : int, default 0
            As in R: larger values put off scientific notation.

        Returns
        -------
        Summary
            Text that prints as it stands.
        """
        digits, scipen = print_settings(digits, scipen)
        lines = [f"Rows: {self.sample.described()}"]
        lines += [
            f"Validation {name}: {format_number(values[self.best_iter - 1], digits, scipen)} "
            f"at round {self.best_iter} of {len(values)}"
            for name, values in self.model.validation.items()
        ]
        used = self.model.parameters
        if shrunk := [name for name in _SIZES if name in used.keys() - self.spec.params.keys()]:
            sizes = " and ".join(f"{name} is {used[name]}" for name in shrunk)
            lines.append(f"The default sizes left too few splits, so {sizes}.")
        table = self.tidy().set_index("term").rename_axis(None).rename(columns=str.title)
        shown = table.head(_VARIABLES_IN_SUMMARY)
        part = "" if len(shown) == len(table) else f" (the first {len(shown)} of {len(table)})"
        return Summary(
            str(self._printed()),
            f"\nCall:\n{self.spec.call()}\n",
            "\n".join(lines),
            f"\nImportance{part}:",
            frame_block(shown.round(digits), digits, scipen),
        )

    def plot(self, data: Table | None = None, *, ax: Axes | None = None) -> Figure:
        """Importance by gain; with `data`, actual against predicted values.

        Parameters
        ----------
        data : DataFrame or dict of columns, optional
            Rows to predict, with their response.
        ax : matplotlib Axes, optional
            Where to draw; by default in a new figure.

        Returns
        -------
        Figure
            The figure that holds the plot.
        """
        from ..render.figures import bars

        if data is not None:
            return super().plot(data, ax=ax)
        return bars(self.importance(), "Share of gain", ax)

    def exhibits(self) -> Exhibits:
        return Exhibits("Gradient boosting", {"nrounds": "Rounds"}, importance=self.importance)

    def _printed(self) -> Summary:
        rounds, objective = self.model.rounds, self.model.parameters["objective"]
        if objective in MULTICLASS_OBJECTIVES:
            objective += f" ({self.kind.width} classes)"
        return Summary(
            f"LightGBM Model ({rounds} tree{'s' * (rounds != 1)})\nObjective: {objective}\n"
            f"Fitted to dataset with {len(self.design.features)} columns"
        )

    def _statistics(self) -> dict[str, Any]:
        scores = {
            f"valid_{name}": values[self.best_iter - 1]
            for name, values in self.model.validation.items()
        }
        return {"objective": self.model.parameters["objective"], "nrounds": self.best_iter} | scores

    def _prediction_types(self) -> tuple[str, ...]:
        return tuple(
            dict.fromkeys(["response", *self.kind.prediction_types, "raw", "leaf", "contrib"])
        )

    def _predict(self, frame: Frame, kind: str, **options: Any) -> pd.Series | pd.DataFrame:
        rounds = self._first_stages(options)
        if kind in ("class", "prob"):
            output = self._engine_output(frame, "response", rounds)
            return self.kind.present(self._as_estimates(output), kind)
        output = self._engine_output(frame, kind, rounds)
        if kind == "leaf":
            return pd.DataFrame(output, columns=pd.RangeIndex(1, output.shape[1] + 1, name="tree"))
        if kind == "contrib":
            names = [*feature_names(self.design), "(Baseline)"]
            by_class = output.shape[1] > len(names)
            columns = pd.MultiIndex.from_product([self.classes, names]) if by_class else names
            return pd.DataFrame(output, columns=columns)
        return (
            pd.Series(output[:, 0]) if output.shape[1] == 1 else self.kind.present(output, "prob")
        )

    def _engine_output(self, frame: Frame, kind: str, rounds: int | None = None) -> NDArray[Any]:
        return self.model.predict(frame.whole_variables(), kind, frame.offset, rounds)

    def _as_estimates(self, output: NDArray[np.float64]) -> NDArray[np.float64]:
        if self.model.parameters["objective"] not in CLASS_OBJECTIVES:
            return output[:, 0]
        if output.shape[1] == 1:
            return np.hstack([1 - output, output])
        # One-against-the-rest probabilities do not sum to 1 by themselves.
        return output / output.sum(axis=1, keepdims=True)


@fitting(LightGBM)
def lightgbm(
    formula: str, data: Table, nrounds: int = LightGBM.nrounds, **params: Any
) -> LightGBMFit:
    """Fit gradient-boosted trees, with the numbers that R's `lightgbm` gives.

    The objective follows the response unless `objective` names one.

    Returns
    -------
    LightGBMFit
        The boosted trees.

    Examples
    --------
    >>> fit = ef.lightgbm("y ~ x", {"x": range(100), "y": [0] * 50 + [10] * 50})
    >>> fit.predict({"x": [10, 90]}).round(1).tolist()
    [0.0, 10.0]
    """
    spec = LightGBM(formula, nrounds, **params)
    return spec.fit_training(spec.prepare(data))
