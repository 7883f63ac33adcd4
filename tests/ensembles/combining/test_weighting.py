"""The combining methods against naive versions of themselves."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import softmax

from ensemble_formula.core.outcomes import Outcomes
from ensemble_formula.core.response import Response
from ensemble_formula.ensembles.combining import weighting
from ensemble_formula.ensembles.combining.auto import fit_auto
from ensemble_formula.evaluation.held_out import HeldOut
from ensemble_formula.formula import learn


def kind_of(classes=0):
    return Response.of(learn("y ~ 1", {"y": list("abcd"[:classes]) or [1.0]}).design)


NUMBERS = kind_of()


def evidence(seed, members, classes=0, n=40, scale=1.0):
    draw = np.random.default_rng(seed)
    noise = draw.uniform(0.3, 3, (members, 1))
    if classes:
        response = draw.integers(classes, size=n)
        scores = np.eye(classes)[response] + noise[..., None] * draw.normal(
            size=(members, n, classes)
        )
        estimates = softmax(scores, axis=2)
    else:
        response = scale * draw.normal(5, 2, n)
        estimates = response + scale * (
            draw.normal(size=n) + noise * draw.normal(size=(members, n))
        )
    outcomes = Outcomes(kind_of(classes), response, draw.integers(1, 4, n).astype(float))
    return HeldOut(estimates, outcomes, np.arange(n))


def loss(held_out, weights):
    outcomes = held_out.outcomes
    return outcomes.mean(outcomes.losses(np.tensordot(weights, held_out.estimates, 1)))


problems = st.builds(evidence, st.integers(0, 10**6), st.integers(1, 6), st.sampled_from([0, 2, 4]))


@given(problems)
def test_no_shift_of_weight_improves_on_simplex(held_out):
    weights = weighting.simplex(held_out)
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1)
    for corner in np.eye(len(weights)):
        assert loss(held_out, 0.999 * weights + 0.001 * corner) >= loss(held_out, weights) - 1e-9


@given(problems)
def test_greedy_is_caruanas_loop(held_out):
    corners = np.eye(len(held_out.estimates))
    chosen, steps = [], []
    for _ in range(weighting.GREEDY_STEPS):
        chosen.append(min(corners, key=lambda c: loss(held_out, np.mean([*chosen, c], axis=0))))
        steps.append(loss(held_out, np.mean(chosen, axis=0)))
    assert loss(held_out, weighting.greedy(held_out)) == pytest.approx(min(steps))


@given(problems, st.sampled_from(["mse", "simplex", "nnls", "min_variance"]))
def test_a_whole_weight_is_a_repeated_row(held_out, method):
    repeated = held_out.take(np.repeat(held_out.rows, held_out.outcomes.weights.astype(int)))
    plain = Outcomes(repeated.outcomes.kind, repeated.outcomes.response, np.ones(len(repeated)))
    weigh = weighting.WEIGHERS["brier" if method == "mse" and plain.kind.classes else method]
    assert_allclose(
        weigh(held_out), weigh(HeldOut(repeated.estimates, plain, repeated.rows)), atol=1e-5
    )


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_units_do_not_matter(scale):
    plain, scaled = evidence(1, 4), evidence(1, 4, scale=scale)
    for method in "rmse", "simplex", "nnls", "greedy", "min_variance":
        weigh = weighting.WEIGHERS[method]
        assert_allclose(weigh(scaled), weigh(plain), atol=1e-9)
    one, other = (fit_auto(each).combine(each.estimates, NUMBERS) for each in (plain, scaled))
    assert_allclose(other / scale, one, rtol=1e-9)


def test_a_wild_member_costs_the_others_no_accuracy():
    tame = evidence(2, 3)
    wild = np.vstack([tame.estimates, np.full(len(tame), 1e15)])
    weights = weighting.simplex(HeldOut(wild, tame.outcomes, tame.rows))
    assert (
        loss(HeldOut(wild, tame.outcomes, tame.rows), weights)
        <= loss(tame, weighting.simplex(tame)) + 1e-9
    )


@pytest.mark.parametrize("method", ["rmse", "simplex", "nnls", "greedy", "min_variance"])
def test_a_perfect_member_takes_all(method):
    held_out = evidence(3, 3)
    held_out.estimates[1] = held_out.outcomes.response
    assert_allclose(weighting.WEIGHERS[method](held_out), [0, 1, 0], atol=1e-9)


def test_auto_learns_interactions_from_many_rows_and_not_from_few():
    def gain(n):
        draw = np.random.default_rng(0)
        signal = draw.normal(size=n + 5000)
        estimates = signal + draw.normal(0, 0.1, (2, len(signal)))
        y = signal + 0.3 * signal**2 + draw.normal(0, 0.3, len(signal))
        rows = HeldOut(estimates, Outcomes(NUMBERS, y, np.ones(len(y))), np.arange(len(y)))
        learned, test = rows.take(np.arange(n)), rows.take(np.arange(n, len(y)))
        auto = test.outcomes.score(fit_auto(learned).combine(test.estimates, NUMBERS))[0]
        return auto / np.sqrt(loss(test, weighting.simplex(learned)))

    assert gain(20_000) < 0.55
    assert 0.9 < gain(20) < 1.01


def test_auto_does_not_extrapolate_its_correction():
    combiner = fit_auto(evidence(4, 2, n=2000))
    far, farther = combiner.combine(np.array([[1e3, 1e6], [1e3, 1e6]]), NUMBERS)
    assert farther - far == pytest.approx(1e6 - 1e3)
