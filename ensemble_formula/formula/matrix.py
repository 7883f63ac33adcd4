"""Has patsy build the model matrix from our own coding. patsy never sees the formula's text."""

from __future__ import annotations

import math
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import patsy

from ensemble_formula.formula.coding import CodedTerm
from ensemble_formula.formula.factors import cell_codes
from ensemble_formula.formula.variables import Variable
from ensemble_formula.formula.vectors import Array, Floats

# patsy fills a row-major matrix a column at a time, which is quick only while it fits in cache.
BLOCK_ROWS = 4096
_BLOCK_CELLS = 2**16
_NO_MISSING_CHECK = patsy.NAAction("raise", [])
_INTERCEPT = CodedTerm((), {}, ["(Intercept)"])


class _Lookup:
    """A patsy factor that takes its values from our model frame."""

    origin = None

    def __init__(self, position: int, variable: Variable) -> None:
        self.position = position
        self.size = len(variable.levels or ())
        if self.size:
            self.dtype = pd.CategoricalDtype(pd.RangeIndex(self.size))
            self.info = patsy.FactorInfo(self, "categorical", {}, categories=range(self.size))
        else:
            self.info = patsy.FactorInfo(self, "numerical", {}, len(variable.suffixes) or 1)

    def name(self) -> str:
        return f"v{self.position}"

    def eval(self, state: object, data: Mapping[int, Array]) -> Any:
        values = data[self.position]
        if not self.size:
            return values
        return pd.Categorical.from_codes(values, dtype=self.dtype, validate=False)


class MatrixBuilder:
    """Builds the model matrix of one design, for any complete rows."""

    def __init__(
        self, variables: Sequence[Variable], terms: Sequence[CodedTerm], *, intercept: bool
    ) -> None:
        self.lookups = [_Lookup(position, variable) for position, variable in enumerate(variables)]
        self.terms = [_INTERCEPT] * intercept + list(terms)

    def build(self, values: Sequence[Array], rows: int) -> Floats:
        if rows <= BLOCK_ROWS:
            return np.asfortranarray(_build(self._whole, dict(enumerate(values))))
        matrix = np.empty((rows, sum(len(term.names) for term in self.terms)), order="F")
        start = 0
        for term in self.terms:
            self._fill(matrix[:, start : start + len(term.names)], term, values)
            start += len(term.names)
        return matrix

    def _fill(self, columns: Floats, term: CodedTerm, values: Sequence[Array]) -> None:
        """Write the columns of one term of a large matrix."""
        if not term.variables:
            columns[:] = 1
            return
        info = self._describe([term])
        sizes = [self.lookups[i].size for i in term.variables]
        few_cells = 0 < math.prod(sizes) <= len(columns) // 4
        if few_cells and all(values[i].min() >= 0 for i in term.variables):
            # A term of factors alone has one distinct row for each cell: build each once.
            grid = np.unravel_index(np.arange(math.prod(sizes)), sizes, order="F")
            distinct = _build(info, dict(zip(term.variables, grid, strict=True)))
            cells = cell_codes([values[i] for i in term.variables], sizes)
            for source, column in zip(distinct.T, columns.T, strict=True):
                np.take(source, cells, out=column, mode="wrap")  # the default mode would buffer
            return
        step = max(BLOCK_ROWS, _BLOCK_CELLS // len(term.names))
        for start in range(0, len(columns), step):
            block = {i: values[i][start : start + step] for i in term.variables}
            columns[start : start + step] = _build(info, block)

    @cached_property
    def _whole(self) -> patsy.DesignInfo:
        return self._describe(self.terms)

    def _describe(self, terms: Sequence[CodedTerm]) -> patsy.DesignInfo:
        codings, infos = OrderedDict(), {}
        for term in terms:
            factors = [self.lookups[i] for i in term.variables]
            matrices = {}
            for factor in factors:
                infos[factor] = factor.info
                if factor.size:
                    contrast = term.contrasts.get(factor.position)
                    coding = contrast.matrix(factor.size) if contrast else np.eye(factor.size)
                    matrices[factor] = patsy.ContrastMatrix(coding, [""] * coding.shape[1])
            codings[patsy.Term(factors)] = [patsy.SubtermInfo(factors, matrices, len(term.names))]
        # patsy refuses the repeated names that R allows, so it gets positional ones.
        names = [f"c{i}" for i in range(sum(len(term.names) for term in terms))]
        return patsy.DesignInfo(names, infos, codings)


def _build(info: patsy.DesignInfo, values: Mapping[int, Array]) -> Floats:
    return np.asarray(patsy.build_design_matrices([info], values, _NO_MISSING_CHECK)[0])
