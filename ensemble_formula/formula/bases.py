"""Functions that learn a basis from the training data: scaling, polynomials and splines."""

from __future__ import annotations

from collections.abc import Callable

from ensemble_formula.formula.vectors import Vector

FUNCTIONS: dict[str, Callable[..., Vector]] = {}
