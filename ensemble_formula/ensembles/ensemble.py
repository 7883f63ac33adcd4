"""One call from a formula to a cross-validated ensemble."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from .. import rng
from ..arrays import Floats, Mask
from ..checks import check_choice, check_count
from ..errors import EnsembleFormulaError
from ..formula import Formula
from ..models.fit import Fit
from ..models.ranger import Ranger
from ..models.records import record
from ..models.spec import Spec
from ..models.training import RowValues, Training, columns_named, row_mask, row_weights
from ..parallel import thread_count
from .averaging import Average
from .combined import EnsembleFit, choose_combiner
from .combiners import Method
from .default_members import default_members
from .folds import Folds, group_codes, make_folds
from .held_out import complete_rows
from .members import Candidate, blaming, check_same_response, empty_estimates, named
from .methods import Combining
from .running import run_fits

# With fewer trees, too many rows are never out of bag or rest on a handful of trees.
_FEWEST_TREES_OUT_OF_BAG = 15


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
        return columns_named(table, self.weights, self.groups, self.folds)

    def options(self) -> dict[str, Any]:
        options = super().options()
        if self.members is not None:
            options["members"] = _Names(self.members)
        return options

    def fit(self, data: Any) -> EnsembleFit:
        return self.fit_training(self.prepare(data))

    def fit_training(self, training: Training) -> EnsembleFit:
        self._check_response(training)
        seed = rng.draw_seed() if self.seed is None else self.seed
        stream = rng.Stream(seed)
        groups = group_codes(self.groups, training.frame, self.functions)
        folds = make_folds(training, self.folds, groups, self.time, stream, self.functions)
        candidates = self._candidates(training, stream)
        members, predictions, from_bags = _fit_members(
            candidates, training, folds, self.num_threads
        )
        held_out = complete_rows(predictions, training, groups)
        bags = f"; out of bag for {', '.join(from_bags)}" if from_bags else ""
        return EnsembleFit(
            spec=self,
            sample=training.sample(),
            training=training,
            combiner=choose_combiner(self, members, held_out, training, seed),
            own_members=members,
            scheme=folds.description + bags,
            seed=seed,
            predictions=predictions,
            groups=groups,
            folds=folds,
        )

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

    def _candidates(self, training: Training, stream: rng.Stream) -> dict[str, Candidate]:
        frame, design = training.frame, training.frame.design
        assert design.response is not None
        classes = design.response.levels is not None
        options = {"class_response": True} if classes else {}
        eligible, left_out = self._eligible_rows(frame.table), self._left_out_of_dots(training)
        candidates = {}
        for name, given in (self.members or default_members(training)).items():
            label = f"The member {name}"
            with blaming(label, "to start"):
                spec = self._as_member(given, design.formula, classes).seeded(stream)
                if self.members is None:
                    # The default members read the ensemble's own frame.
                    rows, places = training, np.arange(len(training))
                else:
                    prepared = _prepare_within(spec, frame.table, eligible, left_out, options)
                    rows, places = _matching_rows(prepared, training)
            candidates[name] = Candidate(label, spec, rows, places)
        designs = {name: each.training.frame.design for name, each in candidates.items()}
        check_same_response({"The ensemble": design} | designs)
        return candidates

    def _as_member(self, spec: Spec, formula: Formula, classes: bool) -> Spec:
        if isinstance(spec, Average):
            return spec
        changes: dict[str, Any] = {}
        if spec.formula is None:
            changes["formula"] = formula.text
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


def _prepare_within(
    spec: Spec,
    table: pd.DataFrame,
    eligible: Mask | None,
    left_out: Collection[str],
    options: dict[str, Any],
) -> Training:
    """Learn a member's levels and bases once, from the rows that the ensemble may use."""
    if eligible is not None:
        own = True if spec.subset is None else row_mask(spec.subset, table, spec.functions)
        spec = spec.replace(subset=eligible & own)
    return spec.prepare(table, left_out, **options)


def _matching_rows(prepared: Training, ensemble: Training) -> tuple[Training, Any]:
    """The member's version of the ensemble's rows, and which of those rows it can use."""
    positions = pd.Index(prepared.frame.rows).get_indexer(ensemble.frame.rows)
    places = np.flatnonzero(positions >= 0)
    whole = np.array_equal(positions[places], np.arange(len(prepared)))
    rows = prepared if whole else prepared.take(positions[places])
    if ensemble.weights is not None:
        weights = ensemble.weights[places]
        # The same weights, named for both the member and the ensemble, count once.
        if rows.weights is not None and not np.array_equal(rows.weights, weights):
            weights = weights * rows.weights
        rows = rows.reweighted(weights)
    return rows, places


def _fit_members(
    candidates: dict[str, Candidate], training: Training, folds: Folds, threads: int | None
) -> tuple[dict[str, Fit], Floats, list[str]]:
    """The members fitted to all the rows, their held-out estimates, and those out of bag."""
    predictions = empty_estimates(len(candidates), training)
    into = dict(zip(candidates, predictions, strict=True))
    fits: dict[str, Fit] = {}
    from_bags = [name for name, each in candidates.items() if _can_use_bags(each, folds)]
    for name in from_bags:
        # A forest keeps every thread busy by itself.
        candidate = candidates[name]
        if threads is not None:
            candidate = replace(candidate, spec=candidate.spec.replace(num_threads=threads))
        fits[name] = candidate.fit()
        into[name][candidate.places] = vars(fits[name])["out_of_bag"]

    def run(task: tuple[str, int]) -> Any:
        name, fold = task
        candidate = candidates[name]
        return candidate.predict_fold(*folds.parts(fold), fold) if fold else candidate.fit()

    refitted = [name for name in candidates if name not in from_bags]
    tasks = [(name, fold) for fold in (*range(1, folds.count + 1), 0) for name in refitted]
    results = run_fits(run, tasks, threads=threads, label="Cross-validating")
    for (name, fold), result in zip(tasks, results, strict=True):
        if fold:
            into[name][result[0]] = result[1]
        else:
            fits[name] = result
    return {name: fits[name] for name in candidates}, predictions, from_bags


def _can_use_bags(candidate: Candidate, folds: Folds) -> bool:
    """Whether a forest's out-of-bag predictions are as honest as refitting it on the folds."""
    spec, training = candidate.spec, candidate.training
    if not (isinstance(spec, Ranger) and folds.independent and spec.oob_error):
        return False
    features = training.frame.design.features
    # Levels are ordered by the response of all the rows, out of bag or not.
    if spec.respect_unordered_factors == "order" and any(
        each.levels is not None and not each.ordered for each in features
    ):
        return False
    share = spec.sample_fraction or (1 if spec.with_replacement else 0.632)
    if not isinstance(share, float | int):
        return False
    # The heaviest row is drawn most often, and must still be left out by enough trees.
    if training.weights is not None:
        heaviness = training.weights.max() / training.weights.mean()
        if heaviness > 1 and not spec.with_replacement:
            return False
        share *= heaviness
    left_out = np.exp(-share) if spec.with_replacement else 1 - share
    return bool(spec.num_trees * left_out >= _FEWEST_TREES_OUT_OF_BAG)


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
