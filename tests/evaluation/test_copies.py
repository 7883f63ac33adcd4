"""Copies of a row are held out together; repeats that chance explains are not."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold

import ensemble_formula as ef
from ensemble_formula.evaluation.copies import find_copies
from tests.ensembles.helpers import curved, lines, watched_folds


def noise(n, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(n, 3)), columns=["y", "x", "z"])


def repeated(table, times):
    return table.loc[table.index.repeat(times)].reset_index(drop=True)


def design(levels, runs):
    settings = pd.DataFrame(product(*map(range, levels)), columns=list("abcd")[: len(levels)])
    return repeated(settings, runs)


def events(table, draw, slope=1.0, shift=0.0):
    score = slope * (table.a - table.a.mean()) + shift
    return table.assign(y=draw.random(len(table)) < 1 / (1 + np.exp(-score)))


def rounded(table, draw, slope=1.0):
    return table.assign(y=(slope * table.sum(axis=1) + draw.normal(size=len(table))).round())


COPIED = {
    "three times": lambda t, _: repeated(t, 3),
    "a tenth twice": lambda t, _: pd.concat([t, t.head(15)]),
    "a bootstrap sample": lambda t, draw: t.sample(frac=1, replace=True, random_state=draw),
    "row numbers among the predictors": lambda t, _: repeated(t, 2).assign(id=range(300)),
    "classes": lambda t, _: repeated(t.assign(y=t.y > 0), 2),
    "classes and one predictor": lambda t, _: repeated(t[["x"]].assign(y=t.y > 0), 3),
    "a rounded response": lambda t, _: repeated(t.assign(y=t.y.round()), 2),
    "an oversampled class": lambda t, _: repeated(t.assign(y=t.y > 1.5), 1 + 12 * (t.y > 1.5)),
    "gaps": lambda t, _: repeated(t.assign(x=t.x.mask(t.z > 0)), 2),
    "factors": lambda t, _: repeated(t.assign(x=t.x > 0, z=(t.z * 2).round().astype(str)), 2),
}
HONEST = {
    "0/1, small": lambda draw: events(design([2, 2, 2], 5), draw),
    "0/1, two runs": lambda draw: events(design([4, 4, 4], 2), draw),
    "0/1, nearly certain": lambda draw: events(design([2, 3, 4], 4), draw, slope=8),
    "0/1, rare": lambda draw: events(design([10, 10], 5), draw, slope=0.1, shift=-4),
    "0/1, nested factors": lambda draw: events(design([20], 30).eval("b = a // 4"), draw),
    "a rule without noise": lambda _: design([3, 3], 20).eval("y = a > b"),
    "rounded": lambda draw: rounded(design([3, 4], 6), draw),
    "rounded, with large effects": lambda draw: rounded(design([30], 4), draw, slope=50),
    "mostly zeros": lambda draw: design([5, 5], 20).assign(y=(draw.normal(size=500) - 1).clip(0)),
    "no predictors": lambda draw: pd.DataFrame({"y": draw.integers(5, size=50)}),
}


@pytest.mark.parametrize("make", COPIED.values(), ids=COPIED)
def test_copies_are_found(make):
    for seed in range(5):
        table = make(noise(150, seed), np.random.default_rng(seed))
        copies = find_copies(ef.Ensemble("y ~ .").prepare(table).frame)
        assert len(set(copies)) == len(table.drop(columns="id", errors="ignore").drop_duplicates())


@pytest.mark.parametrize("make", HONEST.values(), ids=HONEST)
def test_repeats_that_chance_explains_are_no_copies(make):
    for seed in range(10):
        table = make(np.random.default_rng(seed))
        assert find_copies(ef.Ensemble("y ~ .").prepare(table).frame) is None


def test_a_small_design_stacked_on_itself_keeps_its_own_repeats_apart():
    table = events(design([4, 4, 3], 6), np.random.default_rng(0))
    stacked = pd.concat([table] * 3)
    copies = find_copies(ef.Ensemble("y ~ .").prepare(stacked).frame)
    assert np.bincount(copies).tolist() == [3] * len(table)
    assert (stacked.groupby(copies).nunique() == 1).all(axis=None)


def test_copied_noise_shows_no_skill_and_its_intervals_cover():
    table, new = repeated(noise(150), 3).assign(id=range(450)), noise(2000, seed=1)
    members = {"mean": ef.Lm("y ~ 1"), "forest": ef.Ranger(num_trees=60)}
    fit = ef.ensemble("y ~ x + z", table, members, seed=1)
    assert fit.glance()["rsq_trad"].item() < 0.05
    assert "Copies of other rows: 300" in str(fit.summary())
    bounds = fit.predict(new, interval="prediction", level=0.9)
    assert new.y.between(bounds.lwr, bounds.upr).mean() == pytest.approx(0.9, abs=0.05)
    scored = ef.cross_validate(ef.Ranger("y ~ x + z", num_trees=30), table, folds=3, seed=1)
    assert scored["rsq_trad"].item() < 0.05


@pytest.mark.parametrize(
    "options",
    [{"folds": KFold(4)}, {"folds": "t %% 5"}, {"time": "t"}, {"groups": "t %/% 7"}],
    ids=["splitter", "given", "time", "groups"],
)
def test_no_kind_of_folds_predicts_a_row_from_its_copy(options):
    table = repeated(noise(60), 2).sample(frac=1, random_state=0).assign(t=range(120))
    for old, new in watched_folds(table, **options)[1]:
        assert set(old.x).isdisjoint(new.x)


def test_copies_do_not_shrink_standard_errors():
    members, test = lines(curved()), curved(100, seed=1)
    once, thrice = (ef.compare(members, each)["std_error"] for each in (test, repeated(test, 3)))
    np.testing.assert_allclose(thrice, once)
    once, thrice = (ef.average(members, each).glance() for each in (test, repeated(test, 3)))
    assert thrice["rmse_se"].item() == pytest.approx(once["rmse_se"].item())


def test_a_handful_of_copies_costs_no_refits():
    table = pd.concat([noise(1000), noise(1000).head(4)])
    assert "out of bag" in ef.ensemble("y ~ .", table, [ef.Ranger(num_trees=50)]).scheme
