"""Unseen levels, new gaps, far-off numbers and identifiers. test_contract.py tries every model."""

import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ensemble_formula as ef
from ensemble_formula.formula.imputation import typical
from ensemble_formula.models.linear.lm import LmFit
from tests.every_model import example_table

pytestmark = pytest.mark.filterwarnings("error::ensemble_formula.EnsembleFormulaWarning")
AVERAGE = {"new_levels": "average"}


def stores(n=400, levels=4, seed=0):
    draw = np.random.default_rng(seed)
    k, x = draw.integers(levels, size=n), draw.uniform(1, 3, n)
    h = draw.choice(["u", "v"], n, p=[0.7, 0.3])
    y = x * (1 + (h == "v")) + 3 * draw.normal(size=levels)[k] + draw.normal(size=n)
    return pd.DataFrame({"y": y, "x": x, "k": k, "g": [f"s{i}" for i in k], "h": h})


TABLE = stores()


def naive(fit, table, row, columns, weights=None, **options):
    """The mean prediction over every combination of the columns' training values."""
    weights = pd.Series(1.0 if weights is None else weights, table.index)
    shares = [weights.groupby(table[name]).sum() / weights.sum() for name in columns]
    cells = list(product(*(each[each > 0].items() for each in shares)))
    rows = pd.DataFrame([row | {n: v for n, (v, _) in zip(columns, c, strict=True)} for c in cells])
    return [np.prod([share for _, share in cell]) for cell in cells] @ fit.predict(rows, **options)


@pytest.mark.parametrize("kind", ["str", "category", pd.CategoricalDtype(ordered=True)])
@pytest.mark.parametrize(
    ("terms", "unseen"),
    [
        ("x * g + h", {"g": "new"}),
        ("x + g * h", {"g": "new", "h": "new"}),
        ("g:h + x", {"g": "new"}),
        ("factor(k) * x", {"k": 99}),
        ("C(factor(k), sum) + h", {"k": 99}),
        ("relevel(factor(g, ordered = FALSE), 's2') + poly(x, 2)", {"g": "new"}),
    ],
)
def test_the_average_is_the_naive_one(terms, unseen, kind):
    table, row = TABLE.astype({"g": kind}), {"x": 2.0, "k": 1, "g": "s1", "h": "v"}
    for spec in ef.Lm(f"y ~ {terms}"), ef.Tree(f"y ~ {terms}", max_depth=5):
        fit = spec.fit(table)
        expected = [fit.predict(row)[0], naive(fit, TABLE, row, list(unseen))]
        assert_allclose(fit.predict(pd.DataFrame([row, row | unseen]), **AVERAGE), expected)


def test_levels_without_rows_or_weight_are_unseen():
    weights = np.where(TABLE.g == "s0", 0, TABLE.x)
    table = TABLE.assign(g=pd.Categorical(TABLE.g, ["none", "s0", "s1", "s2", "s3"]), flag=True)
    fit = ef.tree("y ~ x + g + flag", table, weights=weights)
    row = {"x": 2.0, "flag": True}
    expected = naive(fit, TABLE, row, ["g"], weights)
    for level in "none", "s0":
        assert_allclose(fit.predict(row | {"g": level}, **AVERAGE), expected)
        with pytest.raises(ef.EnsembleFormulaError, match=f"never saw: '{level}'"):
            fit.predict(row | {"g": level}, new_levels="error")
    assert fit.predict({"x": 2, "g": "s1", "flag": False}, new_levels="na").isna().all()


def test_a_number_made_from_an_unseen_level_takes_the_commonest():
    fit = ef.lm("y ~ as.numeric(g)", TABLE.astype({"g": "category"}))
    assert_allclose(fit.predict({"g": "new"}, **AVERAGE), fit.predict({"g": TABLE.g.mode()[0]}))


def test_thousands_of_levels_cost_few_predictions_and_keep_the_mean(monkeypatch):
    table = stores(6000, levels=1500)
    table["m"] = [f"m{i}" for i in np.arange(6000) % 300]
    row = {"x": 2.0, "h": "u", "g": "new"}
    forest = ef.ranger("y ~ x + g + h", table, num_trees=10, seed=1)
    assert abs(forest.predict(row, **AVERAGE)[0] - naive(forest, table, row, ["g"])) < 0.15

    few = table[table.k < 300]
    few = few.assign(m=np.random.default_rng(1).integers(70, size=len(few)).astype(str))
    line, asked, estimate = ef.lm("y ~ x + g + m", few), [], LmFit.estimate
    expected = naive(line, few, row, ["g", "m"])
    monkeypatch.setattr(LmFit, "estimate", lambda s, f: asked.append(len(f)) or estimate(s, f))
    with pytest.warns(ef.EnsembleFormulaWarning, match="never saw"):
        assert_allclose(line.estimates(pd.DataFrame([row | {"m": "new"}] * 100)), expected)
    assert sum(asked) < 100 * 140


@pytest.mark.parametrize(
    "spec",
    [
        ef.Lm("y ~ x + g"),
        ef.Ranger(
            "y ~ x + g", quantreg=True, num_trees=60, seed=1, respect_unordered_factors="order"
        ),
        ef.Ensemble("y ~ x + g", members=[ef.Lm()], folds=3, seed=1),
    ],
    ids=lambda spec: spec.name,
)
def test_intervals_cover_rows_of_new_levels(spec):
    table = stores(1500, levels=30)
    fit = spec.fit(table[:1100])
    new = table[1100:].assign(g="new")
    limits = fit.predict(new, interval="prediction", level=0.9, **AVERAGE)
    assert 0.84 < new.y.between(limits.lwr, limits.upr).mean() < 0.96
    assert_allclose(limits.fit, fit.predict(new, **AVERAGE))


def test_other_types_of_prediction():
    new = pd.DataFrame({"x": 2.0, "g": ["s1", "new"]})
    forest = ef.ranger("y ~ x + g", TABLE, quantreg=True, num_trees=50, seed=1)
    each = forest.predict(new, predict_all=True, **AVERAGE)
    assert_allclose(each.mean(axis=1), forest.predict(new, **AVERAGE))
    quantiles = forest.predict(new, type="quantiles", **AVERAGE)
    assert_allclose(quantiles[:1], forest.predict(new[:1], type="quantiles"))
    assert_allclose(quantiles.iloc[1], TABLE.y.quantile([0.1, 0.5, 0.9]), atol=1)
    assert forest.predict(new, type="terminalNodes", **AVERAGE).isna().any(axis=1).tolist() == [
        0,
        1,
    ]
    assert ef.tree("y ~ x + g", TABLE).predict(new, type="node", **AVERAGE).isna().tolist() == [
        0,
        1,
    ]
    boosted = ef.lightgbm("y ~ x + g", TABLE, nrounds=10)
    parts = boosted.predict(new, type="contrib", **AVERAGE)
    assert_allclose(parts.sum(axis=1), boosted.predict(new, **AVERAGE))
    assert boosted.predict(new, type="leaf", **AVERAGE).isna().any(axis=1).tolist() == [0, 1]
    logit = ef.glm("I(h == 'v') ~ x + g", TABLE, family="binomial")
    limits = logit.predict(new, type="response", interval="confidence", se_fit=True, **AVERAGE)
    assert ((limits.lwr > 0) & (limits.lwr < limits.fit) & (limits.upr < 1)).all()
    assert (
        limits.se_fit[1] > naive(logit, TABLE, {"x": 2}, ["g"], type="response", se_fit=True).se_fit
    )


def test_nested_ensembles_of_regressions_warn_once():
    inner = ef.Ensemble(members=[ef.Lm(), ef.Lm("y ~ g")], folds=3)
    fit = ef.ensemble("y ~ x + g", TABLE, {"inner": inner, "lm": ef.Lm()}, folds=3, method="equal")
    new = TABLE[:3].assign(g=["s0", "new", "newer"])
    for call in fit.predict, lambda rows: ef.compare({"a": fit, **fit.members}, rows).rmse:
        with pytest.warns(ef.EnsembleFormulaWarning) as met:
            assert call(new.assign(y=0.0, x=2.0)).notna().all()
        assert ["'new', 'newer'" in str(each.message) for each in met] == [True]


def test_imputing_fills_columns_and_then_applies_the_formula():
    table = TABLE.assign(t=TABLE.x + 1, w=(TABLE.x > 2) * 1.0)
    terms = "x + I((x - 2.5)^2) + factor(k) + addNA(h) + offset(log(t))"
    fit, counted = ef.lm(f"y ~ {terms}", table, weights="w"), table[table.w > 0]
    filled = counted[["x", "t"]].median().to_dict() | {"k": counted.k.mode()[0], "h": "u"}
    blank = {"x": None, "k": None, "t": None, "h": "u"}
    assert_allclose(fit.predict(blank, na_action="impute"), fit.predict(filled))


@pytest.mark.parametrize("seed", range(5))
def test_weights_act_as_repeats_in_the_typical_value(seed):
    draw = np.random.default_rng(seed)
    x, codes, weights = draw.normal(size=12), draw.integers(4, size=12), draw.integers(3, size=12)
    assert_allclose(typical(x, weights * 1e-7), np.median(np.repeat(x, weights)))
    assert typical(codes, weights * 1.0) == np.bincount(np.repeat(codes, weights)).argmax()


def test_the_range_leaves_out_rows_of_weight_zero():
    table = pd.concat([TABLE.assign(w=1), TABLE[:1].assign(w=0, x=9999)])
    with pytest.warns(ef.EnsembleFormulaWarning, match="x reaches 999, .* to 2.99"):
        ef.tree("y ~ log(x)", table, weights="w").predict({"x": 999})


def test_a_version_1_file_says_what_it_lacks():
    fit, row = ef.load(Path(__file__).parent.parent / "saved/v1/ranger.model"), example_table()[:1]
    with pytest.warns(ef.EnsembleFormulaWarning, match="in equal shares"):
        mean = fit.predict(row.assign(g="new"), **AVERAGE)
    assert_allclose(mean, np.mean([fit.predict(row.assign(g=level)) for level in "aBc"]))
    with pytest.raises(ef.EnsembleFormulaError, match="earlier version"):
        fit.predict(row.assign(x=np.nan), na_action="impute")


@pytest.mark.parametrize(
    "spec", [ef.Lm(), ef.Ranger(num_trees=5), ef.LightGBM(nrounds=2), ef.Bagging(nbagg=3)], ids=str
)
def test_a_column_that_names_rows_is_warned_of_once(spec):
    table = TABLE[:40].assign(name=[f"person {i % 37}" for i in range(40)])
    with warnings.catch_warnings(record=True, action="always") as met:
        spec.replace(formula="y ~ x + name + h").fit(table)
    assert sum("its own value of name," in str(each.message) for each in met) == 1


def test_a_gap_at_weight_zero_teaches_nothing():
    table = pd.concat([TABLE.assign(w=1), TABLE[:5].assign(w=0, x=np.nan)])
    fit = ef.tree("y ~ x", table, weights="w", na_action="learn")
    assert fit.predict({"x": None}, na_action="pass").isna().all()
