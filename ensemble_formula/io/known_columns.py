"""The columns that a fitted model reads, with the types that they had in training."""

from collections.abc import Iterator
from dataclasses import replace

from ..core.fit import Fit
from ..errors import EnsembleFormulaError
from ..formula import Column, Variable


def known_columns(fit: Fit, *, response: bool = False) -> dict[str, Column]:
    """For an ensemble, those of all its members. Text has `levels` where the model has them."""
    if not isinstance(fit, Fit):
        raise EnsembleFormulaError(f"like must be a fitted model, not a {type(fit).__name__}.")
    columns = fit.design.columns | (fit.design.response_columns if response else {})
    levels: dict[str | None, dict[str, None]] = {}
    for variable in _variables(fit):
        levels.setdefault(variable.column, {}).update(dict.fromkeys(variable.levels or ()))
    return {
        name: replace(column, levels=tuple(levels.get(name, ())))
        if column.kind == "text" and column.levels is None
        else column
        for name, column in columns.items()
    }


def _variables(fit: Fit) -> Iterator[Variable]:
    yield from (fit.response, *fit.design.variables)
    for member in fit.members.values():
        yield from _variables(member)
