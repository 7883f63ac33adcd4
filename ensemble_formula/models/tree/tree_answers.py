"""What a tree's nodes predict and how far they miss, for each kind of response."""

from typing import Any

import numpy as np

from ...arrays import Floats
from ...core.response import Classes, Numbers, Response
from ...render.number_format import format_number, format_numbers
from .tree_rules import Contents


class NodeMeans:
    """For numbers. A node's loss is its sum of squared errors."""

    heading = "deviance, yval"

    def __init__(self, kind: Numbers, contents: Contents) -> None:
        self.values, self.losses = contents.value[:, 0], contents.squares

    def listed(self, count: int, digits: int, scipen: int) -> list[str]:
        return format_numbers(self.values[:count], digits, scipen)

    def drawn(self, node: int) -> str:
        return format_number(self.values[node], 4, scipen=4)

    def columns(self) -> dict[str, Any]:
        return {"deviance": self.losses, "estimate": self.values}

    def statistics(self, loss: float) -> dict[str, float]:
        return {"deviance": loss, "r_squared": 1 - loss / (self.losses[0] or np.nan)}


class NodeShares:
    """For classes. A node's loss is the weight of the rows that it misclassifies."""

    heading = "loss, yval, (yprob)"

    def __init__(self, kind: Classes, contents: Contents) -> None:
        self._kind, self._total, self.values = kind, contents.weight[0], contents.value
        # Rounding keeps the count of whole rows whole.
        losses = contents.weight * (1 - self.values.max(axis=1))
        self.losses: Floats = np.where(
            np.isclose(losses, losses.round(), 1e-10, 0), losses.round(), losses
        )

    def listed(self, count: int, digits: int, scipen: int) -> list[str]:
        shares = np.reshape(
            format_numbers(self.values[:count].ravel(), digits, scipen), (count, -1)
        )
        return [f"{self._level(node)} ({' '.join(row)})" for node, row in enumerate(shares)]

    def drawn(self, node: int) -> str:
        return f"{self._level(node)} ({self.values[node].max():.0%})"

    def columns(self) -> dict[str, Any]:
        shares = {f"prob_{each}": self.values[:, i] for i, each in enumerate(self._kind.classes)}
        return {"loss": self.losses, "estimate": self._kind.present(self.values, "class")} | shares

    def statistics(self, loss: float) -> dict[str, float]:
        return {"training_error": loss / self._total}

    def _level(self, node: int) -> str:
        return self._kind.levels[self.values[node].argmax()]


def node_answers(kind: Response, contents: Contents) -> NodeMeans | NodeShares:
    by_kind: dict[type[Response], Any] = {Numbers: NodeMeans, Classes: NodeShares}
    return kind.pick(by_kind, "tree")(kind, contents)
