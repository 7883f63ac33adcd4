"""Partial dependence and decision regions, against predictions made one value at a time."""

import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.inspection import partial_dependence

import ensemble_formula as ef
from tests.every_model import NAMES, example_table, fit_model
from tests.models.tree.tables import mixed_table
from tests.tables import load_table

TABLE = mixed_table()


@pytest.mark.parametrize("name", NAMES)
def test_it_is_the_mean_prediction_of_any_model(name):
    fit, table = fit_model(name, example_table()), example_table(30, seed=4)
    for variables in ["x"], ["g", "z"]:
        effect = ef.partial_dependence(fit, variables, table, grid_resolution=2)
        assert effect.columns.tolist() == [*variables, *(fit.classes or ["yhat"])]
        for _, row in effect.iterrows():
            expected = fit.estimates(table.assign(**row[variables])).mean(axis=0)
            assert_allclose(row.drop(variables).astype(float), expected)


def test_it_is_scikit_learns():
    fit = ef.Sklearn(GradientBoostingRegressor(n_estimators=20), "y ~ a + b").fit(TABLE)
    x = TABLE[["a", "b"]].to_numpy()
    peer = partial_dependence(fit.estimator, x, [0, 1], grid_resolution=5, method="brute")
    grid = dict(zip("ab", peer["grid_values"], strict=True))
    assert_allclose(ef.partial_dependence(fit, ["a", "b"], grid=grid).yhat, peer["average"].ravel())


def test_a_column_acts_through_all_its_terms_on_the_weighted_training_rows():
    fit = ef.lm("y ~ a * gappy + I(a^2)", TABLE, weights="w", subset="b > 0")
    used = TABLE[(TABLE.b > 0) & (TABLE.w > 0)].dropna()
    mean, (constant, a, gappy, square, both) = np.average(used.gappy, weights=used.w), fit.coef()
    effect = ef.partial_dependence(fit, "a")
    assert_allclose(
        effect.yhat, np.polyval([square, a + both * mean, constant + gappy * mean], effect.a)
    )
    assert effect.a.iloc[[0, -1]].tolist() == [used.a.min(), used.a.max()]
    assert len(effect) == 25
    assert effect.a.is_monotonic_increasing


def test_given_data_counts_where_it_can_be_predicted_however_long_it_is():
    fit, long = ef.lm("y ~ a + gappy", TABLE), mixed_table(40_000, seed=2)
    expected = [fit.predict(long.assign(a=value)).mean() for value in (0, 1, 2)]
    assert_allclose(ef.partial_dependence(fit, "a", long, grid=range(3)).yhat, expected)


@pytest.mark.parametrize(
    ("values", "term", "expected"),
    [
        (["c", "B", "a"], "`my x`", ["a", "B", "c"]),
        (pd.Categorical(list("abc"), list("cdba")), "`my x`", list("cba")),
        ([True, False, True], "`my x`", [False, True]),
        ([8, 4, 6], "factor(`my x`)", [4, 6, 8]),
        (pd.array([3, None, 1], "Int64"), "`my x`", [1, 3]),
        ([np.inf, 2, 1], "`my x`", [1, 2]),
        (pd.to_datetime([2, 1, 0], unit="D"), "`my x`", pd.to_datetime([0, 1, 2], unit="D")),
    ],
)
def test_the_grid_suits_the_column(values, term, expected):
    fit = ef.tree(f"y ~ {term} + z", {"my x": values, "z": [1, 1, 2], "y": [1, 2, 4]})
    effect = ef.partial_dependence(fit, "my x")
    assert effect["my x"].tolist() == list(expected)
    assert effect.plot()._repr_png_()
    assert ef.partial_dependence(fit, ["my x", "z"]).plot()._repr_png_()


def test_the_result_is_a_table_that_draws_itself():
    effect = ef.partial_dependence(ef.tree("two ~ a + b", TABLE, 3), "a")
    (line,) = pickle.loads(pickle.dumps(effect)).plot().axes[0].lines
    assert_array_equal(line.get_xydata(), effect[["a", "yes"]])
    assert isinstance(effect.plot(), Figure)
    assert isinstance(effect.plot(x="a", y="no", ax=Figure().subplots()), Axes)
    assert type(effect.head()) is pd.DataFrame


def test_a_map_puts_each_mean_in_its_cell():
    effect = ef.partial_dependence(ef.lm("y ~ a * b", TABLE), ["a", "b"], grid={"a": [2, 0, 1]})
    (mesh,) = effect.plot().axes[0].collections
    assert_array_equal(mesh.get_array(), effect.pivot(index="b", columns="a", values="yhat"))


@pytest.mark.parametrize("variables", [["a", "g"], ["g", "a"]])
def test_a_number_and_a_factor_give_a_line_for_each_level(variables):
    effect = ef.partial_dependence(ef.lm("y ~ a * g", TABLE), variables, grid={"a": [2, 0, 1]})
    figure = effect.plot()
    levels = [text.get_text() for text in figure.legends[0].texts]
    assert levels == sorted(set(TABLE.g))
    for level, line in zip(levels, figure.axes[0].lines, strict=True):
        expected = effect[effect.g == level].sort_values("a")
        assert_array_equal(line.get_xydata(), expected[["a", "yhat"]])


@pytest.mark.parametrize(("term", "style"), [("factor(cyl)", "None"), ("cyl", "-"), ("am", "None")])
def test_a_factor_is_drawn_as_points(term, style):
    fit = ef.lm(f"mpg ~ {term} + wt", load_table("mtcars"))
    (line,) = ef.partial_dependence(fit, next(iter(fit.design.columns))).plot().axes[0].lines
    assert line.get_linestyle() == style


def test_individual_curves_are_the_rows_own_predictions():
    table = example_table()
    fit = ef.tree("two ~ x + z + g", table, 4)
    effect = ef.partial_dependence(fit, "x", grid=[2, 4], individual=7)
    curves = pickle.loads(pickle.dumps(effect)).individual
    rows = table.loc[curves.index].assign(x=curves.x.to_numpy())
    assert (curves.index.nunique(), curves.x.tolist()) == (7, [2, 4] * 7)
    assert_allclose(curves[["no", "yes"]], fit.predict(rows, type="prob"))
    *thin, mean = effect.plot().axes[0].lines
    assert_allclose(np.ravel([line.get_ydata() for line in thin]), curves.yes)
    assert_allclose(mean.get_ydata(), ef.partial_dependence(fit, "x", grid=[2, 4]).yes)


@pytest.mark.parametrize("vcov", [None, "HC3"])
def test_the_band_of_a_line_is_the_interval_at_the_mean_row(vcov):
    fit = ef.lm("y ~ a * b", TABLE, weights="w")
    band = ef.partial_dependence(fit, "a", grid=[0, 2], conf_int=True, conf_level=0.9, vcov=vcov)
    rows = {"a": [0, 2], "b": [np.average(TABLE.b, weights=TABLE.w)] * 2}
    expected = fit.predict(rows, interval="confidence", level=0.9, vcov=vcov)
    assert_allclose(band[["yhat", "conf_low", "conf_high"]], expected)
    (shaded,) = band.plot().axes[0].collections
    assert_allclose(shaded.get_paths()[0].vertices[:, 1].max(), expected.upr.max())


def test_the_band_of_a_probability_follows_from_the_gradient_of_its_mean():
    table = example_table()
    fit = ef.glm("two ~ x + z", table, "binomial")
    band = ef.partial_dependence(fit, "x", grid=[1, 12], conf_int=True)
    for _, row in band.iterrows():
        x = np.column_stack([np.ones(160), np.full(160, row.x), table.z])
        risk = 1 / (1 + np.exp(-x @ fit.coef()))
        gradient = (risk * (1 - risk)) @ x / 160
        assert row.std_error == pytest.approx((gradient @ fit.vcov() @ gradient) ** 0.5)
        assert 0 < row.conf_low < row.yes < row.conf_high < 1


def test_an_empty_cell_has_no_band():
    table = example_table().assign(h=lambda t: (t.z > 0) & (t.g != "a"))
    band = ef.partial_dependence(ef.lm("y ~ g * h", table), ["g", "h"], conf_int=True)
    assert band.std_error.isna().tolist() == ((band.g == "a") & band.h).tolist()


def test_users_text_stays_text():
    odd = "$\\x$"
    table = TABLE.assign(g=TABLE.g + odd, three="_" + TABLE.three + odd).rename(columns={"a": odd})
    fit = ef.tree("three ~ `$\\\\x$` + b + g", table, 3)
    figures = [ef.partial_dependence(fit, names).plot() for names in (odd, "g", [odd, "g"])]
    figures.append(ef.plot_decision_regions({odd: fit}, variables=[odd, "b"]))
    assert all(figure._repr_png_() for figure in figures)
    for figure in figures[0], figures[-1]:
        assert [text.get_text() for text in figure.legends[0].texts] == list(fit.classes)


def test_regions_have_the_colour_of_the_class_predicted():
    models = {depth: ef.tree("three ~ a + b + g + c", TABLE, depth) for depth in (1, 5)}
    figure = ef.plot_decision_regions(models, variables=["b", "a"], grid_resolution=20)
    assert [axes.get_title() for axes in figure.axes] == ["1", "5"]
    for axes, fit in zip(figure.axes, models.values(), strict=True):
        (image,), (points,) = axes.images, axes.collections
        left, right, bottom, top = image.get_extent()
        b, a = np.meshgrid(np.linspace(left, right, 41)[1::2], np.linspace(bottom, top, 41)[1::2])
        held = {"g": TABLE.g.mode()[0], "c": sorted(TABLE.c)[74]}
        predicted = fit.predict(pd.DataFrame({"a": a.ravel(), "b": b.ravel()} | held))
        color_of = dict(zip(TABLE.three, points.get_facecolors()[:, :3], strict=True))
        expected = 0.75 + 0.25 * np.array([color_of[label] for label in predicted])
        assert image.origin == "lower"
        assert_allclose(image.get_array().reshape(-1, 3), expected)
        assert_array_equal(points.get_offsets(), TABLE[["b", "a"]])


LINE, CLASSIFIER = ef.Lm("y ~ a + b + g"), ef.Tree("two ~ a + b + g")


@pytest.mark.parametrize(
    ("function", "spec", "options", "message"),
    [
        (ef.partial_dependence, LINE, {"variable": "c"}, "does not use a column 'c'"),
        (ef.partial_dependence, LINE, {"variable": ["a", "b", "g"]}, "list of two"),
        (ef.partial_dependence, LINE, {"variable": "a", "data": TABLE[["a"]]}, "no columns"),
        (ef.partial_dependence, LINE, {"variable": "a", "data": TABLE[:0]}, "no rows"),
        (ef.partial_dependence, LINE, {"variable": "a", "grid": 5}, "must list values"),
        (ef.partial_dependence, LINE, {"variable": "g", "grid": ["new"]}, "new"),
        (ef.partial_dependence, LINE, {"variable": ["a", "b"], "grid": [1]}, "must be a dict"),
        (ef.partial_dependence, CLASSIFIER, {"variable": "a", "conf_int": True}, "effects"),
        (ef.partial_dependence, LINE, {"variable": "a", "vcov": "HC3"}, "conf_int=True"),
        (ef.partial_dependence, LINE, {"variable": "a", "individual": 0.5}, "whole number"),
        (ef.plot_decision_regions, LINE, {}, "numeric response"),
        (ef.plot_decision_regions, CLASSIFIER, {}, "variables="),
        (ef.plot_decision_regions, CLASSIFIER, {"variables": ["a", "g"]}, "not a numeric column"),
    ],
)
def test_mistakes_are_named(function, spec, options, message):
    with pytest.raises(ef.EnsembleFormulaError, match=message):
        function(spec.fit(TABLE), **options)
    with pytest.raises(ef.EnsembleFormulaError, match="needs a fitted model"):
        function(spec, **options)


@pytest.mark.parametrize("variable", ["x", "z"])
def test_a_bagged_ensembles_members_may_read_other_columns(variable):
    table = example_table()
    learner = ef.Ensemble(members={"own": ef.Lm(), "more": ef.Lm("y ~ x + I(z^2)")}, folds=2)
    fit = ef.bagging("y ~ x", table, 2, learner, seed=1)
    expected = [fit.predict(table.assign(**{variable: each})).mean() for each in (1, 2)]
    assert_allclose(ef.partial_dependence(fit, variable, grid=[1, 2]).yhat, expected)
