import lightgbm
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ensemble_formula as ef
from tests.tables import load_answers, load_table

ANSWERS = load_answers("lightgbm")


@pytest.mark.parametrize("name", ANSWERS)
def test_results_are_rs(name):
    r = ANSWERS[name]
    table = load_table(r["table"])
    known = table.dropna(subset=r["response"])
    held = np.arange(1, len(known) + 1) % 4 == 0
    terms = r["columns"] + ([f"offset({r['offset']})"] if r["offset"] else [])
    fit = ef.lightgbm(
        f"{r['response']} ~ {' + '.join(terms)}",
        known[~held] if r["validated"] else table,
        nrounds=60,
        weights=r["weights"],
        valids=known[held] if r["validated"] else None,
        early_stopping_rounds=r["patience"],
        # Given an offset, R starts from it alone.
        boost_from_average=name != "poisson",
        **dict(r["params"]),
    )
    shown = known.iloc[::3]
    # R's predict leaves the offset out.
    offset = np.log(shown.mag).to_numpy() if r["offset"] else 0
    if name == "poisson_intercept":
        offset = offset + np.log(known.stations.sum() / known.mag.sum())
    assert_allclose(fit.predict(shown, type="raw") - offset, r["raw"], rtol=1e-12, atol=1e-14)
    assert_allclose(fit.predict(shown) / np.exp(offset), r["response_values"], rtol=1e-12)
    if r["classes"]:
        assert fit.predict(shown, type="class").tolist() == r["classes"]
    assert fit.predict(known[:2], type="leaf").to_numpy().tolist() == r["leaf"]
    if not r["offset"]:
        assert_allclose(fit.predict(known[:2], type="contrib"), r["contrib"], atol=1e-12)
    if r["validated"]:
        assert fit.best_iter == r["best_iter"]
    else:
        assert str(fit).splitlines() == r["printed"]
    expected = pd.DataFrame(r["importance"]).set_index("Feature")
    ours = fit.tidy().set_index("term").query("frequency > 0")
    assert ours.index.tolist() == expected.index.tolist()
    assert_allclose(ours, expected, rtol=1e-9)


@pytest.mark.parametrize(
    "objective",
    [
        "regression",
        "l1",
        "huber",
        "fair",
        "poisson",
        "quantile",
        "mape",
        "gamma",
        "tweedie",
        "binary",
        "cross_entropy",
        "cross_entropy_lambda",
    ],
)
def test_every_objective_by_name_and_its_link(objective):
    table = load_table("quakes").assign(y=lambda t: t.mag / 7, zero=0.0)
    if objective == "binary":
        table["y"] = (table.mag > 4.5).astype(int)
    if objective in ("l1", "mape"):
        table["y"] -= table.y.median()
    options = {"objective": objective, "boost_from_average": False}
    direct = lightgbm.train(
        options | {"verbosity": -1, "num_threads": 1},
        lightgbm.Dataset(table[["depth", "stations"]].to_numpy(float), table.y),
        5,
    ).predict(table[["depth", "stations"]].to_numpy(float), num_threads=1)
    for formula in "y ~ depth + stations", "y ~ depth + stations + offset(zero)":
        assert_allclose(ef.lightgbm(formula, table, 5, **options).predict(table), direct)


@pytest.mark.parametrize("objective", ["l1", "quantile", "mape", "huber"])
def test_an_offset_far_from_the_response_does_not_stall_a_robust_objective(objective):
    quakes = load_table("quakes")
    fit = ef.lightgbm("mag ~ stations + offset(lat / 1000)", quakes, objective=objective)
    assert fit.predict(quakes).corr(quakes.mag) > 0.8
    assert abs(fit.predict(quakes).mean() - quakes.mag.mean()) < 0.4


def test_ranking_takes_groups_in_any_order():
    table = load_table("quakes").assign(
        grade=lambda t: t.stations // 30, query=lambda t: t.index % 9
    )
    options = {"objective": "lambdarank", "groups": "query", "nrounds": 5}
    fit = ef.lightgbm("grade ~ . - stations", table, **options)
    together = ef.lightgbm(
        "grade ~ . - stations", table.sort_values("query", kind="stable"), **options
    )
    assert "query" not in fit.importance()
    assert fit.predict(table).equals(together.predict(table))
    assert fit.predict(table).corr(table.grade) > 0.5


def test_one_against_the_rest_probabilities_sum_to_one():
    iris = load_table("iris")
    fit = ef.lightgbm("Species ~ .", iris, 5, objective="ova")
    assert_allclose(fit.predict(iris, type="prob").sum(axis=1), 1)


def test_contributions_sum_to_the_score_with_an_offset():
    quakes = load_table("quakes")
    fit = ef.lightgbm("stations ~ depth + offset(log(mag))", quakes, 5, objective="poisson")
    parts = fit.predict(quakes[:5], type="contrib")
    assert parts.columns.tolist() == ["depth", "(Baseline)"]
    assert_allclose(np.exp(parts.sum(axis=1)), fit.predict(quakes[:5]))


def test_linear_trees_have_no_contributions():
    fit = ef.lightgbm("mag ~ .", load_table("quakes"), 2, linear_tree=True)
    with pytest.raises(ef.EnsembleFormulaError, match="linear_tree"):
        fit.predict(type="contrib")


def test_the_first_rounds_predict_as_a_shorter_model():
    quakes = load_table("quakes")
    longer, shorter = (ef.lightgbm("mag ~ .", quakes, rounds) for rounds in (20, 5))
    assert longer.predict(quakes, num_iteration=5).equals(shorter.predict(quakes))


@pytest.mark.parametrize(
    ("table", "formula"),
    [("mtcars", "mpg ~ ."), ("Cars93", "Weight ~ Type"), ("trees", "Volume ~ .")],
)
def test_a_small_table_gives_a_model_that_splits(table, formula):
    data = load_table(table)
    fit = ef.lightgbm(formula, data)
    assert fit.predict(data).corr(data[formula.split()[0]]) > 0.8
    assert "min_data_in_leaf" in str(fit.summary())


def test_a_given_leaf_size_is_kept():
    mtcars = load_table("mtcars")
    assert ef.lightgbm("mpg ~ .", mtcars, min_child_samples=20).predict(mtcars).nunique() == 1


def test_awkward_names_and_interval_categories():
    quakes = load_table("quakes")
    table = pd.DataFrame(
        {"y": quakes.mag, "a:b, [c]": quakes.stations, '{"d"}': pd.cut(quakes.depth, 4)}
    )
    assert ef.lightgbm("y ~ .", table, 10).importance().index.tolist() == ["a:b, [c]", '{"d"}']


def test_threads_do_not_change_the_model():
    values = np.random.default_rng(0).normal(size=(12_000, 6))
    table = pd.DataFrame(values, columns=list("yabcde"))
    one, two = (ef.lightgbm("y ~ .", table, 5, num_threads=n).predict(table) for n in (1, 2))
    assert one.equals(two)


def test_update_replaces_a_parameter_through_its_alias():
    fit = ef.lightgbm("mag ~ .", load_table("quakes"), 3, learning_rate=0.5).update(eta=0.2)
    assert fit.spec.params == {"learning_rate": 0.2}


def test_evaluations_end_where_stopping_did():
    train, valid = ef.split(load_table("Pima.te"), [0.7, 0.3])
    fit = ef.lightgbm("type ~ .", train, valids=valid, early_stopping_rounds=4)
    losses = fit.evaluations()["binary_logloss"]
    assert (losses.idxmin(), len(losses)) == (fit.best_iter, fit.best_iter + 4)
    assert losses.min() == pytest.approx(ef.compare({"fit": fit}, valid).log_loss["fit"])


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("Sepal.Width ~ .", {"learning_rat": 0.1}, "Did you mean 'learning_rate'"),
        ("Sepal.Width ~ .", {"subsample": 0.5}, "bagging_fraction has no effect without"),
        ("Sepal.Width ~ .", {"eta": 0.1, "learning_rate": 0.2}, "Give it once"),
        ("Sepal.Width ~ .", {"objective": "poison"}, "Did you mean 'poisson'"),
        ("Sepal.Width ~ .", {"num_leaves": -4}, "num_leaves"),
        ("Sepal.Width ~ .", {"categorical_feature": [1]}, r"factor\(x\)"),
        ("Sepal.Width ~ .", {"early_stopping_rounds": 3}, "valids="),
        ("Sepal.Width ~ .", {"objective": "lambdarank"}, "groups="),
        ("Sepal.Width ~ 1", {}, "no variable"),
        ("Species ~ .", {"objective": "binary"}, "3 classes"),
        ("Species ~ .", {"objective": "huber"}, "does not suit"),
        ("Species ~ . + offset(Sepal.Width)", {}, "offset"),
    ],
)
def test_mistakes_are_named(formula, options, message):
    with pytest.raises(ef.EnsembleFormulaError, match=message):
        ef.lightgbm(formula, load_table("iris"), **options)


def test_threads_do_not_change_a_tall_tables_model_inside_an_ensemble():
    x = np.random.default_rng(0).normal(size=(50_000, 2))
    table = pd.DataFrame(x, columns=["a", "b"]).eval("y = a + b**2 > 1")
    spec = ef.Ensemble("y ~ .", members=[ef.LightGBM(nrounds=60, learning_rate=0.5)], folds=2)
    one, many = (spec.replace(num_threads=count, seed=1).fit(table) for count in (1, 6))
    assert one.members["lightgbm"].model.booster.params["force_row_wise"]
    assert one.predict(table, type="prob").equals(many.predict(table, type="prob"))
