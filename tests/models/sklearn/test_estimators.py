import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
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


@pytest.mark.parametrize(
    ("spec", "option", "value", "expected"),
    [
        (ef.Ranger(), "with_replacement", False, ef.Ranger(replace=False)),
        (ef.Ranger(), "replace", False, ef.Ranger(replace=False)),
        (ef.Bagging(), "with_replacement", False, ef.Bagging(replace=False)),
        (ef.LightGBM(), "num_leaves", 5, ef.LightGBM(num_leaves=5)),
        (ef.LightGBM(num_leaves=9), "params__num_leaves", 5, ef.LightGBM(num_leaves=5)),
        (ef.Sklearn(Ridge()), "estimator__alpha", 7, ef.Sklearn(Ridge(alpha=7))),
        (
            ef.Bagging(learner=ef.Sklearn(make_pipeline(Ridge()))),
            "learner__estimator__ridge__alpha",
            7,
            ef.Bagging(learner=ef.Sklearn(make_pipeline(Ridge(alpha=7)))),
        ),
        (
            ef.Ensemble(members={"a": ef.Lm(), "b": ef.Ranger()}),
            "members__b__mtry",
            2,
            ef.Ensemble(members={"a": ef.Lm(), "b": ef.Ranger(mtry=2)}),
        ),
    ],
)
def test_an_option_is_set_at_any_depth_and_under_either_name(spec, option, value, expected):
    before, change = repr(spec), {f"spec__{option}": value}
    for params in change, ef.FormulaRegressor(spec).get_params() | change:
        model = clone(ef.FormulaRegressor(spec).set_params(**params))
        assert repr(model.spec) == repr(expected)
        assert model.get_params()[f"spec__{option}"] == value
    assert repr(spec) == before


@pytest.mark.parametrize(
    ("option", "message"),
    [("nbag", "nbagg"), ("lerner__max_depth", "no lerner"), ("learner__max_depth", "spec first")],
)
def test_an_option_that_cannot_be_set_is_never_ignored(option, message):
    with pytest.raises(ef.EnsembleFormulaError, match=message):
        ef.FormulaRegressor(ef.Bagging()).set_params(**{f"spec__{option}": 2})


@pytest.mark.parametrize(
    "model",
    [
        ef.FormulaRegressor(ef.Lm()),
        ef.FormulaRegressor(ef.Ranger(num_trees=20)),
        ef.FormulaClassifier(ef.Glm(family="binomial")),
    ],
)
def test_a_level_in_one_fold_alone_is_scored(model):
    pima = load_table("Pima.tr")
    x = pima[["glu"]].assign(site=["rare", *["a", "b"] * 99, "a"])
    y = pima.type if isinstance(model, ef.FormulaClassifier) else pima.glu + pima.npreg
    with pytest.warns(ef.EnsembleFormulaWarning, match="rare"):
        scores = cross_val_score(model, x, y, cv=2, error_score="raise")
    assert (scores > 0.6).all()


def test_a_spec_without_brackets_is_named():
    with pytest.raises(ef.EnsembleFormulaError, match=r"Lm\(\)"):
        ef.FormulaRegressor(ef.Lm).fit(np.eye(3), [1, 2, 3])


@pytest.mark.parametrize(
    "model",
    [
        ef.FormulaRegressor(ef.Lm()),
        ef.FormulaRegressor(ef.Ranger(num_trees=20)),
        ef.FormulaRegressor(ef.Bagging(nbagg=3, learner=ef.Lm())),
        ef.FormulaRegressor(ef.Sklearn(Ridge())),
        ef.FormulaClassifier(ef.Glm(family="binomial")),
    ],
)
def test_a_gap_in_a_test_fold_alone_is_imputed(model):
    pima = load_table("Pima.tr")[:199]
    x = pima[["glu"]].astype(float).assign(site=["a", "b", "b"] * 66 + ["b"])
    y = pima.type if isinstance(model, ef.FormulaClassifier) else pima.glu + pima.npreg
    new = x[:3].assign(glu=[np.nan, 90, 150], site=["a", None, "a"])
    with pytest.warns(ef.EnsembleFormulaWarning, match="missing values in glu, site") as caught:
        predicted = model.fit(x, y).predict(new)
    assert len(caught) == 1
    assert (predicted == model.predict(new.fillna({"glu": x.glu.median(), "site": "b"}))).all()
    x.loc[0, "glu"] = np.nan
    with pytest.warns(ef.EnsembleFormulaWarning, match="median"):
        assert (cross_val_score(model, x, y, cv=2, error_score="raise") > 0.6).all()
