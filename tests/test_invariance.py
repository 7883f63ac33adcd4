"""Changes to a table that must not change a model.

A model that draws rows or variables by position is another draw after they move. Its predictions
may then differ by no more than they do from seed to seed.
"""

from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ensemble_formula as ef
from tests.every_model import SPECS, example_table

TABLE, NEW = example_table(), example_table(60, seed=2)
WEIGHTS = np.random.default_rng(3).uniform(0.5, 2, len(TABLE))
SEEDS = (7, 8, 9)
every_spec = pytest.mark.parametrize("name", SPECS)


def predictions(name, table=TABLE, new=NEW, seed=7, **options):
    response, make = SPECS[name]
    others = {"y", "two", "three"} - {response}
    ef.set_seed(seed)
    fit = make(f"{response} ~ .", **options).fit(table.drop(columns=list(others)))
    return pd.DataFrame(fit.predict(new, type=None if fit.classes is None else "prob")).to_numpy()


@cache
def usual(name, seed=7, weighted=False):
    return predictions(name, seed=seed, weights=WEIGHTS if weighted else None)


def distance(left, right):
    return np.sqrt(np.mean((left - right) ** 2))


def assert_same(found, name, weighted=False):
    # The networks work in single precision.
    tolerance = 1e-3 if name in ("default ensemble", "ensemble classes") else 1e-6
    assert_allclose(found, usual(name, weighted=weighted), rtol=tolerance, atol=tolerance)


def assert_another_draw(name, table, weights=None):
    """Means over three seeds, which show a steady shift better than single draws do."""
    found = [predictions(name, table, seed=seed, weights=weights) for seed in SEEDS]
    expected = [usual(name, seed, weights is not None) for seed in SEEDS]
    between_seeds = max(distance(*pair) for pair in combinations(expected, 2))
    gap = distance(np.mean(found, axis=0), np.mean(expected, axis=0))
    assert gap <= 2 * between_seeds / np.sqrt(len(SEEDS)) + 1e-6


@every_spec
@pytest.mark.parametrize("order", ["shuffled", "by response", "by factor"])
def test_the_order_of_rows(name, order):
    table = {
        "shuffled": TABLE.sample(frac=1, random_state=1),
        "by response": TABLE.sort_values(SPECS[name][0]),
        "by factor": TABLE.sort_values(["g", "x"]),
    }[order]
    assert_another_draw(name, table)


@every_spec
def test_the_order_of_columns(name):
    assert_another_draw(name, TABLE.iloc[:, ::-1])


@every_spec
def test_the_names_of_columns(name):
    names = {"x": "weights", "z": 'a "b": [c], 1%', "g": "größe"}
    assert_same(predictions(name, TABLE.rename(columns=names), NEW.rename(columns=names)), name)


# Powers of two leave every digit as it was, and so every tie between splits.
@pytest.mark.parametrize("name", [name for name in SPECS if not name.startswith("sklearn")])
@pytest.mark.parametrize("factor", [2.0**-30, 2.0**40])
def test_the_unit_of_a_predictor(name, factor):
    """scikit-learn's penalised models are left out: they depend on the unit by definition."""
    table, new = (each.assign(x=each.x * factor) for each in (TABLE, NEW))
    assert_same(predictions(name, table, new), name)


@pytest.mark.parametrize("name", [name for name in SPECS if SPECS[name][0] == "y"])
@pytest.mark.parametrize("factor", [2.0**-40, 2.0**60])
def test_the_unit_of_the_response(name, factor):
    assert_same(predictions(name, TABLE.assign(y=TABLE.y * factor)) / factor, name)


@pytest.mark.filterwarnings("ignore::ensemble_formula.EnsembleFormulaWarning")
@pytest.mark.parametrize("name", [name for name in SPECS if not name.startswith("sklearn")])
@pytest.mark.parametrize("factor", [2.0**-24, 2.0**24])
def test_the_unit_of_the_weights(name, factor):
    """scikit-learn's penalties are set against the sum of the weights, by definition."""
    assert_same(predictions(name, weights=WEIGHTS * factor), name, weighted=True)


@pytest.mark.filterwarnings("ignore::ensemble_formula.EnsembleFormulaWarning")
@every_spec
def test_rows_of_weight_zero(name):
    idle = example_table(40, seed=4).assign(x=-9999.0, z=1e6, y=1e9)
    table, weights = pd.concat([idle, TABLE]), np.concatenate([np.zeros(len(idle)), WEIGHTS])
    assert_another_draw(name, table, weights)
