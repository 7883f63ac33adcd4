"""The variables that tree models split on. A factor is one of them, not a set of indicators."""

from ..errors import EnsembleFormulaError
from ..formula import Design


def feature_names(design: Design) -> list[str]:
    """The variables that trees split on, of which there must be some."""
    if not design.features:
        raise EnsembleFormulaError(f"{design.formula} has no variable to split on. Add one.")
    return [feature.name for feature in design.features]


def unordered_factors(design: Design) -> dict[int, int]:
    """By column of the features, the number of levels."""
    features = enumerate(design.features)
    return {
        i: len(each.levels) for i, each in features if each.levels is not None and not each.ordered
    }
