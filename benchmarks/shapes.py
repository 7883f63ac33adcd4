"""Tables that several cases use."""

import ensemble_formula as ef

from .harness import Tables


def flights(scale: float = 1.0) -> Tables:
    """The three parts of the flights analysis; `train` has 170,707 rows at full size."""
    parts = ef.split(ef.datasets.flights(), [0.6, 0.2, 0.2], seed=123)
    return {
        name: part.head(round(len(part) * scale))
        for name, part in zip(("train", "valid", "test"), parts, strict=True)
    }


def some_flights(scale: float, rows: int) -> Tables:
    return {"train": flights()["train"].sample(max(round(rows * scale), 50), random_state=1)}
