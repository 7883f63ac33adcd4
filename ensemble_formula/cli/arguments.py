"""What the command accepts. Nothing heavy may be imported here."""

import argparse
import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from .. import __version__

PROGRAM = "ensemble-formula"
# Each model's name here, and its Spec.
MODELS = {
    "ensemble": "Ensemble",
    "lm": "Lm",
    "glm": "Glm",
    "ranger": "Ranger",
    "lightgbm": "LightGBM",
    "bagging": "Bagging",
    "adaboost": "AdaBoost",
    "tree": "Tree",
}

_CONSTANTS = {"true": True, "false": False, "null": None}
_DATA = "a CSV, TSV, Excel, Parquet, Feather, R, SPSS, Stata or SAS file, or - for standard input"
_FORMULA = 'an R formula, in quotes, such as "y ~ ."'
_MODEL = "a model saved by `fit -o`"
_EXAMPLES = f"""examples:
  {PROGRAM} fit homes.csv "price ~ ." --seed 1 -o homes.model --report homes.html
  {PROGRAM} predict homes.model new.csv --keep id -o prices.csv
  {PROGRAM} effects study.csv "gain ~ ." --treatment quit -o effect.docx

`{PROGRAM} COMMAND --help` lists a command's options."""


class _ArgumentParser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # An abbreviation would change its meaning whenever an option is added.
        super().__init__(allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{PROGRAM}: error: {message}\nSee `{self.prog} --help`.\n")


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _ArgumentParser(
        prog=PROGRAM,
        description="R's lm, ranger and lightgbm, and their ensembles, from a file and a formula.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    version = f"{PROGRAM} {__version__}"
    parser.add_argument(
        "--version", action="version", version=version, help="show the version and exit"
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, purpose, add_arguments in (
        ("fit", "fit a model to a table, and print its summary", _add_fit),
        ("effects", "estimate what each variable, or one treatment, does", _add_effects),
        ("predict", "predict from a saved model, one row for each input row", _add_predict),
        ("summary", "print a saved model's summary", _add_summary),
        ("compare", "rank saved models by their errors on a table", _add_compare),
        ("demo", "run the flights analysis, and check it against R's figures", _add_demo),
    ):
        description = f"{purpose[0].upper()}{purpose[1:]}."
        add_arguments(commands.add_parser(name, help=purpose, description=description))
    words = sys.argv[1:] if argv is None else argv
    if not words:
        parser.exit(2, parser.format_help())
    arguments, unknown = parser.parse_known_args(words)
    if unknown:
        hint = "Put a formula, or a name with spaces, in quotes."
        if any(word.startswith("--") for word in unknown):
            hint = "A model's own options go in --set NAME=VALUE." * hasattr(arguments, "set")
        message = f"{arguments.command} does not take {' '.join(unknown)}. {hint}"
        commands.choices[arguments.command].error(message.rstrip())
    return arguments


def _add_fit(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help=_DATA)
    add("formula", metavar="FORMULA", help=_FORMULA)
    add("-o", "--output", metavar="MODEL", type=Path, help="save the model")
    add("--keep-data", action="store_true", help="save the training rows with the model")
    add("--report", metavar="HTML", type=Path, help="write a report")
    add("--scheduler", metavar="ADDRESS", help="fit on a Dask cluster, at tcp://HOST:PORT")
    _add_printing(parser)
    add = parser.add_argument_group("the model").add_argument
    kinds = f"{', '.join(MODELS)} (default: the cross-validated ensemble)"
    add("--model", choices=MODELS, default="ensemble", metavar="KIND", help=kinds)
    add("--seed", metavar="N", type=int, help="as R's set.seed(N) before the fit")
    add("--family", metavar="NAME", help="for glm and the ensemble, such as binomial")
    add("--weights", metavar="COLUMN", help="row weights: a column or an expression")
    add("--subset", metavar="TEST", help='the rows to use, such as "age > 50"')
    _add_settings(add, "any other argument of the model, such as num_trees=200")
    add = parser.add_argument_group("the ensemble").add_argument
    _add_effort(add)
    add("--members", metavar="KINDS", type=_names, help="such as lm,ranger,lightgbm")
    add("--method", metavar="NAME", help="how the members are combined")
    add("--folds", metavar="N", type=_value, help="the number of folds, or a column that has them")
    add("--groups", metavar="COLUMN", help="rows of one group stay in one fold")
    add("--time", metavar="COLUMN", help="no fold is predicted from later rows")
    _add_reading(parser)


def _add_effects(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help=_DATA)
    add("formula", metavar="FORMULA", help=_FORMULA)
    formats = "write the table: .docx, .tex, .md, .html or .txt"
    add("-o", "--output", metavar="FILE", type=Path, help=formats)
    add("--report", metavar="HTML", type=Path, help="write a report, with each variable's curve")
    add("--variables", metavar="NAMES", type=_names, help="only these, such as age,dose")
    add("--weights", metavar="COLUMN", help="row weights: a column or an expression")
    add("--groups", metavar="COLUMN", help="clusters of rows that are not independent")
    add("--seed", metavar="N", type=int, help="fixes the folds and the ensemble")
    _add_effort(add)
    _add_printing(parser)
    add = parser.add_argument_group("a treatment").add_argument
    add("--treatment", metavar="COLUMN", help="estimate its effect, adjusted for the variables")
    add("--estimand", metavar="NAME", help="ate, for all rows (the default), or att, the treated")
    add("--method", metavar="NAME", help="tmle (the default) or aipw")
    add("--by", metavar="COLUMN", help="also estimate it in each of these subgroups")
    _add_reading(parser)


def _add_effort(add: Any) -> None:
    efforts = ("quick", "normal", "thorough")
    add("--effort", choices=efforts, help="how long the ensemble works (default: normal)")


def _add_predict(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", type=Path, help=_MODEL)
    add("data", metavar="DATA", help=_DATA)
    where = parser.add_mutually_exclusive_group().add_argument
    where("-o", "--output", metavar="FILE", type=Path, help="write .csv, .tsv, .json or .parquet")
    where("--json", action="store_true", help="print JSON rather than CSV")
    add("--interval", choices=("confidence", "prediction"), help="add the columns lwr and upr")
    add("--level", metavar="P", type=float, help="the interval's coverage (default: 0.95)")
    add("--prob", action="store_true", help="add each class's probability")
    add("--type", help="as in R's predict (default: class for classes, otherwise response)")
    keep = "copy these columns of DATA, such as id,date"
    add("--keep", metavar="COLUMNS", action="append", default=[], help=keep)
    add("--row-names", action="store_true", help="copy the row names that R or pandas wrote")
    _add_settings(add, "any other argument of the model's predict, such as se_fit=TRUE")
    _add_new_rows(parser, "error for lm and glm, otherwise average")
    _add_reading(parser)


def _add_summary(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", type=Path, help=_MODEL)
    _add_printing(parser)


def _add_compare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", metavar="MODEL", nargs="+", type=Path, help=_MODEL)
    parser.add_argument("data", metavar="DATA", help=_DATA)
    parser.add_argument("--weights", metavar="COLUMN", help="row weights for the errors")
    parser.add_argument("--groups", metavar="COLUMN", help="clusters, for the standard errors")
    _add_new_rows(parser, "average")
    _add_printing(parser)
    _add_reading(parser)


def _add_demo(parser: argparse.ArgumentParser) -> None:
    where = "where the plots go (default: the current folder)"
    parser.add_argument("--plots", metavar="FOLDER", type=Path, default=Path(), help=where)


def _add_new_rows(parser: argparse.ArgumentParser, usual: str) -> None:
    add = parser.add_argument
    levels = f"what a level that the model never saw gets (default: {usual})"
    add("--new-levels", choices=("average", "na", "error"), help=levels)
    gaps = "impute fills in a missing predictor; pass leaves the row out without a warning"
    add("--na-action", choices=("impute", "pass"), help=gaps)


def as_flags(message: str) -> str:
    """A message of the library, with its options spelled as here."""

    def flag(found: re.Match[str]) -> str:
        return f"--{found[1].replace('_', '-')} {found[2]}"

    return re.sub(r"""\b(new_levels|na_action)=["'](\w+)["']""", flag, message)


def _add_printing(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("--digits", metavar="N", type=int, help="significant digits to print")
    add("--json", action="store_true", help="print JSON, with every digit")


def _add_settings(add: Any, purpose: str) -> None:
    text = f"{purpose}; may be repeated"
    add("--set", metavar="NAME=VALUE", type=_setting, action="append", default=[], help=text)


def _add_reading(parser: argparse.ArgumentParser) -> None:
    about = "Rarely needed: where a file can be read in two ways, a message names the option."
    add = parser.add_argument_group("reading DATA", about).add_argument
    add("--sep", metavar="CHAR", type=_separator, help="the separator; `tab` for a tab")
    add("--dec", metavar="CHAR", help="the decimal mark: . or ,")
    add("--encoding", metavar="NAME", default="utf-8", help="such as cp1252 (default: utf-8)")
    add("--skip", metavar="N", type=int, help="the number of lines above the column names")
    add("--header", action=argparse.BooleanOptionalAction, help="whether there are column names")
    add("--nrows", metavar="N", type=int, help="read only the first N rows")
    add("--sheet", metavar="NAME", help="a worksheet, or a data frame in an .RData file")
    gaps = "text that means missing, besides NA; may be repeated"
    add("--na-strings", metavar="TEXT", action="append", default=["NA"], help=gaps)
    add("--no-na", action="store_true", help="read NA as text, as for Namibia")
    add("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y")
    kinds = "numeric, character, factor, logical or date; may be repeated"
    add("--col-classes", metavar="COLUMN=CLASS", type=_class, action="append", help=kinds)
    add("--format", metavar="EXTENSION", help="in place of the file's own, such as csv.gz")


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _separator(text: str) -> str:
    return "\t" if text in ("tab", "\\t") else text


def _class(text: str) -> tuple[str, str]:
    column, _, kind = text.rpartition("=")
    if not column:
        raise argparse.ArgumentTypeError(f"write COLUMN=CLASS, such as zip=factor, not {text!r}")
    return column, kind


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"write NAME=VALUE, such as num_trees=200, not {text!r}")
    return name.strip().replace(".", "_").replace("-", "_"), _value(value.strip())


def _value(text: str) -> Any:
    """A number, one of R's constants, a JSON list or dict, or else the text itself."""
    if text in ("T", "F"):
        return text == "T"
    if text.lower() in _CONSTANTS:
        return _CONSTANTS[text.lower()]
    for read in (int, float, json.loads):
        try:
            return read(text)
        except (ValueError, RecursionError):
            continue
    return text
