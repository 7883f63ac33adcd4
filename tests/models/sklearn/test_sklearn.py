import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.cluster import KMeans
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.feature_selection import SelectKBest, mutual_info_regression
from sklearn.linear_model import (
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
    RidgeClassifier,
    RidgeCV,
)
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import ExtraTreeRegressor

import ensemble_formula as ef
from tests.tables import load_table


class Loose:
    """Like CatBoost: no base class, only the options given, copied arguments, columns out."""

    def __init__(self, columns=None, random_state=None):
        given = {"columns": columns and list(columns), "random_state": random_state}
        self._options = {name: value for name, value in given.items() if value is not None}

    def get_params(self, deep=True):
        return dict(self._options)

    def set_params(self, **options):
        self._options.update(options)
        return self

    def fit(self, x, y):
        self.model = ExtraTreeRegressor(random_state=self._options.get("random_state", 0))
        self.model.fit(x[:, self._options["columns"]], y)

    def predict(self, x):
        return self.model.predict(x[:, self._options["columns"]])[:, None]


@pytest.mark.parametrize(
    "estimator",
    [
        Loose(columns=[0, 1]),
        RidgeCV(np.geomspace(1, 1000, 12), cv=KFold(2, shuffle=True)),
        GridSearchCV(Pipeline([("last", RidgeCV())]), {"last": [ExtraTreeRegressor()]}, cv=2),
        Pipeline([("best", SelectKBest(mutual_info_regression, k=1)), ("last", RidgeCV())]),
    ],
    ids=lambda each: type(each).__name__,
)
def test_every_source_of_randomness_follows_set_seed(estimator):
    cars, before = load_table("mtcars"), repr(estimator.get_params())

    def predictions(seed):
        ef.set_seed(seed)
        fit = ef.Sklearn(estimator, "carb ~ cyl + gear + am + vs").fit(cars)
        return tuple(fit.predict(cars.assign(cyl=cars.cyl + 0.9, gear=cars.gear + 0.4)))

    once = [predictions(seed) for seed in range(1, 7)]
    assert once == [predictions(seed) for seed in range(1, 7)]
    assert len(set(once)) > 1
    assert repr(estimator.get_params()) == before


def test_a_loose_estimator_is_saved_and_loaded(tmp_path):
    cars = load_table("mtcars")
    fit = ef.Sklearn(Loose(columns=[0]), "mpg ~ wt").fit(cars)
    ef.save(fit, tmp_path / "fit.model")
    assert ef.load(tmp_path / "fit.model", trusted=[Loose]).predict(cars).equals(fit.predict(cars))


@pytest.mark.parametrize(
    ("estimator", "response", "link"),
    [
        (PLSRegression(1), "mpg", lambda mean: mean),
        (PoissonRegressor(), "carb", np.log),
        (LogisticRegression(), "factor(am)", lambda shares: np.log(shares[:, 1] / shares[:, 0])),
    ],
)
def test_coefficients_give_the_predictions(estimator, response, link):
    cars = load_table("mtcars")
    fit = ef.Sklearn(estimator, f"{response} ~ wt + drat").fit(cars)
    intercept, *slopes = fit.coef()
    scores = intercept + cars[["wt", "drat"]].to_numpy() @ slopes
    np.testing.assert_allclose(scores, link(fit.estimates(cars)), rtol=1e-9)


def test_coefficients_that_do_not_give_the_predictions_are_absent():
    class Squared(LinearRegression):
        def predict(self, x):
            return super().predict(x) ** 2

    assert not hasattr(ef.Sklearn(Squared(), "mpg ~ wt").fit(load_table("mtcars")), "coef")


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
        (lambda: ef.Sklearn(KMeans()), "takes a regressor or classifier first"),
        (lambda: ef.Sklearn(RidgeCV(), "cbind(Sepal.Width, Petal.Width) ~ ."), "one response"),
        (lambda: ef.Sklearn(Loose(columns=[99]), "Sepal.Width ~ ."), "Loose refused"),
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
