"""`ensemble-formula effects`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import ensemble_formula as ef

from ..checks import print_settings
from ..core.inference.coefficients import CoefficientTable
from ..errors import EnsembleFormulaError
from ..formula import quote
from ..render.printed_tables import frame_block
from ..reports.accuracy import accuracies
from ..runtime import rng
from ..runtime.atomic import replacing
from .fit_command import check_order, read_for
from .shared import check_outputs, note, print_json, records

_WRITERS = {".tex": "to_latex", ".md": "to_markdown", ".html": "to_html", ".txt": "to_text"}
_OF_TREATMENT = ("estimand", "method", "by")


def run(arguments: Namespace) -> None:
    _check(arguments)
    shared, formula = _given(arguments, "weights", "groups"), arguments.formula
    seed = rng.draw_seed() if arguments.seed is None else arguments.seed
    spec = ef.Ensemble(formula, seed=seed, **shared, **_given(arguments, "effort"))
    table = read_for(arguments, shared | _given(arguments, "treatment", "by"))
    if arguments.seed is None:
        note(f"To repeat this, add --seed {seed}.")
    effects: Any
    if arguments.treatment is None:
        fit = spec.fit(table)
        effects, found = ef.effects(fit, variables=arguments.variables), list(accuracies(fit))
    else:
        options = shared | _given(arguments, *_OF_TREATMENT)
        effects = ef.treatment_effect(formula, table, arguments.treatment, seed=seed, **options)
        found = []
    # Files come first: whoever reads the summary may close the pipe early.
    if arguments.output is not None:
        _write_table(effects, arguments.output)
        note(f"Wrote the table to {arguments.output}.")
    if arguments.report is not None:
        if arguments.treatment is not None:
            fit = spec.replace(formula=f"{formula} + {quote(arguments.treatment)}").fit(table)
        ef.report(fit, arguments.report, effects=effects)
        note(f"Wrote the report to {arguments.report}.")
    if arguments.json:
        scores = [row for each in found for row in records(each.table.reset_index(names="model"))]
        tidy, notes = records(effects.tidy(conf_int=True)), list(effects.notes)
        print_json({"rows_used": effects.nobs, "accuracy": scores, "tidy": tidy, "notes": notes})
        return
    summary = effects.summary(digits=arguments.digits)
    for source, metrics, verdict in found:
        print(f"\n{source}:\n{frame_block(metrics, arguments.digits or 4).text}\n{verdict}")
    print(summary)


def _given(arguments: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def _check(arguments: Namespace) -> None:
    check_order(arguments)
    check_outputs([arguments.output, arguments.report], [arguments.data])
    print_settings(arguments.digits, 0)
    if arguments.treatment is None:
        for name in _given(arguments, *_OF_TREATMENT):
            raise EnsembleFormulaError(f"--{name} is about a treatment. Add --treatment COLUMN.")
    elif arguments.variables is not None:
        raise EnsembleFormulaError("--treatment estimates one variable. Leave --variables out.")
    if arguments.output and arguments.output.suffix.lower() not in (".docx", *_WRITERS):
        raise EnsembleFormulaError(f"-o must end in .docx, {', '.join(_WRITERS)}.")


def _write_table(effects: CoefficientTable, path: Path) -> None:
    table = ef.regression_table({"Effect": effects}, conf_int=True)
    if (writer := _WRITERS.get(path.suffix.lower())) is None:
        table.to_word(path)
        return
    with replacing(path) as temporary:
        temporary.write_text(getattr(table, writer)() + "\n", encoding="utf-8")
