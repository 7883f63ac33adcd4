"""What `average`, `stack` and `ensemble` return: the findings and reports on a combined fit."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from textwrap import fill
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import pandas as pd

from ..arrays import Floats
from ..checks import check_choice, print_settings
from ..core.declaring.records import finding, only_if, record
from ..core.fit import Fit, Statistic
from ..core.new_rows import new_rows
from ..core.response import Classes
from ..core.training import Table
from ..errors import EnsembleFormulaError
from ..evaluation.held_out import as_columns
from ..render.exhibits import Exhibit, Exhibits
from ..render.summary import Summary
from . import reporting
from .assessment import assess
from .combined import CombinedFit
from .combining import information
from .importance import sensitivity

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def _findings_as_tables(fields: dict[str, Any]) -> dict[str, Any]:
    """Version 1 held them all in one record, where members went by position."""
    own = fields["own_members"]
    names, found = list(own or fields["spec"].members), dict(fields.pop("findings") or {})
    if (old := found.pop("assessment", None)) is not None:
        metric, errors, gap = old["metric"], old["errors"], old["gap_to_best"]
        found |= {
            "calibration": old["calibration"],
            "counts": {"rows": old["rows"], "units": old["units"]},
            "scores": {
                **old["metrics"],
                f"{metric}_se": errors[-1, 1],
                "best_member": names[errors[:-1, 0].argmin()],
                "difference": gap["difference"],
                "difference_se": gap["std_error"],
                "p_value": gap["p_value"],
            },
            "member_errors": pd.DataFrame(errors[:-1], names, [metric, f"{metric}_se"]),
            "correlations": pd.DataFrame(old["correlations"], names, names),
            "reliability": old["reliability"],
        }
    found["importances"] = found.pop("importance", None)
    return {"notes": reporting.notes_on_gaps(own or {})} | fields | found


@record
class EnsembleFit(CombinedFit):
    """Fitted `members` and the rule that combines them.

    Examples
    --------
    >>> rows = pd.DataFrame({"x": range(40), "y": np.arange(40) ** 2})
    >>> fit = ef.ensemble("y ~ x", rows, {"line": ef.Lm(), "curve": ef.Lm("y ~ I(x^2)")})
    >>> fit.coef().round(6).to_dict()
    {'line': 0.0, 'curve': 1.0}
    """

    upgrades: ClassVar = (_findings_as_tables,)
    _internal: ClassVar[str] = """
        baseline correlations counts importances member_errors notes reliability scheme scores
        upgrades weight_limits
    """

    # How the held-out predictions were made.
    scheme: str = ""
    # What was done about copies, gaps and the like, for the summary.
    notes: tuple[str, ...] = ()
    seed: int | None = None
    # The findings are worked out on first use, and filled in when the rows are dropped.
    # The scored "rows", and the independent "units" among them.
    counts: dict[str, int] | None = finding()
    # The ensemble's errors and its test against the best member, as `glance` gives them.
    scores: dict[str, float | str] | None = finding()
    member_errors: pd.DataFrame | None = finding()
    # The error of the mean or of the class shares, and its standard error.
    baseline: Floats | None = finding()
    correlations: pd.DataFrame | None = finding()
    # For classes, shape (classes, bins, 3): mean probability, share observed and rows.
    reliability: Floats | None = finding()
    weight_limits: Floats | None = finding()
    importances: Floats | None = finding()

    @property
    def held_out(self) -> pd.DataFrame:
        """The members' predictions for rows that they did not see, on the data's index.

        For two classes these are the event's probabilities; for more, each member has a column
        for each class.
        """
        held_out, frame = self._evidence.held_out, self.rows().frame
        table = as_columns(self.kind, list(self.members), held_out.estimates)
        return table.set_axis(frame.table.index[frame.rows[held_out.rows]])

    @property
    def stacker(self) -> Fit:
        """The model that was fitted to the members' predictions."""
        return self.combiner.stacker()

    @only_if(lambda fit: fit.combiner.has_coef)
    def coef(self) -> pd.Series:
        """Every member's weight, or the stacker's coefficients.

        Returns
        -------
        Series
        """
        return self.combiner.coef(list(self.members))

    def tidy(self) -> pd.DataFrame:
        """The stacker's table, or each member's weight as `estimate` beside its held-out error.

        Returns
        -------
        DataFrame
        """
        return self.combiner.tidy(self.member_table)

    def member_table(self) -> pd.DataFrame:
        """Each member's weight with its 95% bootstrap limits, and its held-out error.

        Returns
        -------
        DataFrame
            A row for each member. A stacker gives no weights.
        """
        table = pd.DataFrame(self.combiner.member_columns(), list(self.members))
        if self._weight_limits is not None:
            table[["conf_low", "conf_high"]] = self._weight_limits
        if self.spec.method in information.CRITERIA:
            table[self.spec.method] = information.criteria(self.members, str(self.spec.method))
        errors = self._assessed.member_errors
        return table if errors is None else table.join(errors)

    @only_if(lambda fit: fit.spec.method in information.CRITERIA)
    def averaged_coef(self, kind: Literal["full", "conditional"] = "full") -> pd.DataFrame:
        """Model-averaged coefficients with unconditional standard errors, as MuMIn's `model.avg`.

        Parameters
        ----------
        kind : {"full", "conditional"}, default "full"
            In the full average a member without a term counts it as 0; in the conditional one
            that member is left out.

        Returns
        -------
        DataFrame
            A row for each term. Its test rests on `adjusted_se`.
        """
        full = check_choice("kind", kind, ("full", "conditional")) == "full"
        return information.averaged_coefficients(self.members, self.combiner.weights, full)

    def importance(self, data: Table | None = None) -> pd.Series:
        """For each column, the variance of the predictions that it accounts for.

        Parameters
        ----------
        data : DataFrame, optional
            The rows to measure it on; by default, the ensemble's own.

        Returns
        -------
        Series
            The largest first. Interactions count toward each of their columns.
        """
        values = self._importances if data is None else self._sensitivity(data)
        series = pd.Series(values, list(self.design.columns), dtype=float, name="importance")
        return series.sort_values(ascending=False, kind="stable")

    def summary(self, digits: int | None = None, scipen: int = 0) -> Summary:
        """The members with their weights and errors, and a test against the best of them.

        Parameters
        ----------
        digits : int, optional
            Significant digits; by default 4, as in R's summaries.
        scipen : int, default 0
            R's penalty against scientific notation.

        Returns
        -------
        Summary
        """
        digits, scipen = print_settings(digits, scipen)
        found, models = self._assessed, [member.spec.name for member in self.members.values()]
        blocks: list[Any] = [
            f"\nCall:\n{self.spec.call()}\n",
            reporting.rows_line(found.counts, self.nobs + self.sample.n_dropped, self.scheme),
            *(fill(note, reporting.WIDTH) for note in self.notes),
            "\nMembers:",
            reporting.member_block(self.member_table(), models, found.baseline, digits, scipen),
        ]
        blocks += self.combiner.blocks(digits, scipen, refitted=self.own_members is not None)
        if self.spec.method in information.CRITERIA and information.shares_a_scale(self.members):
            for kind in ("full", "conditional"):
                table = reporting.averaged_block(self.averaged_coef(kind), digits, scipen)
                blocks += [f"\nModel-averaged coefficients ({kind}):", table]
        if found.scores is not None:
            how = "cross-validated" if self.spec.learns else "held-out"
            blocks.append(reporting.verdict(found.scores, self.kind.metric, how, digits, scipen))
        return Summary(*blocks, "")

    def plot(self, data: Table | None = None, *, ax: Axes | None = None) -> Figure:
        """The members' weights and held-out errors; with `data`, actual against predicted.

        Parameters
        ----------
        data : DataFrame, optional
            Rows to predict, with their response.
        ax : matplotlib Axes, optional
            Where to draw a plot of one panel. Weights beside errors take two.

        Returns
        -------
        Figure
        """
        from ..render.plots.ensemble_plots import members_plot

        if data is not None:
            return super().plot(data, ax=ax)
        scores, table, metric = self._statistics(), self.member_table(), self.kind.metric
        label = f"Held-out {reporting.LABELS[metric]} ± standard error"
        return members_plot(
            table, metric if metric in table else None, label, scores.get(metric), ax
        )

    def plot_correlation(self, *, ax: Axes | None = None) -> Figure:
        """How alike the members' held-out errors are. Unlike members gain most from combining.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw.

        Returns
        -------
        Figure
        """
        from ..render.plots.ensemble_plots import correlation_plot

        if (table := self._assessed.correlations) is None:
            raise self._no_held_out_rows()
        return correlation_plot(table, ax)

    @only_if(lambda fit: isinstance(fit.kind, Classes))
    def plot_calibration(self, *, ax: Axes | None = None) -> Figure:
        """The share of held-out rows in each class, against the probability given to it.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw, for two classes. More take a panel each.

        Returns
        -------
        Figure
        """
        from ..render.plots.ensemble_plots import calibration_plot

        if (tables := self._assessed.reliability) is None:
            raise self._no_held_out_rows()
        curves = list(zip(self.response.levels or (), tables, strict=True))
        return calibration_plot(dict(curves[int(len(curves) == 2) :]), ax)

    def update(self, formula: str | None = None, data: Table | None = None, **changes: Any) -> Fit:
        """Fit again. A new `method` or `learner` alone reuses the held-out predictions.

        Parameters
        ----------
        formula : str, optional
            A change such as `". ~ . - x"`. For `average` and `stack`, it is the stacker's.
        data : DataFrame, optional
            Other rows.
        **changes
            Options' new values.

        Returns
        -------
        EnsembleFit
        """
        if formula is not None and self.own_members is None:
            changes["method"] = self.combiner.updated_formula(formula)
            formula = None
        if formula is not None or data is not None or changes.keys() - {"method", "learner"}:
            return super().update(formula, data, **changes)
        spec = self.spec.replace(**changes)
        needs_rows = spec.learns or self.predictions is not None or self._was_assessed
        held_out = self._evidence.held_out if needs_rows else None
        combiner = spec.combiner(self.members, held_out, self.training, self.seed)
        return replace(self, spec=spec, combiner=combiner, importances=None)

    def before_saving(self) -> Self:
        if self.training is None:
            return self
        found = replace(self._assessed, calibration=self._calibration)
        return replace(found, weight_limits=self._weight_limits, importances=self._importances)

    def without_rows(self) -> Self:
        return self

    def footer(self) -> dict[str, Statistic]:
        rows = super().footer()
        labels = ((key, label) for key, label in reporting.LABELS.items() if key in rows)
        return rows | {
            key: Statistic(f"Held-out {label}", rows[key].value) for key, label in labels
        }

    def exhibits(self) -> Exhibits:
        found, shown = self._assessed, []
        if len(self.member_table().columns):
            shown.append(Exhibit("Members", "The members side by side.", self.plot))
        if found.correlations is not None and len(self.members) > 1:
            caption = "Correlation of the members' held-out errors. Unlike members combine best."
            shown.append(Exhibit("Members", caption, self.plot_correlation))
        # Members inherit the formula with its dot spelt out, which would fill the table.
        spelt_out = self.sample.design.formula.text
        short = self.spec.formula if self.own_members and self.spec.formula else spelt_out
        calls = {name: m.spec.call().replace(spelt_out, short) for name, m in self.members.items()}
        shown.append(
            Exhibit("Members", "How each member was fitted", pd.DataFrame({"Call": calls}))
        )
        if found.reliability is not None:
            caption = "Held-out probabilities against the shares observed."
            shown.append(Exhibit("Diagnostics", caption, self.plot_calibration))
        title = "Cross-validated ensemble" if self.own_members else "Ensemble"
        own_rows = "from the members' held-out predictions"
        own_rows = Exhibits.own_rows if self.predictions is None else own_rows
        return Exhibits(title, reporting.HEADLINE, shown, self.importance, own_rows)

    @property
    def _assessed(self) -> Self:
        """A copy with the findings on its held-out errors, if it still has the rows for them."""
        return self if self.predictions is None else replace(self, **self._assessment)

    @cached_property
    def _assessment(self) -> dict[str, Any]:
        return assess(list(self.members), *self._cross_validated)

    @cached_property
    def _weight_limits(self) -> Floats | None:
        if self.predictions is None:
            return self.weight_limits
        return self.combiner.weight_limits(self._evidence)

    @cached_property
    def _importances(self) -> Floats:
        return self._sensitivity(None) if self.importances is None else self.importances

    def _sensitivity(self, data: Table | None) -> Floats:
        frame = self._own_frame("data") if data is None else self.design.evaluate(data, unseen={})
        table = frame.table.iloc[frame.rows]
        # Shuffled columns make combinations of levels that no row had.
        with new_rows("average", quiet=True):
            return sensitivity(self.estimates, table, list(self.design.columns))

    @property
    def _was_assessed(self) -> bool:
        return any(each is not None for each in (self.own_members, self.scores, self.calibration))

    def _no_held_out_rows(self) -> EnsembleFormulaError:
        if not self._was_assessed:
            return super()._no_held_out_rows()
        return EnsembleFormulaError(
            "This needs the held-out rows, and the model was saved without them. Fit it again "
            "with update(data=...), or save it with keep_data=True."
        )

    def _statistics(self) -> dict[str, Any]:
        method = self.spec.method if isinstance(self.spec.method, str) else "supplied"
        return {"method": method, "members": len(self.members), **(self._assessed.scores or {})}
