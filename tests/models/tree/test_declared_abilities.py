"""What the tree models tell ensembles and plots about themselves."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import ensemble_formula as ef
from ensemble_formula.core.folds import Folds
from ensemble_formula.core.spec import Host
from ensemble_formula.engines.boosting.parameters import _main_names

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {"x": RANDOM.normal(size=80), "z": RANDOM.normal(size=80), "g": [*"abcd"] * 20}
)
TABLE["y"] = TABLE.x + RANDOM.normal(size=80)
TABLE["up"] = TABLE.y > 0
NEW = TABLE.head(10).assign(g=[*"qabqcdabcd"])


@pytest.mark.parametrize(
    ("options", "honest"),
    [
        ({}, True),
        ({"num_trees": 20}, False),
        ({"oob_error": False}, False),
        ({"respect_unordered_factors": "order"}, False),
        ({"replace": False, "sample_fraction": 1}, False),
        ({"weights": [1000] + [1] * 79}, False),
    ],
)
def test_a_forest_knows_when_its_bags_can_stand_for_folds(options, honest):
    spec, numbers = ef.Ranger("y ~ x + g", **options), np.arange(80) % 5 + 1
    training = spec.prepare(TABLE)
    assert spec.cross_fits(training, Folds(numbers, "", independent=True)) is honest
    assert not spec.cross_fits(training, Folds(numbers, ""))


def test_a_forest_gives_probabilities_as_a_member_and_votes_as_a_learner():
    host = Host(ef.Tree("up ~ x").prepare(TABLE).kind, "up ~ x")
    assert ef.Ranger().as_member(host) == ef.Ranger("up ~ x", probability=True)
    assert ef.Bagging(learner=ef.Ranger()).as_member(host).learner == ef.Ranger()
    assert ef.Bagging(learner=ef.Glm()).as_member(host).learner == ef.Glm(family="binomial")


def test_the_installed_lightgbm_tells_its_aliases():
    assert (_main_names()["eta"], _main_names()["num_leaves"]) == ("learning_rate", "num_leaves")


@pytest.mark.parametrize(
    "draw",
    [
        lambda ax: ef.tree("y ~ x", TABLE, 2).plot(ax=ax),
        lambda ax: ef.ranger("y ~ x", TABLE, num_trees=3).plot(ax=ax),
        lambda ax: ef.lightgbm("y ~ x", TABLE, 3).plot(TABLE, ax=ax),
        lambda ax: ef.adaboost("up ~ x", TABLE, 3).plot(ax=ax),
        lambda ax: ef.partial_dependence(ef.tree("g ~ x", TABLE), "x").plot(ax=ax),
        lambda ax: ef.bias_variance(ef.Lm("y ~ x"), TABLE, TABLE, times=2).plot(ax=ax),
        lambda ax: ef.plot_decision_regions(ef.tree("up ~ x + z", TABLE), ax=ax),
    ],
)
def test_a_plot_stays_within_the_axes_given(draw):
    figure = Figure()
    ours, other = figure.subplots(1, 2)
    assert draw(ours) is figure
    assert ours.has_data()
    assert (other.has_data(), figure.legends, figure.texts) == (False, [], [])


@pytest.mark.parametrize(
    "spec", [ef.Lm("y ~ x + g"), ef.Ensemble("y ~ x + g", members=[ef.Lm(), ef.Tree()], folds=2)]
)
def test_bias_variance_averages_over_a_level_that_only_the_test_rows_have(spec):
    with pytest.warns(ef.EnsembleFormulaWarning, match="never saw") as caught:
        parts = ef.bias_variance({"a": spec, "b": spec}, TABLE, NEW[:1], times=3, seed=1)
    assert len(caught) == 1
    assert (parts > 0).all(axis=None)


def test_bias_variance_knows_a_level_that_a_sample_lacks():
    rare = TABLE.assign(g=["q", *TABLE.g[1:]])
    for seed in range(6):
        assert (
            ef.bias_variance(ef.Tree("y ~ x + g"), rare, NEW, times=2, seed=seed).error.item() > 0
        )


@pytest.mark.parametrize("options", [{"grid_resolution": 2}, {"grid": [0, 1]}])
def test_partial_dependence_warns_once_of_an_unseen_level(options):
    fit = ef.lm("y ~ x + g", TABLE)
    with pytest.warns(ef.EnsembleFormulaWarning, match="never saw") as caught:
        effect = ef.partial_dependence(fit, "x", NEW, **options)
    assert len(caught) == 1
    expected = fit.predict(NEW.assign(x=effect.x[0]), new_levels="average").mean()
    assert effect.yhat[0] == pytest.approx(expected)
