"""Any scikit-learn estimator behind a formula."""

from __future__ import annotations

from collections.abc import Collection
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier
from sklearn.utils.validation import has_fit_parameter

from ...arrays import Floats
from ...checks import check_choice, print_settings
from ...core.declaring.records import only_if, record
from ...core.fit import Fit
from ...core.response import Classes, Columns, Numbers, Response
from ...core.spec import Spec
from ...core.training import Functions, RowValues, Training
from ...errors import EnsembleFormulaError
from ...formula import Frame
from ...render.exhibits import Exhibits
from ...render.printed_tables import frame_block
from ...render.summary import Summary
from ...runtime import rng
from .protocol import checked_copy, coefficients, final_step, is_classifier, seed


@record
class Sklearn(Spec):
    """A scikit-learn regressor or classifier as a spec, to fit alone or as a member.

    Parameters
    ----------
    estimator : object with `fit` and `predict`
        It is copied, never changed. Every `random_state` within it that is None follows `set_seed`.
    factors
        With "contrasts" it sees R's model matrix without the intercept. With "codes" it sees each
        factor as one column of level numbers, and `na_action="learn"` hands it missing values.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> fit = ef.Sklearn(LinearRegression(), "y ~ g").fit({"y": [1, 3, 7], "g": ["a", "a", "b"]})
    >>> fit.coef().round(6).to_dict()
    {'(Intercept)': 2.0, 'gb': 5.0}
    """

    name = "Sklearn"
    na_actions = (*Spec.na_actions, "learn")

    estimator: Any
    factors: str = "contrasts"

    def __init__(
        self,
        estimator: Any,
        formula: str | None = None,
        *,
        factors: str = "contrasts",
        weights: RowValues = None,
        subset: RowValues = None,
        na_action: str = "omit",
        functions: Functions = None,
    ) -> None:
        factors = check_choice("factors", factors, ("contrasts", "codes"))
        self._settle(estimator=checked_copy(estimator), formula=formula, factors=factors)
        self._settle(weights=weights, subset=subset, na_action=na_action, functions=functions)
        self.__post_init__()
        if self.na_action == "learn" and self.factors != "codes":
            raise EnsembleFormulaError('na_action="learn" needs factors="codes" in Sklearn.')

    @property
    def responses(self) -> Collection[type[Response]]:
        return (Classes,) if is_classifier(self.estimator) else (Numbers,)

    @property
    def takes_weights(self) -> bool:
        return bool(has_fit_parameter(final_step(self.estimator)[1], "sample_weight"))

    def design_options(self) -> dict[str, Any]:
        return {"class_response": Classes in self.responses}

    def seeded(self, stream: rng.Stream) -> Self:
        spec = self.replace()
        seed(spec.estimator, stream)
        return spec

    def fit_training(self, training: Training) -> SklearnFit:
        self.check_takes(training)
        estimator, response = self.seeded(rng.stream()).estimator, training.response
        kind = type(estimator).__name__
        if isinstance(training.kind, Classes) and (response == response[0]).all():
            # A resample can hold one class, which many classifiers refuse.
            estimator = DummyClassifier()
        keyword = f"{final_step(estimator)[0]}sample_weight"
        weights = {} if training.weights is None else {keyword: training.weights}
        inputs = self.inputs(training.frame)
        try:
            estimator.fit(inputs, response, **weights)
        except (MemoryError, Warning):
            raise
        except Exception as error:  # Other packages have error classes of their own.
            raise EnsembleFormulaError(f"{kind} refused the data or an option: {error}") from error
        return SklearnFit(
            spec=self, sample=training.sample(), training=training, estimator=estimator
        )

    def inputs(self, frame: Frame) -> Floats:
        if self.factors == "codes":
            return frame.whole_variables()
        return frame.matrix()[:, int(frame.design.intercept) :]

    def _refusal(self, what: Literal["response", "weights", "offset"], training: Training) -> str:
        name, kind = type(final_step(self.estimator)[1]).__name__, training.kind
        if what == "weights":
            remedy = "Use an estimator that can, or fit it without weights."
            return f"{name} cannot take row weights. {remedy}"
        if what == "response" and isinstance(kind, Columns):
            count = f"{kind.label} has {training.response.shape[1]} columns"
            return f"Sklearn takes one response, but {count}. Fit a model to each."
        if what == "response" and isinstance(kind, Classes):
            return f"The response holds classes, but {name} predicts numbers. Use a classifier."
        return super()._refusal(what, training)


@record
class SklearnFit(Fit):
    """A fitted scikit-learn `estimator`, with its formula.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> ef.Sklearn(Ridge(), "y ~ x").fit({"y": [1, 3, 7], "x": [1, 2, 3]}).estimator.coef_
    array([2.])
    """

    spec: Sklearn
    estimator: Any

    def estimate(self, frame: Frame) -> Floats:
        if not len(frame):
            return self.kind.blank(0)
        predict = self.kind.pick({Numbers: self._numbers, Classes: self._probabilities}, "Sklearn")
        return predict(self.spec.inputs(frame))

    def _numbers(self, inputs: Floats) -> Floats:
        return np.asarray(self.estimator.predict(inputs), dtype=np.float64).reshape(len(inputs))

    def _probabilities(self, inputs: Floats) -> Floats:
        if not hasattr(self.estimator, "predict_proba"):
            return self.kind.targets(np.ravel(self.estimator.predict(inputs)).astype(int))
        probabilities = np.zeros((len(inputs), self.kind.width))
        met = np.asarray(getattr(self.estimator, "classes_", range(self.kind.width)), int)
        probabilities[:, met] = self.estimator.predict_proba(inputs)
        return probabilities

    def exhibits(self) -> Exhibits:
        return Exhibits("scikit-learn model", importance=getattr(self, "importance", None))

    def seed_used(self) -> int | None:
        return getattr(self.estimator, "random_state", None)

    @only_if(lambda fit: fit._coefficients is not None)
    def coef(self) -> pd.Series:
        """The coefficients of a linear estimator, on the scale of its link.

        Returns
        -------
        Series
            The intercept, then a slope for each column that the estimator sees.
        """
        return pd.Series(self._coefficients, ["(Intercept)", *self._input_names()], copy=True)

    @cached_property
    def _coefficients(self) -> Floats | None:
        return coefficients(self.estimator, len(self._input_names()))

    @only_if(lambda fit: hasattr(fit.estimator, "feature_importances_"))
    def importance(self) -> pd.Series:
        """The estimator's own importances, summed over the columns of each term.

        Returns
        -------
        Series
            By term, the largest first.
        """
        terms = self._input_names()
        if self.spec.factors == "contrasts":
            terms = [self.design.terms[each].label for each in self.design.assign if each >= 0]
        by_term = pd.Series(self.estimator.feature_importances_).groupby(terms, sort=False).sum()
        return by_term.sort_values(ascending=False, kind="stable")

    def tidy(self) -> pd.DataFrame:
        """The terms, with their coefficients or importances where the estimator has them.

        Returns
        -------
        DataFrame
            `term`, and `estimate` or `importance`.
        """
        if hasattr(self, "coef"):
            return self.coef().rename_axis("term").reset_index(name="estimate")
        if hasattr(self, "importance"):
            return self.importance().rename_axis("term").reset_index(name="importance")
        return pd.DataFrame({"term": self._input_names()})

    def summary(self, digits: int | None = None, scipen: int = 0) -> Summary:
        digits, scipen = print_settings(digits, scipen)
        heading = f"Call:\n{self.spec.call()}\n\nRows: {self.sample.described()}"
        table = self.tidy().set_index("term").rename_axis(None)
        if table.columns.empty:
            return Summary(heading)
        return Summary(heading + "\n", frame_block(table, digits, scipen))

    def _statistics(self) -> dict[str, Any]:
        return {"estimator": type(self.estimator).__name__}

    def _input_names(self) -> list[str]:
        if self.spec.factors == "codes":
            return [feature.name for feature in self.design.features]
        return list(self.design.column_names[int(self.design.intercept) :])
