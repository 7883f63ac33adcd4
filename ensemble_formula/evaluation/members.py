"""Naming members, checking that they agree, and refitting them on folds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import Floats, Mask, Positions
from ..core.fit import Fit
from ..core.spec import Spec
from ..core.training import Training
from ..errors import EnsembleFormulaError, shown
from ..formula import Design, Frame, impute, typical_values
from ..models.linear.glm import Glm
from ..runtime.running import run_fits
from .extrapolation import Guard
from .folds import Folds

# Positions among an ensemble's training rows, and the estimates for them.
Estimated = tuple[Positions, Floats]


def named(models: Any, argument: str, specs_allowed: bool = False) -> dict[str, Any]:
    """A dict, a list or one model, as a dict. A list's models are named by their kind."""
    if isinstance(models, Fit | Spec | type):
        models = [models]
    if not isinstance(models, Mapping | list | tuple) or not models:
        raise EnsembleFormulaError(
            f'{argument} must be a dict of one or more models, such as {{"a": fit, "b": other}}, '
            f"or a list of them, not this {type(models).__name__}."
        )
    pairs = list(models.items() if isinstance(models, Mapping) else enumerate(models))
    for key, model in pairs:
        if isinstance(model, Spec) and not specs_allowed:
            raise EnsembleFormulaError(
                f"{argument}[{key!r}] is not fitted yet. Call its fit(data), or let ensemble() "
                "fit and combine specs."
            )
        if not isinstance(model, Fit | Spec):
            hint = " Wrap it: Sklearn(estimator, formula)." if hasattr(model, "get_params") else ""
            raise EnsembleFormulaError(
                f"{argument}[{key!r}] is {shown(model)}, not one of our models.{hint}"
            )
    if isinstance(models, Mapping):
        names = [str(key) for key in models]
    else:
        kinds = [(m.spec if isinstance(m, Fit) else m).name.lower() for m in models]
        totals = Counter(kinds)
        names = [
            kind if totals[kind] == 1 else f"{kind}_{kinds[: i + 1].count(kind)}"
            for i, kind in enumerate(kinds)
        ]
    if len(set(names)) < len(names):
        raise EnsembleFormulaError(f"{argument} repeats a name. Give each model its own.")
    return {name: model for name, (_, model) in zip(names, pairs, strict=True)}


def check_same_response(designs: Mapping[str, Design]) -> None:
    (first, expected), *others = ((name, each.response) for name, each in designs.items())
    assert expected is not None
    if expected.suffixes:
        raise EnsembleFormulaError(
            f"{first} has the response {expected.label}, of several columns. Models are combined "
            "and compared on one column: use the share of successes, with weights=."
        )
    for name, response in others:
        assert response is not None
        if response.label != expected.label:
            raise EnsembleFormulaError(
                f"{first} predicts {expected.label} and {name} predicts {response.label}: these "
                "are different responses. Fit all the models to the same one."
            )
        if response.levels != expected.levels:
            one, other = (
                "numbers" if each.levels is None else f"the classes {', '.join(each.levels)}"
                for each in (expected, response)
            )
            raise EnsembleFormulaError(
                f"In the response {expected.label}, {first} sees {one} and {name} sees {other}. "
                "Fit all the models to the same classes in the same order, or all to numbers."
            )


def joint_design(base: Design, members: Mapping[str, Fit]) -> Design:
    """`base`, told of every column and variable that a member reads."""
    for design in (member.design for member in members.values()):
        known = {variable.label for variable in base.variables}
        base = replace(
            base,
            variables=(*base.variables, *(v for v in design.variables if v.label not in known)),
            columns=base.columns | design.columns | base.columns,
            memories=design.memories | base.memories,
            function_names=tuple(dict.fromkeys(base.function_names + design.function_names)),
            functions=design.functions | base.functions,
        )
    return base


@contextmanager
def blaming(name: str, place: str) -> Iterator[None]:
    """Say which model failed, and where."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise EnsembleFormulaError(f"{name} failed {place}: {error}") from error


@dataclass(frozen=True, eq=False)
class Candidate:
    """A prepared spec. `places` says which of the ensemble's rows its training rows are."""

    label: str
    spec: Spec
    training: Training
    places: Positions
    # Whether it needs complete, finite predictors, which each fit imputes from its own rows.
    imputes: bool = False

    @classmethod
    def of_fit(cls, name: str, member: Fit, ensemble: Training) -> Candidate:
        """To refit a member of the ensemble that has these rows."""
        own = member.rows()
        places = np.flatnonzero(np.isin(ensemble.frame.rows, own.frame.rows))
        return cls(f"The member {name}", member.spec, own, places)

    def fit(self) -> Fit:
        with blaming(self.label, "on all the rows"):
            return self._fit(self.training)

    def fit_fold(self, rest: Mask, test: Mask) -> tuple[Fit, Positions, Frame]:
        """A fit to the `rest` of the ensemble's rows, and the rows of `test` that it has."""
        training = self.training.take(np.flatnonzero(rest[self.places]))
        if not training.weights_or_ones.any():
            raise EnsembleFormulaError("none of its rows are left to fit. Use other folds.")
        wanted = np.flatnonzero(test[self.places])
        frame = self.training.frame.take(wanted)
        if self.imputes and frame.missing().any():
            # The rows to fit may have no gap of this kind, and then the fit has no filling.
            frame = impute(frame, typical_values(training.frame, training.weights))
        return self._fit(training), self.places[wanted], frame

    def predict_fold(self, rest: Mask, test: Mask, fold: object) -> Estimated:
        if not test[self.places].any():
            return self.places[:0], empty_estimates(1, self.training)[0, :0]
        with blaming(self.label, f"in fold {fold}"):
            fit, rows, frame = self.fit_fold(rest, test)
            return rows, fit.estimate(frame)

    def _fit(self, training: Training) -> Fit:
        return (
            fit_imputed(self.spec, training) if self.imputes else self.spec.fit_training(training)
        )


def fit_imputed(spec: Spec, training: Training) -> Fit:
    """The spec's own kind of fit, which imputes in new rows the gaps that it met in these."""
    if training.frame.missing().any():
        training = training.imputed()
    if any(np.isinf(each).any() for each in training.frame.values):
        training = replace(training, frame=Guard.of(training).hold(training.frame))
    return spec.fit_training(training)


def for_classes(spec: Spec) -> Spec:
    """A `Glm` that names no family is logistic for classes, also inside another model."""
    if isinstance(spec, Glm) and spec.family == "gaussian" and spec.link is None:
        return spec.replace(family="binomial")
    inner = getattr(spec, "learner", None)
    return spec if inner is None else spec.replace(learner=for_classes(inner))


def empty_estimates(members: int, training: Training) -> Floats:
    response = training.frame.design.response
    assert response is not None
    classes = () if response.levels is None else (len(response.levels),)
    return np.full((members, len(training), *classes), np.nan)


def out_of_fold(
    candidate: Candidate, folds: Folds, threads: int | None = None, label: str | None = None
) -> Floats:
    """Estimates for a candidate that has all of the folds' rows."""
    estimates = empty_estimates(1, candidate.training)[0]

    def predict(fold: int) -> Estimated:
        return candidate.predict_fold(*folds.parts(fold), fold)

    for rows, values in run_fits(predict, range(1, folds.count + 1), threads=threads, label=label):
        estimates[rows] = values
    return estimates
