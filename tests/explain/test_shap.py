"""SHAP values, against Shapley's formula applied to `predict` one subset at a time."""

import math
import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import ensemble_formula as ef
from ensemble_formula.explain.shap import methods
from tests.every_model import NAMES, example_table, fit_model

TABLE = example_table()
NEW, OTHERS = example_table(3, seed=5), example_table(6, seed=6)


def by_definition(predict, names, rows, background):
    """Shape (rows, variables and the baseline, outputs)."""
    own = rows.iloc[np.repeat(np.arange(len(rows)), len(background))].reset_index(drop=True)
    rest = pd.concat([background] * len(rows), ignore_index=True)
    subsets = [frozenset(s) for k in range(len(names) + 1) for s in combinations(names, k)]
    mixed = pd.concat([rest.assign(**{name: own[name] for name in s}) for s in subsets])
    means = np.reshape(predict(mixed), (len(subsets), len(rows), len(background), -1)).mean(axis=2)
    worth = dict(zip(subsets, means, strict=True))
    values = [
        sum(
            (worth[s | {name}] - worth[s]) / (len(names) * math.comb(len(names) - 1, len(s)))
            for s in subsets
            if name not in s
        )
        for name in names
    ]
    return np.stack([*values, worth[frozenset()]], axis=1)


def check_exact(fit, rows=NEW, background=OTHERS, method="exact", **options):
    found, names = ef.shap_values(fit, rows, background=background, **options), fit.design.columns
    expected = by_definition(fit.estimates, list(names), rows, background)
    expected = expected[..., 1:] if expected.shape[2] == 2 else expected
    assert found.columns.tolist() == [*names, "baseline"]
    assert_allclose(found, np.concatenate(expected.transpose(2, 0, 1)), atol=1e-9)
    assert method in found.attrs["method"]
    return found


def random_table(rows, columns, seed=0):
    x = np.random.default_rng(seed).normal(size=(rows, columns)).round(1)
    table = pd.DataFrame(x, columns=[f"x{j}" for j in range(columns)])
    return table.assign(y=x.sum(axis=1) + x[:, 0] * x[:, -1] * x[:, columns // 2])


@pytest.mark.parametrize("name", [name for name in NAMES if "default" not in name])
def test_every_model_gets_shapleys_values(name):
    trees = name.startswith(("ranger", "tree", "bagging", "adaboost")) or name == "average"
    method = "from the trees" if trees else "from the terms" if name in ("lm", "glm") else "exact"
    found = check_exact(fit_model(name, TABLE), method=method)
    assert found.index.get_level_values(-1)[:3].tolist() == NEW.index.tolist()


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(1, 6), st.sampled_from([1, 5, 64, 65, 130]), st.integers(0, 99), st.booleans())
def test_the_trees_kernel_with_gaps_ties_and_any_background(columns, size, seed, gaps):
    table = random_table(200, columns, seed)
    if gaps:
        table.loc[::3, "x0"] = np.nan
    fit = ef.ranger("y ~ .", table, num_trees=3, min_node_size=1, seed=seed + 1, na_action="learn")
    check_exact(fit, table[:5], table[-size:], "from the trees")


def test_many_rows_of_deep_trees_share_their_sums_rightly():
    table = random_table(4200, 18)
    fit = ef.ranger("y ~ .", table, num_trees=1, mtry=1, min_node_size=1, seed=1)
    found = ef.shap_values(fit, background=table[:9])
    assert_allclose(found.sum(axis=1), fit.predict(table), atol=1e-9)
    for row in 5, 4199:
        assert_allclose(
            found[row : row + 1],
            ef.shap_values(fit, table[row:][:1], background=table[:9]),
            atol=1e-9,
        )


def test_a_path_of_too_many_variables_is_sampled():
    table = pd.DataFrame(np.eye(70)).add_prefix("x").assign(y=2.0 ** (np.arange(70) / 1.5))
    fit = ef.tree("y ~ .", table)
    found = ef.shap_values(fit, table[:2], background=table[1:3], permutations=2)
    assert "paired permutations" in found.attrs["method"]
    assert_allclose(found.sum(axis=1), table.y[:2])


@pytest.mark.parametrize(
    ("model", "terms", "method"),
    [
        (ef.lm, "poly(x, 2) * g * z + I(2 * x) + x + offset(x * z)", "from the terms"),
        (ef.lm, "0 + log(x):g + I(x / (1 + z^2))", "from the terms"),
        (ef.tree, "poly(x, 2) + log(x) + z + g", "from the trees"),
        (ef.tree, "x:z + g", "by enumeration"),
    ],
)
def test_values_belong_to_the_datas_variables(model, terms, method):
    check_exact(model(f"y ~ {terms}", TABLE), method=method)


def test_a_wide_linear_model_is_exact():
    table = random_table(90, 40)
    fit = ef.lm("y ~ . + x0:x1:x2", table)
    found, slopes = ef.shap_values(fit), fit.coef()
    assert "exact, from the terms" in repr(found)
    assert_allclose(found.x30, slopes["x30"] * (table.x30 - table.x30.mean()))
    assert_allclose(found.sum(axis=1), fit.predict(table))


def test_a_glm_is_explained_on_either_scale():
    fit = ef.glm("two ~ x * g + z", TABLE, "binomial")
    found = ef.shap_values(fit, NEW, background=OTHERS, type="link")
    expected = by_definition(lambda t: fit.predict(t, type="link"), ["x", "g", "z"], NEW, OTHERS)
    assert_allclose(found, expected[..., 0])
    assert_allclose(ef.shap_values(fit, NEW).sum(axis=1), fit.predict(NEW, type="response"))


def test_permutations_sum_to_the_prediction_and_approach_the_exact_values(monkeypatch):
    monkeypatch.setattr(methods, "_FEW_PREDICTIONS", 0)
    monkeypatch.setattr(methods, "_TIMES_SAMPLING", 0)
    table = random_table(300, 7)
    fit, rows, others = ef.lightgbm("y ~ .", table, nrounds=20), table[:4], table[-10:]
    exact = check_exact(fit, rows, others, "by enumeration", exact=True)
    few, again, other, many = (
        ef.shap_values(fit, rows, background=others, permutations=count, seed=seed)
        for count, seed in [(10, 1), (10, 1), (10, 2), (1000, 1)]
    )
    assert "estimated from 10 paired permutations" in few.attrs["method"]
    assert_allclose(few.sum(axis=1), fit.predict(rows))
    assert few.equals(again)
    assert not few.equals(other)
    assert (many - exact).abs().max(axis=None) < (few - exact).abs().max(axis=None) / 4
    assert_allclose(few[2:], ef.shap_values(fit, rows[2:], background=others, permutations=10))
    # A pair of orders is exact for interactions of two variables.
    pairs = ef.bagging("y ~ .^2", table, 2, ef.Lm(), seed=1)
    check_exact(pairs, rows, others, "paired", permutations=1)


@pytest.mark.parametrize("name", ["ranger", "ensemble"])
def test_unseen_levels_and_gaps_follow_predict(name):
    fit, rows = fit_model(name, TABLE), NEW.assign(g=["new", "a", "c"])
    with pytest.warns(ef.EnsembleFormulaWarning, match="never saw"):
        check_exact(fit, rows)
    with pytest.warns(ef.EnsembleFormulaWarning, match="never saw"):
        check_exact(fit, background=rows)
    with pytest.warns(ef.EnsembleFormulaWarning, match="No prediction"):
        found = ef.shap_values(fit, NEW.assign(x=[np.nan, 2, 3]))
    assert found.isna().sum(axis=1).tolist() == [4, 0, 0]
    assert found.plot()._repr_png_()


def test_the_background_is_a_weighted_sample_that_draws_nothing_from_the_stream(tmp_path):
    table = random_table(400, 2).assign(w=lambda t: np.where(t.x0 > 1, 20, 1) * (t.x1 > -1))
    fit = ef.lm("y ~ x0 + x1", table, weights="w")
    ef.set_seed(1)
    found = ef.shap_values(fit, table, background=2000)
    assert ef.runif(1) == pytest.approx(0.2655087)
    assert found.baseline[0] == pytest.approx(np.average(table.y, weights=table.w), abs=0.03)
    ef.save(fit, tmp_path / "fit.model")
    loaded = ef.load(tmp_path / "fit.model")
    assert_allclose(ef.shap_values(loaded, table[:9]).baseline, fit.predict(table[:9]).mean())
    with pytest.raises(ef.EnsembleFormulaError, match="background="):
        ef.shap_values(loaded, table[:1])


def test_the_plots_show_the_values_and_keep_users_text():
    odd = "$\\x$"
    table = TABLE.assign(baseline=TABLE.x, g=TABLE.g + odd)
    found = ef.shap_values(ef.lm("y ~ baseline + z + g", table), table[:20])
    found = pickle.loads(pickle.dumps(found))
    assert found.columns.tolist() == ["`baseline`", "z", "g", "baseline"]
    axes = found.plot_row(2).axes[0]
    steps = found.iloc[2, :-1].sort_values(key=abs)
    assert_allclose([bar.get_width() for bar in axes.patches], steps)
    assert f"g = {table.g.iloc[2]}" in [text.get_text() for text in axes.get_yticklabels()]
    figure = found.plot()
    assert_allclose(figure.axes[0].collections[0].get_offsets()[:, 0], found["`baseline`"])
    assert figure._repr_png_()
    classes = ef.shap_values(fit_model("tree classes", TABLE), NEW)
    assert classes.loc["mid"].index.equals(NEW.index)
    assert len(classes.plot_row(1).axes) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data": NEW[["x"]]}, "no columns"),
        ({"data": NEW[:0]}, "no rows"),
        ({"background": NEW.assign(x=np.nan)}, "No background row"),
        ({"background": NEW[:0]}, "No background row"),
        ({"background": "train"}, "a table or a count"),
        ({"background": 0}, "whole number"),
        ({"type": "link"}, "no link"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ef.EnsembleFormulaError, match=message):
        ef.shap_values(fit_model("tree", TABLE), **options)
