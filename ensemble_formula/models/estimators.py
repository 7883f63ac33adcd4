"""Any spec as a scikit-learn estimator."""

from dataclasses import fields
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from .. import rng
from ..errors import EnsembleFormulaError
from ..formula import Formula, as_table, quote
from .spec import Spec


class _FormulaEstimator(BaseEstimator):
    def __init__(self, spec: Spec, random_state: int | None = None) -> None:
        self.spec = spec
        self.random_state = random_state

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        own = super().get_params(deep)
        if not (deep and isinstance(self.spec, Spec)):
            return own
        options = {each.name: getattr(self.spec, each.name) for each in fields(self.spec)}
        return own | {f"spec__{name}": value for name, value in options.items()}

    def set_params(self, **params: Any) -> Self:
        # A spec is immutable, so its options are set by replacing it.
        nested = [name for name in params if name.startswith("spec__")]
        changes = {name.removeprefix("spec__"): params.pop(name) for name in nested}
        super().set_params(**params)
        if changes:
            self.spec = self.spec.replace(**changes)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _fit(self, X: Any, response: Any, sample_weight: Any) -> Self:
        if not isinstance(self.spec, Spec):
            raise EnsembleFormulaError(
                f"{type(self).__name__} takes a spec such as ef.Lm('y ~ .'), or a fit's .spec."
            )
        table = self._table(X, reset=True)
        check_consistent_length(table, response)
        formula, name = self._formula(table)
        spec = self.spec.replace(formula=formula).seeded(rng.stream(self.random_state))
        if sample_weight is not None:
            spec = spec.replace(weights=np.asarray(sample_weight))
        self.fit_ = spec.fit(table.assign(**{name: response}))
        return self

    def _formula(self, table: pd.DataFrame) -> tuple[str, str]:
        """The formula to fit, and the name of the column that it expects y in."""
        text = self.spec.formula or "~ ."
        formula = Formula.parse(text)
        if formula.response_label is None:
            name = "y"
            while name in table:
                name += "_"
            return name + text, name
        if formula.response_label != quote(formula.names[0]):
            raise EnsembleFormulaError(
                f"scikit-learn would score predictions of {formula.response_label} against y "
                "itself. Use a plain name there, inside a TransformedTargetRegressor."
            )
        return text, formula.names[0]

    def _estimates(self, X: Any) -> NDArray[np.float64]:
        check_is_fitted(self)
        return self.fit_.estimates(self._table(X, reset=False))

    def _table(self, X: Any, reset: bool) -> pd.DataFrame:
        """A table keeps its column names and types; an array's columns become x0, x1, ..."""
        columns = getattr(X, "columns", ())
        if len(columns) and all(isinstance(name, str) for name in columns):
            validate_data(self, X, reset=reset, skip_check_array=True)
            return as_table(X)
        values = validate_data(self, X, reset=reset, ensure_all_finite="allow-nan")
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(values.shape[1])])
        return pd.DataFrame(values, columns=names)

    def _target(self, y: Any, dtype: type | None) -> NDArray[Any]:
        if y is None:
            raise EnsembleFormulaError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        return column_or_1d(check_array(y, ensure_2d=False, dtype=dtype, input_name="y"), warn=True)


class FormulaRegressor(RegressorMixin, _FormulaEstimator):
    """A spec as a scikit-learn regressor. The fitted model is `fit_`.

    Options are tuned as `spec__mtry`. A spec without a formula uses every column of X.

    >>> model = ef.FormulaRegressor(ef.Lm("y ~ I(x^2)"))
    >>> model.fit(pd.DataFrame({"x": [1, 2, 3]}), [2, 8, 18]).predict(pd.DataFrame({"x": [4]}))
    array([32.])
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._fit(X, self._target(y, np.float64), sample_weight)
        if self.fit_.classes is not None:
            raise EnsembleFormulaError(f"{self.spec!r} predicts classes. Use FormulaClassifier.")
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        return self._estimates(X)


class FormulaClassifier(ClassifierMixin, _FormulaEstimator):
    """A spec as a scikit-learn classifier. The fitted model is `fit_`.

    >>> model = ef.FormulaClassifier(ef.Tree())
    >>> model.fit([[1], [2], [8], [9]], ["low", "low", "high", "high"]).predict([[7]]).tolist()
    ['high']
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        labels = self._target(y, None)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        self._levels = pd.Index(self.classes_.tolist())
        return self._fit(X, pd.Categorical.from_codes(codes, self._levels), sample_weight)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        estimates = self._estimates(X)
        # A class whose rows were all dropped is unknown to the fit.
        shares = np.zeros((len(estimates), len(self.classes_)))
        shares[:, self._levels.get_indexer(self.fit_.classes)] = estimates
        return shares

    def predict(self, X: Any) -> NDArray[Any]:
        shares = self.predict_proba(X)
        if (unknown := np.isnan(shares).any(axis=1)).any():
            raise EnsembleFormulaError(
                f"Row {unknown.argmax()} has a missing value that the model cannot use, and an "
                "array of labels has no place for a missing one. Impute it earlier in the Pipeline."
            )
        return self.classes_[shares.argmax(axis=1)]
