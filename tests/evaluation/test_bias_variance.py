"""The decomposition, against the refits made by hand and against what theory says."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import ensemble_formula as ef
from ensemble_formula.runtime.rng import Stream
from tests.models.tree.tables import mixed_table, numbers

TRAIN, TEST = mixed_table(), mixed_table(80, seed=1)


@pytest.mark.parametrize("spec", [ef.Lm("y ~ a + b"), ef.Tree("three ~ a + b", max_depth=3)])
def test_it_equals_refits_on_rs_bootstrap_samples(spec):
    stream, answers = Stream(5), []
    for _ in range(7):
        ef.set_seed(stream.seed())
        fit = spec.fit(TRAIN.iloc[ef.sample(len(TRAIN), replace=True) - 1])
        answers.append(numbers(fit, TEST).reshape(len(TEST), -1))
    actual = (pd.get_dummies(TEST.three) if fit.classes else TEST[["y"]]).to_numpy(float)
    parts = [(np.mean(answers, axis=0) - actual) ** 2, np.var(answers, axis=0)]
    parts.append(np.mean((answers - actual) ** 2, axis=0))
    table = ef.bias_variance(spec, TRAIN, TEST, times=7, seed=5)
    assert table.index.tolist() == [spec.name]
    assert table.columns.tolist() == ["bias_squared", "variance", "error"]
    assert_allclose(table.iloc[0], [part.sum(axis=1).mean() for part in parts])


def test_the_variance_of_a_mean():
    table = ef.bias_variance(ef.Lm("y ~ 1"), TRAIN, TEST, times=600)
    assert table.variance.item() == pytest.approx(TRAIN.y.var() / len(TRAIN), rel=0.2)


def test_a_line_has_bias_a_tree_has_variance_and_bagging_removes_much_of_it():
    draw = np.random.default_rng(0)
    table = pd.DataFrame(draw.uniform(-2, 2, (600, 2)), columns=["a", "b"]).eval("f = a**2 + b")
    table["y"] = table.f + draw.normal(0, 0.5, 600)
    specs = {"line": ef.Lm("y ~ ."), "tree": ef.Tree("y ~ ."), "bagged": ef.Bagging("y ~ .")}
    parts = ef.bias_variance(specs, table[:300], table[300:], times=20, truth="f")
    assert parts.bias_squared["line"] > 5 * parts.bias_squared["tree"]
    assert parts.variance["tree"] > 5 * parts.variance["line"]
    assert parts.variance["bagged"] < 0.5 * parts.variance["tree"]
    assert_allclose(parts.noise, ((table.y - table.f)[300:] ** 2).mean())
    assert_allclose(parts.error, parts.bias_squared + parts.variance + parts.noise)
    widths = [bar.get_width() for bar in parts.plot().axes[0].patches]
    assert_allclose(widths, parts.drop(columns="error").to_numpy().T.ravel())


def test_true_probabilities_take_the_noise_out_of_the_bias():
    spec = ef.Glm("two ~ a", family="binomial")
    plain = ef.bias_variance(spec, TRAIN, TEST, times=5, seed=1)
    exact = ef.bias_variance(spec, TRAIN, TEST, times=5, seed=1, truth='two == "yes"')
    assert_allclose(exact[plain.columns], plain)
    assert exact.noise.item() == 0


def test_models_are_judged_on_the_same_rows_and_samples():
    specs = {"line": ef.Lm("y ~ gappy"), "tree": ef.Tree("y ~ a + g"), "twin": ef.Tree("y ~ a + g")}
    gappy = TEST.assign(y=TEST.y.mask(TEST.a > 1.5))
    table = ef.bias_variance(specs, TRAIN, gappy, times=5, seed=1)
    assert_allclose(table, ef.bias_variance(specs, TRAIN, gappy.dropna(), times=5, seed=1))
    assert table.loc["tree"].tolist() == table.loc["twin"].tolist()


def test_threads_do_not_matter():
    large, spec = mixed_table(6000), ef.Ranger("y ~ a + b + c", num_trees=2)
    one, three = (
        ef.bias_variance(spec, large, TEST, times=5, seed=1, num_threads=n) for n in (1, 3)
    )
    assert_frame_equal(one, three, check_exact=True)


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        (ef.Lm(), {}, "no formula"),
        (ef.lm("y ~ a", TRAIN), {}, r"pass its \.spec"),
        ({}, {}, "one or more"),
        ([ef.Lm("y ~ a"), ef.Lm("exp(y) ~ a")], {}, "different responses"),
        (ef.Lm("y ~ a"), {"times": 1}, "at least 2|from 2"),
        (ef.Lm("y ~ a"), {"truth": "g"}, "truth must be numbers"),
        (ef.Lm("y ~ a"), {"truth": [np.nan] * 80}, "no row with"),
        (ef.Tree("three ~ a"), {"truth": "w"}, "second of two"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_mistakes_are_named(spec, options, message):
    with pytest.raises(ef.EnsembleFormulaError, match=message):
        ef.bias_variance(spec, TRAIN, TEST, **({"times": 2} | options))
