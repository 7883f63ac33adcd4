"""Any scikit-learn estimator behind a formula."""

from __future__ import annotations

from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...checks import check_choice, print_settings
from ...core.fit import Fit
from ...core.records import only_if, record
from ...core.spec import Spec
from ...core.training import Functions, RowValues, Training
from ...errors import EnsembleFormulaError
from ...formula import Design, Frame
from ...render.printed_tables import frame_block
from ...render.summary import Summary
from ...runtime import rng


@record
class Sklearn(Spec):
    """A scikit-learn regressor or classifier as a spec, to fit alone or as a member.

    With `factors="contrasts"` it sees R's model matrix without the intercept. With "codes" it
    sees each factor as one column of level numbers, and `na_action="learn"` hands it missing
    values. Every `random_state` within it that is None follows `set_seed`.

    >>> from sklearn.linear_model import LinearRegression
    >>> fit = ef.Sklearn(LinearRegression(), "y ~ g").fit({"y": [1, 3, 7], "g": ["a", "a", "b"]})
    >>> fit.coef().round(6).to_dict()
    {'(Intercept)': 2.0, 'gb': 5.0}
    """

    name: ClassVar[str] = "Sklearn"
    na_actions: ClassVar[tuple[str, ...]] = (*Spec.na_actions, "learn")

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
        from .protocol import checked_copy

        self._settle(
            estimator=checked_copy(estimator),
            formula=formula,
            factors=check_choice("factors", factors, ("contrasts", "codes")),
            weights=weights,
            subset=subset,
            na_action=na_action,
            functions=functions,
        )
        self.__post_init__()
        if self.na_action == "learn" and self.factors != "codes":
            raise EnsembleFormulaError('na_action="learn" needs factors="codes" in Sklearn.')

    def design_options(self) -> dict[str, Any]:
        from .protocol import is_classifier

        return {"class_response": is_classifier(self.estimator)}

    def seeded(self, stream: rng.Stream) -> Self:
        from .protocol import seed

        spec = self.replace()
        seed(spec.estimator, stream)
        return spec

    def fit_training(self, training: Training) -> SklearnFit:
        from sklearn.dummy import DummyClassifier

        from .protocol import is_classifier, weight_keyword

        estimator, response = self.seeded(rng.stream()).estimator, training.response
        kind = type(estimator).__name__
        if response.ndim > 1:
            raise EnsembleFormulaError(
                f"Sklearn takes one response, but {training.frame.design.formula.response_label} "
                f"has {response.shape[1]} columns. Fit a model to each."
            )
        if response.dtype.kind != "f" and not is_classifier(estimator):
            raise EnsembleFormulaError(
                f"The response holds classes, but {kind} predicts numbers. Use a classifier."
            )
        if is_classifier(estimator) and (response == response[0]).all():
            # A resample can hold one class, which many classifiers refuse.
            estimator = DummyClassifier()
        weights = {} if training.weights is None else {weight_keyword(estimator): training.weights}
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

    def inputs(self, frame: Frame) -> NDArray[np.float64]:
        if self.factors == "codes":
            return frame.whole_variables()
        return frame.matrix()[:, int(frame.design.intercept) :]

    def input_names(self, design: Design) -> list[str]:
        if self.factors == "codes":
            return [feature.name for feature in design.features]
        return list(design.column_names[int(design.intercept) :])


@record
class SklearnFit(Fit):
    """A fitted scikit-learn `estimator`, with its formula."""

    spec: Sklearn
    estimator: Any

    def estimate(self, frame: Frame) -> NDArray[np.float64]:
        inputs = self.spec.inputs(frame)
        if self.classes is None:
            numbers = self.estimator.predict(inputs) if len(inputs) else []
            return np.asarray(numbers, dtype=np.float64).reshape(len(inputs))
        shares = np.zeros((len(inputs), len(self.classes)))
        if not len(inputs):
            return shares
        if hasattr(self.estimator, "predict_proba"):
            met = np.asarray(getattr(self.estimator, "classes_", range(len(self.classes))), int)
            shares[:, met] = self.estimator.predict_proba(inputs)
        else:
            shares[np.arange(len(inputs)), np.ravel(self.estimator.predict(inputs)).astype(int)] = 1
        return shares

    @only_if(lambda fit: fit._coefficients is not None)
    def coef(self) -> pd.Series:
        """The coefficients of a linear estimator, on the scale of its link."""
        return pd.Series(self._coefficients, ["(Intercept)", *self._input_names()], copy=True)

    @cached_property
    def _coefficients(self) -> NDArray[np.float64] | None:
        from .protocol import coefficients

        return coefficients(self.estimator, len(self._input_names()))

    @only_if(lambda fit: hasattr(fit.estimator, "feature_importances_"))
    def importance(self) -> pd.Series:
        """The estimator's own importances, summed over the columns of each term."""
        terms = self._input_names()
        if self.spec.factors == "contrasts":
            terms = [self.design.terms[each].label for each in self.design.assign if each >= 0]
        by_term = pd.Series(self.estimator.feature_importances_).groupby(terms, sort=False).sum()
        return by_term.sort_values(ascending=False, kind="stable")

    def tidy(self) -> pd.DataFrame:
        """The terms, with their coefficients or importances where the estimator has them."""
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
        return self.spec.input_names(self.design)
