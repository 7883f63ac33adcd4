"""What went wrong in fitting a generalised linear model, in words."""

from collections.abc import Callable

import numpy as np

from ...arrays import Floats
from ...core.response import Columns
from ...core.training import Training
from ...engines.linear.families import Family, is_whole
from ...engines.linear.irls import Outcome, Problem, diverging_columns
from ...errors import warn
from ...formula import Frame
from .linear_spec import is_binary

_ROUNDING = 1e-8  # a group of ones is fitted as 1, give or take this


def fitting_notes(training: Training, problem: Problem, outcome: Outcome) -> tuple[str, ...]:
    """What a user must know before trusting the fit."""
    family, notes = problem.family, []
    diverging = np.flatnonzero(diverging_columns(problem, outcome))
    if len(diverging):
        names = [training.frame.design.column_names[column] for column in diverging]
        listed = ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
        notes.append(
            "Separation: the predictors determine the response in some rows, so no finite "
            f"estimate exists for {listed}, and the values and tests shown for them mean nothing. "
            "Merge rare levels or drop terms, or test them with drop1."
        )
    elif family.has_unreachable_means and family.saturated(outcome.mu).any():
        extreme = "probabilities of 0 or 1" if family.distribution == "binomial" else "rates of 0"
        notes.append(f"Fitted {extreme} occurred. Look for separation or extreme predictors.")
    if not outcome.converged:
        remedy = "" if len(diverging) else " Raise maxit, or give starting values with start=."
        notes.append(f"The fit did not converge in {outcome.iterations} iterations.{remedy}")
    if outcome.at_boundary:
        notes.append("Steps were cut short to keep the means valid; the fit may be on a boundary.")
    if _fractional_counts(training, family):
        notes.append(
            f"The {family.name} family expects whole counts and got fractions, so the likelihood "
            f'and AIC are unreliable. Use family="quasi{family.name}".'
        )
    return tuple(notes)


def warn_if_linear_probability(training: Training, estimate: Callable[[Frame], Floats]) -> None:
    """Impossible risks from a model that names no family: a logistic one was probably meant."""
    counted = training.weights_or_ones > 0
    if is_binary(training.response[counted]):
        means = estimate(training.frame)[counted]
        if means.min() < -_ROUNDING or means.max() > 1 + _ROUNDING:
            warn(
                f"{training.kind.label} holds only 0 and 1, and some fitted values lie outside "
                'that range, because glm is gaussian by default. Pass family="binomial" for a '
                'logistic regression, or family="gaussian" to keep this model.'
            )


def _fractional_counts(training: Training, family: Family) -> bool:
    """Whether a family that counts was given fractions."""
    weights = training.weights_or_ones
    y = training.response[weights > 0]
    if family.name == "binomial":
        return not is_whole(y if isinstance(training.kind, Columns) else y * weights[weights > 0])
    return family.name == "poisson" and not is_whole(y)
