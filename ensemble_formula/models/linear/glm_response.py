"""A generalised model's family, read from its arguments, and the response that the family needs."""

import re

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats
from ...checks import check_choice
from ...engines.glm_families import FAMILY_LINKS, QUASI_VARIANCES, Family, is_whole
from ...errors import EnsembleFormulaError
from ..training import Training

# R's spellings: binomial, binomial(), binomial("probit") and binomial(link = probit).
_FAMILY_CALL = re.compile(r"""([\w.]+)\((?:link=)?["']?([\w/^]*)["']?\)""")
_SPELLINGS = {"gamma": "Gamma", "inverse_gaussian": "inverse.gaussian"}


def read_family(family: object, link: object, variance: object) -> Family:
    if isinstance(family, str):
        if call := _FAMILY_CALL.fullmatch(family.replace(" ", "")):
            if call[2] and link not in (None, call[2]):
                raise EnsembleFormulaError(f"{family} and link={link!r} name two links. Give one.")
            family, link = call[1], call[2] or link
        family = _SPELLINGS.get(family, family)
    name = check_choice("family", family, FAMILY_LINKS)
    links = FAMILY_LINKS[name]
    chosen = links[0] if link is None else check_choice(f"The link of {name}", link, links)
    if variance is None:
        return Family(name, chosen)
    if name != "quasi":
        raise EnsembleFormulaError(f'variance= is for family="quasi"; {name} has its own.')
    return Family(name, chosen, check_choice("variance", variance, QUASI_VARIANCES))


def response_and_weights(training: Training, family: Family) -> tuple[Floats, Floats]:
    """The response as numbers, and the prior weights. Counts become shares, weighted by totals."""
    variable, weights = training.frame.design.response, training.weights_or_ones
    assert variable is not None
    y, binomial = training.response.astype(float), family.distribution == "binomial"
    if variable.levels is not None and not binomial:
        raise EnsembleFormulaError(
            f"{variable.label} holds classes, and the {family.name} family needs numbers. For two "
            'classes, pass family="binomial".'
        )
    if variable.levels is not None and len(variable.levels) != 2:
        raise EnsembleFormulaError(
            f"A binomial response needs two classes, and {variable.label} has "
            f"{len(variable.levels)}. Name the event, as in "
            f'{variable.label} == "{variable.levels[-1]}" ~ ..., or use ranger or lightgbm.'
        )
    if y.ndim > 1:
        if not binomial or y.shape[1] != 2:
            raise EnsembleFormulaError(
                f"{variable.label} has {y.shape[1]} columns. Only the binomial families take more "
                "than one: cbind(successes, failures)."
            )
        _refuse(training, y.min(axis=1) < 0, "counts that are not negative")
        trials = y.sum(axis=1)
        y, weights = np.divide(y[:, 0], trials, out=y[:, 0], where=trials > 0), weights * trials
        if not weights.any():
            raise EnsembleFormulaError(f"No rows are left: {variable.label} has no trials.")
    elif binomial:
        wanted = "from 0 to 1 for a binomial model (for counts, write cbind(successes, failures))"
        _refuse(training, (y < 0) | (y > 1), wanted)
    elif family.distribution == "poisson":
        _refuse(training, y < 0, f"0 or more for the {family.name} family")
    elif family.distribution != "gaussian":
        _refuse(training, y <= 0, f"above 0 for the {family.name} family")
    return y, weights


def fractional_counts(training: Training, family: Family) -> bool:
    """Whether a family that counts was given fractions."""
    y = training.response
    if family.name == "binomial":
        return not is_whole(y if y.ndim > 1 else y * training.weights_or_ones)
    return family.name == "poisson" and not is_whole(y)


def _refuse(training: Training, bad: NDArray[np.bool_], wanted: str) -> None:
    if bad.any():
        frame, first = training.frame, bad.argmax()
        raise EnsembleFormulaError(
            f"The response {frame.design.formula.response_label} must be {wanted}, but row "
            f"{frame.table.index[frame.rows[first]]} has {training.response[first]}."
        )
