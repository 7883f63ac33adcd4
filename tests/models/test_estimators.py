import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import ensemble_formula as ef
from tests.tables import load_table


def expected_failures(estimator):
    # scikit-learn exempts its own forests and cross-validated estimators from this check too.
    if isinstance(estimator.spec, ef.Lm | ef.Tree):
        return {}
    return {"check_sample_weight_equivalence_on_dense_data": "random draws depend on the rows"}


@parametrize_with_checks(
    [
        ef.FormulaRegressor(ef.Lm()),
        ef.FormulaRegressor(ef.Ranger(num_trees=10)),
        ef.FormulaClassifier(ef.Ranger(num_trees=10, probability=True)),
        ef.FormulaClassifier(ef.Tree()),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_formula_sees_the_tables_names_and_factors():
    iris, formula = load_table("iris"), "Sepal.Length ~ Species * log(Petal.Length)"
    predictors = iris.drop(columns="Sepal.Length")
    model = ef.FormulaRegressor(ef.Lm(formula)).fit(predictors, iris["Sepal.Length"])
    assert_allclose(model.predict(predictors), ef.lm(formula, iris).predict(iris))


@pytest.mark.parametrize(
    ("spec", "option", "values"),
    [
        (ef.Ranger(num_trees=20), "max_depth", [1, 6]),
        (ef.LightGBM(nrounds=20), "learning_rate", [0.001, 0.2]),
        (ef.Lm(), "formula", ["y ~ Wind", "y ~ Wind + Ozone + poly(Month, 2)"]),
    ],
)
def test_a_grid_search_tunes_a_spec_inside_a_pipeline(spec, option, values):
    air = load_table("airquality").sample(frac=1, random_state=0)
    imputer = SimpleImputer().set_output(transform="pandas")
    name = f"formularegressor__spec__{option}"
    search = GridSearchCV(make_pipeline(imputer, ef.FormulaRegressor(spec)), {name: values}, cv=3)
    assert search.fit(air.drop(columns="Temp"), air.Temp).best_params_ == {name: values[1]}


@pytest.mark.parametrize("spec", [ef.Glm(family="binomial"), ef.Ensemble(folds=3)], ids=repr)
def test_cross_val_score_on_classes(spec):
    pima = load_table("Pima.tr")
    model = ef.FormulaClassifier(spec)
    scores = cross_val_score(model, pima.drop(columns="type"), pima.type, cv=2, scoring="roc_auc")
    assert scores.mean() > 0.75


def test_a_column_named_y_stays_a_predictor():
    table = load_table("cars").rename(columns={"speed": "y"})
    model = ef.FormulaRegressor(ef.Lm()).fit(table[["y"]], table.dist)
    assert model.fit_.coef()["y"] == pytest.approx(3.932409)


def test_a_transformed_response_is_refused():
    with pytest.raises(ef.EnsembleFormulaError, match="TransformedTargetRegressor"):
        ef.FormulaRegressor(ef.Lm("log(y) ~ .")).fit(np.eye(3), [1, 2, 3])
