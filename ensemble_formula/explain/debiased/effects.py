"""A coefficient table for any model: each variable's slope, with the others held fixed flexibly."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...arrays import Floats, Mask, Positions
from ...checks import known_arguments
from ...core.declaring.records import record
from ...core.fit import Fit
from ...core.response import Classes
from ...core.spec import Spec
from ...core.training import RowValues, Table
from ...errors import EnsembleFormulaError, warn
from ...formula.values.vectors import missing_rows
from ...runtime import rng
from ...runtime.blas import one_thread
from ...runtime.memory import check_memory
from .cross_fitting import CrossFitter, check_learner, describe_learner
from .learner.ridge import Smoother, unit_sums
from .study import LEAST_ROWS, Study, read_study
from .table import Estimate, InfluenceTable, described, pooled, stacked

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# With less of a variable's variance left than this, its slope would be the learner's error.
_LEAST_SHARE = 0.01
_MOST_LEVELS = 60
# A robust variance that rests on fewer units than this is too rough to be trusted when small.
_FEW_UNITS = 10


@record
class Effects(InfluenceTable):
    """The result of `effects`: a coefficient table, which can stand in `regression_table`.

    Examples
    --------
    >>> x = np.linspace(0, 3, 50)
    >>> ef.effects("y ~ x", {"y": 2 * x + np.cos(40 * x), "x": x}).coef().round(1).to_dict()
    {'x': 2.0}
    """

    def plot(self, level: float = 0.95, *, ax: Axes | None = None) -> Figure:
        """Draw the estimates with their confidence intervals.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level.
        ax : Axes, optional
            Where to draw; by default, a new figure.

        Returns
        -------
        Figure
        """
        return self.plot_coefficients(level, ax=ax)


@known_arguments
def effects(
    formula_or_fit: str | Fit,
    data: Table | None = None,
    variables: str | Sequence[str] | None = None,
    learner: Spec | None = None,
    seed: int | None = None,
    *,
    weights: RowValues = None,
    groups: RowValues = None,
    na_action: str | None = None,
) -> Effects:
    """Each variable's slope, with the others held fixed however they act, and a valid interval.

    For a variable x and the others w, this estimates E[cov(y, x | w)] / E[var(x | w)]. That is
    `lm`'s coefficient when `lm` is right, and otherwise a weighted mean of the slope in x. For
    classes it is a difference in probability.

    Parameters
    ----------
    formula_or_fit : str or Fit
        A formula, or a fitted model. A fit gives its response, variables, rows, weights, groups
        and seed. Its predictions are not used: a model tuned to predict would bias the slopes.
    data : DataFrame or dict of columns, optional
        The table, for a formula or for a model saved without its rows.
    variables : str or list of str, optional
        The variables to estimate; by default, all but factors of more than 60 levels.
    learner : Spec, optional
        What predicts the response and each variable from the others, such as `Ranger()`. By
        default, splines with interactions and steps, chosen to leave little bias.
    seed : int, optional
        Fixes the splits for a `learner`. The default learner draws nothing.
    weights : str or array of shape (rows,), optional
        With a formula: how much each row counts, as with a survey's weights.
    groups : str or array of shape (rows,), optional
        Rows that are not independent. Standard errors are clustered by them.
    na_action : {"omit", "learn"}, optional
        Drop rows with a missing predictor, or keep them. By default they are dropped, as in
        `lm`, unless they are most of the rows.

    Returns
    -------
    Effects
        With `summary`, `tidy`, `coef`, `confint`, `vcov` and `plot`. A variable that the others
        all but determine has NaN, and a note.

    Examples
    --------
    >>> w, u, e = np.random.default_rng(1).normal(size=(3, 2000))
    >>> rows = {"w": w, "x": w**2 + u, "y": 0.5 * (w**2 + u) + 3 * w**2 + e}
    >>> print(ef.effects("y ~ x + w", rows).coef()["x"].round(1))
    0.5
    """
    learner = check_learner("learner", learner)
    seed = seed_for(formula_or_fit, seed)
    study = read_study(formula_or_fit, data, weights, groups, na_action)
    notes = list(study.notes)
    families = _chosen(study, variables, notes)
    fitter = None if learner is None else (learner, CrossFitter(study, seed))
    with one_thread():
        slopes = [_slopes(study, family, fitter) for family in families]
    splits = [stacked(split) for split in zip(*(each.splits for each in slopes), strict=True)]
    estimates, covariance = pooled(splits, study.units)
    floors = np.concatenate([each.least_variances for each in slopes])
    covariance += np.diag(np.maximum(floors - covariance.diagonal(), 0))
    names = [name for each in slopes for name in each.names]
    if lost := [name for each in slopes for name in each.determined]:
        notes.append(
            f"The other variables all but determine {', '.join(lost)}, so no change can be seen "
            "with them held fixed. Leave out those that say the same."
        )
        warn(notes[-1])
    if any(len(term.variables) > 1 for term in study.design.terms):
        notes.append("Interactions have no rows: each slope is a mean over the other variables.")
    return Effects(
        names=tuple(names),
        estimates=estimates,
        covariance=covariance,
        heading=f"Effects on {study.outcome_label}, each with the other variables held fixed "
        f"by {describe_learner(learner)}",
        notes=tuple(notes),
        **described(study),
    )


def seed_for(source: object, seed: int | None) -> int | None:
    if seed is not None:
        return rng.check_seed(seed)
    return source.seed_used() if isinstance(source, Fit) else None


def partial_out(
    outcomes: Floats,
    columns: Floats,
    weights: Floats,
    held_out: Callable[[Floats], Floats] | None = None,
) -> Estimate:
    """Regress residuals on residuals. Estimates run through `columns` for each of `outcomes`."""
    weighted = columns * weights
    solver = np.linalg.solve(weighted @ columns.T, weighted)
    slopes = outcomes @ solver.T
    errors = outcomes - slopes @ columns
    if held_out is not None:
        errors = held_out(errors)
    return Estimate(slopes.ravel(), (errors[:, None] * solver).reshape(-1, len(weights)))


class _Slopes(NamedTuple):
    names: list[str]
    splits: list[Estimate]
    least_variances: Floats
    determined: list[str]


def _chosen(study: Study, variables: object, notes: list[str]) -> list[list[int]]:
    def levels(family: list[int]) -> int:
        return max(len(study.design.variables[i].levels or ()) for i in family)

    if variables is not None:
        chosen = study.families_of(variables)
    else:
        chosen = [each for each in study.families if levels(each) <= _MOST_LEVELS]
        if large := [study.name_of(each) for each in study.families if each not in chosen]:
            notes.append(
                f"Held fixed, with too many levels to list: {', '.join(large)}. Name one in "
                "variables= to see it."
            )
    varying = [each for each in chosen if _varies(study, each)]
    if constant := [study.name_of(each) for each in chosen if each not in varying]:
        notes.append(
            f"Left out, as nearly always missing or the same in every row: {', '.join(constant)}."
        )
    if not varying:
        raise EnsembleFormulaError(
            " ".join(["There is no variable whose effect can be estimated.", *notes])
        )
    width = sum(max(levels(each), 1) for each in varying) * len(study.outcomes)
    what = f"A table of {width:,} effects on {len(study):,} rows"
    check_memory(32 * width * len(study), what, "Name fewer variables")
    return varying


def _known_rows(study: Study, family: list[int]) -> Positions:
    return np.flatnonzero(~np.any([missing_rows(study.frame.values[i]) for i in family], axis=0))


def _varies(study: Study, family: list[int]) -> bool:
    rows = _known_rows(study, family)
    return len(rows) >= LEAST_ROWS and any(np.ptp(study.frame.values[i][rows]) for i in family)


def _slopes(whole: Study, family: list[int], fitter: tuple[Spec, CrossFitter] | None) -> _Slopes:
    rows = _known_rows(whole, family)
    study = whole if len(rows) == len(whole) else whole.take(rows)
    if fitter and study is not whole:
        fitter = fitter[0], CrossFitter(study, fitter[1].stream.seed())
    names, columns = study.coded(family)
    outcomes, weights, units = study.outcomes, study.weights, study.units
    # Standard units keep the algebra safe from dates in seconds and the like.
    scales = np.where(np.ptp(columns, axis=1) > 0, columns.std(axis=1), np.inf)
    centred = (columns - (columns @ weights)[:, None] / len(rows)) / scales[:, None]
    adjustment = None
    if fitter:
        both = fitter[1].residuals(fitter[0], np.vstack([outcomes, columns]), study.columns(family))
        both[:, len(outcomes) :] /= scales[:, None]
    else:
        adjuster, others = study.adjuster, study.inputs_of(study.apart_from(study.columns(family)))
        absorbed = study.absorbed(others)
        models = adjuster.searches(outcomes, others, centred, absorbed)
        models += adjuster.searches(centred, others, absorbed=absorbed)
        adjustment = adjuster.adjustment(adjuster.joined(models, others), absorbed)
        both = adjustment.residuals(np.vstack([outcomes - outcomes.mean(1)[:, None], centred]))[
            None
        ]
    kept = _identified(centred, both[:, len(outcomes) :].mean(axis=0), weights)
    shown = np.tile(kept, len(outcomes))
    splits, floors = [], np.zeros(len(shown))
    for left, right in (np.split(each, [len(outcomes)]) for each in both):
        values, influence = np.full(len(shown), np.nan), np.zeros((len(shown), len(whole)))
        if kept.any():
            right = right[kept] * scales[kept, None]
            own = Smoother(right.copy(), weights, np.zeros(len(right)))

            def held_out(errors: Floats, own: Smoother = own) -> Floats:
                """The jackknife's residuals, as in HC3."""
                errors = adjustment.held_out(errors, units) if adjustment else errors
                return own.held_out(errors, units)

            values[shown], influence[np.ix_(shown, rows)] = partial_out(
                left, right, weights, held_out
            )
            floors[shown] = _least_variances(own, left, units)
        splits.append(Estimate(values, influence))
    lost = [name for name, keep in zip(names, kept, strict=True) if not keep]
    kind = study.training.kind
    if len(outcomes) > 1 and isinstance(kind, Classes):
        names = [f"{level}:{name}" for level in kind.levels for name in names]
    return _Slopes(names, splits, floors, lost if kept.any() else [study.name_of(family)])


def _identified(columns: Floats, residuals: Floats, weights: Floats) -> Mask:
    """In order, as `lm` finds aliases: whether enough is left of each, given those before."""
    grams = np.array([each * weights @ each.T for each in (columns, residuals)]) / len(weights)
    kept = np.zeros(len(columns), dtype=bool)
    for k in range(len(kept)):
        before, after = grams[:, k, k]
        kept[k] = before > 1e-12 and after > _LEAST_SHARE * before
        if kept[k]:
            grams -= grams[:, :, k, None] * grams[:, None, k] / grams[:, k, k, None, None]
    return kept


def _least_variances(own: Smoother, outcomes: Floats, units: Positions | None) -> Floats:
    """The variance under equal noise, for a coefficient that few units decide."""
    squares = unit_sums((own.root.T @ own.whitened * own.scale) ** 2, units)
    totals = squares.sum(axis=1)
    few = totals**2 < _FEW_UNITS * (squares**2).sum(axis=1)
    noises = np.mean((own.residuals(outcomes) * own.scale) ** 2, axis=1)
    return np.outer(noises, totals * few).ravel()
