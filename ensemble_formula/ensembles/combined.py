"""The Fit that holds Fits, which `average`, `stack` and `ensemble` all return."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Positions
from ..checks import check_choice
from ..core.fit import Fit
from ..core.level_averaging import average_jointly
from ..core.new_rows import new_rows
from ..core.records import only_if, per_row, record
from ..core.training import Training
from ..errors import EnsembleFormulaError
from ..evaluation.extrapolation import Guard, rows_outside
from ..evaluation.folds import Folds, random_folds
from ..evaluation.held_out import HeldOut, as_columns, complete_rows
from ..evaluation.members import joint_design
from ..formula import Design, Frame, as_table
from ..render.summary import Summary
from ..runtime import rng
from . import assessment
from .assessment import Assessment
from .combining import information, leakage
from .combining.combiners import Combiner, Weighted
from .combining.methods import Combining, even_combiner, learn_combiner
from .combining.stacker import Stacker, fit_stacker
from .importance import sensitivity

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FOLDS_FOR_COMBINER = 10


@dataclass(frozen=True, eq=False)
class Findings:
    """What is worked out from the rows on first use, kept when the rows are not."""

    assessment: Assessment | None
    weight_limits: Floats | None
    importance: Floats | None


@record
class EnsembleFit(Fit):
    """Fitted `members` and the rule that combines them.

    >>> rows = pd.DataFrame({"x": range(40), "y": np.arange(40) ** 2})
    >>> fit = ef.ensemble("y ~ x", rows, {"line": ef.Lm(), "curve": ef.Lm("y ~ I(x^2)")})
    >>> fit.coef().round(6).to_dict()
    {'line': 0.0, 'curve': 1.0}
    """

    spec: Combining
    combiner: Combiner
    # The members that `ensemble` fitted. Those of `average` and `stack` are in the spec.
    own_members: dict[str, Fit] | None = None
    # How the held-out predictions were made.
    scheme: str = ""
    # What was done about copies, gaps and the like, for the summary.
    notes: tuple[str, ...] = ()
    # For the members whose inputs are held in range.
    guards: dict[str, Guard] = field(default_factory=dict)
    # Further than this beyond a training range, in its widths, a row gets the widest interval.
    ordinary_reach: float | None = None
    # The least and the most that can be predicted.
    bounds: tuple[float, float] | None = None
    seed: int | None = None
    findings: Findings | None = None
    # Held-out predictions, shape (members, training rows[, classes]).
    predictions: Floats | None = per_row()
    groups: Positions | None = per_row()
    folds: Folds | None = per_row()

    @property
    def members(self) -> dict[str, Fit]:
        return dict(self.own_members or vars(self.spec)["members"])

    @cached_property
    def design(self) -> Design:
        """With every column that prediction reads, a stacker's own included."""
        design = joint_design(self.sample.design, self.members)
        if not isinstance(self.combiner, Stacker):
            return design
        own = {name: self.stacker.design.columns[name] for name in self.combiner.data_columns}
        return replace(design, columns=design.columns | own)

    @property
    def held_out(self) -> pd.DataFrame:
        """The members' predictions for rows that they did not see, on the data's index.

        For two classes these are the event's probabilities; for more, each member has a column
        for each class.
        """
        held_out, frame = self._held_out, self.rows().frame
        estimates = dict(zip(self.members, held_out.estimates, strict=True))
        table = as_columns(estimates, self.response.levels)
        return table.set_axis(frame.table.index[frame.rows[held_out.rows]])

    @property
    def stacker(self) -> Fit:
        """The model that was fitted to the members' predictions."""
        if not isinstance(self.combiner, Stacker):
            raise AttributeError("This ensemble has weights, not a stacker.")
        return self.combiner.model

    def estimate(self, frame: Frame) -> Floats:
        return shared_estimates(self, frame.table.iloc[frame.rows], {})

    def bounded(self, estimates: Floats) -> Floats:
        """Held within the values that the response can take."""
        return estimates if self.bounds is None else np.clip(estimates, *self.bounds)

    def usable_rows(self, data: Any) -> Frame:
        """Every row: each member that is asked decides what it can predict."""
        return self.design.evaluate(as_table(data), predictors=False)

    @only_if(lambda fit: not fit.spec.stacks or hasattr(fit.stacker, "coef"))
    def coef(self) -> pd.Series:
        """Every member's weight, or the stacker's coefficients."""
        if isinstance(self.combiner, Stacker):
            stacker: Any = self.stacker
            return stacker.coef()
        return pd.Series(self.combiner.weights, list(self.members), name="weight", copy=True)

    def tidy(self) -> pd.DataFrame:
        """The stacker's table, or each member's weight as `estimate` beside its held-out error."""
        if isinstance(self.combiner, Stacker):
            covariance = self.combiner.covariance
            return self.stacker.tidy(**({} if covariance is None else {"vcov": covariance}))
        table = self.member_table().rename(columns={"weight": "estimate"})
        return table.rename_axis("term").reset_index()

    def member_table(self) -> pd.DataFrame:
        """Each member's weight with its 95% bootstrap limits, and its held-out error."""
        table = pd.DataFrame(index=list(self.members))
        if not self.spec.stacks:
            table["weight"] = self.combiner.weights
        if self._weight_limits is not None:
            table[["conf_low", "conf_high"]] = self._weight_limits
        if self.spec.method in information.CRITERIA:
            table[self.spec.method] = information.criteria(self.members, str(self.spec.method))
        if (found := self.assessment) is not None:
            table[[found.metric, f"{found.metric}_se"]] = found.errors[:-1]
        return table

    @only_if(lambda fit: fit.spec.method in information.CRITERIA)
    def averaged_coef(self, kind: str = "full") -> pd.DataFrame:
        """Model-averaged coefficients with unconditional standard errors, as MuMIn's `model.avg`.

        In the "full" average a member without a term counts it as 0; in the "conditional" one
        that member is left out.
        """
        full = check_choice("kind", kind, ("full", "conditional")) == "full"
        return information.averaged_coefficients(self.members, self.combiner.weights, full)

    def importance(self, data: Any = None) -> pd.Series:
        """For each column, the variance of the predictions that it accounts for, largest first.

        Interactions count toward each of their columns. It is measured on the ensemble's own
        rows, or on `data`.
        """
        kept = None if self.findings is None else self.findings.importance
        if data is not None:
            kept = self._importance_on(self.design.evaluate(data, unseen={}))
        values = self._importance if kept is None else kept
        series = pd.Series(values, list(self.design.columns), dtype=float, name="importance")
        return series.sort_values(ascending=False, kind="stable")

    def summary(self, digits: int | None = None, scipen: int = 0) -> Summary:
        from .reporting import summary

        return summary(self, digits, scipen)

    def plot(self, data: Any = None) -> Figure:
        """The members' weights and held-out errors; with `data`, actual against predicted."""
        from .reporting import member_plot

        return member_plot(self) if data is None else super().plot(data)

    def plot_correlation(self) -> Figure:
        """How alike the members' held-out errors are. Unlike members gain most from combining."""
        from ..render.ensemble_plots import correlation_plot

        names = list(self.members)
        return correlation_plot(pd.DataFrame(self._assessed().correlations, names, names))

    @only_if(lambda fit: fit.classes is not None)
    def plot_calibration(self) -> Figure:
        """The share of held-out rows in each class, against the probability given to it."""
        from ..render.ensemble_plots import calibration_plot

        tables = self._assessed().reliability
        assert tables is not None
        curves = list(zip(self.response.levels or (), tables, strict=True))
        return calibration_plot(dict(curves[int(len(curves) == 2) :]))

    def update(self, formula: str | None = None, data: Any = None, **changes: Any) -> Fit:
        """Fit again. A new `method` or `learner` alone reuses the held-out predictions.

        For `average` and `stack`, `formula` is the stacker's.
        """
        if formula is not None and self.own_members is None:
            old = self.stacker.design.formula.update(formula).text if self.spec.stacks else formula
            formula, changes = None, changes | {"method": old}
        if formula is not None or data is not None or changes.keys() - {"method", "learner"}:
            return super().update(formula, data, **changes)
        spec = self.spec.replace(**changes)
        if self.predictions is None and (spec.learns or self.findings is not None):
            raise self._no_held_out_rows()
        evidence = None if self.predictions is None else self._held_out
        combiner = choose_combiner(spec, self.members, evidence, self.training, self.seed)
        return replace(self, spec=spec, combiner=combiner, findings=None)

    def before_saving(self) -> EnsembleFit:
        """A copy that can report on itself once its rows are dropped."""
        if self.training is None:
            return self
        findings = Findings(self.assessment, self._weight_limits, self._importance)
        return replace(self, findings=findings)

    @cached_property
    def assessment(self) -> Assessment | None:
        """The held-out errors of members and ensemble; None if there were no held-out rows."""
        if self.predictions is None:
            return None if self.findings is None else self.findings.assessment
        return assessment.assess(self._held_out, self.bounded(self._cross_validated))

    @cached_property
    def _held_out(self) -> HeldOut:
        if self.predictions is None or self.training is None:
            raise self._no_held_out_rows()
        return complete_rows(self.predictions, self.training, self.groups)

    @cached_property
    def _cross_validated(self) -> Floats:
        """For the held-out rows: estimates from combiners that did not learn from them."""
        held_out, combiner = self._held_out, self.combiner
        if not self.spec.learns:
            return combiner.combine(held_out.estimates[combiner.used])
        outcomes, threads = held_out.outcomes, getattr(self.spec, "num_threads", None)
        if self.folds is None:
            stream = rng.Stream(0)
            folds = random_folds(outcomes.response, _FOLDS_FOR_COMBINER, outcomes.groups, stream)
        else:
            folds = self.folds.take(held_out.rows)
        if not isinstance(combiner, Stacker):
            return assessment.cross_validated(self.spec.method, held_out, folds)
        if self.guards_against_leak:
            assert self.training is not None
            assert self.folds is not None
            return leakage.nested_estimates(
                combiner, self.members, self.training, held_out, self.folds, threads
            )
        return combiner.cross_validated(held_out, folds, threads)

    @property
    def guards_against_leak(self) -> bool:
        """Whether the stacker is scored by refitting its members; see `leakage`."""
        return (
            isinstance(self.combiner, Stacker)
            and self.folds is not None
            and self.folds.are_symmetric
            and leakage.could_leak(self.combiner, self.members)
        )

    @cached_property
    def _weight_limits(self) -> Floats | None:
        if self.predictions is None:
            return None if self.findings is None else self.findings.weight_limits
        if self.spec.stacks or not self.spec.learns:
            return None
        return assessment.weight_limits(self.spec.method, self._held_out)

    @cached_property
    def _importance(self) -> Floats:
        return self._importance_on(self._own_frame("data"))

    def _importance_on(self, frame: Frame) -> Floats:
        table = frame.table.iloc[frame.rows]
        # Shuffled columns make combinations of levels that no row had.
        with new_rows("average", quiet=True):
            return sensitivity(self.estimates, table, list(self.design.columns))

    def _asked(self) -> list[Fit]:
        """The models that read new rows, at any depth."""
        used = compress(self.members.values(), self.combiner.used)
        return [
            model
            for member in used
            for model in (member._asked() if isinstance(member, EnsembleFit) else [member])
        ]

    def _assessed(self) -> Assessment:
        if self.assessment is None:
            raise self._no_held_out_rows()
        return self.assessment

    def _no_held_out_rows(self) -> EnsembleFormulaError:
        if self.findings is not None and self.findings.assessment is not None:
            return EnsembleFormulaError(
                "This needs the held-out rows, and the model was saved without them. Fit it again "
                "with update(data=...), or save it with keep_data=True."
            )
        return EnsembleFormulaError(
            "This needs held-out rows, and the average has none. Pass rows that the members did "
            "not see: average(members, data)."
        )

    def _estimate_own(self, frame: Frame) -> Floats:
        if self.predictions is None:
            return self.estimate(frame)
        table = frame.table.iloc[frame.rows] if self.spec.stacks else None
        return self.bounded(self.combiner.combine(self.predictions[self.combiner.used], table))

    def _interval_kinds(self) -> tuple[str, ...]:
        return ("prediction",) if self.classes is None else ()

    def _interval(
        self, frame: Frame, kind: str, interval: str, level: float, **options: Any
    ) -> pd.DataFrame:
        calibration = self._assessed().calibration
        assert calibration is not None
        fit = self._predict(frame, kind).to_numpy()
        margins = calibration.margins(fit, level)
        if self.ordinary_reach is not None:
            table = frame.table.iloc[frame.rows]
            far = rows_outside(self._asked(), table, self.ordinary_reach)
            margins[far] = calibration.margins(calibration.predictions, level).max()
        lower, upper = self.bounded(fit - margins), self.bounded(fit + margins)
        return pd.DataFrame({"fit": fit, "lwr": lower, "upr": upper})

    def _statistics(self) -> dict[str, Any]:
        method = self.spec.method if isinstance(self.spec.method, str) else "supplied"
        statistics = {"method": method, "members": len(self.members)}
        if (found := self.assessment) is None:
            return statistics
        gap = found.gap_to_best
        return statistics | {
            **found.metrics,
            f"{found.metric}_se": found.errors[-1, 1],
            "best_member": list(self.members)[found.best_member],
            "difference": gap.difference,
            "difference_se": gap.std_error,
            "p_value": gap.p_value,
        }


def choose_combiner(
    spec: Combining,
    members: Mapping[str, Fit],
    held_out: HeldOut | None,
    training: Training | None,
    seed: int | None = None,
) -> Combiner:
    spec.check_suits(classes=next(iter(members.values())).classes is not None)
    if held_out is not None and len(held_out) < 2:
        raise EnsembleFormulaError(
            f"Only {len(held_out)} held-out rows have a response and a prediction from every "
            "member. Give more rows, or fill in their missing values."
        )
    if spec.method in information.CRITERIA:
        return Weighted(information.criterion_weights(members, str(spec.method)))
    if not spec.learns:
        return even_combiner(len(members), median=spec.method == "median")
    assert held_out is not None
    assert training is not None
    if spec.stacks:
        return fit_stacker(spec, list(members), held_out, training, rng.stream(seed))
    return learn_combiner(spec.method, held_out)


def shared_estimates(model: Fit, table: pd.DataFrame, known: dict[int, Floats]) -> Floats:
    """`model.estimates(table)`, asking each distinct member, at any depth, only once."""
    if id(model) in known:
        return known[id(model)]
    if not isinstance(model, EnsembleFit):
        return known.setdefault(id(model), model.estimates(table))

    def combined(rows: pd.DataFrame) -> Floats:
        asked = known if rows is table else {}
        parts = [
            model.guards[name].estimates(member, rows)
            if name in model.guards
            else shared_estimates(member, rows, asked)
            for name, member in compress(model.members.items(), model.combiner.used)
        ]
        return model.bounded(model.combiner.combine(np.array(parts), rows))

    # Combiners are not linear, so unseen levels are averaged over after combining.
    return known.setdefault(id(model), average_jointly(combined, table))


def estimates_of_all(models: Mapping[str, Fit], table: pd.DataFrame) -> Floats:
    """Shape (models, rows[, classes]), with one warning for them all."""
    known: dict[int, Floats] = {}
    with new_rows(quiet=True):
        return np.array([shared_estimates(model, table, known) for model in models.values()])
