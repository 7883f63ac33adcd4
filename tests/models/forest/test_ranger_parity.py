"""Our forests against those of R's ranger, stored by tests/oracle/ranger.R."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ensemble_formula as ef
from tests.tables import load_answers, load_table

R = load_answers("ranger")
SEEDS = R["spread"]["seeds"][:8]


def made_table(rows, columns):
    ef.set_seed(1)
    cells = ef.runif(rows * columns).reshape(columns, rows).T
    table = pd.DataFrame(cells, columns=[f"V{number + 1}" for number in range(columns)])
    return table.assign(y=table.V1 * 4 + table.V2 * table.V3 * 3 + ef.runif(rows))


@cache
def table_named(name):
    made = {
        "wide": lambda: made_table(120, 130),
        "long": lambda: made_table(70_000, 4),
        "survey_complete": lambda: load_table("survey").dropna(),
        "cars_without_midsize": lambda: load_table("Cars93").query("Type != 'Midsize'"),
        "flags": lambda: load_table("birthwt").astype(dict.fromkeys(["smoke", "ht", "ui"], bool)),
    }
    return made[name]() if name in made else load_table(name)


def assert_close(ours, theirs):
    assert_allclose(np.asarray(ours, float), np.array(theirs, float), rtol=1e-9, atol=1e-12)


def is_untied(votes):
    return (votes.eq(votes.max(axis=1), axis=0).sum(axis=1) == 1).to_numpy()


@pytest.mark.parametrize("name", R["exact"])
def test_the_forest_is_the_one_that_r_grows(name):
    case = R["exact"][name]
    data, rows = table_named(case["table"]), case["rows"]
    options = {key.replace(".", "_"): value for key, value in case["options"].items()}
    fit = ef.ranger(case["formula"], data, **options)
    new = data.iloc[rows]

    assert (fit.mtry, fit.settings.min_node_size) == (case["mtry"], case["min_node_size"])
    assert_array_equal(2 * np.diff(fit.forest.split_starts) + 1, case["nodes"])
    assert list(fit.importance().index) == list(case["importance"])
    assert_close(fit.importance(), list(case["importance"].values()))
    if case["inbag"]:
        assert_array_equal(fit.inbag_counts().iloc[rows], case["inbag"])
    if name == "omitted_rows":
        assert_close([fit.prediction_error, fit.r_squared], [case["error"], case["r_squared"]])
        return
    if case["terminal_nodes"]:
        assert_array_equal(fit.predict(new, type="terminalNodes"), case["terminal_nodes"])
    if case["each_tree"]:
        assert_same_votes(fit, case, new)
        return
    if name == "zero_case_weights":
        case = case | errors_of_weighted_rows(case, data)
    assert_close(fit.prediction_error, case["error"])
    assert_close(fit.predict().iloc[rows], case["out_of_bag"])
    if case["predictions"]:
        assert_close(fit.predict(new), case["predictions"])
    if fit.classes is None:
        assert_close(fit.r_squared, case["r_squared"])


def errors_of_weighted_rows(case, cars):
    """R also counts the rows of weight 0. These come from its predictions for the others."""
    assert case["rows"] == list(range(len(cars)))
    squares = (cars.mpg - np.array(case["out_of_bag"], float)) ** 2
    assert_close(squares.mean(), case["error"])
    error = squares[cars.am > 0].mean()
    return {"error": error, "r_squared": 1 - error / cars.mpg[cars.am > 0].var()}


def assert_same_votes(fit, case, new):
    """R settles a tied vote at random, so those rows are left out."""
    each_tree = fit.predict(new, predict_all=True).apply(lambda labels: labels.cat.codes + 1)
    assert_array_equal(each_tree, case["each_tree"])
    clear = is_untied(fit.predict(new, type="prob"))
    assert_array_equal(fit.predict(new)[clear], np.array(case["predictions"])[clear])
    clear = is_untied(fit.predict(type="prob"))
    assert abs(fit.prediction_error - case["error"]) <= (~clear).mean() + 1e-12
    clear = clear[case["rows"]]
    assert clear.mean() > 0.7
    assert_array_equal(fit.predict().iloc[case["rows"]][clear], np.array(case["out_of_bag"])[clear])


def test_without_a_seed_the_stream_gives_rs_forest_and_moves_as_far():
    cars = load_table("mtcars")
    ef.set_seed(42)
    fit = ef.ranger("mpg ~ .", cars, num_trees=20)
    assert_close(fit.prediction_error, R["drawn_seed"]["error"])
    assert_close(fit.predict(cars, num_trees=7), R["first_trees"])
    assert_close(fit.predict(cars.head(), predict_all=True), R["each_tree"])
    assert ef.runif(1)[0] == R["drawn_seed"]["next_uniform"]


def test_tree_info_is_rs():
    ours = ef.ranger("Days ~ .", load_table("quine"), num_trees=2, seed=5).tree_info(2)
    theirs = pd.DataFrame(R["tree"])
    assert list(ours.index) == list(theirs.nodeID)
    assert list(ours.terminal) == list(theirs.terminal)
    assert list(ours.variable.fillna("")) == list(theirs.splitvarName.fillna(""))
    assert_close(
        ours[["left_child", "right_child", "threshold", "prediction"]].astype(float),
        theirs[["leftChild", "rightChild", "splitval", "prediction"]],
    )


def test_confusion_matrix_is_rs():
    matrix = ef.ranger("Species ~ .", load_table("iris"), seed=1).confusion_matrix
    assert_array_equal(matrix, R["confusion"])
    assert (matrix.index.name, matrix.columns.name) == ("true", "predicted")
    assert list(matrix.columns) == ["setosa", "versicolor", "virginica"]


@pytest.mark.parametrize(
    ("name", "table", "formula", "options"),
    [
        ("regression", "mtcars", "mpg ~ .", {}),
        ("classification", "iris", "Species ~ .", {}),
        ("probability", "iris", "Species ~ .", {"probability": True}),
        (
            "extratrees",
            "mtcars",
            "mpg ~ .",
            {"splitrule": "extratrees", "importance": "permutation"},
        ),
        ("no_error", "mtcars", "mpg ~ .", {"oob_error": False}),
    ],
)
def test_summary_is_printed_as_in_r(name, table, formula, options):
    fit = ef.ranger(formula, load_table(table), seed=1, **options)
    ours, theirs = str(fit.summary()).split("\n"), R["printed"][name]
    assert ours[3].startswith(f" ranger(formula = {formula}, ")
    assert ours[:3] + ours[4:] == theirs[:3] + theirs[4:]


def assert_within_rs_spread(ours, name):
    """Our mean over seeds lies within what R gives from one seed to the next."""
    theirs = np.reshape(R["spread"][name], (20, -1))
    mean = np.mean(ours, axis=0)
    assert (theirs.min(axis=0) - 1e-9 <= mean).all(), (mean, theirs.min(axis=0))
    assert (mean <= theirs.max(axis=0) + 1e-9).all(), (mean, theirs.max(axis=0))


def test_quantiles_agree_with_r_within_its_spread():
    quakes = load_table("quakes")

    def measure(seed):
        fit = ef.ranger("mag ~ .", quakes[:700], num_trees=100, quantreg=True, seed=seed)
        new, own = fit.predict(quakes[700:], type="quantiles"), fit.predict(type="quantiles")
        assert list(new) == list(own) == ["quantile= 0.1", "quantile= 0.5", "quantile= 0.9"]
        # R thins each row's out-of-bag values to the fewest of any row, which narrows its tails.
        return [*new.mean(), own["quantile= 0.5"].mean()]

    assert_within_rs_spread([measure(seed) for seed in SEEDS], "quantiles")


def test_missing_values_do_as_well_as_in_r():
    air, biopsy = load_table("airquality"), load_table("biopsy")
    spec = ef.Ranger("class ~ . - ID", num_trees=100, probability=True)
    errors = [spec.replace(seed=seed).fit(biopsy).prediction_error for seed in SEEDS]
    assert_within_rs_spread(errors, "missing_probability")
    r_squared = [ef.ranger("Temp ~ .", air, num_trees=100, seed=seed).r_squared for seed in SEEDS]
    assert_within_rs_spread(r_squared, "missing_regression")
