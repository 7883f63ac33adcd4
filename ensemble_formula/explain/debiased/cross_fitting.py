"""Held-out predictions from a spec of the user's, over repeated splits."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ...arrays import Floats
from ...core.fit import check_spec
from ...core.response import Classes, Response
from ...core.spec import Host, Spec
from ...evaluation.making_folds import random_folds
from ...evaluation.members import Candidate, blaming
from ...formula import Formula, impute, learn, quote, typical_values
from ...runtime import rng
from ...runtime.running import run_fits
from .study import Study

FOLDS = 5
REPEATS = 5
_TARGET = ".target"


class CrossFitter:
    """One set of splits, for every target of a study."""

    def __init__(self, study: Study, seed: int | None, strata: np.ndarray | None = None) -> None:
        self.study, self.stream = study, rng.stream(seed)
        kind: Response = study.training.kind
        if strata is None:
            strata = study.training.response
        else:
            kind = Classes(kind.variable)
        units = study.held_out_units
        self.splits = [
            random_folds(kind, strata, FOLDS, units, self.stream) for _ in range(REPEATS)
        ]

    def predict(
        self,
        learner: Spec,
        target: Floats,
        without: Collection[str] = (),
        varied: tuple[str, Sequence[int]] | None = None,
    ) -> Floats:
        """Shape (repeats, scenarios, rows), from the terms that read no column in `without`.

        `varied` is a column and some rows. In each scenario, all take one such row's value.
        """
        study = self.study
        table = study.frame.table.iloc[study.frame.rows].reset_index(drop=True)
        as_classes = takes_classes(learner, study) and set(np.unique(target)) == {0, 1}
        table[_TARGET] = pd.Categorical(target) if as_classes else target
        terms = self._terms(learner, table, without)
        if varied and quote(varied[0]) not in terms:
            terms.append(quote(varied[0]))
        if not terms:
            return self._means(target)
        formula = f"{_TARGET} ~ {' + '.join(terms)}"
        kind = Response.of(learn(f"{_TARGET} ~ 1", table).design)
        weights = None if study.training.weights is None else study.weights
        host = Host(kind, formula, study.functions, study.held_out_units)
        spec = learner.replace(formula=formula, weights=weights, subset=None).as_member(host)
        training = spec.prepare(table, keep_missing=True, quiet=True)
        design, frames = training.frame.design, [training.frame]
        if varied:
            name, rows = varied
            settings = (table[name].array.take(np.full(len(table), row)) for row in rows)
            frames = [design.evaluate(table.assign(**{name: each})) for each in settings]
        if not spec.takes_gaps:
            fillings = typical_values(training.frame)
            training = replace(training, frame=impute(training.frame, fillings))
            frames = [impute(frame, fillings) for frame in frames]
        candidate = Candidate("learner", spec.seeded(self.stream), training, np.arange(len(table)))

        def fit(task: tuple[int, int]) -> Floats:
            rest, test = self.splits[task[0]].parts(task[1])
            with blaming("The learner", f"in fold {task[1]}"):
                model = candidate.fit_fold(rest, test)[0]
                estimates = [model.estimate(frame.take(test)) for frame in frames]
            return np.array(estimates).reshape(len(frames), test.sum(), -1)[..., -1]

        tasks = [(r, k + 1) for r, split in enumerate(self.splits) for k in range(split.count)]
        predictions = np.empty((REPEATS, len(frames), len(table)))
        for (repeat, fold), values in zip(tasks, run_fits(fit, tasks), strict=True):
            predictions[repeat][:, self.splits[repeat].numbers == fold] = values
        return predictions

    def residuals(self, learner: Spec, targets: Floats, without: Collection[str] = ()) -> Floats:
        """Shape (repeats, targets, rows)."""
        return targets - np.hstack([self.predict(learner, each, without) for each in targets])

    def _terms(self, learner: Spec, table: pd.DataFrame, without: Collection[str]) -> list[str]:
        """Those of the learner's own formula if it has one, and otherwise the study's."""
        study = self.study
        design, usable = study.design, set(study.apart_from(without))
        if learner.formula is not None:
            right = Formula.parse(learner.formula).update(f"{_TARGET} ~ .")
            dot = [name for name in design.columns if name in study.columns(study.variables)]
            functions = {**(study.functions or {}), **(learner.functions or {})}
            design = learn(right, table, dot=dot, keep_missing=True, functions=functions).design
            banned = {*without, *study.design.response_columns}
            usable = {
                i
                for i, each in enumerate(design.variables)
                if banned.isdisjoint(design.columns_of(each))
            }
        texts = [each.source or each.label for each in design.variables]
        kept = ([texts[i] for i in term.variables if i in usable] for term in design.terms)
        return list(dict.fromkeys(":".join(parts) for parts in kept if parts))

    def _means(self, target: Floats) -> Floats:
        means = np.empty((REPEATS, 1, len(target)))
        for own, split in zip(means, self.splits, strict=True):
            for rest, test in split:
                own[0, test] = np.average(target[rest], weights=self.study.weights[rest])
        return means


def takes_classes(learner: Spec, study: Study) -> bool:
    """As a member would: a `Glm` that names no family turns logistic."""
    return Classes in learner.as_member(Host(Classes(study.training.kind.variable))).responses


def check_learner(name: str, given: object) -> Spec | None:
    return None if given is None else check_spec(name, given)


def describe_learner(learner: Spec | None) -> str:
    if learner is None:
        return "adaptive splines"
    return f"{learner.name}, cross-fitted on {REPEATS} splits into {FOLDS} folds"
