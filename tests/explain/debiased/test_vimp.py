import numpy as np
import pandas as pd
import pytest

import ensemble_formula as ef
from benchmarks.coverage import simulate


def study(n=600):
    """The variance of y is 5: 1 from a, 2 from b, 1 from c and d together, and 1 of noise."""
    a, b, c, d, u, e = np.random.default_rng(0).normal(size=(6, n))
    columns = {"y": a + b**2 + c * d + e, "a": a, "b": b, "c": c, "d": d, "twin": a + u / 2}
    return pd.DataFrame(columns)


def test_lines_curves_and_interactions_count_and_a_correlated_twin_does_not():
    table = ef.vimp(ef.lm("y ~ .", study())).set_index("term")
    # Given its twin, a fifth of the variance of a is left.
    truths = pd.Series({"a": 0.04, "b": 0.4, "c": 0.2, "d": 0.2, "twin": 0})
    assert (
        abs(table["estimate"] - truths) <= 3 * table["std_error"][truths.index].sort_index()
    ).all()
    assert table.index[[0, -1]].tolist() == ["b", "twin"]
    assert table["p_value"].lt(0.001).tolist() == [True] * 4 + [False]
    assert table.loc["twin", "conf_low"] == 0 < table.loc["twin", "conf_high"] < 0.01


def test_a_useless_variable_is_rarely_significant():
    assert simulate("vimp:twin", "curved", 200, 50)["significant"] <= 0.12


def test_sets_of_variables():
    named = ef.vimp("y ~ .", {"both": ["a", "twin"]}, data=study()).iloc[0]
    listed = ef.vimp("y ~ .", [["a", "twin"], "a"], data=study())
    assert named["conf_low"] < 0.2 < named["conf_high"]
    assert listed["term"].tolist() == ["a, twin", "a"]
    assert listed["estimate"][0] == named["estimate"]
    with pytest.raises(ef.EnsembleFormulaError, match="no variable 'f'"):
        ef.vimp("y ~ .", ["f"], data=study())


def test_a_learner_gives_its_own_accuracy():
    fit = ef.lm("y ~ .", study())
    table = ef.vimp(fit, ["a", "b"], learner=fit.spec, seed=1).set_index("term")
    assert table.loc["b", "estimate"] < 0.02 < table.loc["a", "estimate"]


def test_classes_and_factors():
    rows = study(300)
    rows = rows.assign(y=pd.qcut(rows["y"], 3), b=pd.qcut(rows["b"], 5), u=np.arange(300) % 40)
    table = ef.vimp("y ~ a + b + factor(u)", data=rows).set_index("term")
    assert table["p_value"].lt(0.01).to_dict() == {"a": True, "b": True, "factor(u)": False}
