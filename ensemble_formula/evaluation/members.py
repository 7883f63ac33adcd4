"""Naming members, checking that they agree, asking them, and refitting them on folds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ..arrays import Floats, Mask, Positions
from ..core.fit import Fit
from ..core.folds import Folds
from ..core.new_rows import new_rows
from ..core.response import Columns, Response
from ..core.spec import Spec
from ..core.training import Training
from ..errors import EnsembleFormulaError, shown
from ..formula import Design, Frame, impute, typical_values
from ..runtime.running import run_fits
from .extrapolation import Guard

Fits: TypeAlias = Mapping[str, Fit] | Sequence[Fit] | Fit
# Positions among an ensemble's training rows, and the estimates for them.
Estimated = tuple[Positions, Floats]


def named(
    models: object, argument: str, specs_allowed: bool = False, names_allowed: bool = False
) -> dict[str, Any]:
    """A dict, a list or one model, as a dict. A list's models are named by their kind."""
    if isinstance(models, Fit | Spec | type) or (names_allowed and isinstance(models, str)):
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
        if not isinstance(model, (Fit, Spec, str) if names_allowed else (Fit, Spec)):
            hint = " Wrap it: Sklearn(estimator, formula)." if hasattr(model, "get_params") else ""
            raise EnsembleFormulaError(
                f"{argument}[{key!r}] is {shown(model)}, not one of our models.{hint}"
            )
    if isinstance(models, Mapping):
        names = [str(key) for key in models]
    else:
        specs = (model.spec if isinstance(model, Fit) else model for model in models)
        kinds = [spec if isinstance(spec, str) else spec.name.lower() for spec in specs]
        totals = Counter(kinds)
        names = [
            kind if totals[kind] == 1 else f"{kind}_{kinds[: i + 1].count(kind)}"
            for i, kind in enumerate(kinds)
        ]
    if len(set(names)) < len(names):
        raise EnsembleFormulaError(f"{argument} repeats a name. Give each model its own.")
    return {name: model for name, (_, model) in zip(names, pairs, strict=True)}


def check_same_response(kinds: Mapping[str, Response]) -> None:
    (first, expected), *others = kinds.items()
    if isinstance(expected, Columns):
        raise EnsembleFormulaError(
            f"{first} has the response {expected.label}, of several columns. Models are combined "
            "and compared on one column: use the share of successes, with weights=."
        )
    for name, kind in others:
        if kind.label != expected.label:
            raise EnsembleFormulaError(
                f"{first} predicts {expected.label} and {name} predicts {kind.label}: these "
                "are different responses. Fit all the models to the same one."
            )
        if (kind.described, kind.shape) != (expected.described, expected.shape):
            raise EnsembleFormulaError(
                f"In the response {kind.label}, {first} sees {expected.described} and {name} sees "
                f"{kind.described}. Fit all the models to the same classes in the same order, or "
                "all to numbers."
            )


def estimates_once(model: Fit, table: pd.DataFrame, known: dict[int, Floats]) -> Floats:
    """`model.estimates(table)`. Each distinct model, at any depth, is asked once and `known`."""
    if id(model) not in known:
        known[id(model)] = model.shared_estimates(table, known)
    return known[id(model)]


def estimates_of_all(models: Mapping[str, Fit], table: pd.DataFrame) -> Floats:
    """Shape (models, rows, *shape of an estimate), with one warning for them all."""
    known: dict[int, Floats] = {}
    with new_rows(quiet=True):
        return np.array([estimates_once(model, table, known) for model in models.values()])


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
    # For one that could follow a trend too far: its `Guard.reach`, unless the folds show a better.
    reach: float | None = None

    @classmethod
    def of_fit(cls, name: str, member: Fit, ensemble: Training) -> Candidate:
        """To refit a member of the ensemble that has these rows."""
        own = member.rows()
        places = np.flatnonzero(np.isin(ensemble.frame.rows, own.frame.rows))
        return cls(f"The member {name}", member.spec, own, places)

    def fit(self) -> Fit:
        with blaming(self.label, "on all the rows"):
            return self.spec.fit_training(self._usable(self.training))

    def cross_fit(
        self, folds: Folds, threads: int | None, rival: Floats | None
    ) -> tuple[Fit, Floats]:
        """For a spec that `cross_fits`: the fit, and the held-out estimates for its `places`."""
        own_rival = None if rival is None else rival[self.places]
        with blaming(self.label, "on all the rows"):
            rows = self._usable(self.training)
            return self.spec.cross_fit(rows, folds.take(self.places), threads, own_rival)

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
        return self.spec.fit_training(self._usable(training)), self.places[wanted], frame

    def predict_fold(self, rest: Mask, test: Mask, fold: object) -> Estimated:
        if not test[self.places].any():
            return self.places[:0], self.training.kind.blank(0)
        with blaming(self.label, f"in fold {fold}"):
            fit, rows, frame = self.fit_fold(rest, test)
            return rows, fit.estimate(frame)

    def _usable(self, training: Training) -> Training:
        """Imputed if need be. The fit then imputes in new rows the gaps that it met in these."""
        if self.imputes and training.frame.missing().any():
            training = training.imputed()
        if self.imputes and any(np.isinf(each).any() for each in training.frame.values):
            training = replace(training, frame=Guard.of(training).hold(training.frame))
        return training


def out_of_fold(
    candidate: Candidate, folds: Folds, threads: int | None = None, label: str | None = None
) -> Floats:
    """Estimates for a candidate that has all of the folds' rows."""
    estimates = candidate.training.kind.blank(len(candidate.training))

    def predict(fold: int) -> Estimated:
        return candidate.predict_fold(*folds.parts(fold), fold)

    for rows, values in run_fits(predict, range(1, folds.count + 1), threads=threads, label=label):
        estimates[rows] = values
    return estimates
