"""AdaBoost, against its worked example, scikit-learn, and the learners that break other rules."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import AdaBoostClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import ensemble_formula as ef
from tests.models.tree.tables import PlainTree, mixed_table, numbers
from tests.tables import load_table

TABLE, NEW = mixed_table(300), mixed_table(100, seed=1)
TEN_ROWS = {
    "x1": range(1, 11),
    "x2": [6, 4, 2, 7, 9, 5, 1, 8, 10, 3],
    "y": ["red", "red", "blue", "blue", "blue", "blue", "red", "red", "blue", "red"],
}


class Parrot(ClassifierMixin, BaseEstimator):
    """Predicts the class whose number is its one input, whatever it was taught."""

    def fit(self, x, y, sample_weight=None):
        return self

    def predict(self, x):
        return x[:, 0].astype(int)


def boost_parrot(wrong, mfinal=1, **options):
    y = np.arange(8) % 2
    table = {"y": np.array(["a", "b"])[y], "says": y ^ (np.arange(8) < wrong)}
    return ef.adaboost("y ~ says", table, mfinal, ef.Sklearn(Parrot()), **options), table


def test_the_worked_example():
    fit = ef.adaboost("y ~ x1 + x2", TEN_ROWS, mfinal=3)
    assert fit.coef().round(3).tolist() == [0.847, 1.299, 1.846]
    assert_allclose(fit.tidy()[["correct", "wrong"]], [[7, 3], [11, 3], [19, 3]])
    assert fit.predict().tolist() == TEN_ROWS["y"]
    assert str(fit.summary()).splitlines()[-4:] == [
        "  Correct Wrong Weight Training error",
        "1       7     3 0.8473            0.3",
        "2      11     3 1.2993            0.3",
        "3      19     3 1.8458            0.0",
    ]


@pytest.mark.parametrize(("wrong", "weight", "hits"), [(1, 1.95, 7), (4, 0, 4), (6, -1.10, 6)])
def test_good_chance_and_mostly_wrong_learners(wrong, weight, hits):
    fit, table = boost_parrot(wrong)
    assert fit.coef().round(2).tolist() == [weight]
    assert fit.tidy().loc[0, ["correct", "wrong"]].tolist() == [8 - wrong, wrong]
    assert (fit.predict() == table["y"]).sum() == hits
    assert fit.glance().training_error[0] == 1 - hits / 8
    assert_allclose(numbers(fit).sum(axis=1), 1)


@pytest.mark.parametrize("wrong", [1, 6])
def test_reweighting_makes_right_and_wrong_weigh_the_same(wrong):
    fit, _ = boost_parrot(wrong, mfinal=2)
    assert_allclose(fit.tidy().loc[1, ["correct", "wrong"]], 8 - wrong)
    assert fit.coef()[2] == 0


@pytest.mark.parametrize(("wrong", "verdict"), [(0, "always right"), (8, "always wrong")])
def test_a_learner_that_is_always_right_or_always_wrong_decides_alone(wrong, verdict):
    fit, table = boost_parrot(wrong, mfinal=10)
    assert len(fit.coef()) == 1
    assert np.isfinite(fit.tidy()).all(axis=None)
    assert_array_equal(fit.predict(newmfinal=10), table["y"])
    assert set(numbers(fit).ravel()) == {0, 1}
    assert verdict in str(fit)


def test_a_late_perfect_learner_outvotes_all_before_it():
    table = mixed_table(14, seed=2)
    fit = ef.adaboost("two ~ a + b + c", table, learner=ef.Tree(max_depth=2))
    *earlier, last = fit.coef()
    assert len(earlier) > 1
    assert fit.tidy().wrong.iloc[-1] == 0
    assert sum(earlier) < last < math.inf
    assert fit.predict().tolist() == table.two.tolist()


def test_with_nothing_to_learn_it_predicts_the_classes_shares():
    fit = ef.adaboost("y ~ a + b", {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": list("pqqp")})
    assert fit.coef().tolist() == [0]
    assert_array_equal(numbers(fit), np.full((4, 2), 0.5))
    assert fit.importance().tolist() == [0, 0]
    assert "more rounds would change nothing" in str(fit)


@pytest.mark.parametrize(
    ("response", "coeflearn", "rate"),
    [("two", None, 1), ("two", "Zhu", 1), ("two", "Breiman", 0.5), ("three", None, 1)],
)
@pytest.mark.parametrize("depth", [1, 2])
def test_it_is_scikit_learns_samme(response, coeflearn, rate, depth):
    x, weights = ["a", "b", "c"], 1 + TABLE.index.to_numpy() / 300
    learner = DecisionTreeClassifier(max_depth=depth, min_samples_leaf=10)
    peer = AdaBoostClassifier(learner, n_estimators=30, learning_rate=rate, random_state=0)
    own, new = TABLE[x].to_numpy(), NEW[x].to_numpy()
    peer.fit(own, TABLE[response], weights)
    tree, options = ef.Tree(max_depth=depth, min_bucket=10), {"coeflearn": coeflearn}
    fit = ef.adaboost(f"{response} ~ a + b + c", TABLE, 30, tree, weights=weights, **options)
    rounds, errors = fit.tidy(), fit.errors(NEW)
    assert_allclose(fit.coef(), peer.estimator_weights_, rtol=1e-9)
    assert_allclose(rounds.wrong / (rounds.wrong + rounds.correct), peer.estimator_errors_)
    for count, expected in enumerate(peer.staged_predict(new), start=1):
        assert_array_equal(fit.predict(NEW, newmfinal=count), expected)
    assert_allclose(1 - errors.test, list(peer.staged_score(new, NEW[response])))
    assert_allclose(1 - errors.training, list(peer.staged_score(own, TABLE[response], weights)))
    answers = np.array([each.predict(new) for each in peer.estimators_])
    votes = np.tensordot(peer.estimator_weights_, answers[..., None] == peer.classes_, 1)
    assert_allclose(numbers(fit, NEW), votes / peer.estimator_weights_.sum())


@pytest.mark.parametrize("response", ["two", "three"])
@pytest.mark.parametrize("terms", ["a + b + gappy", "a + g + gappy"])
@pytest.mark.parametrize("depth", [1, 3])
def test_trees_on_the_engine_equal_the_general_path(response, terms, depth):
    fast, general = (
        ef.adaboost(f"{response} ~ {terms}", TABLE, 15, kind(max_depth=depth), weights="w")
        for kind in (ef.Tree, PlainTree)
    )
    assert type(fast.learners) is not type(general.learners)
    pd.testing.assert_frame_equal(fast.tidy(), general.tidy(), check_exact=True)
    assert_allclose(numbers(fast, NEW), numbers(general, NEW), atol=1e-12)
    assert_allclose(numbers(fast, NEW, newmfinal=4), numbers(general, NEW, newmfinal=4), atol=1e-12)
    assert fast.importance().to_dict() == pytest.approx(general.importance().to_dict())
    assert fast.importance().sum() == pytest.approx(100)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5), st.booleans()), max_size=20))
def test_the_training_error_keeps_its_bound(rows):
    table = pd.DataFrame([(0, 0, False), (1, 1, True), *rows], columns=["a", "b", "y"])
    fit = ef.adaboost("y ~ a + b", table, mfinal=8)
    rounds = fit.tidy()
    shrinkage = 2 * np.sqrt(rounds.correct * rounds.wrong) / (rounds.correct + rounds.wrong)
    assert (rounds.training_error <= shrinkage.cumprod() + 1e-12).all()
    assert rounds.training_error.iloc[-1] == pytest.approx((fit.predict() != table.y).mean())


def test_weights_never_overflow():
    fit = ef.adaboost("Species ~ .", load_table("iris"), mfinal=1500)
    assert len(fit.coef()) == 1500
    assert np.isfinite(fit.tidy()).all(axis=None)
    assert np.isfinite(numbers(fit)).all()


def test_a_rule_for_two_classes_says_when_it_cannot_go_on():
    with pytest.warns(ef.EnsembleFormulaWarning, match='"Zhu" can'):
        fit = ef.adaboost("type ~ .", load_table("fgl"), coeflearn="Freund")
    assert fit.coef().tolist() == [0]
    assert set(fit.predict()) == {"WinNF"}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("learner", "boos"),
    [
        (ef.Glm(family="binomial"), False),
        (ef.LightGBM(nrounds=2), False),
        (ef.Ranger(num_trees=3, max_depth=2), False),
        (ef.Sklearn(KNeighborsClassifier(15)), True),
        (None, True),
    ],
    ids=repr,
)
def test_other_learners_follow_the_seed(learner, boos):
    fit = ef.adaboost("two ~ a + I(b^2) + g", TABLE, 8, learner, boos=boos)
    assert (
        fit.predict(NEW) == NEW.two
    ).mean() > 0.65  # the classes are even, and guessing gets 0.5
    assert_array_equal(numbers(fit.update(seed=fit.seed, num_threads=1), NEW), numbers(fit, NEW))


def test_the_plot_shows_the_error_by_round():
    fit = ef.adaboost("two ~ a + b", TABLE, 12)
    drawn = [line.get_ydata() for line in fit.plot(NEW).axes[0].lines]
    assert_array_equal(np.transpose(drawn), fit.errors(NEW)[["training", "test"]])


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ a", {}, r"write factor\(y\)"),
        ("two ~ a", {"subset": "y > 2"}, "needs two classes"),
        ("two ~ a", {"coeflearn": "freund"}, "Did you mean 'Freund'"),
        ("two ~ a", {"mfinal": 0}, "mfinal must be"),
        ("two ~ a", {"learner": ef.Sklearn(KNeighborsClassifier())}, "boos=True"),
        ("two ~ a", {"learner": ef.Lm()}, "two"),
    ],
)
def test_mistakes_are_named(formula, options, message):
    with pytest.raises(ef.EnsembleFormulaError, match=message):
        ef.adaboost(formula, TABLE, **options)


def test_mistakes_with_a_fit_are_named():
    fit = ef.adaboost("two ~ a", TABLE, 5)
    with pytest.raises(ef.EnsembleFormulaError, match="from 1 to 5"):
        fit.predict(NEW, newmfinal=6)
    with pytest.raises(ef.EnsembleFormulaError, match="no row with its response"):
        fit.errors(NEW.assign(two=None))


def test_resampling_draws_the_wrong_rows_half_the_time():
    samples, large = [], mixed_table(4000)

    class Watched(ef.Tree):
        def fit_training(self, training):
            assert training.weights is None
            samples.append(training.frame.rows)
            return super().fit_training(training)

    fit = ef.adaboost("two ~ a + b + g", large, 2, Watched(max_depth=4), boos=True)
    wrong = (fit.predict(newmfinal=1) != large.two).to_numpy()
    assert wrong[samples[0]].mean() < 0.3
    assert wrong[samples[1]].mean() == pytest.approx(0.5, abs=0.03)
