"""The columns that a fitted model reads, with the types that they had in training."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..errors import EnsembleFormulaError
from ..formula import Column


def known_columns(fit: Any, *, response: bool = False) -> dict[str, Column]:
    """For an ensemble, those of all its members. Text has `levels` where the model has them."""
    from ..models.base import Fit

    if not isinstance(fit, Fit):
        raise EnsembleFormulaError(f"like must be a fitted model, not a {type(fit).__name__}.")
    design = fit.design
    known = design.columns | (design.response_columns if response else {})
    for variable in (*design.variables, fit.response):
        column = known.get(variable.column or "")
        if column and variable.column and column.kind == "text" and column.levels is None:
            known[variable.column] = replace(column, levels=variable.levels)
    members = getattr(fit, "members", None)
    for member in members.values() if isinstance(members, Mapping) else ():
        known = known_columns(member, response=response) | known
    return known
