"""Specs are values, and declare each option once."""

import copy
import inspect

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ensemble_formula as ef
from ensemble_formula import extend
from ensemble_formula.core.declaring.equality import same_value


@pytest.mark.parametrize(
    "make",
    [
        lambda v: ef.Lm("y ~ x", weights=[1, np.nan, v]),
        lambda v: ef.Lm("y ~ x", weights=pd.Series([1, 2], index=[0, v])),
        lambda v: ef.Ensemble(groups=np.array(["a", None, v], dtype=object)),
        lambda v: ef.Ensemble(groups=pd.Categorical([1, None, v])),
        lambda v: ef.Ensemble(groups=range(v)),
        lambda v: ef.Ensemble(folds=KFold(v)),
        lambda v: ef.Ensemble(members={"a": ef.Bagging(learner=ef.Tree(max_depth=v))}),
        lambda v: ef.Ensemble(members=dict.fromkeys("ab" if v == 2 else "ba", ef.Lm())),
        lambda v: ef.LightGBM(valids={"y": [np.nan, v]}),
        lambda v: ef.LightGBM(eta=v / 10),
        lambda v: ef.Sklearn(make_pipeline(StandardScaler(), Ridge(alpha=v))),
        lambda v: ef.Ranger(replace=v == 2),
        lambda v: (ef.Ridged if v == 2 else ef.Additive)("y ~ x"),
    ],
)
def test_specs_are_equal_when_what_they_hold_is(make):
    assert make(2) == make(2)
    assert hash(make(2)) == hash(make(2))
    assert make(2) != make(3)
    assert make(2) != "y ~ x"


def test_free_parameters_are_equal_in_any_order():
    assert ef.LightGBM(eta=0.1, max_depth=2) == ef.LightGBM(max_depth=2, learning_rate=0.1)


VALUES = st.recursive(
    st.none() | st.floats() | st.text(max_size=2) | st.lists(st.floats()).map(np.array),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=1), inner),
    max_leaves=5,
)


@given(VALUES, VALUES)
def test_a_value_equals_its_copy_and_equality_is_symmetric(one, other):
    assert same_value(one, copy.deepcopy(one))
    assert same_value(one, other) is same_value(other, one)


def test_an_option_goes_by_its_alias_everywhere():
    @extend.record
    class Sampled(ef.Lm):
        with_replacement: bool = extend.option(default=True, alias="replace")

    spec = Sampled("y ~ x", replace=False)
    assert repr(spec.replace(subset="x > 0")) == "Sampled('y ~ x', subset='x > 0', replace=False)"
    assert spec.replace(replace=True) == Sampled("y ~ x")
    assert list(inspect.signature(Sampled).parameters)[-1] == "replace"
    with pytest.raises(ef.EnsembleFormulaError, match="Did you mean 'replace'"):
        Sampled(replac=False)
