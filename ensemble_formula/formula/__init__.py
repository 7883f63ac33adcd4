"""R's formula language: parsed, learned from a table, and replayed on new data."""

from .design import Design, Frame
from .functions.expressions import evaluate, names_in
from .identifiers import identifiers
from .imputation import impute, typical_values
from .language.formula import Formula
from .language.syntax import quote
from .learning import learn, model_matrix
from .values.table_reader import Column, as_table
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
