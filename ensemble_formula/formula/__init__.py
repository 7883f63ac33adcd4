"""R's formula language: parsed, learned from a table, and replayed on new data."""

from .design import Design, Frame
from .expressions import evaluate, names_in
from .formula import Formula
from .identifiers import identifiers
from .imputation import impute, typical_values
from .learning import learn, model_matrix
from .syntax import quote
from .tables import Column, as_table
from .variables import Feature, Term, Variable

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
    "identifiers",
    "impute",
    "learn",
    "model_matrix",
    "names_in",
    "quote",
    "typical_values",
]
