"""The plain records that a Design is made of."""

from __future__ import annotations

from dataclasses import dataclass

from .values.contrasts import Contrast
from .values.vectors import Level


@dataclass(frozen=True)
class Variable:
    """One column of R's model frame: a table's column, or an expression such as `log(x)`."""

    label: str  # as R writes it
    column: str | None = None  # the table's column, if the variable is nothing more
    source: str | None = None  # otherwise its text, with every digit of its numbers
    levels: tuple[str, ...] | None = None
    level_values: tuple[Level, ...] | None = None  # the levels as the user had them
    ordered: bool = False
    suffixes: tuple[str, ...] = ()  # the column names of a two-dimensional value
    contrast: Contrast | None = None  # if not R's default

    @property
    def name(self) -> str:
        """The label, without back-ticks around a plain column."""
        return self.label if self.column is None else self.column


@dataclass(frozen=True)
class Term:
    """A main effect or an interaction, with the positions of its variables in the Design."""

    label: str
    variables: tuple[int, ...]


@dataclass(frozen=True)
class Feature:
    """One column of the matrix that trees are grown on, and the position of its term."""

    name: str
    levels: tuple[str, ...] | None = None
    ordered: bool = False
    term: int = 0
