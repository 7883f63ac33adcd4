"""`ensemble-formula predict`: a block of rows at a time, so that any size of file fits."""

import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from ..core.fit import Fit
from ..errors import EnsembleFormulaError
from ..formula import Column
from ..io.known_columns import known_columns
from ..io.read_table import Part
from ..io.write_table import output_format, write_file, write_stream
from ..persistence.saving import load
from .shared import binary_output, check_outputs, columns_in, counted, note, open_data

_PREDICTION = "prediction"


def run(arguments: Namespace) -> None:
    output = None if str(arguments.output) == "-" else arguments.output
    check_outputs([output], [arguments.model, arguments.data])
    if output is not None:
        output_format(output)
    fit = load(arguments.model)
    options = _options(fit, arguments)
    # Entered once, so that a file has one warning of each kind, however many blocks it has.
    whole_file = fit.predicting(
        options.pop("new_levels", arguments.new_levels),
        options.pop("na_action", arguments.na_action),
    )
    rows = 0

    def blocks(parts: Iterator[Part]) -> Iterator[pa.Table]:
        nonlocal rows
        for part in parts:
            predicted = _predict(fit, part.table, options, with_prob=arguments.prob)
            rows += len(predicted)
            yield _beside_kept(predicted, part)
            if output is not None and sys.stderr.isatty():
                print(counted(rows, "row"), end="\r", file=sys.stderr, flush=True)

    with open_data(arguments) as data, whole_file:
        weighing = columns_in([options.get("weights")], data)
        known = dict.fromkeys(weighing, Column("number")) | known_columns(fit)
        kept = [""] * arguments.row_names + _kept_names(arguments.keep, data.names)
        results = blocks(data.parts(known, kept))
        if output is None:
            with binary_output() as stream:
                write_stream(results, stream, "json" if arguments.json else "csv")
        else:
            write_file(results, output)
            note(f"Wrote {counted(rows, 'row')} to {output}.")


def _options(fit: Fit, arguments: Namespace) -> dict[str, Any]:
    if arguments.prob and "prob" not in fit.kind.prediction_types:
        raise EnsembleFormulaError(f"--prob is for classes, but {fit.response.label} is a number.")
    if arguments.level is not None and arguments.interval is None:
        raise EnsembleFormulaError("--level is an interval's coverage. Add --interval.")
    if "newdata" in dict(arguments.set):
        raise EnsembleFormulaError("newdata is the DATA file, and cannot be given with --set.")
    # R's glm predicts log odds unless told otherwise, which nobody expects to find in a file.
    usual = "response" if arguments.interval else fit.kind.prediction_types[0]
    flags = {
        "type": arguments.type or usual,
        "interval": arguments.interval,
        "level": arguments.level,
    }
    return {name: value for name, value in flags.items() if value is not None} | dict(arguments.set)


def _kept_names(given: Sequence[str], names: Sequence[str]) -> list[str]:
    """Names are separated by commas, unless the whole is one name."""
    lists = ([each] if each in names else map(str.strip, each.split(",")) for each in given)
    return [name for each in lists for name in each if name]


def _predict(
    fit: Fit, table: pd.DataFrame, options: dict[str, Any], *, with_prob: bool
) -> pd.DataFrame:
    predicted = fit.predict(table, **options)
    if isinstance(predicted, pd.Series):
        predicted = predicted.to_frame(_PREDICTION)
    elif options["type"] == "prob":
        return predicted.add_prefix("prob_")
    elif predicted.columns[0] == "fit":
        predicted = predicted.rename(columns={"fit": _PREDICTION})
    if not with_prob:
        return predicted
    own = {name: value for name, value in options.items() if name not in ("interval", "level")}
    own["type"] = "prob"
    shares = fit.predict(table, **own)
    return pd.concat([predicted, shares.add_prefix("prob_")], axis="columns")


def _beside_kept(predicted: pd.DataFrame, part: Part) -> pa.Table:
    names = [*(name or "row" for name in part.verbatim), *map(str, predicted.columns)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise EnsembleFormulaError(
            f"Two columns of the result would be named {twice[0]!r}. Leave it out of --keep."
        )
    added = (pa.array(column, from_pandas=True) for _, column in predicted.items())
    return pa.table([*part.verbatim.values(), *added], names=names)
