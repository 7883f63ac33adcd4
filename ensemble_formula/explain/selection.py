"""Dropping and adding single terms, and R's stepwise search by AIC."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, TypeVar

import numpy as np
import pandas as pd

from ..checks import check_arguments, check_choice, check_count, check_flag, known_arguments
from ..core.inference.regression import RegressionFit, RegressionSpec, Submodel, regression_of
from ..core.inference.terms import TermKey, design_terms, formula_terms, is_marginal, term_text
from ..core.training import Table, Training
from ..errors import EnsembleFormulaError, did_you_mean
from ..render.anova_tables import anova_table
from ..render.number_format import format_number, round_decimals
from ..render.printed_tables import anova_block
from .anova import check_test

Regression = TypeVar("Regression", bound=RegressionFit)

_AIC_TOLERANCE = 1e-7  # a smaller gain is rounding error


@known_arguments
def drop1(
    fit: RegressionFit,
    scope: str | Sequence[str] | None = None,
    test: Literal["none", "F", "Chisq", "LRT"] | None = None,
    k: float = 2,
    data: Table | None = None,
) -> pd.DataFrame:
    """How a regression changes when each term in turn is left out.

    Parameters
    ----------
    fit : fitted regression
        The model with all the terms.
    scope : str or list of str, optional
        The terms to drop, as a formula or a list; by default, those that no interaction contains.
    test : {"F", "Chisq", "LRT"}, optional
        Add this test of each term.
    k : float, default 2
        AIC's penalty for each coefficient.
    data : table, optional
        The training table, if the model was saved without its rows.

    Returns
    -------
    DataFrame
        R's table: a row "<none>", then one for each term. As in R, the AIC of an `lm` leaves out
        a constant that `fit.aic()` includes.

    Examples
    --------
    >>> table = {"y": [1, 3, 2, 5, 7, 6], "x": [1, 2, 3, 4, 5, 6], "z": [0, 1, 1, 0, 1, 0]}
    >>> ef.drop1(ef.lm("y ~ x + z", table))["AIC"].round(1).to_dict()
    {'<none>': 4.8, 'x': 13.2, 'z': 3.1}
    """
    fit, k = regression_of("drop1", fit), _check_penalty(k)
    chosen = check_test(fit, None if test == "none" else test)
    terms = design_terms(fit.design)
    wanted = [t for t in terms if not is_marginal(t, terms)] if scope is None else _own(fit, scope)
    changes = _changes("-", fit.spec, fit.rows(data), wanted)
    columns = fit.term_tests().changes([change.result for change in changes], k, chosen)
    heading = f"Single term deletions\n\nModel:\n{fit.design.formula}"
    return anova_table(heading, ["<none>", *(change.label for change in changes)], columns)


@known_arguments
def step(
    fit: Regression,
    scope: str | Mapping[str, str] | None = None,
    direction: Literal["backward", "forward", "both"] | None = None,
    k: float = 2,
    steps: int = 1000,
    trace: bool = False,
    data: Table | None = None,
) -> Regression:
    """Add or drop one term at a time while that lowers AIC.

    Parameters
    ----------
    fit : fitted regression
        The model to start from.
    scope : str or dict, optional
        The largest model, such as "~ .^2", or {"lower": ..., "upper": ...}.
    direction : {"backward", "forward", "both"}, optional
        By default "both" with a scope, and "backward" without.
    k : float, default 2
        The penalty for each coefficient. log(n) selects by BIC.
    steps : int, default 1000
        The most steps to take.
    trace : bool, default False
        Print each step's table.
    data : table, optional
        The training table, if the model was saved without its rows.

    Returns
    -------
    fitted regression
        The last model. Its p-values take no account of the search, so they are too small.

    Examples
    --------
    >>> table = {"y": [1, 3, 2, 5, 7, 6], "x": [1, 2, 3, 4, 5, 6], "z": [0, 1, 1, 0, 1, 0]}
    >>> ef.step(ef.lm("y ~ x + z", table)).spec.formula
    'y ~ x'
    """
    regression_of("step", fit)
    k, steps, trace = _check_penalty(k), check_count("steps", steps, 0), check_flag("trace", trace)
    search = _Search.of(fit, scope, direction, data)
    if not math.isfinite(_aic(fit, k)):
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
        if _aic(candidate, k) >= _aic(current, k) + _AIC_TOLERANCE:
            break
        current = candidate
        show("\n" + _heading("Step", current, k))
    return current


@dataclass(frozen=True)
class _Change:
    """One term added ("+") or dropped ("-"), and how the model then fits."""

    sign: str
    label: str
    variables: Collection[str]
    result: Submodel

    @property
    def signed_label(self) -> str:
        return f"{self.sign} {self.label}"


@dataclass(frozen=True)
class _Search:
    """The rows of a stepwise search, and the terms that it may drop and add."""

    spec: RegressionSpec
    start: Training
    required: list[TermKey]
    allowed: list[tuple[str, ...]]
    backward: bool

    @classmethod
    def of(
        cls, fit: RegressionFit, scope: Any, direction: str | None, data: Table | None
    ) -> "_Search":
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
        return cls(fit.spec, fit.rows(data), required, allowed, way != "forward")

    def deletions(self, fit: RegressionFit) -> list[_Change]:
        terms = design_terms(fit.design)
        free = [t for t in terms if t not in self.required and not is_marginal(t, terms)]
        training = fit.training or self.start
        return _changes("-", fit.spec, training, free) if self.backward and free else []

    def additions(self, fit: RegressionFit) -> list[_Change]:
        """The allowed terms whose own lower-order terms are all in the model, and that add rank."""
        present = set(design_terms(fit.design))
        absent = {frozenset(term): term for term in self.allowed if frozenset(term) not in present}
        ready = [term for key, term in absent.items() if not any(other < key for other in absent)]
        if not ready:
            return []
        largest = self._prepare(fit, " + ".join([".", *map(term_text, ready)]))
        changes = _changes("+", *largest, ready)
        return [change for change in changes if change.result.rank > fit.rank]

    def apply(self, fit: RegressionFit, change: _Change) -> RegressionFit:
        spec, training = self._prepare(fit, f". {change.sign} {term_text(change.variables)}")
        return spec.fit_training(training)

    def _prepare(self, fit: RegressionFit, right_side: str) -> tuple[RegressionSpec, Training]:
        formula = fit.design.formula.update(f". ~ {right_side}")
        spec = self.spec.with_formula(formula)
        training = spec.prepare(self.start.frame.table, quiet=True)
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


def _own(fit: RegressionFit, scope: str | Sequence[str]) -> list[TermKey]:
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


def _changes(
    sign: str, spec: RegressionSpec, training: Training, terms: Sequence[Collection[str]]
) -> list[_Change]:
    """Each of these terms of the design, dropped from all of it or added to the rest of it."""
    design, refit = training.frame.design, spec.submodels(training)
    known = {key: position for position, key in enumerate(design_terms(design))}
    positions = [known[frozenset(term)] for term in terms]
    current = ~np.isin(design.assign, positions if sign == "+" else [])
    return [
        _Change(sign, design.terms[at].label, term, refit(current ^ (design.assign == at)))
        for term, at in zip(terms, positions, strict=True)
    ]


def _ranked(fit: RegressionFit, changes: list[_Change], k: float) -> pd.DataFrame:
    labels = ["<none>", *(change.signed_label for change in changes)]
    columns = fit.term_tests().changes([change.result for change in changes], k, None)
    return pd.DataFrame(columns, labels).sort_values("AIC", kind="stable")


def _aic(fit: RegressionFit, k: float) -> float:
    return fit.term_tests().criterion(k)


def _heading(word: str, fit: RegressionFit, k: float) -> str:
    aic = format_number(round_decimals(_aic(fit, k), 2))
    return f"{word}:  AIC={aic}\n{fit.design.formula}\n"


def _check_penalty(k: object) -> float:
    if isinstance(k, bool) or not isinstance(k, Real) or not 0 <= float(k) < math.inf:
        raise EnsembleFormulaError(f"k must be a number of 0 or more, not {k!r}.")
    return float(k)
