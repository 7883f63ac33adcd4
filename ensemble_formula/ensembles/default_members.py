"""The members that `ensemble` uses when given none, or is given by name, sized to the table.

They were chosen on the development tables of benchmarks/accuracy.py.
"""

import math
from typing import Any, Literal, TypeAlias

from ..checks import check_choice
from ..core.response import Classes, Numbers, Response
from ..core.spec import Spec
from ..core.training import Training
from ..models.boosting.boosting import Boosting, usual_rate
from ..models.forest.ranger import Ranger
from ..models.lightgbm import LightGBM
from ..models.linear.lm import Lm
from ..models.smooth.additive import Additive, Ridged
from ..models.smooth.deep import Deep, usual_steps, usual_units
from ..models.smooth.kernel import Kernel
from ..models.smooth.linear_trees import LinearTrees, tree_sizes
from ..models.smooth.shallow import Neural

Effort: TypeAlias = Literal["quick", "normal", "thorough"]

_LINEAR = ("lm", "ridge", "logistic", "multinomial")
# Cheap members come first, so that the last two can give up if they are not needed.
_FLEXIBLE = (
    "additive", "neural", "linear_trees", "lightgbm", "ranger", "extra_trees",
    "kernel", "deep", "boosting",
)  # fmt: skip
NAMES = (*_LINEAR, *_FLEXIBLE)
# The most rows on which a member earns its time, where there is such a limit.
_MOST_ROWS: dict[str, dict[str, float]] = {
    "quick": {"neural": 0, "linear_trees": 0, "lightgbm": 0, "extra_trees": 0, "kernel": 20_000},
    "normal": {
        "neural": 3_000, "linear_trees": 1_000, "lightgbm": 2_000, "extra_trees": 3_000,
        "kernel": 50_000,
    },
    "thorough": {},
}  # fmt: skip
# Its fixed number of rounds makes probabilities too sure.
_MOST_ROWS_BY_KIND: dict[type[Response], dict[str, float]] = {Numbers: {}, Classes: {"lightgbm": 0}}
EFFORTS = tuple(_MOST_ROWS)

_MOST_COLUMNS_FOR_LM = 500
_MOST_CELLS_FOR_LM = 200_000_000
_MOST_ROWS_PER_TREE = 100_000
_MOST_VARIABLES_PER_SPLIT = 100


def default_names(training: Training, effort: Effort) -> list[str]:
    """One linear model and, if there are predictors, the flexible members of this effort."""
    names, limits = list(_library(training, effort)), _MOST_ROWS[effort]
    limits = limits | training.kind.pick(_MOST_ROWS_BY_KIND, "The default library")
    linear = "ridge" if "lm" in names and not _suits_lm(training) else names[0]
    flexible = [n for n in _FLEXIBLE if n in names and len(training) <= limits.get(n, math.inf)]
    return [linear, *flexible] if training.frame.design.features else [linear]


def default_member(name: str, training: Training, effort: Effort) -> Spec:
    library = _library(training, effort)
    return library[check_choice(f"For {training.kind.described}, a member's name", name, library)]


def _library(training: Training, effort: Effort) -> dict[str, Spec]:
    """The members that suit the response, the usual linear one first."""
    by_kind = {Numbers: _for_numbers, Classes: _for_classes}
    own = training.kind.pick(by_kind, "The default library")(training)
    return own | _forests(training, effort) | _smooth_and_boosted(len(training), effort)


def _for_numbers(training: Training) -> dict[str, Spec]:
    linear = {"lm": Lm(), "ridge": Ridged()}
    return linear | {"linear_trees": LinearTrees(), "lightgbm": _lightgbm(len(training))}


def _for_classes(training: Training) -> dict[str, Spec]:
    return {
        "logistic" if training.kind.width == 2 else "multinomial": Ridged(),
        # Log loss punishes the overconfidence that small leaves and long runs bring.
        "lightgbm": _lightgbm(len(training), lambda_l2=3, feature_fraction_bynode=0.5),
    }


def _lightgbm(rows: int, **parameters: Any) -> LightGBM:
    rounds = int(min(max(8 * rows**0.5, 50), 100 if rows < 20_000 else 300))
    return LightGBM(nrounds=rounds, **tree_sizes(rows, most_leaves=63), **parameters)


def _forests(training: Training, effort: Effort) -> dict[str, Spec]:
    rows, variables = len(training), len(training.frame.design.features)
    forest = Ranger(
        num_trees=(300 if rows < 2000 else 100) * (3 if effort == "thorough" else 1),
        sample_fraction=_MOST_ROWS_PER_TREE / rows if rows > _MOST_ROWS_PER_TREE else None,
    )
    # Random cuts smooth the forest, so it can afford to try nearly every variable.
    extra = forest.replace(
        splitrule="extratrees",
        mtry=min(round(0.9 * variables), _MOST_VARIABLES_PER_SPLIT),
        min_node_size=3,
        respect_unordered_factors="ignore",
        na_action="omit",
    )
    return {"ranger": forest, "extra_trees": extra}


def _smooth_and_boosted(rows: int, effort: Effort) -> dict[str, Spec]:
    steps, rate = usual_steps(rows), usual_rate(rows)
    sized: dict[str, tuple[Spec, ...]] = {
        "quick": (
            Kernel(centres=500),
            Deep(steps=steps // 4),
            Boosting(learning_rate=2.5 * rate, nrounds=150),
        ),
        "normal": (Kernel(), Deep(), Boosting()),
        "thorough": (
            Kernel(centres=4000),
            Deep(steps=steps * 3 // 2, units=usual_units(rows) * 3 // 2),
            Boosting(learning_rate=rate / 2, nrounds=1500),
        ),
    }
    return {spec.name: spec for spec in (Additive(), Neural(), *sized[effort])}


def _suits_lm(training: Training) -> bool:
    """Whether every factor has contrasts, and the model matrix is of a modest size."""
    design = training.frame.design
    if any(len(each.levels) < 2 for each in design.variables if each.levels is not None):
        return False
    widths = [len(each.levels or each.suffixes) or 1 for each in design.variables]
    columns = sum(math.prod(widths[i] for i in term.variables) for term in design.terms)
    return columns <= _MOST_COLUMNS_FOR_LM and columns * len(training) <= _MOST_CELLS_FOR_LM
