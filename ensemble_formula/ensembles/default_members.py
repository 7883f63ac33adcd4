"""The members that `ensemble` uses when given none, sized to the table.

They were chosen on the development half of benchmarks/accuracy_tables.py.
"""

import math

from ..core.spec import Spec
from ..core.training import Training
from ..models.forest.ranger import Ranger
from ..models.lightgbm import LightGBM
from ..models.linear.lm import Lm
from ..models.smooth.smooth_members import Additive, LinearTrees, Neural, Ridged, tree_sizes

_MOST_COLUMNS_FOR_LM = 500
_MOST_CELLS_FOR_LM = 200_000_000
_MOST_ROWS_PER_TREE = 100_000


def default_members(training: Training) -> dict[str, Spec]:
    design, rows = training.frame.design, len(training)
    assert design.response is not None
    classes = design.response.levels
    members: dict[str, Spec] = {}
    if classes is not None:
        members["logistic" if len(classes) == 2 else "multinomial"] = Ridged()
    elif not _suits_lm(training):
        members["ridge"] = Ridged()
    else:
        members["lm"] = Lm()
    if not design.features:
        return members
    share = _MOST_ROWS_PER_TREE / rows
    members["ranger"] = Ranger(
        num_trees=300 if rows < 2000 else 100, sample_fraction=share if share < 1 else None
    )
    parameters = tree_sizes(rows, most_leaves=63)
    if classes is not None:
        # Log loss punishes the overconfidence that small leaves and long runs bring.
        parameters |= {"lambda_l2": 3, "feature_fraction_bynode": 0.5}
    members["lightgbm"] = LightGBM(nrounds=_rounds(rows), **parameters)
    members |= {"additive": Additive(), "neural": Neural()}
    return members if classes is not None else members | {"linear_trees": LinearTrees()}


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
