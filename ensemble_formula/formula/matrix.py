"""Has patsy build the model matrix from our own coding. patsy never sees the formula's text."""

from __future__ import annotations

import math
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
import patsy

from ..arrays import Floats
from .coding import CodedTerm
from .functions.factors import cell_codes
from .values.vectors import Array
from .variables import Variable

# patsy fills a row-major matrix a column at a time, which is quick only while it fits in cache.
BLOCK_ROWS = 4096
_BLOCK_CELLS = 2**16
_MOST_KEPT_CELLS = 2**22
_WIDE_TERM = 8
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


class _Part:
    """Neighbouring terms, whose columns patsy builds in one call."""

    def __init__(self, terms: Sequence[CodedTerm], lookups: Sequence[_Lookup]) -> None:
        codings, infos = OrderedDict(), {}
        for term in terms:
            factors = [lookups[i] for i in term.variables]
            matrices = {}
            for factor in factors:
                infos[factor] = factor.info
                if factor.size:
                    contrast = term.contrasts.get(factor.position)
                    coding = contrast.matrix(factor.size) if contrast else np.eye(factor.size)
                    matrices[factor] = patsy.ContrastMatrix(coding, [""] * coding.shape[1])
            codings[patsy.Term(factors)] = [patsy.SubtermInfo(factors, matrices, len(term.names))]
        self.width = sum(len(term.names) for term in terms)
        self.variables = [factor.position for factor in infos]
        self.sizes = [factor.size for factor in infos]
        alone = sum(bool(term.variables) for term in terms) == 1
        self.by_cell = alone and 0 < math.prod(self.sizes) * self.width <= _MOST_KEPT_CELLS
        # patsy refuses the repeated names that R allows, so it gets positional ones.
        self.info = patsy.DesignInfo([f"c{i}" for i in range(self.width)], infos, codings)

    def fill(self, columns: Floats, values: Sequence[Array]) -> None:
        if not self.variables:
            columns[:] = 1
        elif self.by_cell:
            self._fill_by_cell(columns, values)
        else:
            step = max(BLOCK_ROWS, _BLOCK_CELLS // self.width)
            for start in range(0, len(columns), step):
                block = [values[i][start : start + step] for i in self.variables]
                columns[start : start + step] = self._build(block)

    def _fill_by_cell(self, columns: Floats, values: Sequence[Array]) -> None:
        cells = cell_codes([values[i] for i in self.variables], self.sizes)
        if cells.min() < 0:
            raise ValueError("A model matrix needs complete rows.")
        if len(columns) <= BLOCK_ROWS:
            columns[:] = self._distinct_rows[cells]
            return
        for source, column in zip(self._distinct_rows.T, columns.T, strict=True):
            np.take(source, cells, out=column, mode="wrap")  # the default mode would buffer

    @cached_property
    def _distinct_rows(self) -> Floats:
        """Factors alone give one row for each combination of levels, so each is built once."""
        cells = np.arange(math.prod(self.sizes))
        return self._build(np.unravel_index(cells, self.sizes, order="F"))

    def _build(self, arrays: Sequence[Array]) -> Floats:
        data = dict(zip(self.variables, arrays, strict=True))
        return np.asarray(patsy.build_design_matrices([self.info], data, _NO_MISSING_CHECK)[0])


class MatrixBuilder:
    """Builds the model matrix of one design, for any complete rows."""

    def __init__(
        self, variables: Sequence[Variable], terms: Sequence[CodedTerm], *, intercept: bool
    ) -> None:
        self.lookups = [_Lookup(position, variable) for position, variable in enumerate(variables)]
        self.terms = [_INTERCEPT] * intercept + list(terms)

    def build(self, values: Sequence[Array], rows: int) -> Floats:
        parts = self._few_parts if rows <= BLOCK_ROWS else self._part_per_term
        matrix = np.empty((rows, sum(part.width for part in parts)), order="F")
        start = 0
        for part in parts:
            part.fill(matrix[:, start : start + part.width], values)
            start += part.width
        return matrix

    @cached_property
    def _part_per_term(self) -> list[_Part]:
        return [_Part([term], self.lookups) for term in self.terms]

    @cached_property
    def _few_parts(self) -> list[_Part]:
        """On few rows the cost is in the calls, so only wide terms stand alone."""
        runs = groupby(self.terms, lambda term: len(term.names) >= _WIDE_TERM and id(term))
        return [_Part(list(terms), self.lookups) for _, terms in runs]
