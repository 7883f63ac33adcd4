"""The ways in which a model's estimate can be a sum, which `shap_values` takes apart exactly."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from ..arrays import Floats
from ..formula import Frame

if TYPE_CHECKING:
    from ..engines.forest import Forest


class TreeSum(NamedTuple):
    """Trees, with a weight each. `inputs` gives each forest with its matrix for some rows."""

    inputs: Callable[[Frame], Iterable[tuple[Forest, Floats]]]
    weights: Floats


class TermSum(NamedTuple):
    """The model matrix times `coefficients` (NaN if aliased), plus the offset.

    That is the estimate itself where the link is the identity.
    """

    coefficients: Floats
    identity_link: bool


class Addend(NamedTuple):
    """A member of a `MemberSum`: a Fit, or a function that gives a table's estimates."""

    weight: float
    model: Any


class MemberSum(NamedTuple):
    """Other models' estimates, with a weight each."""

    addends: Sequence[Addend]


Sum: TypeAlias = TreeSum | TermSum | MemberSum
