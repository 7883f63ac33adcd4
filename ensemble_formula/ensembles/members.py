"""Naming members, checking that they agree, and refitting them on folds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import Floats, Mask, Positions
from ..errors import EnsembleFormulaError
from ..formula import Design
from ..models.fit import Fit
from ..models.spec import Spec
from ..models.training import Training
from .folds import Folds
from .running import run_fits


def named(models: Any, argument: str, specs_allowed: bool = False) -> dict[str, Any]:
    """A dict, a list or one model, as a dict. A list's models are named by their kind."""
    if isinstance(models, Fit | Spec):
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
                f"{argument}[{key!r}] is a {type(model).__name__}, not one of our models.{hint}"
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

    def fit(self) -> Fit:
        with blaming(self.label, "on all the rows"):
            return self.spec.fit_training(self.training)

    def predict_fold(self, rest: Mask, test: Mask, fold: object) -> tuple[Positions, Floats]:
        """Fit to the `rest` of the ensemble's rows: those of `test` that it has, and estimates."""
        wanted = np.flatnonzero(test[self.places])
        if not len(wanted):
            return wanted, empty_estimates(1, self.training)[0, :0]
        with blaming(self.label, f"in fold {fold}"):
            training = self.training.take(np.flatnonzero(rest[self.places]))
            if not len(training) or (training.weights is not None and not training.weights.any()):
                raise EnsembleFormulaError("none of its rows are left to fit. Use other folds.")
            fit = self.spec.fit_training(training)
            return self.places[wanted], fit.estimate(self.training.frame.take(wanted))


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

    def predict(fold: int) -> tuple[Positions, Floats]:
        return candidate.predict_fold(*folds.parts(fold), fold)

    for rows, values in run_fits(predict, range(1, folds.count + 1), threads=threads, label=label):
        estimates[rows] = values
    return estimates
