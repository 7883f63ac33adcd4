"""What the default members and their weights must achieve."""

import numpy as np
import pandas as pd
import pytest

import ensemble_formula as ef


def line(rows, seed, slope=1.0):
    draw = np.random.default_rng(seed)
    x, noise, useless = draw.normal(size=(3, rows))
    return pd.DataFrame({"y": slope * x + noise, "x": x, "useless": useless})


@pytest.mark.parametrize("slope", [0.5, 1, 3])
def test_a_member_fitted_to_noise_does_not_look_useful(slope):
    members = {"right": ef.Lm("y ~ x"), "noise": ef.Lm("y ~ useless")}
    fits = [ef.ensemble("y ~ .", line(100, i, slope), members, seed=i) for i in range(20)]
    noise = pd.DataFrame([fit.member_table().loc["noise"] for fit in fits])
    assert (noise.conf_low == 0).mean() >= 0.9
    # With a weak signal the two predict alike, so the weight costs little.
    costs = [fit.glance().rmse[0] / fit.member_table().rmse["right"] for fit in fits]
    assert np.mean(costs) < 1.03
    if slope >= 1:
        assert noise.weight.mean() < 0.15


def test_the_limits_cover_the_best_weight():
    """That is the weight with which the fitted members would best predict new rows."""
    covered, new = [], line(20_000, 99).eval("y = y + useless")
    for seed in range(60):
        table = line(150, seed).eval("y = y + useless")
        fit = ef.ensemble("y ~ .", table, [ef.Lm("y ~ x"), ef.Lm("y ~ useless")], folds=5)
        low, high = fit.member_table().iloc[0][["conf_low", "conf_high"]]
        first, second = (member.predict(new) for member in fit.members.values())
        best = (new.y - second) @ (first - second) / ((first - second) ** 2).sum()
        covered.append(low <= best <= high)
    assert np.mean(covered) >= 0.9


@pytest.mark.parametrize("classes", [False, True])
def test_the_summary_has_a_baseline(classes):
    table = line(400, 0).eval("y = y > 1") if classes else line(400, 0)
    fit = ef.ensemble("y ~ .", table, [ef.Tree()], folds=3)
    row = next(each for each in str(fit.summary()).splitlines() if each.startswith("(baseline)"))
    share = table.y.mean()
    entropy = classes and -share * np.log(share) - (1 - share) * np.log(1 - share)
    assert float(row.split()[-2]) == pytest.approx(entropy or table.y.std(), rel=0.01)


def test_a_date_gives_its_weekday_and_season():
    days = pd.date_range("2020-01-01", periods=1200)
    pattern = 5 * (days.dayofweek >= 5) + 2 * np.sin(2 * np.pi * days.dayofyear / 365.25)
    table = pd.DataFrame({"day": days, "y": pattern + line(1200, 0, slope=0).y / 2})
    fit = ef.ensemble("y ~ day", table[:1000], effort="quick", seed=1)
    assert np.sqrt(np.mean((fit.predict(table[1000:]) - table.y[1000:]) ** 2)) < 0.6
    assert fit.importance().index.tolist() == ["day"]


def test_a_smooth_interaction_is_learned_almost_exactly():
    x = np.random.default_rng(0).uniform(-2, 2, (1200, 6))
    table = pd.DataFrame(x).add_prefix("x").eval("y = sin(2 * x0 + x1) * x1")
    fit = ef.ensemble("y ~ .", table[:700], seed=1)
    assert np.std(fit.predict(table[700:]) - table.y[700:]) < 0.03


def test_effort_chooses_the_members_and_the_folds():
    quick, thorough = (
        ef.ensemble("y ~ .", line(60, 0), effort=each, seed=1) for each in ("quick", "thorough")
    )
    assert set(quick.members) < set(thorough.members)
    assert "From 5 random" in str(quick.summary())
    assert "From 10 random" in str(thorough.summary())
    with pytest.raises(ef.EnsembleFormulaError, match="'quick', 'normal', 'thorough'"):
        ef.Ensemble("y ~ .", effort="fast")
