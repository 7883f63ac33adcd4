"""Has patsy build the model matrix from our own coding. patsy never sees the formula's text."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import patsy

from ensemble_formula.formula.coding import CodedTerm
from ensemble_formula.formula.variables import Variable
from ensemble_formula.formula.vectors import Array, Floats

_BLOCK_CELLS = 2**18
_FEWEST_BLOCK_ROWS = 2048


class _Lookup:
    """A patsy factor that takes its values from our model frame."""

    origin = None

    def __init__(self, position: int, variable: Variable) -> None:
        self.position = position
        levels = variable.levels
        self.dtype = None if levels is None else pd.CategoricalDtype(pd.RangeIndex(len(levels)))

    def name(self) -> str:
        return f"v{self.position}"

    def eval(self, state: object, data: Mapping[int, Array]) -> Any:
        values = data[self.position]
        if self.dtype is None:
            return values
        return pd.Categorical.from_codes(values, dtype=self.dtype, validate=False)


class MatrixBuilder:
    def __init__(
        self, variables: Sequence[Variable], terms: Sequence[CodedTerm], *, intercept: bool
    ) -> None:
        lookups = [_Lookup(position, variable) for position, variable in enumerate(variables)]
        codings = OrderedDict()
        if intercept:
            codings[patsy.Term([])] = [patsy.SubtermInfo([], {}, 1)]
        for term in terms:
            factors = [lookups[i] for i in term.variables]
            matrices = {}
            for i in term.variables:
                if (levels := variables[i].levels) is not None:
                    contrast = term.contrasts.get(i)
                    coding = contrast.matrix(len(levels)) if contrast else np.eye(len(levels))
                    matrices[lookups[i]] = patsy.ContrastMatrix(coding, [""] * coding.shape[1])
            codings[patsy.Term(factors)] = [patsy.SubtermInfo(factors, matrices, len(term.names))]
        infos = {
            lookup: patsy.FactorInfo(lookup, "numerical", {}, len(variable.suffixes) or 1)
            if variable.levels is None
            else patsy.FactorInfo(lookup, "categorical", {}, None, range(len(variable.levels)))
            for lookup, variable in zip(lookups, variables, strict=True)
        }
        self.width = intercept + sum(len(term.names) for term in terms)
        self.info = patsy.DesignInfo([f"c{i}" for i in range(self.width)], infos, codings)

    def build(self, values: Sequence[Array], rows: int) -> Floats:
        matrix = np.empty((rows, self.width), order="F")
        step = max(_FEWEST_BLOCK_ROWS, _BLOCK_CELLS // self.width)
        action = patsy.NAAction("raise", [])
        for start in range(0, rows, step):
            block = {i: array[start : start + step] for i, array in enumerate(values)}
            matrix[start : start + step] = patsy.build_design_matrices([self.info], block, action)[
                0
            ]
        return matrix
