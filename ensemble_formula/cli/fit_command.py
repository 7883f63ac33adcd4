"""`ensemble-formula fit`."""

from argparse import Namespace
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

import ensemble_formula as ef

from ..checks import check_choice
from ..core.spec import Spec
from ..errors import EnsembleFormulaError
from ..formula import Formula
from ..formula.language.syntax import data_names
from ..io.read_table import TableFile
from ..runtime import rng
from .arguments import MODELS
from .scheduler import on_cluster
from .shared import (
    check_outputs,
    columns_in,
    counted,
    note,
    open_data,
    print_model,
    without_constants,
)

_EXPRESSIONS = ("weights", "subset", "groups", "time")
_FLAGS = (*_EXPRESSIONS, "family", "method", "folds", "effort")


def run(arguments: Namespace) -> None:
    if arguments.keep_data and arguments.output is None:
        raise EnsembleFormulaError("--keep-data is about the saved model. Add -o MODEL.")
    check_order(arguments)
    check_outputs([arguments.output, arguments.report], [arguments.data])
    options = _options(arguments)
    spec = _spec(arguments.model, arguments.formula, **options)
    seed = rng.draw_seed() if arguments.seed is None else arguments.seed
    rng.set_seed(seed)
    table = read_for(arguments, options)
    if arguments.seed is None and spec.seeded(rng.Stream(seed)) is not spec:
        note(f"To repeat this fit, add --seed {seed}.")
    if arguments.scheduler is None:
        fit = spec.fit(table)
    else:
        with on_cluster(arguments.scheduler) as workers:
            note(f"Connected to a cluster of {counted(workers, 'worker')}.")
            fit = spec.fit(table)
    if fit.sample.n_dropped:
        note(f"Dropped {counted(fit.sample.n_dropped, 'row')} with missing values.")
    # Files come first: whoever reads the summary may close the pipe early.
    if arguments.output is not None:
        ef.save(fit, arguments.output, keep_data=arguments.keep_data)
        note(f"Saved the model as {arguments.output}.")
    if arguments.report is not None:
        ef.report(fit, arguments.report)
        note(f"Wrote the report to {arguments.report}.")
    print_model(fit, arguments)


def check_order(arguments: Namespace) -> None:
    if "~" in arguments.data and "~" not in arguments.formula:
        raise EnsembleFormulaError(
            f'The file comes first, then the formula: {arguments.command} data.csv "y ~ x".'
        )


def read_for(arguments: Namespace, options: Mapping[str, Any]) -> pd.DataFrame:
    with open_data(arguments) as data:
        table = _read(data, Formula.parse(arguments.formula), options)
    note(f"Read {counted(len(table), 'row')} from {data.reading.label}.")
    return table


def _options(arguments: Namespace) -> dict[str, Any]:
    """The model's arguments. `--set ranger:mtry=3` is for the member or learner of that kind."""
    flags = [(name, getattr(arguments, name)) for name in (*_FLAGS, "members")]
    options: dict[str, Any] = {}
    inner: dict[str, dict[str, Any]] = {}
    for key, value in [*(flag for flag in flags if flag[1] is not None), *arguments.set]:
        kind, _, name = key.rpartition(":")
        chosen = inner.setdefault(kind, {}) if kind else options
        if name in chosen or (name == "formula" and not kind):
            raise EnsembleFormulaError(f"{key} is given twice. Give it once.")
        chosen[name] = value
    if options.get("members") is not None:
        kinds = options["members"] if isinstance(options["members"], list) else [options["members"]]
        options["members"] = {
            kind: _member(kind, inner.pop(kind, {})) for kind in dict.fromkeys(map(str, kinds))
        }
    if isinstance(kind := options.get("learner"), str):
        options["learner"] = _spec(kind, **inner.pop(kind, {}))
    for kind in inner:
        raise EnsembleFormulaError(
            f"--set {kind}:... is for a member or a learner of that kind. List it, as in "
            f"--members lm,{kind} or --set learner={kind}."
        )
    return options


def _member(kind: str, options: Mapping[str, Any]) -> Spec | str:
    """One of the models or, by its name alone, one of the ensemble's default members."""
    from ..ensembles.default_members import NAMES

    return kind if kind in NAMES and not (kind in MODELS or options) else _spec(kind, **options)


def _spec(kind: str, /, formula: str | None = None, **options: Any) -> Spec:
    return getattr(ef, MODELS[check_choice("A model", kind, MODELS)])(formula, **options)


def _read(data: TableFile, formula: Formula, options: Mapping[str, Any]) -> pd.DataFrame:
    """The columns that the fit needs, so that a fault in another does not stop it."""
    inner = [*(options.get("members") or {}).values(), options.get("learner")]
    own = [Formula.parse(each.formula) for each in inner if isinstance(each, Spec) and each.formula]
    used = {
        *(name for each in (formula, *own) for name in _used_names(each, data.variables)),
        *columns_in(map(options.get, (*_EXPRESSIONS, "treatment", "by")), data),
        *(each for each in options.values() if isinstance(each, str) and each in data.names),
    }
    if "~" in str(options.get("method")):
        # A stacker's formula may name columns beside the members.
        used.update(set(Formula.parse(str(options["method"])).names) & set(data.names))
    if any(map(_has_dot, (formula, *own))):
        # Of a column that `-` removes, only the gaps matter.
        removed = () if data.source.typed else (name for name in data.names if name not in used)
        classes = dict.fromkeys(removed, "character") | dict(data.reading.col_classes)
        data = replace(data, reading=replace(data.reading, col_classes=classes))
        data.check_has(without_constants(sorted(used), data))
        table = data.read(needed=used)
    else:
        table = data.read(without_constants(sorted(used.union(formula.names)), data))
    # R numbers rows from 1.
    return table.set_axis(table.index + 1) if isinstance(table.index, pd.RangeIndex) else table


def _used_names(formula: Formula, columns: Sequence[str]) -> Sequence[str]:
    """The names in a formula once `.` is written out and what `-` removes is gone."""
    if not _has_dot(formula):
        return formula.names
    if "-" not in formula.text:
        return [*columns, *formula.names]
    return formula.with_dot(columns).update(". ~ .").names


def _has_dot(formula: Formula) -> bool:
    return "." in data_names(formula.sides[1])
