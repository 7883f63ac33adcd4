"""Members that use the ensemble's folds themselves."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ensemble_formula as ef
from ensemble_formula.core.folds import Folds
from ensemble_formula.formula import Feature
from ensemble_formula.models.boosting.constructed import encode

SPECS = [ef.Kernel(centres=300), ef.Deep(steps=400), ef.Boosting(nrounds=150)]
every_spec = pytest.mark.parametrize("spec", SPECS, ids=lambda spec: spec.name)


def table(rows, columns=3, seed=0):
    draw = np.random.default_rng(seed)
    x = pd.DataFrame(draw.normal(size=(rows, columns))).add_prefix("x")
    return x.assign(y=draw.normal(size=rows))


def cross_fit(spec, data, forward=False, **options):
    spec = spec.replace(formula="y ~ .", seed=1)
    numbers = np.arange(len(data)) * 5 // len(data) + (not forward)
    return spec.cross_fit(spec.prepare(data), Folds(numbers, "", forward=forward), **options)


@every_spec
@pytest.mark.parametrize(("rows", "columns"), [(60, 40), (700, 10)])
def test_noise_is_not_predicted_on_held_out_rows(spec, rows, columns):
    tables = [table(rows, columns, seed) for seed in range(3)]
    fits = [ef.ensemble("y ~ .", each, [spec], folds=3, seed=1) for each in tables]
    held_out = pd.concat([fit.held_out.iloc[:, 0] for fit in fits])
    actual = pd.concat([each.y for each in tables])
    assert np.mean((actual - held_out) ** 2) > 0.99 * actual.var(ddof=0)


@every_spec
def test_the_held_out_error_is_that_of_new_rows(spec):
    data = table(4000).eval("y = sin(2 * x0) + x1 * x2 + 0.5 * y")
    fit, held_out = cross_fit(spec, data[:1000])
    stated, found = np.std(held_out - data.y[:1000]), np.std(fit.predict(data) - data.y)
    assert np.std((fit.predict(data) - data.y)[1000:]) == pytest.approx(stated, rel=0.1)
    assert found < 0.65


@every_spec
def test_threads_change_nothing(spec):
    data = table(300).eval("y = x0 * x1 + y")
    (one, held_one), (three, held_three) = (cross_fit(spec, data, threads=n) for n in (1, 3))
    assert np.array_equal(held_one, held_three)
    assert one.predict(data).equals(three.predict(data))


@pytest.mark.parametrize("spec", SPECS[1:], ids=lambda spec: spec.name)
def test_forward_in_time_the_fit_knows_the_latest_rows(spec):
    data = table(500).assign(x0=np.arange(500)).eval("y = x0 / 10 + y")
    fit, held_out = cross_fit(spec, data, forward=True)
    assert np.isnan(held_out[:100]).all()
    assert np.abs(fit.predict(data) - data.y)[400:].mean() < 2


def test_a_member_gives_up_beside_a_rival_that_it_cannot_help():
    data = table(600).eval("y = sin(3 * x0) * x1")
    alone = cross_fit(SPECS[2], data)[0]
    assert cross_fit(SPECS[2], data, rival=data.y.to_numpy())[0].steps < alone.steps / 2
    assert cross_fit(SPECS[2], data, rival=np.zeros(600))[0].steps == alone.steps


def test_boosting_builds_the_difference_that_trees_cannot():
    data = table(2000).eval("x1 = 5 * x0 + x1 / 10").eval("y = 10 * (x1 - 5 * x0) + y / 10")
    fit = cross_fit(SPECS[2], data[:1000])[0]
    assert np.std((fit.predict(data) - data.y)[1000:]) < 0.2
    assert {"x0", "x1"} <= set(fit.tidy().term[0].split())


def test_a_row_is_encoded_by_the_other_folds_alone():
    draw, levels = np.random.default_rng(0), tuple("abcdefghij")
    x, y, weights = draw.integers(10, size=(80, 1)) * 1.0, draw.normal(size=80), draw.random(80)
    folds = np.arange(80) % 4
    _, (found,) = encode(x, y[:, None], weights, folds, [Feature("g", levels)])
    others = (x == x.T) & (folds[:, None] != folds)
    direct = others @ (weights * (y - np.average(y, weights=weights))) / (others @ weights + 10)
    assert_allclose(found[:, 0], direct)
