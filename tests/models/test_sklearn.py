import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ensemble_formula as ef
from tests.tables import load_table


def test_linear_regression_gives_lms_coefficients():
    table, formula = load_table("warpbreaks").assign(w=lambda t: t.index % 3 + 1), "breaks ~ .^2"
    ours = ef.Sklearn(LinearRegression(), formula, weights="w").fit(table).coef()
    expected = ef.lm(formula, table, weights="w").coef()
    assert ours.index.equals(expected.index)
    assert_allclose(ours, expected)


def test_weights_reach_the_last_step_of_a_pipeline():
    mtcars = load_table("mtcars")
    spec = ef.Sklearn(make_pipeline(StandardScaler(), LinearRegression()), "mpg ~ wt", weights="hp")
    assert_allclose(spec.fit(mtcars).predict(), ef.lm("mpg ~ wt", mtcars, weights="hp").predict())


def test_a_random_estimator_follows_set_seed_and_the_users_copy_is_untouched():
    estimator, iris = RandomForestRegressor(5), load_table("iris")

    def fitted(seed):
        ef.set_seed(seed)
        return ef.Sklearn(estimator, "Sepal.Width ~ .").fit(iris)

    assert fitted(1).predict().equals(fitted(1).predict())
    assert not fitted(1).predict().equals(fitted(2).predict())
    assert estimator.random_state is None
    assert not hasattr(estimator, "estimators_")
    assert set(fitted(1).importance().index) == set(iris) - {"Sepal.Width"}
    assert not hasattr(fitted(1), "coef")


@pytest.mark.parametrize("rows", [np.arange(50, 150), np.arange(50, 100)])
@pytest.mark.parametrize("estimator", [LogisticRegression(max_iter=500), RidgeClassifier()])
def test_classes_absent_from_a_resample_get_no_probability(estimator, rows):
    spec, iris = ef.Sklearn(estimator, "Species ~ ."), load_table("iris")
    shares = spec.fit_training(spec.prepare(iris).take(rows)).predict(iris, type="prob")
    assert (shares["setosa"] == 0).all()
    assert shares["versicolor"][50:100].mean() > 0.8


def test_an_estimator_may_learn_from_missing_values():
    air = load_table("airquality")
    estimator = HistGradientBoostingRegressor(max_iter=3)
    fit = ef.Sklearn(estimator, "Temp ~ .", factors="codes", na_action="learn").fit(air)
    assert fit.nobs == fit.predict(air).count() == len(air)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ef.Sklearn("y ~ ."), "takes a regressor or classifier first"),
        (lambda: ef.Sklearn(LinearRegression), "takes a regressor or classifier first"),
        (lambda: ef.Sklearn(LinearRegression(), "Species ~ ."), "Use a classifier"),
        (
            lambda: ef.Sklearn(KNeighborsRegressor(), "Sepal.Width ~ .", weights="Petal.Width"),
            "cannot take row weights",
        ),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(ef.EnsembleFormulaError, match=message):
        make().fit(load_table("iris"))
