import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ensemble_formula as ef
from ensemble_formula.runtime import rng
from tests.tables import load_answers

ANSWERS = load_answers("rng")


@pytest.mark.parametrize("case", ANSWERS["samples"])
def test_sample_is_rs_and_leaves_the_stream_where_r_does(case):
    ef.set_seed(case["seed"])
    assert ef.sample(case["n"], case["size"], case["replace"]).tolist() == case["values"]
    assert ef.runif(1)[0] == case["after"]


def test_runif_is_rs():
    expected = ANSWERS["uniform"]
    ef.set_seed(42)
    assert ef.runif(700).tolist() == expected["unit"]
    assert ef.runif(5, -3, 8).tolist() == expected["scaled"]
    assert ef.runif(2, 4, 4).tolist() == expected["point"]
    assert ef.runif(1)[0] == expected["after"]


def one_draw_at_a_time(stream, n, size):
    pool, chosen = list(range(n)), []
    for _ in range(size):
        (index,) = stream.with_replacement(len(pool), 1)
        chosen.append(pool[index])
        pool[index] = pool[-1]
        pool.pop()
    return chosen


@given(st.integers(0, 1000), st.integers(0, 300), st.floats(0, 1))
def test_sampling_in_batches_equals_drawing_one_at_a_time(seed, n, share):
    fast, naive, size = rng.Stream(seed), rng.Stream(seed), int(n * share)
    assert fast.without_replacement(n, size).tolist() == one_draw_at_a_time(naive, n, size)
    assert fast.uniform(1) == naive.uniform(1)


def test_the_stream_is_apart_from_numpys():
    before = np.random.get_bit_generator().state["state"]["key"].copy()
    ef.set_seed(5)
    ef.runif(1000)
    assert (np.random.get_bit_generator().state["state"]["key"] == before).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ef.sample(3, 5), "replace=True"),
        (lambda: ef.sample(0, 1, True), "Lower size"),
        (lambda: ef.sample([1, 2]), "n must be a whole number"),
        (lambda: ef.sample(3, replace="FALSE"), "True or False"),
        (lambda: ef.set_seed(2**31), "seed must be"),
        (lambda: ef.runif(1, 2, 1), "min <= max"),
        (lambda: ef.sample(3, sise=2), "Did you mean 'size'"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ef.EnsembleFormulaError, match=message):
        call()
