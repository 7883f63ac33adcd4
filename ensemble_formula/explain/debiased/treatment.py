"""A treatment's average effect, by TMLE or AIPW."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
import pandas as pd

from ...arrays import Floats, Mask
from ...checks import check_choice, check_share, known_arguments
from ...core.declaring.records import record
from ...core.inference.coefficients import Block, Vcov
from ...core.inference.distributions import f_tail, t_quantile, t_tails
from ...core.spec import Spec
from ...core.training import RowValues, Table, columns_named
from ...errors import EnsembleFormulaError, did_you_mean, shown, warn
from ...formula import Formula, as_table, quote
from ...render.printed_tables import frame_block
from ...runtime.blas import one_thread
from .arms import LEAST_IN_ARM, Arms, levels_of
from .cross_fitting import check_learner, describe_learner
from .effects import seed_for
from .learner.basis import MOST_LEVELS
from .study import read_study
from .table import Estimate, InfluenceTable, described, pooled, stacked
from .targeting import Predictions, Targeting, contrast, propensity_bounds

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Overlap is poor if more of the population than this has next to no chance of an arm.
_MOST_BOUNDED = 0.05


@record
class TreatmentEffect(InfluenceTable):
    """The result of `treatment_effect`. The effect is the first row.

    `means` has the mean outcome under each level, `propensities` each row's chance of each level,
    `balance` the covariates' standardised differences, and `n_bounded` counts the rows whose
    propensity was bounded. A ratio is tested, and has its interval, on the log scale.

    Examples
    --------
    >>> w, e = np.random.default_rng(1).normal(size=(2, 400))
    >>> rows = {"w": w, "t": [0, 1] * 200, "y": w + e}
    >>> ef.treatment_effect("y ~ w", rows, "t").means["level"].tolist()
    ['0', '1']
    """

    ratios: Mask
    means: pd.DataFrame
    among_treated: bool
    propensities: pd.DataFrame
    received: pd.Series
    balance: pd.DataFrame
    n_bounded: int

    def plot(
        self,
        which: Literal["effects", "overlap", "balance"] = "effects",
        level: float = 0.95,
        *,
        ax: Axes | None = None,
    ) -> Figure:
        """Draw the effects, the overlap of the arms, or the balance of the covariates.

        Parameters
        ----------
        which : {"effects", "overlap", "balance"}, default "effects"
            The differences with their intervals; the propensities in each arm; or each covariate's
            standardised difference between arms, before and after weighting.
        level : float, default 0.95
            The confidence level.
        ax : Axes, optional
            Where to draw; by default, a new figure.

        Returns
        -------
        Figure
        """
        from ...render.causal import plots
        from ...render.plots.regression_plots import coefficient_plot

        if check_choice("which", which, ("effects", "overlap", "balance")) == "overlap":
            return plots.overlap_plot(self.propensities, self.received, ax)
        if which == "balance":
            return plots.balance_plot(self.balance, ax)
        table = self.tidy(True, check_share("level", level))[~self.ratios]
        return coefficient_plot(table, f"Difference and {100 * level:g}% interval", False, ax)

    def _tests(self, covariance: Floats) -> Floats:
        tests = super()._tests(covariance)
        ratios, errors = tests[self.ratios, :2].T
        statistics = np.log(ratios) / (errors / ratios)
        tests[self.ratios, 2:] = np.column_stack([statistics, t_tails(statistics, self.df)])
        return tests

    def _limits(self, positions: list[int], level: float, vcov: Vcov, data: Table | None) -> Floats:
        limits = super()._limits(self._positions(None), level, vcov, data)
        ratios = self.estimates[self.ratios, None]
        limits[self.ratios] = ratios * np.exp(limits[self.ratios] / ratios - 1)
        return limits[positions]

    def _body(self, digits: int, scipen: int) -> list[Block]:
        means = self.means.set_axis(f"{self.received.name} = " + self.means["level"])
        means = means[["estimate", "std_error", "n"]].set_axis(
            ["Mean", "Std. Error", "Rows"], axis=1
        )
        who = "the treated" if self.among_treated else "everyone"
        return [
            "Effects:",
            super()._body(digits, scipen)[1],
            "",
            frame_block(self.confint(), digits, scipen),
            f"\nThe mean outcome, had {who} been given each level:",
            frame_block(means, digits, scipen),
        ]


@known_arguments
def treatment_effect(
    formula: str,
    data: Table,
    treatment: str,
    estimand: Literal["ate", "att"] = "ate",
    method: Literal["tmle", "aipw"] = "tmle",
    learner: Spec | None = None,
    propensity: Spec | float | RowValues = None,
    by: str | None = None,
    seed: int | None = None,
    *,
    weights: RowValues = None,
    groups: RowValues = None,
    na_action: str | None = None,
) -> TreatmentEffect:
    """The average effect of a treatment, adjusted flexibly for the formula's variables.

    Each level is compared with the first. The effect is causal only if those variables hold every
    common cause of treatment and outcome, and none is itself changed by the treatment.

    Parameters
    ----------
    formula : str
        The outcome, which is numbers or two classes, and the variables to adjust for.
    data : DataFrame or dict of columns
        The table.
    treatment : str
        The column of the treatment, with two or more levels. The formula need not name it.
    estimand : {"ate", "att"}, default "ate"
        The average effect among all, or among those who got the level.
    method : {"tmle", "aipw"}, default "tmle"
        Targeted maximum likelihood, whose means stay within the outcome's range, or augmented
        inverse probability weighting.
    learner : Spec, optional
        What predicts the outcome, such as `Ranger()`. By default, splines with interactions and
        steps, chosen to leave little bias.
    propensity : Spec, float, str or array of shape (rows,), optional
        What predicts the treatment; by default `learner`, if it takes classes. Or the known
        chance of the second of two levels, as in a trial: a number, a column or one for each row.
    by : str, optional
        A column, or a condition such as `"age > 50"`. Adds the effect in each subgroup.
    seed : int, optional
        Fixes the splits for a spec. The default learner draws nothing.
    weights : str or array of shape (rows,), optional
        How much each row counts, as with a survey's weights.
    groups : str or array of shape (rows,), optional
        Rows that are not independent. Standard errors are clustered by them.
    na_action : {"omit", "learn"}, optional
        Drop rows with a missing covariate, or keep them. By default they are dropped, as in
        `lm`, unless they are most of the rows.

    Returns
    -------
    TreatmentEffect
        With `summary`, `tidy`, `coef`, `confint`, `vcov` and `plot`. The first row is the
        difference in means. A binary outcome also has its risk ratio and odds ratio.

    Examples
    --------
    >>> w, u, e = np.random.default_rng(1).normal(size=(3, 2000))
    >>> treated = np.abs(w) + 2 * u > 1
    >>> rows = {"w": w, "treated": treated, "y": 2 * treated + 3 * np.abs(w) + e}
    >>> print(ef.treatment_effect("y ~ w", rows, "treated").coef().round().to_dict())
    {'treatedTRUE': 2.0}
    """
    check_choice("estimand", estimand, ("ate", "att"))
    check_choice("method", method, ("tmle", "aipw"))
    learner, seed, table = check_learner("learner", learner), seed_for(None, seed), as_table(data)
    needed = _needed(Formula.parse(formula), table, treatment, by)
    study = read_study(
        " + ".join([Formula.parse(formula).text, *needed]),
        table,
        weights,
        groups,
        na_action,
        complete=needed,
        exclude=columns_named(table, propensity),
    )
    if len(study.outcomes) > 1:
        kind = study.training.kind
        raise EnsembleFormulaError(
            f"{kind.label} has {kind.width} classes, and a treatment's effect is on numbers or on "
            f'two classes. Ask about one, as in I({kind.label} == "{kind.classes[0]}") ~ .'
        )
    arms = Arms.of(study, treatment)
    subgroups = {} if by is None else _subgroups(arms, by, needed[1])
    with one_thread():
        predictions = arms.predictions(learner, propensity, seed)
    heading = (
        f"Average effect of {treatment} on {study.outcome_label}"
        f"{', among the treated' * (estimand == 'att')}, against {treatment} = {arms.levels[0]}. "
        f"{method.upper()} with {describe_learner(learner)}."
    )
    return _table(arms, predictions, estimand == "att", method, subgroups, heading)


def _needed(formula: Formula, table: pd.DataFrame, treatment: object, by: object) -> list[str]:
    """The treatment and the subgroups as terms."""
    columns = [str(name) for name in table.columns]
    if not isinstance(treatment, str) or treatment not in columns:
        hint = did_you_mean(treatment, columns) if isinstance(treatment, str) else ""
        raise EnsembleFormulaError(f"treatment must name a column, not {shown(treatment)}.{hint}")
    outcome = Formula.parse(f"~ {formula.response_label or 1}").names
    if treatment in outcome:
        raise EnsembleFormulaError(f"{treatment} is in the outcome. Name another treatment.")
    if by is None:
        return [quote(treatment)]
    if not isinstance(by, str):
        raise EnsembleFormulaError(
            f'by must be one column, or a condition such as "age > 50", not {shown(by)}.'
        )
    if {treatment, *outcome} & set(columns_named(table, by)):
        raise EnsembleFormulaError(
            "by reads the treatment or the outcome. Choose subgroups by what was known before."
        )
    return [quote(treatment), quote(by) if by in columns else str(Formula.parse(f"~I({by})"))[1:]]


def _subgroups(arms: Arms, by: str, term: str) -> dict[str, Mask]:
    i = [each.label for each in arms.study.design.variables].index(term)
    advice = f'Give a condition, such as by="{term} > 0", or by="cut({term}, 3)".'
    levels, codes = levels_of(arms.study, i, advice)
    return {f"{by}: {level}": codes == k for k, level in enumerate(levels)}


class _Row(NamedTuple):
    name: str
    kind: str
    estimate: Estimate


def _rows(
    arms: Arms, targeting: Targeting, given: Predictions, att: bool, subgroups: dict[str, Mask]
) -> Iterator[_Row]:
    binary = set(np.unique(targeting.y)) == {0, 1}
    kinds = ("difference", "risk ratio", "odds ratio") if binary else ("difference",)
    everyone = np.ones(len(arms.codes), dtype=bool)
    unknown = Estimate(np.full(1, np.nan), np.zeros((1, len(everyone))))
    for subgroup, rows in ({"": everyone} | subgroups).items():
        enough = arms.indicators @ rows >= LEAST_IN_ARM
        means = {
            term: [
                targeting.mean(given, each, arm if att else None, rows)
                if enough[[0, arm]].all()
                else unknown
                for each in (arm, 0)
            ]
            for arm, term in enumerate(arms.terms, start=1)
        }
        for kind in kinds:
            for term, (treated, control) in means.items():
                name = term if kind == "difference" else f"{term} ({kind})"
                yield _Row(
                    f"{name} | {subgroup}" if subgroup else name,
                    kind,
                    contrast(treated, control, kind),
                )


def _table(
    arms: Arms,
    predictions: list[Predictions],
    att: bool,
    method: str,
    subgroups: dict[str, Mask],
    heading: str,
) -> TreatmentEffect:
    study, count = arms.study, len(arms.levels)
    targeting = Targeting(study.outcomes[0], arms.codes, study.weights, method)
    splits = [list(_rows(arms, targeting, each, att, subgroups)) for each in predictions]
    rows = splits[0]
    values, covariance = pooled([stacked(r.estimate for r in each) for each in splits], study.units)
    # Only two arms have one treated population, in which the means can stand beside the effect.
    among = 1 if att and count == 2 else None
    everyone = np.ones(len(study), dtype=bool)
    means, of_means = pooled(
        [
            stacked(targeting.mean(each, arm, among, everyone) for arm in range(count))
            for each in predictions
        ],
        study.units,
    )
    correction = study.n_units / (study.n_units - 1)
    covariance *= correction
    ratios = np.array([row.kind != "difference" for row in rows])
    notes = [*study.notes, *_subgroup_notes(arms, values[~ratios], covariance[~ratios][:, ~ratios])]
    values[ratios] = np.exp(values[ratios])
    slopes = np.where(ratios, values, 1)
    chances = np.mean([each.propensities for each in predictions], axis=0)
    n_bounded, overlap_notes = _overlap(arms, chances, att)
    bounded = np.maximum(chances, propensity_bounds(arms.codes, study.weights))
    inverse = study.weights / bounded[arms.codes, np.arange(len(study))]
    errors = np.sqrt(of_means.diagonal() * correction)
    margins = t_quantile(0.95, study.n_units - 1) * errors
    index = study.frame.table.index[study.frame.rows]
    assumed = (
        f"Causal only if the variables adjusted for hold every common cause of {arms.name} and "
        f"the outcome, {arms.name} changes none of them, and any row could have had any level."
    )
    return TreatmentEffect(
        names=tuple(row.name for row in rows),
        estimates=values,
        covariance=covariance * np.outer(slopes, slopes),
        heading=heading,
        notes=(*notes, *overlap_notes, assumed),
        ratios=ratios,
        means=pd.DataFrame(
            {
                "level": arms.levels,
                "estimate": means,
                "std_error": errors,
                "conf_low": means - margins,
                "conf_high": means + margins,
                "n": np.bincount(arms.codes),
            }
        ),
        among_treated=among is not None,
        propensities=pd.DataFrame(chances.T, index, arms.levels),
        received=pd.Series(
            pd.Categorical.from_codes(arms.codes, arms.levels), index, name=arms.name
        ),
        balance=arms.balance(inverse if among is None else inverse * bounded[among]),
        n_bounded=n_bounded,
        **described(study),
    )


def _subgroup_notes(arms: Arms, differences: Floats, covariance: Floats) -> Iterator[str]:
    """From the differences in all rows and then in each subgroup, a test that these are equal."""
    places = np.arange(len(differences)).reshape(-1, len(arms.terms))[1:]
    known = places[np.isfinite(differences[places]).all(axis=1)]
    if len(known) < len(places):
        yield f"A subgroup with fewer than {LEAST_IN_ARM} rows in an arm has no estimate."
    if len(known) > 1:
        identity = np.eye(len(differences))
        gaps = identity[known[1:].ravel()] - identity[np.tile(known[0], len(known) - 1)]
        sizes = gaps @ np.nan_to_num(differences)
        wald = sizes @ np.linalg.pinv(gaps @ np.nan_to_num(covariance) @ gaps.T) @ sizes
        p_value = f_tail(wald / len(sizes), len(sizes), arms.study.n_units - 1)
        yield f"Test that the difference is the same in all subgroups: p = {p_value:.2g}."


def _overlap(arms: Arms, chances: Floats, att: bool) -> tuple[int, list[str]]:
    """The number of rows with a bounded propensity, and what to say of it."""
    study = arms.study
    bounds = propensity_bounds(arms.codes, study.weights)
    # The treated need untreated rows like them, and not the other way about.
    bounded = (chances < bounds)[: 1 if att else None].any(axis=0)
    population = study.weights * (arms.codes > 0 if att else 1)
    notes = [f"Propensities bounded at {bounds.max():.2g}: {bounded.sum()} of {len(study)} rows."]
    if (share := np.average(bounded, weights=population)) > _MOST_BOUNDED:
        notes.append(
            f"Poor overlap: {share:.0%} of the {'treated' if att else 'rows'} had next to no "
            f"chance of one level of {arms.name}. For them the effect is extrapolated, and the "
            'interval may be too narrow. See plot("overlap"). Keep to rows that could have had '
            "any level, or use effects(), which weights such rows most."
        )
        warn(notes[-1])
    large = [study.inputs[k][1] for k in arms.covariates if study.adjuster.levels(k) > MOST_LEVELS]
    if large:
        notes.append(
            f"The default learner tells apart only the {MOST_LEVELS} commonest levels of "
            f"{', '.join(large)}. effects() adjusts for them all."
        )
        warn(notes[-1])
    return int(bounded.sum()), notes
