"""What several commands do: open the data, guard the inputs, print a model."""

import io
import os
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import pandas as pd

from ..core.fit import Fit
from ..errors import EnsembleFormulaError
from ..formula import evaluate, quote
from ..formula.language.parser import parse_expression
from ..formula.language.syntax import data_names
from ..io.read_options import Reading
from ..io.read_table import TableFile, label_of, open_table
from ..io.write_table import as_json

_READING_OPTIONS = ("format", "sep", "dec", "encoding", "skip", "header", "nrows", "sheet")


def open_data(arguments: Namespace) -> AbstractContextManager[TableFile]:
    reading = Reading(
        label=label_of(arguments.data),
        na_strings=arguments.na_strings[1:] if arguments.no_na else arguments.na_strings,
        date_format=arguments.date_format,
        col_classes=dict(arguments.col_classes or ()),
        command_line=True,
        **{name: getattr(arguments, name) for name in _READING_OPTIONS},
    )
    return open_table(arguments.data, reading)


def columns_in(expressions: Iterable[object], data: TableFile) -> list[str]:
    """The columns that options such as --weights ask for, whether or not the file has them."""
    names: list[str] = []
    for each in expressions:
        if isinstance(each, str):
            names += [each] if each in data.names else data_names(parse_expression(each))
    return without_constants(names, data)


def without_constants(names: Iterable[str], data: TableFile) -> list[str]:
    """A name such as T or pi is a column only if the file has it."""
    present = set(data.names)
    return [name for name in names if name in present or not _is_constant(name)]


def _is_constant(name: str) -> bool:
    try:
        evaluate(quote(name), pd.DataFrame(index=[0]))
    except EnsembleFormulaError:
        return False
    return True


def check_outputs(outputs: Sequence[Path | None], inputs: Sequence[str | Path]) -> None:
    """Refuse, before any work is done, an output that would be lost or would destroy an input."""
    sources = {_identity(sys.stdin if each == "-" else each) for each in inputs} - {None}
    if _identity(sys.stdout) in sources:
        raise EnsembleFormulaError("Standard output is one of the input files. Choose another.")
    taken = set()
    for path in filter(None, outputs):
        target = Path(os.path.realpath(os.path.expanduser(path)))
        if _identity(path) in sources:
            raise EnsembleFormulaError(
                f"{path} is an input, and would be lost. Choose another name."
            )
        if target in taken:
            raise EnsembleFormulaError(f"Two outputs are both {path}. Give each its own name.")
        if target.is_dir() or not target.parent.is_dir() or str(path) == "-":
            raise EnsembleFormulaError(f"Cannot write {path}. Name a file in a folder that exists.")
        taken.add(target)


def _identity(file: str | Path | IO[Any] | None) -> tuple[int, int] | None:
    """What all names and links of one regular file share."""
    with suppress(OSError, ValueError, AttributeError):
        place = os.path.expanduser(file) if isinstance(file, str | Path) else file.fileno()  # type: ignore[union-attr]
        if os.path.isfile(place):
            status = os.stat(place)
            return status.st_dev, status.st_ino
    return None


def note(message: str) -> None:
    print(message, file=sys.stderr)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    return table.astype(object).where(table.notna(), None).to_dict("records")


@contextmanager
def binary_output() -> Iterator[IO[bytes]]:
    """Standard output, always buffered: under `python -u`, a write may stop part way."""
    if isinstance(sys.stdout.buffer, io.RawIOBase):
        with open(sys.stdout.fileno(), "wb", closefd=False) as buffered:
            yield buffered
    else:
        yield sys.stdout.buffer


def print_json(value: Any) -> None:
    with binary_output() as output:
        output.write(f"{as_json(value, indent=2)}\n".encode())


def print_model(fit: Fit, arguments: Namespace) -> None:
    if not arguments.json:
        print(fit.summary(digits=arguments.digits))
        return
    print_json(
        {
            "model": fit.spec.name,
            "call": fit.spec.call(),
            "rows_used": fit.nobs,
            "rows_dropped": fit.sample.n_dropped,
            "glance": records(fit.glance())[0],
            "tidy": records(fit.tidy()),
        }
    )
