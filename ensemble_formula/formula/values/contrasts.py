"""How the levels of a factor become columns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...errors import EnsembleFormulaError, did_you_mean

MAX_POLYNOMIAL_LEVELS = 95  # R's own limit
_KINDS = ("treatment", "sum", "helmert", "poly", "SAS")
_SPELLINGS = {kind.lower(): kind for kind in _KINDS} | {"polynomial": "poly"}


@dataclass(frozen=True, eq=False)
class Contrast:
    """A named coding, or the user's own matrix (kind "custom") with a row per level."""

    kind: str
    base: int = 0  # the reference level of treatment coding
    numbered: bool = False  # treatment columns carry the level's position, not its name
    custom: NDArray[np.float64] | None = None
    names: tuple[str, ...] = ()

    def suffixes(self, levels: tuple[str, ...]) -> tuple[str, ...]:
        """What R appends to the variable's label for each column."""
        if self.kind == "custom":
            return self.names
        if self.kind in ("treatment", "SAS"):
            base = self._reference(len(levels))
            names = tuple(map(str, range(1, len(levels) + 1))) if self.numbered else levels
            return names[:base] + names[base + 1 :]
        degrees = range(1, len(levels))
        if self.kind == "poly":
            return tuple("." + "LQC"[d - 1] if d <= 3 else f"^{d}" for d in degrees)
        return tuple(map(str, degrees))

    def matrix(self, size: int) -> NDArray[np.float64]:
        """The coding of `size` levels: a row per level."""
        if self.custom is not None:
            return self.custom
        if self.kind == "poly":
            return _orthogonal_polynomials(size)
        coding = np.eye(size, size - 1)
        if self.kind == "sum":
            coding[-1] = -1
        elif self.kind == "helmert":
            coding = np.triu(np.full((size, size - 1), -1.0))
            np.fill_diagonal(coding[1:], np.arange(1, size))
        else:
            base = self._reference(size)
            coding[base:, base:] = np.eye(size - base, size - base - 1, -1)
        return coding

    def _reference(self, size: int) -> int:
        return size - 1 if self.kind == "SAS" else self.base


TREATMENT = Contrast("treatment")
POLYNOMIAL = Contrast("poly")


def _orthogonal_polynomials(size: int) -> NDArray[np.float64]:
    scores = np.arange(size) - (size - 1) / 2
    basis = np.full((size, size), size**-0.5)
    for degree in range(1, size):
        column, lower = scores * basis[:, degree - 1], basis[:, :degree]
        for _ in range(2):  # the second pass removes what rounding left
            column = column - lower @ (lower.T @ column)
        basis[:, degree] = column / np.linalg.norm(column)
    # Odd degrees are odd functions and even ones even, which makes the middle zeros exact.
    basis = (basis + basis[::-1] * (-1) ** np.arange(size)) / 2
    return basis[:, 1:]


def named_contrast(name: str) -> Contrast:
    """The coding that R's, patsy's or the plain name stands for."""
    kind = _SPELLINGS.get(name.lower().removeprefix("contr.").removeprefix("contr_"))
    if kind is None:
        raise EnsembleFormulaError(
            f"Unknown contrast {name!r}.{did_you_mean(name, _KINDS)} "
            f"Choose from {', '.join(_KINDS)}."
        )
    return Contrast(kind)


def chosen_contrast(choice: Any, label: str, levels: tuple[str, ...]) -> Contrast:
    """Read one entry of `contrasts=`: a name, or a matrix with a row per level."""
    if isinstance(choice, str):
        return named_contrast(choice)
    problem = EnsembleFormulaError(
        f"The contrast for {label} must be a name such as 'sum', or a matrix of finite numbers "
        f"with a row for each of its {len(levels)} levels and fewer columns than rows."
    )
    if isinstance(choice, pd.DataFrame) and not isinstance(choice.index, pd.RangeIndex):
        choice = choice.rename(index=str)
        if sorted(choice.index) != sorted(levels):
            raise problem
        choice = choice.loc[list(levels)]
    try:
        matrix = np.array(choice, dtype=np.float64, ndmin=1)
    except (TypeError, ValueError):
        raise problem from None
    lone = matrix.ndim == 1
    matrix = matrix[:, None] if lone else matrix
    if matrix.ndim != 2 or not 0 < matrix.shape[1] < len(matrix) == len(levels):
        raise problem
    if not np.isfinite(matrix).all():
        raise problem
    if lone:  # R completes a vector, but not a matrix, with columns orthogonal to it
        spanned = np.column_stack([np.ones(len(levels)), matrix])
        if np.linalg.matrix_rank(spanned) < 2:
            raise EnsembleFormulaError(f"The contrast for {label} is the same for every level.")
        matrix = np.hstack([matrix, np.linalg.qr(spanned, mode="complete")[0][:, 2:]])
    if isinstance(choice, pd.DataFrame) and not isinstance(choice.columns, pd.RangeIndex):
        names = tuple(map(str, choice.columns))
    else:
        names = tuple(map(str, range(1, matrix.shape[1] + 1)))
    return Contrast("custom", custom=matrix, names=names)
