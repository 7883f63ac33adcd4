"""The members that `ensemble` uses when given none, or is given by name, sized to the table.

They were chosen on the development half of benchmarks/accuracy_tables.py.
"""

import math
from typing import Any

from ..checks import check_choice
from ..core.response import Classes, Numbers
from ..core.spec import Spec
from ..core.training import Training
from ..models.forest.ranger import Ranger
from ..models.lightgbm import LightGBM
from ..models.linear.lm import Lm
from ..models.smooth.smooth_members import Additive, LinearTrees, Neural, Ridged, tree_sizes

_LINEAR = ("lm", "ridge", "logistic", "multinomial")
NAMES = (*_LINEAR, "ranger", "lightgbm", "additive", "neural", "linear_trees")

_MOST_COLUMNS_FOR_LM = 500
_MOST_CELLS_FOR_LM = 200_000_000
_MOST_ROWS_PER_TREE = 100_000


def default_names(training: Training) -> list[str]:
    """One linear model and, if there are predictors, all the others."""
    names = list(_library(training))
    linear = "ridge" if "lm" in names and not _suits_lm(training) else names[0]
    return [linear, *(n for n in names if n not in _LINEAR and training.frame.design.features)]


def default_member(name: str, training: Training) -> Spec:
    library = _library(training)
    return library[check_choice(f"For {training.kind.described}, a member's name", name, library)]


def _library(training: Training) -> dict[str, Spec]:
    """The members that suit the response, the usual linear one first."""
    by_kind = {Numbers: _for_numbers, Classes: _for_classes}
    return training.kind.pick(by_kind, "The default library")(training)


def _for_numbers(training: Training) -> dict[str, Spec]:
    return {
        "lm": Lm(),
        "ridge": Ridged(),
        **_flexible(len(training)),
        "linear_trees": LinearTrees(),
    }


def _for_classes(training: Training) -> dict[str, Spec]:
    # Log loss punishes the overconfidence that small leaves and long runs bring.
    flexible = _flexible(len(training), lambda_l2=3, feature_fraction_bynode=0.5)
    return {"logistic" if training.kind.width == 2 else "multinomial": Ridged(), **flexible}


def _flexible(rows: int, **boosting: Any) -> dict[str, Spec]:
    share = _MOST_ROWS_PER_TREE / rows if rows > _MOST_ROWS_PER_TREE else None
    return {
        "ranger": Ranger(num_trees=300 if rows < 2000 else 100, sample_fraction=share),
        "lightgbm": LightGBM(nrounds=_rounds(rows), **tree_sizes(rows, most_leaves=63), **boosting),
        "additive": Additive(),
        "neural": Neural(),
    }


def _rounds(rows: int) -> int:
    return int(min(max(8 * rows**0.5, 50), 100 if rows < 20_000 else 300))


def _suits_lm(training: Training) -> bool:
    """Whether every factor has contrasts, and the model matrix is of a modest size."""
    design = training.frame.design
    if any(len(each.levels) < 2 for each in design.variables if each.levels is not None):
        return False
    widths = [len(each.levels or each.suffixes) or 1 for each in design.variables]
    columns = sum(math.prod(widths[i] for i in term.variables) for term in design.terms)
    return columns <= _MOST_COLUMNS_FOR_LM and columns * len(training) <= _MOST_CELLS_FOR_LM
