"""ranger's options, checked as far as they can be without data."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, ClassVar, TypeAlias

import numpy as np
import pandas as pd

from ...checks import check_choice
from ...core.declaring.records import checked_options, one_of, option, record, whole_number
from ...core.spec import Spec
from ...core.training import RowValues
from ...errors import EnsembleFormulaError
from ...formula import Formula
from ...runtime.memory import check_length

# One number for each class: in level order, or by label.
ByClass: TypeAlias = tuple[float, ...] | list[float] | Mapping[Any, float]

_MOST_TREES = 10_000_000

_NO_SURVIVAL = "Survival forests are not supported; use R's ranger for them."
_USE_FORMULA = 'Give a formula and a table, as in ranger("y ~ .", data).'
_SPLIT_RULES = 'Use splitrule "variance", "gini" or "extratrees".'
_REFUSED_ARGUMENTS = {
    "x": _USE_FORMULA,
    "y": _USE_FORMULA,
    "dependent_variable_name": _USE_FORMULA,
    "status_variable_name": _NO_SURVIVAL,
    "time_interest": _NO_SURVIVAL,
    "alpha": _SPLIT_RULES,
    "minprop": _SPLIT_RULES,
    "poisson_tau": _SPLIT_RULES,
    "inbag": "Steer the sampling with case_weights or sample_fraction.",
    "holdout": "Predict the held-out rows, or use cross_validate.",
    "split_select_weights": "always_split_variables favours chosen variables.",
    "regularization_factor": "Leave variables out of the formula instead.",
    "regularization_usedepth": "Leave variables out of the formula instead.",
    "local_importance": 'importance="permutation" gives one figure for each variable.',
    "node_stats": "tree_info() lists a tree's nodes.",
    "write_forest": "The forest is always kept; leave the argument out.",
    "save_memory": "The forest is always compact; leave the argument out.",
}
_REFUSED_VALUES = {
    "splitrule": (
        ("maxstat", "beta", "poisson", "hellinger", "logrank", "C", "auc", "C_ignore_ties"),
        _SPLIT_RULES,
    ),
    "respect_unordered_factors": (("partition",), 'Use "order", which is nearly as good.'),
    "importance": (("impurity_corrected", "impurity_unbiased"), 'Use "permutation".'),
}


def _checked_fraction(name: str, given: object) -> float | ByClass:
    if not isinstance(given, Real):
        return _checked_by_class(name, given, most=1)
    if isinstance(given, bool) or not 0 < float(given) <= 1:
        raise EnsembleFormulaError(f"{name} must be above 0 and at most 1, not {given}.")
    return float(given)


def _checked_by_class(name: str, given: Any, most: float = math.inf) -> ByClass:
    check_length(name, given)
    named = dict(given.items()) if isinstance(given, Mapping | pd.Series) else None
    values = list(given if named is None else named.values()) if np.iterable(given) else []
    usable = all(isinstance(v, Real) and math.isfinite(v) and 0 <= float(v) <= most for v in values)
    if not (usable and any(values)):
        bounds = "of 0 or more" if most == math.inf else f"from 0 to {most}"
        raise EnsembleFormulaError(
            f"{name} must give each class a number {bounds}, not all 0, as a list in level order "
            f"or a dict by label. Got {given!r}."
        )
    if named is None:
        return tuple(map(float, values))
    return {str(label): float(value) for label, value in named.items()}


def _checked_names(name: str, given: Any) -> tuple[str, ...]:
    if given is None:
        return ()
    check_length(name, given)
    names = tuple(given) if np.iterable(given) and not isinstance(given, str) else (given,)
    if not all(isinstance(each, str) for each in names):
        raise EnsembleFormulaError(f"{name} must be variable names, not {given!r}.")
    return tuple(dict.fromkeys(map(str, names)))


def _checked_mode(name: str, given: object) -> str:
    mode = ("ignore", "order")[int(given)] if isinstance(given, bool | np.bool_) else given
    return check_choice(name, mode, ("ignore", "order"))


@record
class RangerOptions(Spec):
    """The fields of `Ranger`.

    Parameters
    ----------
    num_trees
        The number of trees.
    mtry
        The variables tried at each node; by default the square root of their number, rounded down.
    importance : {"none", "impurity", "permutation"}
        What `importance()` measures. Impurity is recorded unless permutation is asked for.
    probability
        Whether to estimate the classes' probabilities, rather than count votes.
    min_node_size
        A node with no more rows is not split. By default 5 for numbers, 1 for votes and 10 for
        probabilities.
    min_bucket
        The fewest rows in a leaf; by default 1.
    max_depth
        The most splits from the root to a leaf; by default no limit.
    replace
        Whether each tree's rows are drawn with replacement.
    sample_fraction : float, or list or dict with one for each class
        The share of all rows that each tree draws: by default 1, or 0.632 without replacement.
    weights : str or array of shape (rows,)
        Each row's relative probability of being drawn. A row of weight 0 counts in no error.
    case_weights : str or array of shape (rows,)
        R's name for `weights`.
    class_weights : list in level order, or dict by label
        Each class's weight in the Gini score and in a leaf's majority.
    splitrule : {"variance", "gini", "extratrees"}
        By default "variance" for numbers and "gini" for classes.
    num_random_splits
        With "extratrees", the random thresholds tried for each variable.
    always_split_variables
        Variables tried at every node, besides the `mtry` drawn.
    respect_unordered_factors : {"ignore", "order"}
        "order" first sorts a factor's levels by their responses. By default they stay as declared.
    scale_permutation_importance
        Whether to divide permutation importance by its standard error.
    keep_inbag
        Whether to keep the counts for `inbag_counts()`.
    quantreg
        Whether to keep what quantiles and prediction intervals need.
    oob_error
        Whether to work out the out-of-bag error.
    verbose
        Whether a long fit shows a progress bar.
    classification
        Whether a numeric response is taken as classes.
    """

    name: ClassVar[str] = "ranger"
    na_actions: ClassVar[tuple[str, ...]] = ("learn", *Spec.na_actions)
    cross_fitted_as: ClassVar[str] = "out of bag"

    na_action: str = "learn"
    num_trees: int = whole_number(500, most=_MOST_TREES)
    mtry: int | None = whole_number(None, least=0)
    importance: str = one_of("none", "impurity", "permutation", default="none")
    probability: bool = False
    min_node_size: int | None = whole_number(None, least=0)
    min_bucket: int | None = whole_number(None, least=0)
    max_depth: int | None = whole_number(None, least=0)
    with_replacement: bool = option(default=True, alias="replace")
    sample_fraction: float | ByClass | None = option(default=None, check=_checked_fraction)
    case_weights: RowValues = None  # moved to `weights`
    class_weights: ByClass | None = option(default=None, check=_checked_by_class)
    splitrule: str | None = one_of("variance", "gini", "extratrees", default=None)
    num_random_splits: int = whole_number(1, most=10_000)
    always_split_variables: Sequence[str] = option(default=(), check=_checked_names)
    respect_unordered_factors: str | bool | None = option(default=None, check=_checked_mode)
    scale_permutation_importance: bool = False
    keep_inbag: bool = False
    quantreg: bool = False
    oob_error: bool = True
    num_threads: int | None = whole_number(None, least=0)
    verbose: bool = True
    seed: int | None = whole_number(None, least=-(2**31), most=2**32 - 1)
    classification: bool = False

    @property
    def sampled_share(self) -> float | ByClass:
        """`sample_fraction`, or R's default for it."""
        return self.sample_fraction or (1.0 if self.with_replacement else 0.632)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.formula and "Surv(" in (Formula.parse(self.formula).response_label or ""):
            raise EnsembleFormulaError(_NO_SURVIVAL)
        if self.case_weights is not None:
            if self.weights is not None:
                raise EnsembleFormulaError("weights and case_weights mean the same. Give only one.")
            self._settle(weights=self.case_weights, case_weights=None)
        self._settle(**checked_options(self))
        if self.num_random_splits != 1 and self.splitrule != "extratrees":
            raise EnsembleFormulaError('num_random_splits needs splitrule="extratrees".')
        if self.scale_permutation_importance and self.importance != "permutation":
            raise EnsembleFormulaError(
                'scale_permutation_importance needs importance="permutation".'
            )

    def design_options(self) -> dict[str, Any]:
        return {"class_response": self.classification or self.probability}

    @classmethod
    def _check_given(cls, options: Mapping[str, Any]) -> None:
        """Name what R's ranger has and we do not, before calling anything a misspelling."""
        for name, value in options.items():
            refused, remedy = _REFUSED_VALUES.get(name, ((), _REFUSED_ARGUMENTS.get(name)))
            if name in _REFUSED_ARGUMENTS:
                raise EnsembleFormulaError(f"ranger's {name} is not supported. {remedy}")
            if isinstance(value, str) and value in refused:
                raise EnsembleFormulaError(f'ranger\'s {name}="{value}" is not supported. {remedy}')
