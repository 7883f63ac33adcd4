"""Rows of weight 0 count in no figure."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ensemble_formula as ef
from tests.every_model import SPECS, example_table

TABLE = example_table().assign(w=1.0)
IDLE = example_table(40, seed=4).assign(x=-9999.0, y=1e12, w=0.0).rename("idle {}".format)
NAMES = [name for name in SPECS if name.startswith(("tree", "bagg", "adaboost", "lightgbm"))]


@pytest.mark.parametrize("name", NAMES)
def test_figures_are_those_without_the_rows(name):
    response, make = SPECS[name]
    fits = []
    for table in pd.concat([IDLE, TABLE]), TABLE:
        ef.set_seed(1)
        fits.append(make(f"{response} ~ x + z + g", weights="w").fit(table))
    figures = [
        lambda fit: fit.estimates(TABLE),
        lambda fit: fit.tidy().select_dtypes("number").astype(float),
        lambda fit: fit.glance().select_dtypes("number").drop(columns="nobs"),
        lambda fit: ef.partial_dependence(fit, "x", grid_resolution=4),
    ]
    for figure in figures + [lambda fit: fit.errors()] * hasattr(fits[0], "errors"):
        assert_allclose(*map(figure, fits), atol=1e-9)


def test_a_forests_grid_leaves_them_out():
    fit = ef.ranger("y ~ x", pd.concat([IDLE, TABLE]), weights="w", num_trees=5)
    assert ef.partial_dependence(fit, "x").x.min() == TABLE.x.min()
