"""Simulated tables for the tests of trees."""

import numpy as np
import pandas as pd

import ensemble_formula as ef


class PlainTree(ef.Tree):
    """The same tree, which ensembles treat as they treat any other learner."""


def mixed_table(n=150, seed=0):
    """Responses `y`, `two` and `three`; numbers `a`, `b`, `c` and `gappy`; a factor `g`."""
    draw = np.random.default_rng(seed)
    # Whole multiples of a power of two survive scikit-learn's single precision.
    a, b, c, gappy = draw.integers(-4000, 4000, (4, n)) / 2048
    g = draw.choice(list("pqrst"), n)
    y = a + b**2 + 2 * np.isin(g, ["q", "s"]) + gappy + draw.normal(size=n)
    return pd.DataFrame(
        {
            "y": y,
            "two": np.where(y > 2, "yes", "no"),
            "three": np.array(list("LMH"))[np.digitize(y, [1, 3])],
            "a": a,
            "b": b,
            "c": c,
            "gappy": np.where(draw.random(n) < 0.2, np.nan, gappy),
            "g": g,
            "w": draw.integers(0, 4, n) * 0.7,
        }
    )


def numbers(fit, data=None, **options):
    return fit.predict(data, type="prob" if fit.classes else None, **options).to_numpy()
