import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ensemble_formula as ef

SEEDS = st.integers(0, 10_000)


def numbered(n):
    return pd.DataFrame({"x": np.arange(n)})


@given(SEEDS, st.integers(10, 400))
def test_parts_are_rs_idiom(seed, n):
    ef.set_seed(seed)
    numbers = ef.sample(n)
    expected = (10 * numbers > 7 * n).astype(int) + (10 * numbers > 8 * n)
    for which, part in enumerate(ef.split(numbered(n), [0.7, 0.1, 0.2], seed=seed)):
        assert part.index.tolist() == np.flatnonzero(expected == which).tolist()


def test_ten_rows_give_six_two_and_two():
    assert [len(part) for part in ef.split(numbered(10), [0.6, 0.2, 0.2])] == [6, 2, 2]


def test_a_seed_leaves_the_global_stream_alone():
    expected = ef.runif(1)
    ef.set_seed(1)
    ef.split(numbered(10), [0.5, 0.5], seed=3)
    assert ef.runif(1) == expected


@given(SEEDS)
def test_a_group_stays_whole_and_shares_are_of_rows(seed):
    sizes = np.random.default_rng(seed).integers(1, 10, 60)
    table = pd.DataFrame({"person": np.repeat(np.arange(60), sizes)}).sample(frac=1, random_state=0)
    train, test = ef.split(table, [0.75, 0.25], seed=seed, groups="person")
    assert not set(train.person) & set(test.person)
    assert len(train) + len(test) == len(table)
    assert abs(len(train) - 0.75 * len(table)) <= 5


@given(SEEDS)
def test_every_stratum_gives_its_share(seed):
    table = pd.DataFrame({"g": ["rare"] * 5 + ["common"] * 80 + [None] * 15})
    _, test = ef.split(table, [0.8, 0.2], seed=seed, strata="g")
    assert test.g.fillna("none").value_counts().to_dict() == {"common": 16, "none": 3, "rare": 1}


def test_numeric_strata_are_quartiles():
    _, test = ef.split(numbered(80), [0.75, 0.25], strata="x")
    assert np.bincount(test.x // 20).tolist() == [5, 5, 5, 5]


def test_groups_within_strata():
    table = pd.DataFrame({"person": np.repeat(range(20), 3), "arm": np.repeat(["a", "b"], 30)})
    train, test = ef.split(table, [0.8, 0.2], groups="person", strata="arm")
    assert not set(train.person) & set(test.person)
    assert test.arm.value_counts().to_dict() == {"a": 6, "b": 6}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shares": [0.6, 0.2]}, "sum to 0.8"),
        ({"shares": 0.8}, "must be a list"),
        ({"shares": [60, 40]}, "Each share"),
        ({"shares": [0.01, 0.99]}, "would be empty"),
        ({"shares": [0.5, 0.5], "groups": [1, None, 2, 2]}, "missing in row 1"),
        ({"shares": [0.5, 0.5], "groups": [1, 2]}, "2 values, but the table has 4"),
        ({"shares": [0.5, 0.5], "groups": [1, 1, 2, 2], "strata": "x"}, "more than one stratum"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ef.EnsembleFormulaError, match=message):
        ef.split(numbered(4), **options)
