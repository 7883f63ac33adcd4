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
