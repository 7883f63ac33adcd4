"""R's formula language: parsed, learned from a table, and replayed on new data."""

from ensemble_formula.formula.design import Design, Frame
from ensemble_formula.formula.expressions import evaluate, names_in
from ensemble_formula.formula.formula import Formula
from ensemble_formula.formula.learning import learn, model_matrix
from ensemble_formula.formula.syntax import quote
from ensemble_formula.formula.tables import Column, as_table
from ensemble_formula.formula.variables import Feature, Term, Variable

__all__ = [
    "Column",
    "Design",
    "Feature",
    "Formula",
    "Frame",
    "Term",
    "Variable",
    "as_table",
    "evaluate",
    "learn",
    "model_matrix",
    "names_in",
    "quote",
]
