"""One tree, against rpart, scikit-learn and its own printed rules."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import ensemble_formula as ef
from tests.models.tree.tables import mixed_table, numbers
from tests.tables import load_answers, load_table

TABLE, NEW = mixed_table(400), mixed_table(200, seed=1)


@pytest.mark.parametrize("case", load_answers("trees"))
def test_it_is_rparts_unpruned_tree(case):
    r = load_answers("trees")[case]
    fit = ef.tree(r["formula"], load_table(r["table"]), na_action="omit", **r["options"])
    nodes = fit.tidy()
    left_children = nodes[1::2]
    assert_allclose(numbers(fit), r["fitted"], rtol=1e-10, atol=1e-12)
    assert sorted(nodes.n) == sorted(r["n"])
    losses = nodes["loss" if fit.classes else "deviance"]
    assert_allclose(sorted(losses), sorted(r["dev"]), rtol=1e-9, atol=1e-9)
    assert sorted(left_children.term) == sorted(r["variables"])
    if case != "ordered_factors":  # rpart cuts these among the levels' numbers
        assert_allclose(sorted(left_children.threshold.dropna()), sorted(r["thresholds"]))
    importance = fit.importance()
    assert importance[importance > 0].to_dict() == pytest.approx(r["importance"], rel=1e-9)


@pytest.mark.parametrize("response", ["y", "two", "three"])
@pytest.mark.parametrize("weighted", [False, True])
def test_it_is_scikit_learns_tree(response, weighted):
    x, weights = ["a", "b", "c"], TABLE.w + TABLE.index / 400 + 0.1 if weighted else None
    kind = DecisionTreeRegressor if response == "y" else DecisionTreeClassifier
    peer = kind(max_depth=4, min_samples_split=31, min_samples_leaf=12, random_state=0)
    peer.fit(TABLE[x], TABLE[response], weights)
    options = {"min_node_size": 30, "min_bucket": 12, "weights": weights}
    fit = ef.tree(f"{response} ~ a + b + c", TABLE, 4, **options)
    expected = peer.predict(NEW[x]) if response == "y" else peer.predict_proba(NEW[x])
    assert_allclose(numbers(fit, NEW), expected, atol=1e-12)
    assert_allclose(fit.importance()[x] / fit.importance().sum(), peer.feature_importances_)


def test_a_full_tree_reproduces_its_rows():
    fit = ef.tree("y ~ a + b + g", TABLE)
    assert_array_equal(fit.predict(), TABLE.y)
    assert fit.glance().loc[0, ["leaves", "deviance", "r_squared"]].tolist() == [400, 0, 1]


def holds(condition, table):
    """Read a printed condition as a person would."""
    condition = condition.strip("()")
    if condition.endswith(" or NA"):
        return holds(condition.removesuffix(" or NA"), table) | table.gappy.isna()
    if " = " in condition:
        name, levels = condition.split(" = ")
        return table[name].isin(levels.split(", "))
    return table.eval(condition)


@pytest.mark.parametrize("response", ["y", "three"])
def test_each_rule_picks_out_the_rows_of_its_leaf(response):
    fit = ef.tree(f"{response} ~ a + b + gappy + g", TABLE, max_depth=6)
    rules, leaves = fit.rules(), fit.predict(NEW, type="node")
    assert rules.rule.str.contains("or NA").any()
    assert rules.rule.str.contains("g = ").any()
    for node, rule in rules.rule.items():
        chosen = np.all([holds(each, NEW) for each in rule.split(" & ")], axis=0)
        assert_array_equal(chosen, leaves == node, err_msg=rule)
    assert rules.n.to_dict() == fit.predict(type="node").value_counts().to_dict()
    assert rules.estimate[leaves].tolist() == fit.predict(NEW).tolist()


def test_it_prints_its_rules():
    assert str(ef.tree("Species ~ .", load_table("iris"), 2).summary(digits=3)).splitlines() == [
        "Call:",
        "tree(formula = Species ~ ., max_depth = 2)",
        "",
        "n= 150",
        "",
        "node), split, n, loss, yval, (yprob)",
        "      * denotes terminal node",
        "",
        "1) root 150 100 setosa (0.3333 0.3333 0.3333)",
        "  2) Petal.Length <= 2.45 50   0 setosa (1.0000 0.0000 0.0000) *",
        "  3) Petal.Length > 2.45 100  50 versicolor (0.0000 0.5000 0.5000)",
        "    4) Petal.Width <= 1.75 54   5 versicolor (0.0000 0.9074 0.0926) *",
        "    5) Petal.Width > 1.75 46   1 virginica (0.0000 0.0217 0.9783) *",
        "",
        "Importance:",
        "Petal.Length  Petal.Width ",
        "          50           39 ",
    ]


def test_a_large_tree_shows_its_top():
    fit = ef.tree("y ~ a + b", TABLE)
    assert len(str(fit).splitlines()) < 140
    assert "of 799 nodes" in str(fit)
    assert len(fit.tidy()) == 799
    assert len(fit.plot().axes[0].texts) <= 31
    assert [text.get_text().splitlines()[-1] for text in fit.plot(max_depth=1).axes[0].texts] == [
        f"n = {n}" for n in fit.tidy().n[:3]
    ]


def test_a_tree_as_deep_as_it_has_rows():
    fit = ef.tree("y ~ x", {"x": range(1500), "y": ["a", "b"] * 750})
    assert fit.glance().depth[0] == 1499
    assert len(fit.rules()) == 1500
    assert fit.plot().get_size_inches().max() < 20


@pytest.mark.parametrize(
    ("values", "split"),
    [
        (pd.to_datetime(["2020-01-01", "2020-01-02"]), "x <= 2020-01-01"),
        (pd.to_datetime(["2020-01-01 10:00", "2020-01-01 11:00"]), "x <= 2020-01-01 10:30:00"),
        ([1_700_000_001, 1_700_000_002], "x <= 1700000001.5"),
        ([-np.inf, 3], "x <= -Inf"),
        ([False, True], "x = FALSE"),
    ],
)
def test_cuts_are_written_in_the_columns_own_terms(values, split):
    assert ef.tree("y ~ x", {"x": values, "y": [1, 2]}).tidy().split[1] == split


@pytest.mark.parametrize("table", [{"x": [1], "y": [5]}, {"x": [1, 1], "y": ["a", "b"]}])
def test_a_tree_without_a_split(table):
    fit = ef.tree("y ~ x", table)
    assert fit.predict({"x": [9]}).tolist() == table["y"][:1]
    assert fit.rules().rule.tolist() == fit.tidy().split.tolist() == ["root"]
    assert "root" in str(fit.summary())
    assert fit.glance().leaves[0] == len(fit.plot().axes[0].texts) == 1


@given(
    st.lists(
        st.tuples(st.sampled_from("abcde"), st.integers(0, 9), st.integers(1, 5)),
        min_size=2,
        max_size=25,
    )
)
def test_a_stump_finds_the_best_of_all_groupings_of_levels(rows):
    table = pd.DataFrame(rows, columns=["g", "y", "w"])
    y, w = table.y.to_numpy(), table.w.to_numpy()

    def deviance(part):
        return (w * (y - np.average(y[part], weights=w[part])) ** 2)[part].sum() if any(part) else 0

    places = np.array(["abcde".index(level) for level in table.g])
    sides = (np.array(choice)[places] for choice in product([False, True], repeat=5))
    best = min(deviance(left) + deviance(~left) for left in sides)
    fit = ef.tree("y ~ g", table, 1, weights="w")
    assert fit.glance().deviance[0] == pytest.approx(best, abs=1e-9)


def test_levels_may_be_taken_in_their_own_order():
    table = {"g": list("abc"), "y": [0, 9, 1]}
    assert ef.tree("y ~ g", table, 1).rules().rule.tolist() == ["g = a, c", "g = b"]
    fit = ef.tree("y ~ g", table, 1, respect_unordered_factors="ignore")
    assert fit.rules().rule.tolist() == ["g = a", "g = b, c"]


def test_levels_are_grouped_among_several_classes():
    table = {"g": list("abcdef") * 3, "y": list("xyzxyz") * 3}
    assert "".join(ef.tree("y ~ g", table, 2).predict()) == "xyzxyz" * 3


def test_rows_of_weight_zero_take_no_part():
    formula = "y ~ a + gappy + g"
    fit = ef.tree(formula, TABLE, 4, weights="w")
    without = ef.tree(formula, TABLE[TABLE.w > 0], 4, weights="w")
    pd.testing.assert_frame_equal(fit.tidy(), without.tidy())


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ 1", {}, "no variable to split on"),
        ("cbind(y, a) ~ b", {}, "several columns"),
        ("y ~ a + offset(b)", {}, "cannot use offset"),
        ("y ~ a", {"max_depth": 0}, "max_depth must be"),
        ("y ~ a", {"maxdepth": 2}, "Did you mean 'max_depth'"),
        ("y ~ a", {"respect_unordered_factors": "partition"}, "'order', 'ignore'"),
    ],
)
def test_mistakes_are_named(formula, options, message):
    with pytest.raises(ef.EnsembleFormulaError, match=message):
        ef.tree(formula, TABLE, **options)


def test_a_factor_with_missing_values_learns_their_side():
    table = {"g": ["a", "b", "c", "d", None], "y": [0, 9, 1, 8, 9]}
    fit = ef.tree("y ~ g", table, 1)
    assert fit.rules().rule.tolist() == ["g = a, c", "(g = b, d or NA)"]
    assert_allclose(fit.predict(table), [0.5, 26 / 3, 0.5, 26 / 3, 26 / 3])


def test_levels_without_rows_go_with_the_average():
    spec, table = ef.Tree("y ~ g"), {"g": list("abcde"), "y": [9, 0, 0, 5, 4]}
    fit = spec.fit_training(spec.prepare(table).take(np.array([0, 2, 4])))
    # As bagging asks its trees. `predict` would take such a level for unseen, and average.
    assert fit.estimate(spec.prepare(table).frame).tolist() == [9, 4, 0, 4, 4]


@pytest.mark.parametrize("shift", [1e10, -1e10])
@pytest.mark.parametrize("terms", ["a + b", "a + g"])
def test_the_responses_origin_does_not_matter(shift, terms):
    table, tree = TABLE.assign(y=(TABLE.y * 1024).round() / 1024), ef.Tree(max_depth=3)
    for spec in tree, ef.Bagging(learner=tree, nbagg=4, seed=1):
        near, far = (
            spec.replace(formula=f"y ~ {terms}").fit(table.assign(y=table.y + each))
            for each in (-table.y.min(), shift - table.y.min())
        )
        for data in None, NEW:
            assert_allclose(far.predict(data) - shift, near.predict(data), atol=1e-4)


def test_a_subclass_that_changes_a_default_keeps_its_check():
    @ef.extend.record
    class Shallow(ef.Tree):
        max_depth: int = 2

    assert Shallow(max_depth=None).max_depth is None
    with pytest.raises(ef.EnsembleFormulaError, match="max_depth must be a whole number"):
        Shallow(max_depth=0)
