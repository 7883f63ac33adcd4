"""Predictions from a solution, which never build the whole model matrix."""

from collections.abc import Iterator

import numpy as np

from ...arrays import Floats
from ...core.inference.delta_method import DeltaMethod
from ...core.response import Classes, Numbers, Response
from ...engines.linear.least_squares import Solution
from ...errors import warn
from ...formula import Design, Frame
from ...formula.coding import CodedTerm, code_terms

_BLOCK_CELLS = 2**22  # of the model matrix, where new rows need one


class LinearPredictor:
    """Each term's coefficients as a table by level, so that a factor costs one look-up a row."""

    def __init__(self, design: Design, coefficients: Floats) -> None:
        known = np.where(np.isnan(coefficients), 0.0, coefficients)
        self.intercept = known[0] if design.intercept else 0.0
        self.terms = []
        start = int(design.intercept)
        for term in code_terms(design.variables, design.terms, intercept=design.intercept):
            self.terms.append(_TermTable(design, term, known[start : start + len(term.names)]))
            start += len(term.names)

    def __call__(self, frame: Frame) -> Floats:
        """(n,): for complete rows, with any offset."""
        total = np.full(len(frame), self.intercept)
        with np.errstate(all="ignore"):
            for term in self.terms:
                total += term.contribution(frame)
        if not np.isfinite(total).all():
            frame.matrix()  # refuses an infinite predictor, by name
        return total if frame.offset is None else total + frame.offset


class _TermTable:
    def __init__(self, design: Design, term: CodedTerm, coefficients: Floats) -> None:
        variables = {i: design.variables[i] for i in term.variables}
        self.factors = [i for i, variable in variables.items() if variable.levels]
        self.bases = [i for i, variable in variables.items() if variable.suffixes]
        self.scalars = [i for i in variables if i not in self.factors + self.bases]
        codings = {i: c.matrix(len(variables[i].levels or ())) for i, c in term.contrasts.items()}
        axes = [i for i in variables if i not in self.scalars]
        widths = [
            codings[i].shape[1]
            if i in codings
            else len(variables[i].levels or variables[i].suffixes)
            for i in axes
        ]
        # In a term's columns the first variable varies fastest.
        table = coefficients.reshape(widths, order="F")
        for i, coding in codings.items():
            axis = axes.index(i)
            table = np.moveaxis(np.tensordot(coding, table, (1, axis)), 0, axis)
        # Shape: (levels of each factor..., columns of each basis...).
        self.table = table.transpose([axes.index(i) for i in self.factors + self.bases])

    def contribution(self, frame: Frame) -> Floats:
        values = frame.values
        part = self.table[tuple([values[i] for i in self.factors])]
        if self.bases and not self.factors:
            part = np.broadcast_to(part, (len(frame), *part.shape))
        for i in reversed(self.bases):
            part = np.einsum("n...k,nk->n...", part, values[i])
        for i in self.scalars:
            part = part * values[i]
        return part


def as_estimates(kind: Response, means: Floats) -> Floats:
    return kind.pick({Numbers: lambda mu: mu, Classes: _probabilities}, "A linear model")(means)


def prediction_errors(delta: DeltaMethod, frame: Frame) -> Floats:
    """(n,): the standard errors of the linear predictor."""
    return np.concatenate([delta.errors(x) for x in _matrix_blocks(frame)])


def warn_if_undetermined(solution: Solution, frame: Frame) -> None:
    """Warn of rows whose prediction depends on which columns are called aliased."""
    if solution.rank < len(solution.coefficients):
        known = np.concatenate([solution.estimable(x) for x in _matrix_blocks(frame)])
        if len(unknown := np.unique(frame.rows[~known])):
            aliased = np.array(frame.design.column_names)[~solution.kept][:3]
            warn(
                f"The training data do not determine {len(unknown)} of these predictions, "
                f"first for row {frame.table.index[unknown[0]]}. They take the aliased "
                f"coefficients ({', '.join(aliased)}) as 0; drop the terms that hold them."
            )


def _probabilities(mu: Floats) -> Floats:
    mu = np.clip(mu, 0, 1)  # the log and identity links can leave the range on new rows
    return np.column_stack([1 - mu, mu])


def _matrix_blocks(frame: Frame) -> Iterator[Floats]:
    size = max(1, _BLOCK_CELLS // max(1, len(frame.design.column_names)))
    for start in range(0, max(1, len(frame)), size):
        rows = np.arange(start, min(start + size, len(frame)))
        yield (frame if len(rows) == len(frame) else frame.take(rows)).matrix()
