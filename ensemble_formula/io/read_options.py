"""The options for reading a table, and the shape in which every format hands over its cells."""

import codecs
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..checks import check_choice, check_flag
from ..core.declaring.records import checked_options, one_of, option, whole_number
from ..errors import EnsembleFormulaError, warn
from .value_labels import ValueLabels

# An Arrow array, chunked or not.
Cells: TypeAlias = Any

CLASSES = ("numeric", "character", "factor", "logical", "date")
# The kinds of compression that Arrow reads and writes, by extension.
ARROW_CODECS = {"gz": "gzip", "bz2": "bz2", "zst": "zstd"}
_CELLS_PER_BLOCK = 1_000_000


@dataclass(frozen=True, kw_only=True)
class Reading:
    """The options of `read_table`, with the name by which messages call the file."""

    label: str
    format: str | None = None
    sep: str | None = None
    dec: str | None = one_of(".", ",", default=None)
    encoding: str = "utf-8"
    skip: int | None = whole_number(None, least=0)
    header: bool | None = option(default=None, check=check_flag)
    nrows: int | None = whole_number(None, least=0)
    sheet: str | int | None = None
    na_strings: Sequence[str] = ("NA",)
    date_format: str | None = None
    col_classes: Mapping[str, str] = field(default_factory=dict)
    # Messages then spell an option as `--dec ,` rather than `dec=','`.
    command_line: bool = False

    def __post_init__(self) -> None:
        if self.sep is not None and not _is_separator(self.sep):
            raise EnsembleFormulaError(
                f"sep must be one ASCII character, such as ';' or a tab, not {self.sep!r}."
            )
        vars(self).update(checked_options(self))
        if not isinstance(self.col_classes, Mapping):
            raise EnsembleFormulaError("col_classes must be a dict, such as {'zip': 'factor'}.")
        for name, value in self.col_classes.items():
            check_choice(f"The class of column {name!r}", value, CLASSES)
        try:
            "".encode(self.encoding)
        except (LookupError, TypeError):
            raise EnsembleFormulaError(
                f"{self.encoding!r} is not an encoding. Usual ones are 'utf-8', 'cp1252' and "
                "'utf-16'."
            ) from None
        vars(self)["encoding"] = codecs.lookup(self.encoding).name.removesuffix("-sig")

    def option(self, name: str, value: object) -> str:
        """An option as the user would write it."""
        if not self.command_line:
            return f"{name}={value!r}"
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            return f"--{flag}" if value else f"--no-{flag}"
        if isinstance(value, dict):
            value = "=".join(*value.items())
        elif isinstance(value, list):
            value = value[-1]
        word = shlex.quote(str(value))
        return f"--{flag}={word}" if word.startswith("-") else f"--{flag} {word}"

    def as_missing(self, word: str) -> str:
        """The option that makes a gap of this word too."""
        return self.option("na_strings", [*self.na_strings, word])

    def error(self, message: str, row: int | None = None) -> EnsembleFormulaError:
        where = self.label if row is None else f"{self.label}, row {row}"
        return EnsembleFormulaError(f"{where}: {message}")

    def warn(self, message: str) -> None:
        warn(f"{self.label}: {message}")

    @contextmanager
    def as_a(self, kind: str, remedy: str = "Save it again") -> Iterator[None]:
        """Around a library's reader, which on a damaged file may raise anything at all."""
        try:
            yield
        except (EnsembleFormulaError, MemoryError):
            raise
        except Exception as error:
            cause = str(error).partition("\n")[0][:200].rstrip(". ") or type(error).__name__
            raise self.error(
                f"it cannot be read as {kind} ({cause}). {remedy} or, if it is of another "
                f"kind, say which, as in {self.option('format', 'csv')}."
            ) from error


@dataclass(frozen=True)
class DecimalMark:
    """A file's decimal mark. Unless it is `certain`, the other mark cannot mean thousands."""

    mark: str = "."
    certain: bool = False

    @property
    def other(self) -> str:
        return "," if self.mark == "." else "."


@dataclass(frozen=True)
class Block:
    """Some rows: their cells by column position, and their numbers in the file, from 1."""

    cells: Mapping[int, Cells]
    rows: NDArray[np.int64]

    def head(self, count: int) -> "Block":
        return Block({at: each[:count] for at, each in self.cells.items()}, self.rows[:count])


@dataclass(frozen=True)
class Source:
    """An opened file. `names` has "" for a column without a name.

    `blocks(positions, size)` yields at least one block with at least those columns: blocks of about
    `size` rows, or a single one for None. Unless the format is `typed`, every cell is text.
    `index` lists the columns that pandas had as its index. `labels` and `contrasts` go by position.
    """

    names: Sequence[str]
    blocks: Callable[[Sequence[int], int | None], Iterator[Block]]
    row_names: int | None = None
    typed: bool = False
    decimal: DecimalMark = field(default_factory=DecimalMark)
    index: Sequence[int] = ()
    labels: Mapping[int, ValueLabels] = field(default_factory=dict)
    contrasts: Mapping[int, object] = field(default_factory=dict)


def rows_per_block(width: int) -> int:
    return max(100, _CELLS_PER_BLOCK // max(width, 10))


def without(cells: Cells, gaps: set[str]) -> Cells:
    """Text, missing where it is one of `gaps`."""
    for gap in gaps:
        if pc.any(found := pc.equal(cells, pa.scalar(gap, cells.type))).as_py():
            cells = pc.if_else(found, None, cells)
    return cells


def excerpt(text: str) -> str:
    """A cell as a message quotes it."""
    return repr(text if len(text) <= 40 else text[:37] + "...")


def _is_separator(sep: object) -> bool:
    return isinstance(sep, str) and len(sep) == 1 and sep.isascii() and sep not in '"\r\n\0'
