"""CSV and its relatives. Arrow reads regular files; Python's csv module reads all the others."""

import csv
import io
import lzma
import re
import shutil
import zipfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ..read_options import ARROW_CODECS, Block, Reading, Source, excerpt
from .grid import Header, Record, decimal_mark, find_header, record_blocks, take_head, text_block

_SEPARATORS = ",;\t| "
_USUAL_ENCODINGS = {
    "utf-8": "most files",
    "cp1252": "Excel's CSV on Windows",
    "utf-16": "its Unicode text",
    "mac-roman": "its CSV on a Mac",
}
_SNIFFED_LINES, _SNIFFED_CHARACTERS = 40, 20_000
# Arrow parses a piece at a time, and pays for each column of each piece.
_BYTES_PER_PIECE, _BYTES_PER_COLUMN = 2**20, 2**10


@dataclass(frozen=True)
class _File:
    path: Path
    extension: str
    reading: Reading

    @contextmanager
    def utf8_stream(self) -> Iterator[Any]:
        """Bytes that Arrow reads by itself: threads that call into Python can hang its exit."""
        if self.reading.encoding == "utf-8" and self.extension not in ("xz", "zip"):
            with self._arrow_stream() as stream:
                yield stream
            return
        with TemporaryDirectory() as folder:
            copy = Path(folder, "table")
            with self.text() as text, copy.open("w", encoding="utf-8", newline="") as target:
                shutil.copyfileobj(text, target)
            with pa.OSFile(bytes(copy)) as stream:
                yield stream

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        reading = self.reading
        encoding = "utf-8-sig" if reading.encoding == "utf-8" else reading.encoding
        with ExitStack() as stack, reading.as_a("delimited text"):
            try:
                yield stack.enter_context(
                    io.TextIOWrapper(self._binary(stack), encoding, newline="")
                )
            except UnicodeError as error:
                others = (
                    f"{reading.option('encoding', name)} for {source}"
                    for name, source in _USUAL_ENCODINGS.items()
                    if name != reading.encoding
                )
                raise reading.error(
                    f"it is not {reading.encoding} text. Give its encoding, such as "
                    f"{', or '.join(others)}."
                ) from error

    def _arrow_stream(self) -> Any:
        return pa.input_stream(pa.OSFile(bytes(self.path)), ARROW_CODECS.get(self.extension))

    def _binary(self, stack: ExitStack) -> IO[bytes]:
        if self.extension == "xz":
            return lzma.open(self.path)
        if self.extension != "zip":
            return self._arrow_stream()
        archive = stack.enter_context(zipfile.ZipFile(self.path))
        members = [name for name in archive.namelist() if not re.search("^__MACOSX/|/$", name)]
        if len(members) != 1:
            raise self.reading.error(f"it holds {len(members)} files, not one. Unpack it first.")
        return archive.open(members[0])


@dataclass(frozen=True)
class _Dialect:
    sep: str
    # Spaces follow the separators, before quotes or to align the columns.
    padded: bool
    # R's write.table writes a quote inside text as \".
    escape: str | None


def open_source(path: Path, extension: str, reading: Reading) -> Source:
    file = _File(path, extension, reading)
    with file.text() as text:
        sample = _sample(islice(text, reading.skip, None))
    dialect = _dialect(sample, reading)
    with closing(_records(file, dialect)) as records:
        head = take_head(records)
    header = find_header(head, reading)
    body = [record for record in head if record[0] > header.above]
    if header.short and reading.header is None:
        _check_row_names(body, sample, dialect, reading)

    def blocks(positions: Sequence[int], size: int | None) -> Iterator[Block]:
        done = header.above
        if _suits_arrow(file, dialect, header, head):
            try:
                for table in _arrow_tables(file, dialect, header, size):
                    rows = np.arange(done + 1, done + 1 + len(table))
                    done += len(table)
                    yield text_block(table.columns, rows)
                return
            except (pa.ArrowException, OSError):
                pass  # The slower reader gets past a harmless fault, or says where a real one is.
        rest = (record for record in _records(file, dialect) if record[0] > done)
        yield from record_blocks(rest, header, size, reading)

    cells = (cell for _, each in body for cell in each)
    decimal = decimal_mark(cells, reading, usual="," if dialect.sep == ";" else ".")
    return Source(header.names, blocks, header.row_names, decimal=decimal)


def _sample(lines: Iterator[str]) -> list[str]:
    sample: list[str] = []
    length = 0
    for line in islice(filter(str.strip, lines), _SNIFFED_LINES):
        sample.append(line.rstrip("\r\n"))
        length += len(line)
        if length > _SNIFFED_CHARACTERS and len(sample) > 4:
            break
    return sample


def _dialect(sample: Sequence[str], reading: Reading) -> _Dialect:
    text = "\n".join(sample)
    if text.count("\0") > len(text) / 4:
        raise reading.error(
            f"it is not {reading.encoding} text. Give its encoding, such as "
            f"{reading.option('encoding', 'utf-16-le')}."
        )
    sep = reading.sep or _separator(sample)
    bare = re.sub(r'"[^"]*"', '"', text)
    padded = re.search(r"(?m)^ |  " if sep == " " else re.escape(sep) + ' +"', bare)
    # A backslash just before a closing quote, as in "C:\", escapes nothing.
    escaped = re.search(rf'\\"[^\n{re.escape(sep)}]', text)
    return _Dialect(sep, bool(padded), "\\" if escaped else None)


def _separator(sample: Sequence[str]) -> str:
    if sample and (declared := re.fullmatch('"?sep=(.)"?', sample[0])):
        return declared[1]
    bare = [re.sub(r'"[^"]*"', "", line) for line in sample]
    present = [sep for sep in _SEPARATORS if any(sep in line for line in bare)]
    if _is_one_column(sample, bare, present):
        return ";" if "," in present else ","
    if len(present) == 1:
        return present[0]
    from clevercsv import Detector

    text = "\n".join(sample).replace("\0", "")
    found = Detector().detect(text, delimiters=present)
    return (found and found.delimiter) or present[0]


def _is_one_column(sample: Sequence[str], bare: Sequence[str], present: Sequence[str]) -> bool:
    """Whether one name stands above values like `1,5` or `New York`, which are not two fields."""
    if not present or (len(bare) > 1 and list(present) == [" "] and " " not in "".join(bare[1:])):
        return True
    if any(sep in bare[0] for sep in present) or not set(present) <= set(", "):
        return False
    if all(re.fullmatch(r"[-+]?[\d.]*,?\d*([eE][-+]?\d+)?|NA", line) for line in sample[1:]):
        return True
    return list(present) == [" "] and not any(line.startswith('"') for line in sample[1:2])


def _check_row_names(
    body: Sequence[Record], sample: Sequence[str], dialect: _Dialect, reading: Reading
) -> None:
    """A surplus field in every row is R's row name, or else a number split at its comma."""
    labels = [cells[0] for _, cells in body]
    split = dialect.sep == "," and not sample[-1].startswith('"')
    if split or len(set(labels)) < len(labels):
        row, cells = body[0]
        raise reading.error(
            f"it has one field more than there are names ({excerpt(' | '.join(cells))}). If each "
            f"row starts with its row name, pass {reading.option('header', True)}. Otherwise name "
            "every column, and put quotes around values that hold the separator.",
            row,
        )


def _records(file: _File, dialect: _Dialect) -> Generator[Record, None, None]:
    row = file.reading.skip or 0
    with file.text() as text:
        exhausted: list[bool] = []
        reader = csv.reader(
            _noting_end(islice(text, row, None), exhausted),
            delimiter=dialect.sep,
            skipinitialspace=dialect.padded,
            escapechar=dialect.escape,
        )
        try:
            for cells in reader:
                # The reader looks past the last line only from inside a quote.
                if exhausted:
                    raise csv.Error
                row += 1
                if cells:
                    yield row, cells
        except csv.Error:
            raise file.reading.error(
                f"a quote opens here and is not closed within {csv.field_size_limit():,} "
                'characters. Close it; inside quoted text, a quote is written "".',
                row + 1,
            ) from None


def _noting_end(lines: Iterator[str], exhausted: list[bool]) -> Iterator[str]:
    yield from lines
    exhausted.append(True)


def _suits_arrow(file: _File, dialect: _Dialect, header: Header, head: Sequence[Record]) -> bool:
    # Arrow counts the lines to skip, not the rows.
    above = "".join(cell for row, cells in head if row <= header.above for cell in cells)
    return file.reading.nrows is None and not dialect.padded and not re.search("[\r\n]", above)


def _arrow_tables(
    file: _File, dialect: _Dialect, header: Header, size: int | None
) -> Iterator[pa.Table]:
    names = [str(position) for position in range(len(header.names))]
    options = {
        "read_options": pyarrow.csv.ReadOptions(
            skip_rows=header.above,
            column_names=names,
            block_size=max(_BYTES_PER_PIECE, _BYTES_PER_COLUMN * len(names)),
        ),
        "parse_options": pyarrow.csv.ParseOptions(
            delimiter=dialect.sep,
            escape_char=dialect.escape or False,
            newlines_in_values=True,
            ignore_empty_lines=False,
        ),
        "convert_options": pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    }
    with file.utf8_stream() as stream:
        if size is None:
            yield _checked(pyarrow.csv.read_csv(stream, **options))
            return
        reader = pyarrow.csv.open_csv(stream, **options)
        batches: list[pa.RecordBatch] = []
        for batch in reader:
            if sum(map(len, batches)) >= size:
                yield _checked(pa.Table.from_batches(batches))
                batches = []
            batches.append(batch)
        yield _checked(pa.Table.from_batches(batches, reader.schema))


def _checked(table: pa.Table) -> pa.Table:
    """Arrow lets a quote that is never closed swallow the rest of the file."""
    last = table.columns[-1][-1].as_py() if len(table) else None
    if last and re.search("[\r\n]", last):
        raise pa.ArrowInvalid("The last cell has a line break.")
    # A blank line is no row, but "" is one, and Arrow cannot tell which it saw.
    if table.num_columns == 1 and table.columns[0].null_count:
        raise pa.ArrowInvalid("The only column has empty cells.")
    return table
