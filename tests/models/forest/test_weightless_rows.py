"""A row of weight 0 is predicted out of bag, and counts in no figure."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ensemble_formula as ef

RANDOM = np.random.default_rng(1)
TABLE = pd.DataFrame(
    {"x": RANDOM.normal(size=90), "z": RANDOM.normal(size=90), "w": [1, 2, 0] * 30}
)
TABLE["y"] = 2 * TABLE.x + RANDOM.normal(size=90)
TABLE["up"] = np.where(TABLE.y > 0, "yes", "no")
IDLE = TABLE.w == 0
OPTIONS = {"weights": "w", "num_trees": 60, "seed": 1, "importance": "permutation"}


@pytest.mark.parametrize(
    ("response", "wild", "options"),
    [
        ("y", 1e9, {}),
        ("y", 1e9, {"scale_permutation_importance": True}),
        ("up", "no", {}),
        ("up", "no", {"probability": True}),
    ],
)
def test_their_values_change_no_figure(response, wild, options):
    changed = TABLE.assign(**{response: TABLE[response].mask(IDLE, wild)})
    plain, fit = (
        ef.ranger(f"{response} ~ x + z", each, **OPTIONS, **options) for each in (TABLE, changed)
    )
    assert str(fit.summary()) == str(plain.summary())
    assert_allclose(fit.importance(), plain.importance(), rtol=1e-12)
    assert fit.importance().x > 3 * abs(fit.importance().z)
    assert fit.predict()[IDLE].notna().all(axis=None)


def test_the_confusion_matrix_and_error_are_those_of_the_other_rows():
    fit = ef.ranger("up ~ x + z", TABLE, **OPTIONS)
    actual, predicted = TABLE.up[~IDLE], fit.predict()[~IDLE].astype(str)
    assert_array_equal(fit.confusion_matrix, pd.crosstab(actual, predicted))
    assert fit.prediction_error == (actual != predicted).mean()


def test_they_lend_no_values_to_a_shuffle():
    fits = [
        ef.ranger("y ~ x", TABLE.assign(x=TABLE.x.mask(IDLE, far)), **OPTIONS) for far in (-99, 99)
    ]
    assert_allclose(fits[0].importance(), fits[1].importance(), rtol=1e-12)


def with_factor():
    """The first rows have weight 0, so they would set the order in which classes appear."""
    random = np.random.default_rng(2)
    table = TABLE.assign(w=[0, 0, 1, 2, 1] * 18, g=random.choice(list("abcdef"), 90))
    return table.assign(
        far=1e9 + table.y.round(3), three=pd.cut(table.y, 3, labels=False).astype(str)
    )


def with_other_responses(table, response):
    idle = table.w == 0
    others = -7e9 * (table.g < "c") if response in ("y", "far") else table[response].iloc[::-1]
    return table.assign(**{response: table[response].mask(idle, others.to_numpy())})


@pytest.mark.parametrize("importance", ["none", "permutation"])
def test_their_responses_are_in_no_quantile_or_interval(importance):
    table = with_factor()
    options = OPTIONS | {"quantreg": True, "importance": importance}
    plain, fit = (
        ef.ranger("y ~ x + z", each, **options)
        for each in (table, with_other_responses(table, "y"))
    )
    counted = table.y[table.w > 0]
    for rows in table, None:
        ends = fit.predict(rows, type="quantiles", quantiles=[0, 1])
        assert ends.isin(counted.tolist()).all(axis=None)
        assert_array_equal(*(each.predict(rows, interval="prediction") for each in (plain, fit)))


@pytest.mark.parametrize("response", ["y", "far", "up", "three"])
@pytest.mark.parametrize(
    "spec",
    [
        ef.Ranger(num_trees=30, seed=1, respect_unordered_factors="order"),
        ef.Tree(),
        ef.Bagging(nbagg=8, seed=1),
    ],
    ids=lambda spec: spec.name,
)
def test_their_responses_order_no_levels_and_settle_no_ties(spec, response):
    table, spec = with_factor(), spec.replace(formula=f"{response} ~ g + z", weights="w")
    plain, fit = (spec.fit(each) for each in (table, with_other_responses(table, response)))
    kind = "prob" if fit.classes else "response"
    assert_array_equal(fit.predict(table, type=kind), plain.predict(table, type=kind))
