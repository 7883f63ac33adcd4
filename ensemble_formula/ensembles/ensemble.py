"""One call from a formula to a cross-validated ensemble."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
import pandas as pd

from ..arrays import Mask, Positions
from ..checks import check_choice, check_count
from ..core.declaring.records import record
from ..core.fit import Fit
from ..core.fitting import fitting
from ..core.response import Classes, Columns, Numbers
from ..core.spec import Host, Spec
from ..core.training import RowValues, Table, Training, columns_named, row_mask, row_weights
from ..errors import EnsembleFormulaError, warn
from ..evaluation.copies import note_on_copies
from ..evaluation.extrapolation import FAR, NEAR
from ..evaluation.held_out import complete_rows
from ..evaluation.making_folds import Splitter, make_folds
from ..evaluation.members import Candidate, blaming, check_same_response, named
from ..evaluation.preparing import (
    counted_rows,
    matching_rows,
    prepare_without_identifiers,
    relative_weights,
    without_idle_rows,
)
from ..formula import Formula, as_table
from ..runtime import rng
from ..runtime.parallel import thread_count
from .calendar import calendar_terms
from .combining.combiners import Method
from .combining.methods import Combining
from .default_members import EFFORTS, NAMES, Effort, default_member, default_names
from .ensemble_fit import EnsembleFit
from .member_fitting import FittedMembers, fit_members
from .reporting import notes_on_gaps

Member: TypeAlias = Spec | Fit | str


@record
class Ensemble(Combining):
    """The spec of `ensemble`, to fit later. It takes the same options.

    Parameters
    ----------
    members : dict or list
        Specs, fits (whose specs are used) or names of default members, such as "additive" or
        "ranger". A spec with no formula takes the ensemble's. Without any, the default members
        that suit the table are used.
    folds : int, str, array of shape (rows,) or splitter
        A count, each row's fold, or a scikit-learn splitter. By default 10, or 5 for the default
        members unless `effort` is "thorough".
    effort : {"quick", "normal", "thorough"}
        How much time the default members get: about half the usual, or five times.
    family : {"gaussian", "binomial"}
        "binomial" makes classes of 0 and 1.
    time : str or array of shape (rows,)
        Each period is predicted from the earlier ones only.

    Examples
    --------
    >>> ef.Ensemble("y ~ .", method="simplex", folds=5)
    Ensemble('y ~ .', method='simplex', folds=5)
    """

    name: ClassVar[str] = "ensemble"
    na_actions: ClassVar[tuple[str, ...]] = ("learn", *Spec.na_actions)
    # Version 2 may hold a member as a name. Its fields are otherwise those of version 1.
    upgrades: ClassVar = (dict,)
    # Several columns get as far as `check_same_response`, which has the remedy.
    responses = (Numbers, Classes, Columns)

    na_action: str = "learn"
    members: Mapping[str, Member] | Sequence[Member] | None = None
    method: Method = "auto"
    folds: int | RowValues | Splitter = None
    family: str | None = None
    time: RowValues = None
    effort: Effort = "normal"
    seed: int | None = None
    num_threads: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.members is not None:
            self._settle(members=self._members())
        if isinstance(self.folds, Real):
            self._settle(folds=check_count("folds", self.folds, least=2))
        check_choice("effort", self.effort, EFFORTS)
        if self.family is not None:
            check_choice("family", self.family, ("gaussian", "binomial"))
        if self.seed is not None:
            self._settle(seed=rng.check_seed(self.seed))
        if self.num_threads is not None:
            thread_count(self.num_threads)

    def _members(self) -> dict[str, Spec | str]:
        if self.members is None:
            return {}
        given = named(self.members, "members", specs_allowed=True, names_allowed=True)
        for name in (each for each in given.values() if isinstance(each, str)):
            check_choice("A member given by name", name, NAMES)
        return {name: each.spec if isinstance(each, Fit) else each for name, each in given.items()}

    @property
    def threads(self) -> int | None:
        return self.num_threads

    def dependence(self) -> tuple[RowValues, RowValues]:
        return self.groups, self.time

    def within(self, groups: RowValues, time: RowValues) -> Self:
        return self._inheriting(groups, time) if isinstance(self.folds, int | None) else self

    def as_member(self, host: Host) -> Self:
        return super().as_member(host)._inheriting(host.groups, host.time)

    def _inheriting(self, groups: RowValues, time: RowValues) -> Self:
        has_own = self.groups is not None or self.time is not None
        return self if has_own else self.replace(groups=groups, time=time)

    def design_options(self) -> dict[str, Any]:
        return {"class_response": self.family == "binomial"}

    def columns_left_out(self, table: pd.DataFrame) -> tuple[str, ...]:
        # A member's column of weights is no predictor for the others either.
        weights = [each.weights for each in self._members().values() if isinstance(each, Spec)]
        plain = [each for each in weights if isinstance(each, str) and each in table]
        return columns_named(table, self.weights, self.groups, self.folds, *plain)

    def options(self) -> dict[str, Any]:
        options = super().options()
        if self.members is not None:
            options["members"] = _Names(self._members())
        return options

    def prepare(self, data: Table, exclude: Collection[str] = (), **options: Any) -> Training:
        training, left_out = self._prepare(as_table(data), exclude, **options)
        if left_out and not options.get("quiet"):
            warn(_note_on_identifiers(left_out))
        return training

    def fit(self, data: Table) -> EnsembleFit:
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
        usual = 5 if self.members is None and self.effort != "thorough" else 10
        folds, units, copies = make_folds(
            training,
            usual if self.folds is None else self.folds,
            self.groups,
            self.time,
            stream,
            self.functions,
        )
        candidates = self._candidates(training, stream, identifiers)
        if identifiers and warns:
            warn(_note_on_identifiers(identifiers))
        fitted = fit_members(candidates, training, folds, self.num_threads)
        held_out = complete_rows(fitted.predictions, training, units)
        risks = self.family is None and _is_zero_or_one(training)
        return EnsembleFit(
            spec=self,
            sample=training.sample(),
            training=training,
            combiner=self.combiner(fitted.fits, held_out, training, seed),
            own_members=fitted.fits,
            scheme=fitted.scheme,
            notes=tuple(_notes(identifiers, copies, fitted, risks)),
            guards=fitted.guards,
            bounds=(0.0, 1.0) if risks else None,
            ordinary_reach=NEAR,
            seed=seed,
            predictions=fitted.predictions,
            groups=units,
            folds=folds,
        )

    def _refusal(self, what: Literal["response", "weights", "offset"], training: Training) -> str:
        if what != "offset":
            return super()._refusal(what, training)
        return (
            "ensemble cannot use offset(). For counts, model the rate and weigh it by the "
            'exposure, as in ensemble("I(claims / years) ~ .", data, weights="years"), or use '
            'glm with family="poisson". An offset that adds to the response can be '
            "subtracted from it."
        )

    def _check_response(self, training: Training) -> None:
        check_same_response({"The ensemble": (kind := training.kind)})
        if isinstance(kind, Classes) and self.family == "gaussian":
            raise EnsembleFormulaError(f'{kind.label} holds classes. Leave out family="gaussian".')
        if isinstance(kind, Classes) and (kind.width < 2 or (self.family and kind.width > 2)):
            raise EnsembleFormulaError(
                f"{kind.label} has {kind.width} distinct value{'s' * (kind.width > 1)}. Classes "
                'need at least two, and family="binomial" exactly two.'
            )
        self.check_suits(kind)

    def _candidates(
        self, training: Training, stream: rng.Stream, identifiers: list[str]
    ) -> dict[str, Candidate]:
        """Adds to `identifiers` those that a member's own `.` passes over."""
        formula = training.frame.design.formula.text
        host = Host(training.kind, formula, self.functions, self.groups, self.time)
        dated = self._with_calendar(training)
        dated_host = replace(host, formula=dated.frame.design.formula.text)
        members = self._members() or {name: name for name in default_names(dated, self.effort)}
        candidates = {}
        for name, given in members.items():
            label = f"The member {name}"
            if isinstance(given, str):
                spec = default_member(given, dated, self.effort).as_member(dated_host)
                candidates[name] = _default_candidate(label, spec.seeded(stream), dated)
                continue
            with blaming(label, "to start"):
                spec = given.as_member(host).seeded(stream)
                if given.formula is None:
                    spec = self._without_own_columns(spec, training)
                prepared, found = self._prepare_member(spec, training)
            rows, places = matching_rows(prepared, training)
            candidates[name] = Candidate(label, spec, rows, places, not spec.takes_gaps, math.inf)
            identifiers += found
        kinds = {name: each.training.kind for name, each in candidates.items()}
        check_same_response({"The ensemble": training.kind} | kinds)
        return candidates

    def _with_calendar(self, training: Training) -> Training:
        """The rows of the default members, in which a date brings its weekday and season."""
        named = self.members is None or any(isinstance(m, str) for m in self._members().values())
        if not (named and (terms := calendar_terms(training))):
            return training
        formula = " + ".join([training.frame.design.formula.text, *terms])
        reader = default_member("additive", training, self.effort)
        reader = reader.replace(formula=formula, functions=self.functions)
        prepared = self._prepare_member(reader, training, quiet=True)[0]
        return matching_rows(prepared, training)[0]

    def _without_own_columns(self, spec: Spec, training: Training) -> Spec:
        """As when it is fitted alone, `.` passes over the columns that its options read."""
        table = training.frame.table
        if self.formula is None or not (own := spec.columns_left_out(table)):
            return spec
        design = training.frame.design
        taken = {*own, *self._left_out_of_dots(training), *design.response_columns}
        dot = [name for name in table.columns if name not in taken]
        return spec.replace(formula=Formula.parse(self.formula).with_dot(dot).text)

    def _prepare_member(
        self, spec: Spec, training: Training, quiet: bool = False
    ) -> tuple[Training, list[str]]:
        """Learn a member's levels and bases once, from the rows that the ensemble may use."""
        table, design = training.frame.table, training.frame.design
        options: dict[str, Any] = {"quiet": quiet or spec.formula == design.formula.text}
        if isinstance(training.kind, Classes):
            options["class_response"] = True
        if self.na_action == "learn" and spec.omits_by_default:
            options["keep_missing"] = True
        if (eligible := self._eligible_rows(table)) is not None:
            own = True if spec.subset is None else row_mask(spec.subset, table, spec.functions)
            spec = spec.replace(subset=eligible & own)
        rows, left_out = counted_rows(self, table), self._left_out_of_dots(training)
        return prepare_without_identifiers(spec, table, rows, left_out, **options)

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

    def __init__(self, members: Collection[str]) -> None:
        self.text = f"list({', '.join(members)})"

    def __repr__(self) -> str:
        return self.text


def _default_candidate(label: str, spec: Spec, training: Training) -> Candidate:
    """A default member, which reads the ensemble's own frame."""
    places = np.arange(len(training))
    if spec.takes_gaps:
        return Candidate(label, spec, training.reweighted(relative_weights(training)), places)
    # Of the defaults, least squares alone neither imputes nor holds its inputs in range. It is the
    # same in any unit of weight, so it reports in the user's.
    return Candidate(label, spec, training, places, imputes=True, reach=FAR)


def _is_zero_or_one(training: Training) -> bool:
    return type(training.kind) is Numbers and bool(np.isin(training.response, (0, 1)).all())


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
    yield from notes_on_gaps(fitted.fits)
    if held := [name for name, guard in fitted.guards.items() if guard.reach == NEAR]:
        yield f"For {', '.join(held)}, far-out values are held near the range of the other rows."
    if risks:
        yield (
            "The response is 0 or 1, so predictions are held between those. For classes and log "
            'loss, pass family="binomial".'
        )


@fitting(Ensemble)
def ensemble(
    formula: str,
    data: Table,
    members: Mapping[str, Member] | Sequence[Member] | None = None,
    method: Method = Ensemble.method,
    folds: int | RowValues | Splitter = Ensemble.folds,
    family: str | None = None,
    **options: Any,
) -> EnsembleFit:
    """Fit several models, and combine them by their cross-validated predictions.

    Returns
    -------
    EnsembleFit

    Examples
    --------
    >>> rows = pd.DataFrame({"x": np.linspace(0, 6, 60)}).eval("y = sin(x)")
    >>> fit = ef.ensemble("y ~ x", rows, seed=1)
    >>> fit.predict({"x": [1.57]}).round(1).tolist()
    [1.0]
    """
    spec = Ensemble(formula, members=members, method=method, folds=folds, family=family, **options)
    return spec.fit(data)
