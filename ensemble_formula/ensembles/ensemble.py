"""One call from a formula to a cross-validated ensemble."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping
from numbers import Real
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ..arrays import Mask, Positions
from ..checks import check_choice, check_count
from ..core.fit import Fit
from ..core.records import record
from ..core.spec import Spec
from ..core.training import RowValues, Training, columns_named, row_mask, row_weights
from ..errors import EnsembleFormulaError, warn
from ..evaluation.copies import find_copies, note_on_copies
from ..evaluation.extrapolation import FAR, NEAR
from ..evaluation.folds import group_codes, make_folds
from ..evaluation.held_out import complete_rows
from ..evaluation.members import Candidate, blaming, check_same_response, for_classes, named
from ..evaluation.preparing import (
    counted_rows,
    matching_rows,
    prepare_without_identifiers,
    relative_weights,
    without_idle_rows,
)
from ..formula import Design, Formula, as_table
from ..models.forest.ranger import Ranger
from ..runtime import rng
from ..runtime.parallel import thread_count
from .averaging import Average
from .combined import EnsembleFit, choose_combiner
from .combining.combiners import Method
from .combining.methods import Combining
from .default_members import default_members
from .member_fitting import FittedMembers, fit_members
from .repeated.learners import RepeatedSpec


@record
class Ensemble(Combining):
    """The spec of `ensemble`, to fit later. It takes the same options.

    >>> ef.Ensemble("y ~ .", method="simplex", folds=5)
    Ensemble('y ~ .', method='simplex', folds=5)
    """

    name: ClassVar[str] = "ensemble"
    na_actions: ClassVar[tuple[str, ...]] = ("learn", *Spec.na_actions)

    na_action: str = "learn"
    members: dict[str, Spec] | None = None
    method: Method = "auto"
    folds: int | RowValues = 10
    family: str | None = None
    time: RowValues = None
    seed: int | None = None
    num_threads: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.members is not None:
            given = named(self.members, "members", specs_allowed=True)
            specs = {name: m.spec if isinstance(m, Fit) else m for name, m in given.items()}
            self._settle(members=specs)
        if isinstance(self.folds, Real):
            self._settle(folds=check_count("folds", self.folds, least=2))
        if self.family is not None:
            check_choice("family", self.family, ("gaussian", "binomial"))
        if self.seed is not None:
            self._settle(seed=rng.check_seed(self.seed))
        if self.num_threads is not None:
            thread_count(self.num_threads)

    def design_options(self) -> dict[str, Any]:
        return {"class_response": self.family == "binomial"}

    def columns_left_out(self, table: pd.DataFrame) -> tuple[str, ...]:
        # A member's column of weights is no predictor for the others either.
        weights = [member.weights for member in (self.members or {}).values()]
        plain = [each for each in weights if isinstance(each, str) and each in table]
        return columns_named(table, self.weights, self.groups, self.folds, *plain)

    def options(self) -> dict[str, Any]:
        options = super().options()
        if self.members is not None:
            options["members"] = _Names(self.members)
        return options

    def prepare(self, data: Any, exclude: Collection[str] = (), **options: Any) -> Training:
        training, left_out = self._prepare(as_table(data), exclude, **options)
        if left_out and not options.get("quiet"):
            warn(_note_on_identifiers(left_out))
        return training

    def fit(self, data: Any) -> EnsembleFit:
        return self._fit(*self._prepare(as_table(data), ()), warns=True)

    def fit_training(self, training: Training) -> EnsembleFit:
        return self._fit(without_idle_rows(training), [], warns=False)

    def _prepare(
        self, table: pd.DataFrame, exclude: Collection[str], **options: Any
    ) -> tuple[Training, list[str]]:
        rows = counted_rows(self, table)
        return prepare_without_identifiers(
            self, table, rows, exclude, prepare=Spec.prepare, **options
        )

    def _fit(self, training: Training, identifiers: list[str], warns: bool) -> EnsembleFit:
        self._check_response(training)
        seed = rng.draw_seed() if self.seed is None else self.seed
        stream = rng.Stream(seed)
        groups = group_codes(self.groups, training.frame, self.functions)
        copies = find_copies(training.frame)
        folds = make_folds(training, self.folds, groups, self.time, stream, self.functions, copies)
        if self.members is None:
            candidates = self._default_candidates(training, stream)
            # Of the defaults, least squares alone does not hold its own inputs in range.
            reaches = {name: FAR for name, each in candidates.items() if each.imputes}
        else:
            candidates, also = self._given_candidates(training, stream)
            reaches, identifiers = dict.fromkeys(candidates, math.inf), identifiers + also
        if identifiers and warns:
            warn(_note_on_identifiers(identifiers))
        fitted = fit_members(candidates, training, folds, reaches, self.num_threads)
        units = copies if groups is None else groups
        held_out = complete_rows(fitted.predictions, training, units)
        bags = f"; out of bag for {', '.join(fitted.out_of_bag)}" if fitted.out_of_bag else ""
        risks = self.family is None and _is_zero_or_one(training)
        return EnsembleFit(
            spec=self,
            sample=training.sample(),
            training=training,
            combiner=choose_combiner(self, fitted.fits, held_out, training, seed),
            own_members=fitted.fits,
            scheme=folds.description + bags,
            notes=tuple(_notes(identifiers, copies, fitted, risks)),
            guards=fitted.guards,
            bounds=(0.0, 1.0) if risks else None,
            ordinary_reach=NEAR,
            seed=seed,
            predictions=fitted.predictions,
            groups=units,
            folds=folds,
        )

    def _check_training(self, training: Training) -> None:
        if training.frame.design.has_offset:
            raise EnsembleFormulaError(
                "ensemble cannot use offset(). For counts, model the rate and weigh it by the "
                'exposure, as in ensemble("I(claims / years) ~ .", data, weights="years"), or use '
                'glm with family="poisson". An offset that adds to the response can be '
                "subtracted from it."
            )
        super()._check_training(training)

    def _check_response(self, training: Training) -> None:
        design = training.frame.design
        check_same_response({"The ensemble": design})
        assert design.response is not None
        label, levels = design.response.label, design.response.levels
        if self.family == "gaussian" and levels is not None:
            raise EnsembleFormulaError(f'{label} holds classes. Leave out family="gaussian".')
        if levels is not None and (len(levels) < 2 or (self.family and len(levels) > 2)):
            raise EnsembleFormulaError(
                f"{label} has {len(levels)} distinct value{'s' * (len(levels) > 1)}. Classes need "
                'at least two, and family="binomial" exactly two.'
            )
        self.check_suits(classes=levels is not None)

    def _default_candidates(self, training: Training, stream: rng.Stream) -> dict[str, Candidate]:
        """These read the ensemble's own frame."""
        design, places = training.frame.design, np.arange(len(training))
        relative = training.reweighted(relative_weights(training))
        candidates = {}
        for name, default in default_members(training).items():
            spec = self._as_member(default, design).seeded(stream)
            # Least squares is the same in any unit of weight, and reports in the user's.
            imputes = _needs_complete_rows(spec)
            rows = training if imputes else relative
            candidates[name] = Candidate(f"The member {name}", spec, rows, places, imputes)
        return candidates

    def _given_candidates(
        self, training: Training, stream: rng.Stream
    ) -> tuple[dict[str, Candidate], list[str]]:
        """With the identifiers that a member's own `.` passed over."""
        design, candidates, identifiers = training.frame.design, {}, []
        for name, given in (self.members or {}).items():
            label = f"The member {name}"
            with blaming(label, "to start"):
                spec = self._as_member(given, design).seeded(stream)
                if given.formula is None:
                    spec = self._without_own_columns(spec, training)
                prepared, found = self._prepare_member(spec, training)
            rows, places = matching_rows(prepared, training)
            candidates[name] = Candidate(label, spec, rows, places, _needs_complete_rows(spec))
            identifiers += found
        designs = {name: each.training.frame.design for name, each in candidates.items()}
        check_same_response({"The ensemble": design} | designs)
        return candidates, list(dict.fromkeys(identifiers))

    def _without_own_columns(self, spec: Spec, training: Training) -> Spec:
        """As when it is fitted alone, `.` passes over the columns that its options read."""
        table = training.frame.table
        if self.formula is None or not (own := spec.columns_left_out(table)):
            return spec
        design = training.frame.design
        taken = {*own, *self._left_out_of_dots(training), *design.response_columns}
        dot = [name for name in table.columns if name not in taken]
        return spec.replace(formula=Formula.parse(self.formula).with_dot(dot).text)

    def _prepare_member(self, spec: Spec, training: Training) -> tuple[Training, list[str]]:
        """Learn a member's levels and bases once, from the rows that the ensemble may use."""
        table, design = training.frame.table, training.frame.design
        options: dict[str, Any] = {"quiet": spec.formula == design.formula.text}
        if training.response.dtype.kind != "f":
            options["class_response"] = True
        if self.na_action == "learn" and _omits_by_default(spec):
            options["keep_missing"] = True
        if (eligible := self._eligible_rows(table)) is not None:
            own = True if spec.subset is None else row_mask(spec.subset, table, spec.functions)
            spec = spec.replace(subset=eligible & own)
        rows, left_out = counted_rows(self, table), self._left_out_of_dots(training)
        return prepare_without_identifiers(spec, table, rows, left_out, **options)

    def _as_member(self, spec: Spec, design: Design) -> Spec:
        if isinstance(spec, Average):
            return spec
        assert design.response is not None
        if classes := design.response.levels is not None:
            spec = for_classes(spec)
        changes: dict[str, Any] = {}
        if spec.formula is None:
            changes["formula"] = design.formula.text
        if self.functions:
            changes["functions"] = {**self.functions, **(spec.functions or {})}
        if isinstance(spec, Ranger) and classes and not spec.probability:
            # Votes make poor probabilities.
            changes["probability"] = True
        if isinstance(spec, Ensemble) and spec.groups is None and spec.time is None:
            changes |= {"groups": self.groups, "time": self.time}
        return spec.replace(**changes) if changes else spec

    def _eligible_rows(self, table: pd.DataFrame) -> Mask | None:
        if self.subset is None and self.weights is None:
            return None
        rows = np.ones(len(table), dtype=bool)
        if self.subset is not None:
            rows &= row_mask(self.subset, table, self.functions)
        if self.weights is not None:
            rows &= ~np.isnan(row_weights(self.weights, table, self.functions))
        return rows

    def _left_out_of_dots(self, training: Training) -> Collection[str]:
        """Whatever the ensemble's own `.` passed over, for its reasons or a caller's."""
        table, expanded = training.frame.table, training.frame.design.formula
        if self.formula is not None and expanded.text != self.formula:
            return set(table.columns) - set(expanded.names)
        return self.columns_left_out(table)


class _Names:
    """Shows the members in a call without spelling out each one."""

    def __init__(self, members: Mapping[str, Spec]) -> None:
        self.text = f"list({', '.join(members)})"

    def __repr__(self) -> str:
        return self.text


def _innermost(spec: Spec) -> Spec:
    """The model that reads the predictors: in a repeated ensemble, its learner."""
    return _innermost(spec.full_learner()) if isinstance(spec, RepeatedSpec) else spec


def _needs_complete_rows(spec: Spec) -> bool:
    return _innermost(spec).na_action != "learn"


def _omits_by_default(spec: Spec) -> bool:
    """Whether it drops rows with gaps for want of anything better, rather than by request."""
    inner = _innermost(spec)
    return inner.na_action == type(inner).na_action == "omit"


def _is_zero_or_one(training: Training) -> bool:
    response = training.response
    return response.dtype.kind == "f" and bool(((response == 0) | (response == 1)).all())


def _note_on_identifiers(names: list[str]) -> str:
    return (
        f"Left out of `.`: {', '.join(dict.fromkeys(names))}. Nearly every row has its own value, "
        "as with an id, a name or free text, which says nothing of new rows."
    )


def _notes(
    identifiers: list[str], copies: Positions | None, fitted: FittedMembers, risks: bool
) -> Iterator[str]:
    if identifiers:
        yield _note_on_identifiers(identifiers)
    if copies is not None:
        yield note_on_copies(copies)
    if imputed := [name for name, fit in fitted.fits.items() if fit.sample.fillings]:
        yield f"For {', '.join(imputed)}, gaps are imputed by the median or the commonest level."
    if held := [name for name, guard in fitted.guards.items() if guard.reach == NEAR]:
        yield f"For {', '.join(held)}, far-out values are held near the range of the other rows."
    if risks:
        yield (
            "The response is 0 or 1, so predictions are held between those. For classes and log "
            'loss, pass family="binomial".'
        )


def ensemble(
    formula: str,
    data: Any,
    members: Any = None,
    method: Method = "auto",
    folds: Any = 10,
    family: str | None = None,
    **options: Any,
) -> EnsembleFit:
    """Fit several models, and combine them by their cross-validated predictions.

    `members` is a dict or list of specs or fits; one with no formula takes the ensemble's. `method`
    is any of `average`'s, or a stacker's formula, with an optional `learner`. `folds` is a count, a
    column of fold numbers or a scikit-learn splitter; `groups` keeps groups whole, and `time`
    predicts each period from the earlier ones. `family="binomial"` makes classes of 0 and 1. Other
    options: `weights`, `subset`, `na_action`, `functions`, `seed` and `num_threads`.

    >>> rows = pd.DataFrame({"x": np.linspace(0, 6, 60)}).eval("y = sin(x)")
    >>> fit = ef.ensemble("y ~ x", rows, seed=1)
    >>> fit.predict({"x": [1.57]}).round(1).tolist()
    [1.0]
    """
    spec = Ensemble(formula, members=members, method=method, folds=folds, family=family, **options)
    return spec.fit(data)
