"""A stacker: an ordinary model fitted to the table of its members' predictions."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ...arrays import Floats
from ...core.fit import Fit
from ...core.spec import Spec
from ...core.training import Training
from ...errors import EnsembleFormulaError, did_you_mean
from ...evaluation.folds import Folds
from ...evaluation.held_out import HeldOut, as_columns, column_names
from ...evaluation.members import Candidate, for_classes, out_of_fold
from ...formula import Design, Formula, quote
from ...render.summary import Summary
from ...runtime import rng
from ...runtime.parallel import run_tasks
from .combiners import Combiner
from .methods import Combining

_GROUP_COLUMN = "(group)"
_TOKEN = re.compile(r"""`(?:\\.|[^`])*`|"(?:\\.|[^"])*"|'(?:\\.|[^'])*'|[\w.]+""")


@dataclass(frozen=True, eq=False)
class Stacker(Combiner):
    """`weights` is 1 for the members in the formula, whose `names` these are."""

    model: Fit
    names: tuple[str, ...]
    # Of a linear model's coefficients, with the group as the unit.
    covariance: Floats | None = None

    @property
    def data_columns(self) -> list[str]:
        """The data's own columns among the variables."""
        levels = self.model.response.levels
        taken = {column for name in self.names for column in column_names(name, levels)}
        return [name for name in self.model.design.columns if name not in taken]

    def combine(self, estimates: Floats, table: pd.DataFrame | None = None) -> Floats:
        assert table is not None
        # Where a member cannot say, the gap is the member's to report.
        known = ~np.isnan(estimates).any(axis=(0, *range(2, estimates.ndim)))
        inputs = self.inputs(estimates, table, self.data_columns)
        if known.all():
            return self.model.estimates(inputs)
        combined = np.full(estimates.shape[1:], np.nan)
        combined[known] = self.model.estimates(inputs[known])
        return combined

    def inputs(self, estimates: Floats, table: pd.DataFrame, kept: list[str]) -> pd.DataFrame:
        return _inputs(self.names, estimates, self.model.response.levels, table, kept)

    def cross_validated(self, held_out: HeldOut, folds: Folds, threads: int | None) -> Floats:
        """For the held-out rows, which `folds` divides."""
        training = self.model.training
        assert training is not None
        candidate = Candidate("The stacker", self.model.spec, training, np.arange(len(training)))
        places = training.frame.rows
        own = folds.take(places)
        # Forward in time, the first fold has no held-out rows before it to learn from.
        first = [fold for fold, (rest, _) in enumerate(own, 1) if not rest.any()]
        own = replace(own, numbers=np.where(np.isin(own.numbers, first), 0, own.numbers))
        estimates = np.full(held_out.estimates.shape[1:], np.nan)
        estimates[places] = out_of_fold(candidate, own, threads)
        return estimates

    def summary(self, digits: int, scipen: int) -> Summary:
        if self.covariance is None:
            return self.model.summary(digits, scipen)
        model: Any = self.model
        clustered = model.summary(digits, scipen, vcov=self.covariance)
        return Summary(*clustered.blocks, "The standard errors are clustered by group.")


def fit_stacker(
    spec: Combining, names: Sequence[str], held_out: HeldOut, training: Training, stream: rng.Stream
) -> Stacker:
    frame, design = training.frame, training.frame.design
    assert design.response is not None
    levels = design.response.levels
    formula = _checked_formula(str(spec.method), names, design, frame.table)
    columns = {name: column_names(name, levels) for name in names}
    # The probabilities sum to 1, so the first class's adds nothing.
    inputs = {name: each[1:] or each for name, each in columns.items()}
    if len(levels or ()) > 2:
        formula = _spelt_by_class(formula, inputs)
    learner = spec.learner or _default_learner(levels)
    learner = learner if levels is None else for_classes(learner)
    learner = learner.replace(formula=formula.text, functions=learner.functions or spec.functions)
    learner = learner.seeded(stream)
    rows = frame.table.iloc[frame.rows[held_out.rows]]
    named = [*formula.names, *learner.columns_left_out(frame.table)]
    table = _inputs(names, held_out.estimates, levels, rows, named)
    groups = held_out.outcomes.groups
    if groups is not None:
        table[_GROUP_COLUMN] = groups
    options: dict[str, Any] = {"dot": [column for each in inputs.values() for column in each]}
    if levels is not None:
        options["class_response"] = True
    prepared = _with_response_of(design, held_out, learner.prepare(table, **options))
    if training.weights is not None:
        weights = held_out.outcomes.weights[prepared.frame.rows]
        prepared = prepared.reweighted(
            weights * (1 if prepared.weights is None else prepared.weights)
        )
    # As a task, like the members, so that no digit depends on the number of threads.
    model: Any = next(run_tasks(learner.fit_training, [prepared]))
    used = np.array([not model.design.columns.keys().isdisjoint(columns[name]) for name in names])
    clustered = groups is not None and hasattr(model, "vcov")
    return Stacker(
        used.astype(np.float64),
        model,
        tuple(name for name, wanted in zip(names, used, strict=True) if wanted),
        model.vcov(f"~ {quote(_GROUP_COLUMN)}").to_numpy() if clustered else None,
    )


def _with_response_of(design: Design, held_out: HeldOut, prepared: Training) -> Training:
    """The members' classes and scale, which the held-out rows alone might not teach."""
    assert design.response is not None
    frame, source = prepared.frame, design.response.source or ""
    adopted = replace(
        frame.design,
        response=design.response,
        response_columns=design.response_columns,
        memories=frame.design.memories | {k: v for k, v in design.memories.items() if k in source},
    )
    response = held_out.outcomes.response[frame.rows]
    return replace(prepared, frame=replace(frame, design=adopted, response=response))


def _inputs(
    names: Sequence[str],
    estimates: Floats,
    levels: Sequence[str] | None,
    table: pd.DataFrame,
    kept: Sequence[str],
) -> pd.DataFrame:
    members = as_columns(dict(zip(names, estimates, strict=True)), levels)
    own = [name for name in dict.fromkeys(kept) if name in table and name not in members]
    return pd.concat([table[own].reset_index(drop=True), members], axis=1).set_axis(table.index)


def _checked_formula(
    text: str, names: Sequence[str], design: Design, table: pd.DataFrame
) -> Formula:
    assert design.response is not None
    formula, response = Formula.parse(text), design.response
    if formula.response_label in (None, "."):
        formula = Formula.parse(f"{response.source or response.label} ~ .").update(formula)
    if formula.response_label != response.label:
        raise EnsembleFormulaError(
            f"The members predict {response.label}, and the stacker's formula has "
            f"{formula.response_label}: these are different responses. Use the members'."
        )
    if clash := design.response_columns.keys() & set(names):
        raise EnsembleFormulaError(f"The member {clash.pop()} has the response's name. Rename it.")
    known = [*names, *(each for name in names for each in column_names(name, response.levels))]
    for name in formula.names:
        if name not in known and name not in table and name not in ("T", "F", "pi"):
            raise EnsembleFormulaError(
                f"The stacker's formula uses {name!r}, which is neither a member "
                f"({', '.join(names)}) nor a column.{did_you_mean(name, [*known, *table])}"
            )
    return formula


def _spelt_by_class(formula: Formula, inputs: dict[str, list[str]]) -> Formula:
    """With more than two classes, a member's name stands for the sum of its columns."""
    sums = {quote(name): f"({' + '.join(map(quote, each))})" for name, each in inputs.items()}
    return Formula.parse(_TOKEN.sub(lambda token: sums.get(token[0], token[0]), formula.text))


def _default_learner(levels: Sequence[str] | None) -> Spec:
    if levels is None:
        from ...models.linear.lm import Lm

        return Lm()
    if len(levels) == 2:
        from ...models.linear.glm import Glm

        return Glm(family="binomial")
    from ...models.smooth.smooth_members import Ridged

    return Ridged()
