"""The model matrix times the coefficients, without building the matrix."""

import numpy as np

from ...arrays import Floats
from ...formula import Design, Frame
from ...formula.coding import CodedTerm, code_terms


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
