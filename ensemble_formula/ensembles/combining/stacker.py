"""A stacker: an ordinary model fitted to the table of its members' predictions."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from ...arrays import Floats
from ...core.fit import Fit
from ...core.inference.coefficients import CoefficientTable
from ...core.response import Classes, Numbers, Response
from ...core.spec import Host, Spec
from ...core.training import Training
from ...errors import EnsembleFormulaError, did_you_mean
from ...evaluation.held_out import HeldOut, as_columns
from ...evaluation.members import Candidate, blaming, out_of_fold
from ...formula import Column, Design, Formula, quote
from ...render.summary import PrintedTable
from ...runtime import rng
from ...runtime.parallel import run_tasks
from . import leakage
from .combiners import Combiner, Evidence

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
    def columns(self) -> dict[str, Column]:
        taken = {column for name in self.names for column in _columns(self.model.kind, name)}
        return {name: each for name, each in self.model.design.columns.items() if name not in taken}

    def combine(
        self, estimates: Floats, kind: Response, table: pd.DataFrame | None = None
    ) -> Floats:
        assert table is not None
        # Where a member cannot say, the gap is the member's to report.
        known = ~np.isnan(estimates).any(axis=(0, *range(2, estimates.ndim)))
        inputs = _inputs(kind, self.names, estimates, table, list(self.columns))
        combined = kind.blank(len(table))
        combined[known] = self.model.estimates(inputs if known.all() else inputs[known])
        return combined

    @property
    def has_coef(self) -> bool:
        return hasattr(self.model, "coef")

    def coef(self, names: list[str]) -> pd.Series:
        model: Any = self.model
        return model.coef()

    def tidy(self, member_table: Callable[[], pd.DataFrame]) -> pd.DataFrame:
        return self.model.tidy(**self._clustering)

    def member_columns(self) -> dict[str, Floats]:
        return {}

    def blocks(self, digits: int, scipen: int, refitted: bool) -> list[str | PrintedTable]:
        blocks = ["\nStacker:", *self.model.summary(digits, scipen, **self._clustering).blocks]
        if self._clustering:
            blocks.append("The standard errors are clustered by group.")
        if refitted:
            blocks.append(
                "Held-out predictions can flatter the stacker's fit: trust the error below."
            )
        return blocks

    @property
    def _clustering(self) -> dict[str, Any]:
        return {} if self.covariance is None else {"vcov": self.covariance}

    def stacker(self) -> Fit:
        return self.model

    def updated_formula(self, change: str) -> str:
        return self.model.design.formula.update(change).text

    def weight_limits(self, evidence: Evidence) -> None:
        return None

    def cross_validated(self, evidence: Evidence) -> Floats:
        # The stacker's own rows are the held-out rows that its formula could use.
        own, estimates = self.model.rows(), self.model.kind.blank(len(evidence.held_out))
        score = self._nested if self.could_leak(evidence) else self._out_of_fold
        estimates[own.frame.rows] = score(own, evidence)
        return estimates

    def could_leak(self, evidence: Evidence) -> bool:
        """Whether it can tell groups of rows apart, on folds that let it; see `leakage`."""
        folds, members = evidence.member_folds, evidence.members
        by_cell = any(leakage.predicts_by_cell(members[name]) for name in self.names)
        return (by_cell or bool(self.columns)) and folds is not None and folds.are_symmetric

    def _out_of_fold(self, own: Training, evidence: Evidence) -> Floats:
        folds = evidence.folds().take(own.frame.rows)
        # Forward in time, the first fold has no held-out rows before it to learn from.
        first = [fold for fold, (rest, _) in enumerate(folds, 1) if not rest.any()]
        folds = replace(folds, numbers=np.where(np.isin(folds.numbers, first), 0, folds.numbers))
        candidate = Candidate("The stacker", self.model.spec, own, np.arange(len(own)))
        return out_of_fold(candidate, folds, evidence.threads)

    def _nested(self, own: Training, evidence: Evidence) -> Floats:
        """Each block, by a stacker that learned from members that never saw that block."""
        assert evidence.member_folds is not None
        training, blocks = evidence.training, leakage.blocks_of(evidence.member_folds)
        members = {name: evidence.members[name] for name in self.names}
        inputs = leakage.estimates_without_each_block(members, training, blocks, evidence.threads)
        # Cut all three down from the ensemble's rows to the stacker's own.
        kept = evidence.held_out.rows[own.frame.rows]
        inputs, blocks, frame = inputs[:, :, kept], blocks[kept], training.frame.take(kept)

        table, design, kind = frame.table.iloc[frame.rows], self.model.design, self.model.kind
        columns, estimates = [*design.response_columns, *self.columns], kind.blank(len(own))
        for block, unaware in enumerate(inputs):
            test = blocks == block
            with blaming("The stacker", f"in fold {block + 1}"):
                rows = design.evaluate(
                    _inputs(kind, self.names, unaware, table, columns), response=True
                )
                fit = self.model.spec.fit_training(
                    Training(rows, own.weights).take(np.flatnonzero(~test))
                )
                estimates[test] = fit.estimate(own.frame.take(test))
        return estimates


def fit_stacker(
    learner: Spec | None,
    host: Host,
    names: Sequence[str],
    held_out: HeldOut,
    training: Training,
    stream: rng.Stream,
) -> Stacker:
    """`host` gives the stacker's formula, and the functions that it may call."""
    frame, design, kind = training.frame, training.frame.design, host.kind
    columns = {name: _columns(kind, name) for name in names}
    formula = _checked_formula(str(host.formula), columns, training)
    # The probabilities sum to 1, so the first class's adds nothing.
    inputs = {name: each[1:] or each for name, each in columns.items()}
    if len(kind.classes) > 2:
        formula = _spelt_by_class(formula, inputs)
    learner = (learner or _default_learner(kind)).as_member(Host(kind))
    learner = learner.replace(formula=formula.text, functions=learner.functions or host.functions)
    learner = learner.seeded(stream)
    rows = frame.table.iloc[frame.rows[held_out.rows]]
    named = [*formula.names, *learner.columns_left_out(frame.table)]
    table = _inputs(kind, names, held_out.estimates, rows, named)
    groups = held_out.outcomes.groups
    if groups is not None:
        table[_GROUP_COLUMN] = groups
    options: dict[str, Any] = {"dot": [column for each in inputs.values() for column in each]}
    if isinstance(kind, Classes):
        options["class_response"] = True
    prepared = _with_response_of(design, held_out, learner.prepare(table, **options))
    if training.weights is not None:
        weights = held_out.outcomes.weights[prepared.frame.rows]
        prepared = prepared.reweighted(
            weights * (1 if prepared.weights is None else prepared.weights)
        )
    # As a task, like the members, so that no digit depends on the number of threads.
    model = next(run_tasks(learner.fit_training, [prepared]))
    used = np.array([not model.design.columns.keys().isdisjoint(columns[name]) for name in names])
    covariance = None
    if groups is not None and isinstance(model, CoefficientTable):
        covariance = model.vcov(f"~ {quote(_GROUP_COLUMN)}").to_numpy()
    return Stacker(used.astype(np.float64), model, tuple(compress(names, used)), covariance)


def _columns(kind: Response, member: str) -> list[str]:
    return list(kind.columns(member, kind.blank(0)))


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
    kind: Response, names: Sequence[str], estimates: Floats, table: pd.DataFrame, kept: list[str]
) -> pd.DataFrame:
    members = as_columns(kind, names, estimates)
    own = [name for name in dict.fromkeys(kept) if name in table and name not in members]
    return pd.concat([table[own].reset_index(drop=True), members], axis=1).set_axis(table.index)


def _checked_formula(text: str, columns: dict[str, list[str]], training: Training) -> Formula:
    """`columns` has each member's."""
    design, table, names = training.frame.design, training.frame.table, list(columns)
    formula, response = Formula.parse(text), training.kind.variable
    if formula.response_label in (None, "."):
        formula = Formula.parse(f"{response.source or response.label} ~ .").update(formula)
    if formula.response_label != response.label:
        raise EnsembleFormulaError(
            f"The members predict {response.label}, and the stacker's formula has "
            f"{formula.response_label}: these are different responses. Use the members'."
        )
    if clash := design.response_columns.keys() & set(names):
        raise EnsembleFormulaError(f"The member {clash.pop()} has the response's name. Rename it.")
    known = [*names, *(each for name in names for each in columns[name])]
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


def _default_learner(kind: Response) -> Spec:
    # Imported here, so that loading an ensemble imports only the models that it holds.
    from ...models.linear.glm import Glm
    from ...models.linear.lm import Lm
    from ...models.smooth.additive import Ridged

    logistic = Glm(family="binomial") if len(kind.classes) == 2 else Ridged()
    return kind.pick({Numbers: Lm(), Classes: logistic}, "A stacker without a learner")
