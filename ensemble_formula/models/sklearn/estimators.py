"""Any spec as a scikit-learn estimator."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ...arrays import Floats
from ...core.declaring.records import aliases
from ...core.new_rows import new_rows
from ...core.response import Classes, Numbers
from ...core.spec import Spec
from ...core.training import Table
from ...errors import EnsembleFormulaError, shown, warn
from ...formula import Formula, as_table, quote
from ...runtime import rng
from .protocol import copied

Inputs = Table | ArrayLike


def _options(value: Any) -> dict[str, Any]:
    """The parts of a spec, an estimator or a dict of members that can be set by name."""
    if isinstance(value, Spec):
        stored = {each.name: getattr(value, each.name) for each in fields(value)}
        renamed = {alias: stored[name] for name, alias in aliases(type(value)).items()}
        return value.options() | stored | renamed
    if isinstance(value, Mapping):
        return {name: each for name, each in value.items() if isinstance(name, str)}
    return {}


def _nested_options(path: str, value: Any) -> dict[str, Any]:
    if _is_estimator(value):
        return {f"{path}__{name}": each for name, each in value.get_params(deep=True).items()}
    found: dict[str, Any] = {}
    for name, each in _options(value).items():
        found |= {f"{path}__{name}": each, **_nested_options(f"{path}__{name}", each)}
    return found


def _is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def _changed(path: str, value: Any, changes: dict[str, Any]) -> Any:
    """A copy with options changed at any depth. Specs are shared, so none is changed in place."""
    if _is_estimator(value):
        estimator = copied(value)
        estimator.set_params(**{name: copied(new) for name, new in changes.items()})
        return estimator
    if not isinstance(value, Spec | Mapping):
        raise EnsembleFormulaError(
            f"{path}__{next(iter(changes))} cannot be set, because {path} is {value!r}. Set {path} "
            "to a spec first."
        )
    current, direct = _options(value), {}
    deeper: dict[str, dict[str, Any]] = {}
    for key, new in changes.items():
        name, _, rest = key.partition("__")
        if rest:
            deeper.setdefault(name, {})[rest] = new
        # An option may be listed under two names, and the one left alone must not undo the other.
        elif name not in current or new is not current[name]:
            direct[name] = new
    for name, inner in deeper.items():
        if name not in current | direct:
            raise EnsembleFormulaError(f"{path} has no {name}. It has {', '.join(current)}.")
        part = direct.get(name, current.get(name))
        if (changed := _changed(f"{path}__{name}", part, inner)) is not part:
            direct[name] = changed
    if not direct:
        return value
    return {**value, **direct} if isinstance(value, Mapping) else value.replace(**direct)


class _FormulaEstimator(BaseEstimator):
    def __init__(self, spec: Spec, random_state: int | None = None) -> None:
        self.spec = spec
        self.random_state = random_state

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        own = super().get_params(deep)
        return own | _nested_options("spec", self.spec) if deep else own

    def set_params(self, **params: Any) -> Self:
        nested = [name for name in params if name.startswith("spec__")]
        changes = {name.removeprefix("spec__"): params.pop(name) for name in nested}
        super().set_params(**params)
        if changes:
            self.spec = _changed("spec", self.spec, changes)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _fit(self, X: Any, response: Any, sample_weight: Any) -> Self:
        if not isinstance(self.spec, Spec):
            raise EnsembleFormulaError(
                f"{type(self).__name__} takes a spec such as ef.Lm('y ~ .'), or a fit's .spec, "
                f"not {shown(self.spec)}."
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

    def _estimates(self, X: Any) -> Floats:
        check_is_fitted(self)
        table = self._table(X, reset=False)
        with new_rows(check_ranges=False) as call:
            estimates = self.fit_.estimates(table)
            # One missing prediction would leave a whole fold without a score.
            if call.gaps:
                warn(
                    f"Some rows have missing values in {', '.join(call.gaps)}, where the model met "
                    "none in training. They get the training median or commonest level."
                )
                call.impute, call.gaps = True, {}
                estimates = self.fit_.estimates(table)
        return estimates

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

    An unseen level gets the mean prediction over the known ones, and a new gap is imputed.

    Parameters
    ----------
    spec : Spec
        The model. Without a formula it uses every column of X. Its options are tuned as
        `spec__mtry`, and deeper ones as `spec__learner__max_depth`.
    random_state : int, optional
        The seed for a spec that has none.

    Examples
    --------
    >>> model = ef.FormulaRegressor(ef.Lm("y ~ I(x^2)"))
    >>> model.fit(pd.DataFrame({"x": [1, 2, 3]}), [2, 8, 18]).predict(pd.DataFrame({"x": [4]}))
    array([32.])
    """

    def fit(self, X: Inputs, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the spec.

        Parameters
        ----------
        X : table or array of shape (rows, columns)
            The predictors. An array's columns are named `x0`, `x1` and so on.
        y : array of shape (rows,)
            The response.
        sample_weight : array of shape (rows,), optional
            The rows' weights.

        Returns
        -------
        self
        """
        self._fit(X, self._target(y, np.float64), sample_weight)
        if isinstance(self.fit_.kind, Classes):
            raise EnsembleFormulaError(f"{self.spec!r} predicts classes. Use FormulaClassifier.")
        self.fit_.kind.pick({Numbers: None}, "FormulaRegressor")
        return self

    def predict(self, X: Inputs) -> Floats:
        """Predict numbers.

        Parameters
        ----------
        X : table or array of shape (rows, columns)
            The predictors. An array's columns are named `x0`, `x1` and so on.

        Returns
        -------
        array of shape (rows,)
        """
        return self._estimates(X)


class FormulaClassifier(ClassifierMixin, _FormulaEstimator):
    """A spec as a scikit-learn classifier. The fitted model is `fit_`.

    Parameters
    ----------
    spec : Spec
        The model. Without a formula it uses every column of X. Its options are tuned as
        `spec__mtry`, and deeper ones as `spec__learner__max_depth`.
    random_state : int, optional
        The seed for a spec that has none.

    Examples
    --------
    >>> model = ef.FormulaClassifier(ef.Tree())
    >>> model.fit([[1], [2], [8], [9]], ["low", "low", "high", "high"]).predict([[7]]).tolist()
    ['high']
    """

    def fit(self, X: Inputs, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the spec.

        Parameters
        ----------
        X : table or array of shape (rows, columns)
            The predictors. An array's columns are named `x0`, `x1` and so on.
        y : array of shape (rows,)
            The response.
        sample_weight : array of shape (rows,), optional
            The rows' weights.

        Returns
        -------
        self
        """
        labels = self._target(y, None)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        self._levels = pd.Index(self.classes_.tolist())
        return self._fit(X, pd.Categorical.from_codes(codes, self._levels), sample_weight)

    def predict_proba(self, X: Inputs) -> Floats:
        """The probability of each of `classes_`.

        Parameters
        ----------
        X : table or array of shape (rows, columns)
            The predictors. An array's columns are named `x0`, `x1` and so on.

        Returns
        -------
        array of shape (rows, classes)
        """
        estimates = self._estimates(X)
        # A class whose rows were all dropped is unknown to the fit.
        probabilities = np.zeros((len(estimates), len(self.classes_)))
        probabilities[:, self._levels.get_indexer(self.fit_.classes)] = estimates
        return probabilities

    def predict(self, X: Inputs) -> NDArray[Any]:
        """The likeliest class.

        Parameters
        ----------
        X : table or array of shape (rows, columns)
            The predictors. An array's columns are named `x0`, `x1` and so on.

        Returns
        -------
        array of shape (rows,)
        """
        probabilities = self.predict_proba(X)
        if (unknown := np.isnan(probabilities).any(axis=1)).any():
            raise EnsembleFormulaError(
                f"The formula gives no value for row {unknown.argmax()}, and an array of labels "
                "has no place for a missing one. Correct that row earlier in the Pipeline."
            )
        return self.classes_[probabilities.argmax(axis=1)]
