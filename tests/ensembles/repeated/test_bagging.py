"""Bagging, against the rule written out and between its two paths."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import KNeighborsClassifier

import ensemble_formula as ef
from ensemble_formula.ensembles.repeated.learners import FittedLearners, TreeLearners
from tests.models.tree.tables import PlainTree, mixed_table, numbers
from tests.tables import load_table

TABLE, NEW = mixed_table(), mixed_table(60, seed=1)


def bag_and_watch(formula, table, nbagg=12, **options):
    """Bag trees, and give the rows and terms that each was fitted to."""
    samples = []

    class Watched(ef.Tree):
        def fit_training(self, training):
            terms = [term.label for term in training.frame.design.terms]
            samples.append((training.frame.rows, terms))
            return super().fit_training(training)

    learner = Watched(max_depth=3, respect_unordered_factors="ignore")
    return ef.bagging(formula, table, nbagg, learner, num_threads=1, **options), samples


@pytest.mark.parametrize(
    ("response", "aggregation"), [("y", None), ("three", None), ("three", "average")]
)
def test_it_follows_the_rule(response, aggregation):
    options = {"max_features": 2, "aggregation": aggregation, "weights": "w + 1"}
    fit, samples = bag_and_watch(f"{response} ~ a + b + c", TABLE, 6, **options)
    both, answers = pd.concat([TABLE, NEW]), []
    for rows, terms in samples:
        one = ef.tree(f"{response} ~ {'+'.join(terms)}", TABLE.iloc[rows], 3, weights="w + 1")
        answer = numbers(one, both).reshape(len(both), -1)
        answers.append(
            np.eye(3)[answer.argmax(axis=1)] if fit.classes and not aggregation else answer
        )
    own, new = np.split(np.array(answers), [len(TABLE)], axis=1)
    assert_allclose(numbers(fit, NEW), new.mean(axis=0).squeeze())
    assert_allclose(numbers(fit, NEW, nbagg=2), new[:2].mean(axis=0).squeeze())

    drawn = np.array([np.isin(TABLE.index, rows) for rows, _ in samples])
    own[drawn], judged = np.nan, ~drawn.all(axis=0)
    expected = np.nanmean(own[:, judged], axis=0).squeeze()
    assert not judged.all()
    assert_array_equal(fit.predict().isna(), ~judged)
    assert_allclose(numbers(fit)[judged], expected)
    weights, actual = TABLE.w[judged] + 1, TABLE[response][judged]
    if fit.classes:
        error = np.average(
            np.array(fit.classes)[expected.argmax(axis=1)] != actual, weights=weights
        )
    else:
        error = np.average((expected - actual) ** 2, weights=weights) ** 0.5
    assert fit.oob_error == pytest.approx(error)
    uses = pd.Series([term for _, terms in samples for term in terms]).value_counts()
    assert fit.tidy().set_index("term").learners.to_dict() == uses.to_dict()


@pytest.mark.parametrize("response", ["y", "two", "three"])
@pytest.mark.parametrize(
    "terms", ["a + b + gappy", "a + g + gappy", "a + b + ifelse(c > 1, NA, g)"]
)
@pytest.mark.parametrize(
    ("tree", "options"),
    [
        ({}, {}),
        ({"max_depth": 1}, {"max_features": 2}),
        ({"min_node_size": 9, "min_bucket": 3}, {"ns": 0.7, "aggregation": "average"}),
        ({"max_depth": 2}, {"ns": 200, "weights": "2 * (w > 0) + (w > 1)"}),
    ],
)
def test_trees_on_the_engine_equal_the_general_path(response, terms, tree, options):
    fast, general = (
        ef.bagging(f"{response} ~ {terms}", TABLE, 8, kind(**tree), seed=3, **options)
        for kind in (ef.Tree, PlainTree)
    )
    assert (type(fast.learners), type(general.learners)) == (TreeLearners, FittedLearners)
    assert_allclose(numbers(fast, NEW), numbers(general, NEW), atol=1e-12)
    assert_allclose(numbers(fast), numbers(general), atol=1e-12)
    assert_allclose(fast.errors(NEW), general.errors(NEW), atol=1e-12)
    assert fast.importance().to_dict() == pytest.approx(general.importance().to_dict())


@pytest.mark.parametrize(
    ("options", "size", "repeats"),
    [
        ({}, 150, True),
        ({"ns": 400}, 400, True),
        ({"ns": 100}, 100, False),
        ({"ns": 0.5}, 75, False),
        ({"ns": 100, "replace": True}, 100, True),
        ({"replace": False}, 94, False),
    ],
)
def test_sample_sizes(options, size, repeats):
    fit, samples = bag_and_watch("y ~ a", TABLE, 3, **options)
    assert [len(rows) for rows, _ in samples] == [size] * 3
    assert [len(set(rows)) < size for rows, _ in samples] == [repeats] * 3
    assert f"{size} rows, {'with' if repeats else 'without'} replacement" in str(fit.summary())


def test_rows_of_weight_zero_are_never_drawn():
    _, samples = bag_and_watch("y ~ a", TABLE, weights="w")
    assert all((TABLE.w[rows] > 0).sum() == len(rows) == sum(TABLE.w > 0) for rows, _ in samples)


def test_with_no_row_left_out_there_is_no_error():
    fit = ef.bagging("y ~ a", TABLE, 3, ns=1.0, replace=False)
    assert np.isnan(fit.oob_error)
    assert fit.predict().isna().all()
    assert "error:  NA" in str(fit)


@pytest.mark.parametrize(
    ("terms", "learner"),
    [("a + b + c", None), ("a + b + g", None), ("a + b + g", ef.Ranger(num_trees=3))],
)
def test_the_seed_decides_and_threads_do_not(terms, learner):
    large = mixed_table(6000)

    def results(**options):
        fit = ef.bagging(f"y ~ {terms}", large, 5, learner, **options)
        return np.concatenate([fit.predict(large), fit.predict(), fit.importance()])

    one = results(seed=0, num_threads=1)
    assert_array_equal(results(seed=0, num_threads=3), one)
    assert not np.array_equal(results(seed=1), one, equal_nan=True)


def test_a_fit_records_the_seed_that_it_drew():
    fit = ef.bagging("y ~ a + b", TABLE, 5)
    assert_array_equal(fit.update(seed=fit.seed).predict(NEW), fit.predict(NEW))


@pytest.mark.parametrize("terms", ["a + b", "a + g"])
def test_the_first_learners_are_a_smaller_ensemble(terms):
    fit = ef.bagging(f"y ~ {terms}", TABLE, 10, seed=2)
    errors = fit.errors(NEW)
    for count in 1, 4, 10:
        smaller = fit.update(nbagg=count, coob=False)
        assert_allclose(fit.predict(NEW, nbagg=count), smaller.predict(NEW))
        assert_allclose(fit.predict(nbagg=count), smaller.predict())
        for name, table, predicted in [("out_of_bag", TABLE, None), ("test", NEW, NEW)]:
            rmse = ((smaller.predict(predicted) - table.y) ** 2).mean() ** 0.5
            assert errors[name][count] == pytest.approx(rmse)
    assert_array_equal(errors.plot().axes[0].lines[1].get_ydata(), errors.test)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("response", "learner"),
    [
        ("y", None),
        ("y", ef.Lm()),
        ("y", ef.LightGBM(nrounds=5)),
        ("y", ef.Bagging(nbagg=2)),
        ("y", ef.Ensemble(members={"lm": ef.Lm(), "tree": ef.Tree(max_depth=2)}, folds=2)),
        ("two", ef.Glm(family="binomial")),
        ("rare", ef.Tree(max_depth=1)),
        ("rare", ef.AdaBoost(mfinal=3)),
        ("rare", ef.Sklearn(KNeighborsClassifier())),
    ],
    ids=repr,
)
@pytest.mark.parametrize("max_features", [None, 2])
def test_any_learner_survives_a_rare_level_and_a_rare_class(response, learner, max_features):
    table = TABLE.assign(g=["A", *TABLE.g[1:]], rare=["odd", *TABLE.two[1:]])
    formula = f"{response} ~ a + poly(b, 2) + g"
    fit = ef.bagging(formula, table, 6, learner, max_features=max_features, seed=1)
    assert np.isfinite(numbers(fit, table)).all()
    assert fit.oob_error < (0.5 if fit.classes else TABLE.y.std())
    if hasattr(fit, "importance"):
        assert fit.importance().iloc[0] > 0


def test_levels_are_ordered_without_the_rows_left_out():
    draw = np.random.default_rng(0)
    noise = {"id": draw.integers(0, 300, 600).astype(str), "y": draw.normal(size=600)}
    assert ef.bagging("y ~ id", noise, learner=ef.Tree(max_depth=1)).oob_error > np.std(noise["y"])


def test_it_is_as_good_as_a_forest_that_tries_every_variable():
    quakes = load_table("quakes")
    forest = ef.ranger("mag ~ .", quakes, num_trees=100, mtry=4, min_node_size=1)
    expected = forest.prediction_error**0.5
    assert ef.bagging("mag ~ .", quakes, 100).oob_error == pytest.approx(expected, rel=0.02)


def test_a_learner_may_bring_the_formula_and_decides_about_missing_values():
    spec = ef.Bagging(learner=ef.Lm("y ~ a + gappy", weights="w + 1"), replace=True)
    assert repr(spec) == "Bagging('y ~ a + gappy', weights='w + 1', learner=Lm(), replace=True)"
    fit = spec.fit(TABLE)
    assert fit.nobs == TABLE.gappy.notna().sum()
    assert not hasattr(fit, "importance")
    assert not hasattr(fit, "coef")
    assert fit.update(learner=None).nobs == len(TABLE)
    assert fit.update(learner=None, na_action="omit").nobs == fit.nobs


def test_it_prints_as_ipred_does():
    fit = ef.bagging("Species ~ .", load_table("iris"))
    assert [line for line in str(fit).splitlines() if line] == [
        "Bagging classification trees with 25 bootstrap replications",
        "Call: bagging(formula = Species ~ .)",
        f"Out-of-bag estimate of misclassification error:  {round(fit.oob_error, 4)}",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nbagg": 0}, "nbagg must be"),
        ({"ns": 151, "replace": False}, "at most 150 rows"),
        ({"ns": 10**12}, "Lower ns"),
        ({"ns": 1.5}, "ns must be"),
        ({"ns": -0.5}, "ns must be"),
        ({"replace": "FALSE"}, "True or False"),
        ({"max_features": 3}, "only 2 terms"),
        ({"aggregation": "majority"}, "needs classes"),
        ({"learner": ef.Lm}, r"Lm\(\)\.$"),
        ({"learner": KNeighborsClassifier()}, "Wrap"),
        ({"learner": ef.Lm("y ~ c")}, "each have their own formula"),
        ({"learner": ef.Lm(), "na_action": "learn"}, "na_action must be"),
        ({"learner": ef.Ranger(mtry=2), "max_features": 1}, "sample 1: mtry is 2"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ef.EnsembleFormulaError, match=message):
        ef.bagging("y ~ a + b", TABLE, **options)
