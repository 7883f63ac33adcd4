"""`read_table`, and the same reading in blocks for files larger than memory."""

import os
import shutil
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..checks import check_choice, known_arguments
from ..core.fit import Fit
from ..errors import EnsembleFormulaError, did_you_mean
from ..formula import Column
from ..formula.values.vectors import listing
from ..runtime.parallel import run_tasks
from .cells.column_types import ColumnReader
from .cells.numbers import matches, plain_numbers
from .cells.text import tidy_text
from .known_columns import known_columns
from .read_options import Block, Cells, DecimalMark, Reading, Source, excerpt, rows_per_block

Readable: TypeAlias = str | os.PathLike[str] | IO[Any]

_FORMATS = {
    **dict.fromkeys(("csv", "tsv", "txt", "gz", "bz2", "xz", "zst", "zip"), "delimited"),
    **dict.fromkeys(("xlsx", "xlsm", "xlsb", "xls", "ods"), "workbook"),
    **dict.fromkeys(("parquet", "pq", "feather", "arrow"), "columnar"),
    **dict.fromkeys(("rds", "rdata", "rda"), "r_data"),
    **dict.fromkeys(("sav", "zsav", "por", "dta", "sas7bdat", "xpt"), "statistical"),
}
_OTHER_PROGRAMS = ("json", "jsonl", "pkl", "pickle", "fst", "qs")
_ROWS_WORTH_THREADS = 50_000


@known_arguments
def read_table(
    path: Readable,
    *,
    columns: Sequence[str] | None = None,
    like: Fit | None = None,
    col_classes: Mapping[str, str] | None = None,
    na_strings: str | Sequence[str] = "NA",
    sep: str | None = None,
    dec: str | None = None,
    date_format: str | None = None,
    encoding: str = "utf-8",
    skip: int | None = None,
    header: bool | None = None,
    nrows: int | None = None,
    sheet: str | int | None = None,
    format: str | None = None,
) -> pd.DataFrame:
    """Read CSV or TSV (also compressed), Excel, Parquet, Feather, or R, SPSS, Stata or SAS data.

    The separator, the decimal mark, titles above the names and R's row names are recognised.
    What could be read in two ways, such as a word among numbers, is an error that names the cell
    and the option that settles it.

    Parameters
    ----------
    path : str, path or open file
        The table's file, or "-" for standard input.
    columns : sequence of str, optional
        Read only these columns.
    like : Fit, optional
        A fitted model, whose columns are read as it knows them.
    col_classes : mapping of str to str, optional
        For a column's name, "numeric", "character", "factor", "logical" or "date".
    na_strings : str or sequence of str, default "NA"
        Text that means missing, as an empty cell does.
    sep : str, optional
        The character between fields.
    dec : {".", ","}, optional
        The decimal mark.
    date_format : str, optional
        As in `strptime`, or "excel" for Excel's count of days.
    encoding : str, default "utf-8"
        Of the file's text, such as "cp1252".
    skip : int, optional
        The number of lines above the column names.
    header : bool, optional
        Whether there are column names. Without them, the columns are V1, V2 and so on.
    nrows : int, optional
        Read only so many rows.
    sheet : str or int, optional
        A worksheet, by its name or its number from 1, or a data frame in an .RData file.
    format : str, optional
        Stands in for the file's extension, such as "csv.gz".

    Returns
    -------
    DataFrame
        Indexed by the file's row names if it has any, and otherwise from 0.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("plants.csv").write_text('"";"height";"soil"\\n"1";1,5;"clay"\\n"2";NA;"sand"\\n')
    >>> ef.read_table("plants.csv")
       height  soil
    0     1.5  clay
    1     NaN  sand
    """
    reading = Reading(
        label=label_of(path),
        format=format,
        sep=sep,
        dec=dec,
        encoding=encoding,
        skip=skip,
        header=header,
        nrows=nrows,
        sheet=sheet,
        na_strings=_strings("na_strings", na_strings),
        date_format=date_format,
        col_classes={} if col_classes is None else col_classes,
    )
    known = {} if like is None else known_columns(like, response=True)
    with open_table(path, reading) as table:
        return table.read(None if columns is None else _strings("columns", columns), known)


def label_of(path: Readable) -> str:
    """What messages call a file."""
    if isinstance(path, str | os.PathLike):
        return "standard input" if path == "-" else os.fspath(path)
    if not hasattr(path, "read"):
        raise EnsembleFormulaError(f"A table is read from a path, not a {type(path).__name__}.")
    return name if isinstance(name := getattr(path, "name", None), str) else "the file"


@contextmanager
def open_table(path: Readable, reading: Reading) -> Iterator["TableFile"]:
    extension = Path(reading.label).suffix.lower().removeprefix(".")
    if reading.format is not None:
        extension = check_choice("format", str(reading.format).lower().split(".")[-1], _FORMATS)
    if extension in _OTHER_PROGRAMS:
        raise reading.error(f".{extension} files cannot be read. Save it as CSV, Parquet or .rds.")
    kind = _FORMATS.get(extension, "delimited")
    _refuse_idle_options(kind, reading)
    with ExitStack() as stack:
        try:
            file = _regular_file(path, reading, stack)
        except OSError as error:
            raise reading.error(f"{error.strerror}.{_nearby(path)}") from error
        module = import_module(f"{__package__}.formats.{kind}")
        source = module.open_source(file, extension, reading)
        yield TableFile(replace(source, names=_distinct_names(source.names, reading)), reading)


def _distinct_names(given: Sequence[str], reading: Reading) -> list[str]:
    """A second `x` becomes `x.1`, as in R."""
    names = [tidy_text(name) for name in given]
    taken = set(names)
    repeats: dict[str, int] = {}
    renamed = []
    for at, name in enumerate(names):
        if name and name in repeats:
            while names[at] in taken:
                repeats[name] += 1
                names[at] = f"{name}.{repeats[name]}"
            taken.add(names[at])
            renamed.append(names[at])
        repeats.setdefault(name, 0)
    if renamed:
        reading.warn(f"several columns have one name, so the later ones are {listing(renamed)}.")
    return names


@dataclass(frozen=True)
class Part:
    """Some rows of a file: the columns that were typed, and those wanted as the file has them."""

    table: pd.DataFrame
    verbatim: dict[str, Cells]


@dataclass(frozen=True)
class TableFile:
    """An opened table. Only the columns that are asked for can cause an error."""

    source: Source
    reading: Reading

    @property
    def names(self) -> list[str]:
        return [name for name in self.source.names if name]

    @property
    def variables(self) -> list[str]:
        """The names without those of pandas' index, which is read only if it is asked for."""
        index = {self.source.names[at] for at in self.source.index}
        return [name for name in self.names if name not in index]

    def check_has(self, names: Sequence[str]) -> None:
        self._positions(names)

    def read(
        self,
        names: Sequence[str] | None = None,
        known: Mapping[str, Column] | None = None,
        *,
        needed: Collection[str] = (),
    ) -> pd.DataFrame:
        """The whole table, or those of its columns. Rows are numbered from 0 unless named.

        A column that is `known` or `needed` is spelled as it is there, even if it is an index.
        """
        source, known = self.source, known or {}
        wanted = names
        if wanted is None:
            spelled = {tidy_text(name): name for name in (*known, *needed)}
            usual = {*self.variables, *spelled}
            wanted = [spelled.get(name, name) for name in self.names if name in usual]
        positions = self._positions(wanted)
        readers = self._readers(positions, known)
        unnamed = [at for at, name in enumerate(source.names) if not name]
        [block] = self._blocks([*positions.values(), *unnamed, *source.index], None)
        if not source.typed:
            self._refuse_totals(block)
            if names is None:
                self._refuse_unnamed(block, [at for at in unnamed if at != source.row_names])
        table = self._typed(block, readers, self._row_labels(block, positions.values()))
        coded = {name: at for name, at in positions.items() if at in source.contrasts}
        if coded:
            table.attrs["contrasts"] = {name: source.contrasts[at] for name, at in coded.items()}
        shares = [each.name for each in readers.values() if "%" in each.numbers.units]
        if shares:
            # With its range, so that a column which is rescaled later no longer counts.
            ranges = {name: [float(table[name].min()), float(table[name].max())] for name in shares}
            table.attrs["percent"] = ranges
        return table

    def parts(self, known: Mapping[str, Column], verbatim: Sequence[str] = ()) -> Iterator[Part]:
        """The `known` columns, a block at a time. In `verbatim`, "" stands for the row names."""
        readers = self._readers(self._positions(list(known)), known)
        kept = self._positions([name for name in verbatim if name])
        if "" in verbatim:
            if self.source.row_names is None:
                raise self.reading.error("it has no row names.")
            kept = {"": self.source.row_names} | kept
        # Rows are counted even for a model that reads no column.
        positions = list(dict.fromkeys([*readers, *kept.values()])) or [0]
        for block in self._blocks(positions, rows_per_block(len(self.source.names))):
            table = self._typed(block, readers, pd.Index(block.rows))
            yield Part(table, {name: block.cells[at] for name, at in kept.items()})

    def _blocks(self, positions: Sequence[int], size: int | None) -> Iterator[Block]:
        left = self.reading.nrows
        for block in self.source.blocks(positions, size):
            yield block if left is None else block.head(left)
            if left is not None and (left := left - len(block.rows)) <= 0:
                return

    def _positions(self, names: Sequence[str]) -> dict[str, int]:
        found = {name: at for at, name in enumerate(self.source.names)}
        found.pop("", None)
        found |= self._in_other_case(names, found)
        positions = {}
        for name in names:
            # A model fitted in Python may know a name with the spaces that reading trims.
            position = found.get(name, found.get(tidy_text(name)))
            if position is None:
                hint = did_you_mean(name, self.names) or f" It has {listing(self.names)}."
                raise self.reading.error(f"there is no column {name!r}.{hint}")
            positions[name] = position
        return positions

    def _in_other_case(self, names: Sequence[str], found: Mapping[str, int]) -> dict[str, int]:
        """Databases export every name in capitals. One name alone could be another variable."""
        if len(names) < 2 or any(name in found for name in names):
            return {}
        folded = {name.casefold(): at for name, at in found.items()}
        wanted = {name.casefold() for name in names}
        if len(folded) < len(found) or len(wanted) < len(set(names)) or not wanted <= set(folded):
            return {}
        example = self.source.names[folded[names[0].casefold()]]
        self.reading.warn(f"names are matched whatever their case: {example!r} is {names[0]!r}.")
        return {name: folded[name.casefold()] for name in names}

    def _readers(
        self, positions: Mapping[str, int], known: Mapping[str, Column]
    ) -> dict[int, ColumnReader]:
        self.check_has(list(self.reading.col_classes))
        classes = {tidy_text(name): kind for name, kind in self.reading.col_classes.items()}
        reading = replace(self.reading, col_classes=classes)
        decimal, labels = self.source.decimal, self.source.labels
        if self.reading.dec is not None:
            decimal = DecimalMark(self.reading.dec, certain=True)
        return {
            at: ColumnReader(name, reading, decimal, known.get(name), labels.get(at))
            for name, at in positions.items()
        }

    def _typed(
        self, block: Block, readers: Mapping[int, ColumnReader], index: pd.Index
    ) -> pd.DataFrame:
        def read(at: int) -> Any:
            return readers[at].read(block.cells[at], block.rows, typed=self.source.typed)

        threads = None if len(block.rows) >= _ROWS_WORTH_THREADS else 1
        arrays = list(run_tasks(read, list(readers), threads=threads))
        names = [reader.name for reader in readers.values()]
        return pd.DataFrame(dict(zip(names, arrays, strict=True)), index=index, copy=False)

    def _row_labels(self, block: Block, read: Collection[int]) -> pd.Index:
        count, index = len(block.rows), self.source.index
        if self.source.row_names is None or any(at in read for at in index):
            return pd.RangeIndex(count)
        names = [self.source.names[at] or None for at in index]
        if len(index) > 1 or any(names):
            levels = [block.cells[at].to_pandas().array for at in index]
            both = pd.MultiIndex.from_arrays(levels, names=names)
            return both if len(index) > 1 else both.get_level_values(0)
        cells = block.cells[self.source.row_names]
        numbers = None if self.source.typed else plain_numbers(cells, DecimalMark())
        if numbers is not None and pa.types.is_integer(numbers.type):
            cells = numbers
        labels = pd.Index(cells.to_pandas().array)
        # R and pandas write row numbers for a table that has no row names.
        counted = any(labels.equals(pd.RangeIndex(first, first + count)) for first in (0, 1))
        return pd.RangeIndex(count) if counted else labels

    def _refuse_unnamed(self, block: Block, positions: Collection[int]) -> None:
        for at in positions:
            first = pc.index(pc.utf8_is_space(block.cells[at]), False).as_py()
            if first >= 0:
                raise self.reading.error(
                    f"column {at + 1} has {excerpt(block.cells[at][first].as_py())}, but no name. "
                    "Name it or, if lines stand above the names, say how many, as in "
                    f"{self.reading.option('skip', 1)}.",
                    block.rows[first],
                )

    def _refuse_totals(self, block: Block) -> None:
        """A spreadsheet's last row may be the sum of the others, and would pass for an outlier."""
        count = len(block.rows)
        if count < 3 or self.reading.nrows is not None:
            return
        for cells in block.cells.values():
            if (label := cells[-1].as_py()) is None:
                continue
            is_total = matches(cells[-1:], r"(?i:\s*(grand )?(totals?|sum):?\s*)")[0].as_py()
            if is_total and pc.index(cells, label).as_py() == count - 1:
                raise self.reading.error(
                    f"the last row is labelled {label!r}. To leave it out, pass "
                    f"{self.reading.option('nrows', count - 1)}; to keep it, "
                    f"{self.reading.option('nrows', count)}.",
                    block.rows[-1],
                )
            return


def _regular_file(path: Readable, reading: Reading, stack: ExitStack) -> Path:
    """A file that can be read more than once: a copy, if the input is a pipe or an open file."""
    stream: IO[Any]
    if path == "-":
        stream = sys.stdin.buffer
    elif isinstance(path, str | os.PathLike):
        file = Path(path).expanduser()
        stream = stack.enter_context(file.open("rb"))
        if file.is_file():
            return file
    else:
        stream = path
    copy = Path(stack.enter_context(TemporaryDirectory())) / "table"
    as_text = {"encoding": reading.encoding, "newline": ""}
    how: dict[str, Any] = {"mode": "w", **as_text} if stream.read(0) == "" else {"mode": "wb"}
    with copy.open(**how) as target:
        shutil.copyfileobj(stream, target)
    return copy


def _nearby(path: Readable) -> str:
    if not isinstance(path, str | os.PathLike) or os.path.exists(path):
        return ""
    if "://" in os.fspath(path):
        return " Addresses are not fetched: download the file first."
    file = Path(path)
    return did_you_mean(file.name, (each.name for each in file.parent.glob("*")))


def _refuse_idle_options(kind: str, reading: Reading) -> None:
    idle = {
        "delimited": ("sheet",),
        "workbook": ("sep", "encoding"),
        "columnar": ("sheet", "sep", "encoding", "skip", "header"),
        "r_data": ("sep", "skip", "header"),
        "statistical": ("sheet", "sep", "skip", "header"),
    }
    defaults = Reading(label="")
    for name in idle[kind]:
        if (value := getattr(reading, name)) != getattr(defaults, name):
            raise reading.error(f"{reading.option(name, value)} does not apply to such a file.")


def _strings(name: str, given: str | Sequence[str]) -> list[str]:
    values = list(given) if pd.api.types.is_list_like(given) else [given]
    if not all(isinstance(each, str) for each in values):
        raise EnsembleFormulaError(f"{name} must be text or a list of texts, not {given!r}.")
    return values  # type: ignore[return-value]
