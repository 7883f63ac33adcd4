"""Dropping and adding single terms, and R's stepwise search by AIC."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ...arrays import Floats
from ...checks import check_arguments, check_choice, check_count, check_flag, known_arguments
from ...errors import EnsembleFormulaError, did_you_mean
from ...formula import Formula, quote
from ...render.numbers import format_number, round_decimals
from ...render.tables import anova_block
from ..training import Training
from .anova import anova_table, check_test
from .distributions import chi_squared_tail, f_tail
from .fit import LinearFit, regression_of
from .glm import Glm, GlmFit
from .spec import LinearSpec, Submodel
from .terms import TermKey, design_terms, formula_terms, is_marginal, term_text

Regression = TypeVar("Regression", bound=LinearFit)

_AIC_TOLERANCE = 1e-7  # a smaller gain is rounding error


@known_arguments
def drop1(
    fit: LinearFit,
    scope: str | Sequence[str] | None = None,
    test: str | None = None,
    k: float = 2,
    data: Any = None,
) -> pd.DataFrame:
    """How an `lm` or `glm` fit changes when each term in turn is left out.

    `scope` is a formula or a list of terms; by default, those that no interaction contains.
    `test` is "F" or "Chisq", and `k` is AIC's penalty per coefficient. As in R, the AIC of an `lm`
    leaves out a constant that `fit.aic()` includes.

    >>> table = {"y": [1, 3, 2, 5, 7, 6], "x": [1, 2, 3, 4, 5, 6], "z": [0, 1, 1, 0, 1, 0]}
    >>> ef.drop1(ef.lm("y ~ x + z", table))["AIC"].round(1).to_dict()
    {'<none>': 4.8, 'x': 13.2, 'z': 3.1}
    """
    fit, k = regression_of("drop1", fit), _check_penalty(k)
    chosen = None if test in (None, "none") else check_test(test)
    terms = design_terms(fit.design)
    wanted = [t for t in terms if not is_marginal(t, terms)] if scope is None else _own(fit, scope)
    changes = _deletions(fit, fit.rows(data), wanted)
    columns = _change_columns(fit, changes, k)
    if chosen is not None:
        columns |= _deletion_tests(fit, changes, chosen)
    heading = f"Single term deletions\n\nModel:\n{fit.design.formula}"
    return anova_table(heading, ["<none>", *(change.label for change in changes)], columns)


@known_arguments
def step(
    fit: Regression,
    scope: str | Mapping[str, str] | None = None,
    direction: str | None = None,
    k: float = 2,
    steps: int = 1000,
    trace: bool = False,
    data: Any = None,
) -> Regression:
    """Add or drop one term at a time while that lowers AIC, and return the last fit.

    `scope` is the largest model, such as "~ .^2", or {"lower": ..., "upper": ...}. `direction` is
    "backward" (the default without a scope), "forward" or "both". `k=log(n)` selects by BIC.
    `trace=True` prints each step's table. The p-values of a selected model are too small.

    >>> table = {"y": [1, 3, 2, 5, 7, 6], "x": [1, 2, 3, 4, 5, 6], "z": [0, 1, 1, 0, 1, 0]}
    >>> ef.step(ef.lm("y ~ x + z", table)).spec.formula
    'y ~ x'
    """
    regression_of("step", fit)
    k, steps, trace = _check_penalty(k), check_count("steps", steps, 0), check_flag("trace", trace)
    search = _Search.of(fit, scope, direction, data)
    if not math.isfinite(_criterion(fit, k)):
        raise EnsembleFormulaError(
            "step needs a finite AIC, which a quasi family, fractional counts or a perfect fit "
            "does not have. Test terms with drop1 instead."
        )
    show = print if trace else lambda _: None
    current: Any = fit
    show(_heading("Start", current, k))
    for _ in range(steps):
        changes = search.deletions(current)
        # A term that others determine goes first, whatever the rest would gain.
        change = next((c for c in reversed(changes) if c.result.rank == current.rank), None)
        if change is None:
            changes += search.additions(current)
            if not changes:
                break
            table = _ranked(current, changes, k)
            show(anova_block(table).text)
            change = next((c for c in changes if c.signed_label == table.index[0]), None)
            if change is None:
                break
        candidate = search.apply(current, change)
        if _criterion(candidate, k) >= _criterion(current, k) + _AIC_TOLERANCE:
            break
        current = candidate
        show("\n" + _heading("Step", current, k))
    return current


@dataclass(frozen=True)
class _Change:
    """One term added ("+") or dropped ("-"), and how the model then fits."""

    sign: str
    label: str
    variables: tuple[str, ...]
    result: Submodel

    @property
    def signed_label(self) -> str:
        return f"{self.sign} {self.label}"


@dataclass(frozen=True)
class _Search:
    """The rows of a stepwise search, and the terms that it may drop and add."""

    spec: LinearSpec
    start: Training
    required: list[TermKey]
    allowed: list[tuple[str, ...]]
    backward: bool

    @classmethod
    def of(cls, fit: LinearFit, scope: Any, direction: str | None, data: Any) -> "_Search":
        default = "backward" if scope is None else "both"
        way = default if direction is None else direction
        check_choice("direction", way, ("both", "backward", "forward"))
        if way == "forward" and scope is None:
            raise EnsembleFormulaError('A forward search needs a scope, such as "~ . + x + z".')
        if not isinstance(scope, Mapping):
            scope = {"upper": "~ ." if scope is None else scope}
        check_arguments("scope", scope, ("lower", "upper"))
        required = _own(fit, scope["lower"]) if "lower" in scope else []
        allowed = []
        if "upper" in scope and way != "backward":
            allowed = formula_terms(fit.design.formula.update(scope["upper"]))
        # Starting coefficients belong to one model's columns.
        spec = fit.spec.replace(start=None) if isinstance(fit.spec, Glm) else fit.spec
        return cls(spec, fit.rows(data), required, allowed, way != "forward")

    def deletions(self, fit: LinearFit) -> list[_Change]:
        terms = design_terms(fit.design)
        free = [t for t in terms if t not in self.required and not is_marginal(t, terms)]
        return _deletions(fit, fit.training or self.start, free) if self.backward and free else []

    def additions(self, fit: LinearFit) -> list[_Change]:
        """The allowed terms whose own lower-order terms are all in the model, and that add rank."""
        present = set(design_terms(fit.design))
        absent = {frozenset(term): term for term in self.allowed if frozenset(term) not in present}
        ready = {key: term for key, term in absent.items() if not any(o < key for o in absent)}
        if not ready:
            return []
        spec, training = self._prepare(fit, " + ".join([".", *map(term_text, ready.values())]))
        design, refit = training.frame.design, spec.submodels(training)
        positions = {key: position for position, key in enumerate(design_terms(design))}
        kept = ~np.isin(design.assign, [positions[key] for key in ready])
        changes = [
            _Change("+", design.terms[at].label, term, refit(kept | (design.assign == at)))
            for key, term in ready.items()
            for at in [positions[key]]
        ]
        return [change for change in changes if change.result.rank > fit.rank]

    def apply(self, fit: LinearFit, change: _Change) -> LinearFit:
        spec, training = self._prepare(fit, f". {change.sign} {term_text(change.variables)}")
        return spec.fit_training(training)

    def _prepare(self, fit: LinearFit, right_side: str) -> tuple[LinearSpec, Training]:
        formula = fit.design.formula.update(f". ~ {right_side}")
        spec = self.spec.replace(formula=formula.text, contrasts=self._contrasts(formula))
        training = spec.prepare(self.start.frame.table)
        if not np.array_equal(training.frame.rows, self.start.frame.rows):
            table = training.frame.table
            changed = set(formula.names) ^ set(fit.design.formula.names)
            columns = [name for name in table if name in changed and table[name].hasnans]
            raise EnsembleFormulaError(
                f"AIC cannot compare models fitted to different rows ({len(self.start)} and "
                f"{len(training)}), and missing values in {', '.join(columns) or 'a term'} "
                "change the rows. Drop the incomplete rows first, as with data.dropna()."
            )
        return spec, training

    def _contrasts(self, formula: Formula) -> Any:
        """The user's contrasts, for the variables that the formula still has."""
        chosen = self.spec.contrasts
        if not isinstance(chosen, Mapping):
            return chosen
        variables = {variable for term in formula_terms(formula) for variable in term}
        return {k: v for k, v in chosen.items() if k in variables or quote(k) in variables} or None


def _own(fit: LinearFit, scope: str | Sequence[str]) -> list[TermKey]:
    """The terms that a formula or a list names, each of which must be in the model."""
    terms = design_terms(fit.design)
    by_label = {term.label: key for term, key in zip(fit.design.terms, terms, strict=True)}
    named: list[Iterable[str]] = []
    for text in map(str, np.atleast_1d(scope)):
        if text in by_label:
            named.append(by_label[text])
        else:
            named += formula_terms(fit.design.formula.update(text if "~" in text else f"~ {text}"))
    for term in named:
        if frozenset(term) not in terms:
            label = ":".join(term)
            hint = did_you_mean(label, [each.label for each in fit.design.terms])
            raise EnsembleFormulaError(f"scope names {label}, not a term of the model.{hint}")
    return [frozenset(term) for term in named]


def _deletions(fit: LinearFit, training: Training, wanted: list[TermKey]) -> list[_Change]:
    design, refit = fit.design, fit.spec.submodels(training)
    positions = {key: position for position, key in enumerate(design_terms(design))}
    return [
        _Change("-", design.terms[at].label, tuple(sorted(key)), refit(design.assign != at))
        for key in wanted
        for at in [positions[key]]
    ]


def _results(fit: LinearFit, changes: list[_Change]) -> tuple[Floats, Floats, Floats]:
    """Deviances, ranks and changes in rank: the model's own first, then after each change."""
    deviances, ranks = np.array([(fit.deviance, fit.rank), *(c.result for c in changes)]).T
    df = np.abs(ranks - fit.rank)
    df[0] = np.nan
    # A term that adds no rank changes nothing but rounding error.
    return np.where(df == 0, fit.deviance, deviances), ranks, df


def _misfit(fit: LinearFit, deviances: Floats) -> Floats:
    """Minus twice the log-likelihood at these deviances, up to a constant."""
    with np.errstate(all="ignore"):
        if isinstance(fit, GlmFit) and fit.family.name != "gaussian":
            return deviances / fit.dispersion
        return fit.nobs * np.log(deviances / fit.nobs)


def _criterion(fit: LinearFit, k: float) -> float:
    """R's `extractAIC`."""
    if isinstance(fit, GlmFit):
        return fit.aic() + (k - 2) * fit.rank
    return float(_misfit(fit, np.array(fit.deviance))) + k * fit.rank


def _change_columns(fit: LinearFit, changes: list[_Change], k: float) -> dict[str, Floats]:
    deviances, ranks, df = _results(fit, changes)
    scores = _misfit(fit, deviances) + k * ranks
    if not isinstance(fit, GlmFit):
        sums = np.where(np.isnan(df), np.nan, np.abs(deviances - fit.deviance))
        return {"Df": df, "Sum of Sq": sums, "RSS": deviances, "AIC": scores}
    columns = {"Df": df, "Deviance": deviances}
    if math.isnan(own := _criterion(fit, k)):
        return columns
    return columns | {"AIC": scores - scores[0] + own}


def _deletion_tests(fit: LinearFit, changes: list[_Change], test: str) -> dict[str, Floats]:
    deviances, _, df = _results(fit, changes)
    tested = np.where(df > 0, df, np.nan)
    if test == "F":
        with np.errstate(all="ignore"):
            rises = np.maximum(deviances - fit.deviance, 0)
            statistics = rises / tested * fit.df_residual / fit.deviance
        return {"F value": statistics, "Pr(>F)": f_tail(statistics, tested, fit.df_residual)}
    misfits = _misfit(fit, deviances)
    rises = np.where(np.isnan(df), np.nan, np.maximum(misfits - misfits[0], 0))
    p_values = {"Pr(>Chi)": chi_squared_tail(rises, tested)}
    if not isinstance(fit, GlmFit):
        return p_values
    return {"scaled dev." if fit.estimates_dispersion else "LRT": rises} | p_values


def _ranked(fit: LinearFit, changes: list[_Change], k: float) -> pd.DataFrame:
    labels = ["<none>", *(change.signed_label for change in changes)]
    return pd.DataFrame(_change_columns(fit, changes, k), labels).sort_values("AIC", kind="stable")


def _heading(word: str, fit: LinearFit, k: float) -> str:
    aic = format_number(round_decimals(_criterion(fit, k), 2))
    return f"{word}:  AIC={aic}\n{fit.design.formula}\n"


def _check_penalty(k: object) -> float:
    if isinstance(k, bool) or not isinstance(k, Real) or not 0 <= float(k) < math.inf:
        raise EnsembleFormulaError(f"k must be a number of 0 or more, not {k!r}.")
    return float(k)
