"""The files of SPSS, Stata and SAS, read by ReadStat."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat

from ..cells.words import is_text
from ..read_options import Block, Cells, Reading, Source, without
from ..value_labels import ValueLabels

_READERS: dict[str, tuple[str, Callable[..., Any]]] = {
    "sav": ("an SPSS file", pyreadstat.read_sav),
    "zsav": ("an SPSS file", pyreadstat.read_sav),
    "por": ("an SPSS portable file", pyreadstat.read_por),
    "dta": ("a Stata file", pyreadstat.read_dta),
    "sas7bdat": ("a SAS file", pyreadstat.read_sas7bdat),
    "xpt": ("a SAS transport file", pyreadstat.read_xport),
}


def open_source(path: Path, extension: str, reading: Reading) -> Source:
    kind, read = _READERS[extension]
    # These files name their encoding, so ours only overrides it.
    options = {} if reading.encoding == "utf-8" else {"encoding": reading.encoding}
    with reading.as_a(kind):
        _, about = read(path, metadataonly=True, **options)
    names = about.column_names
    read_rows = partial(read, path, row_limit=reading.nrows or 0, **options)

    def is_time(at: int, cells: Cells) -> bool:
        shown_as = str(about.original_variable_types.get(names[at]))
        return pa.types.is_time(cells.type) or shown_as.startswith("DTIME")

    def blocks(positions: Sequence[int], size: int | None) -> Iterator[Block]:
        with reading.as_a(kind):
            # ReadStat itself makes a gap of each value that the file declares missing.
            table, _ = read_rows(usecols=[names[at] for at in positions] or None)
            cells = {at: _as_cells(table[names[at]]) for at in positions}
            # A time may be a duration, which pyreadstat would cut to less than a day.
            if timed := [at for at in positions if is_time(at, cells[at])]:
                wanted = [names[at] for at in timed]
                table, _ = read_rows(usecols=wanted, disable_datetime_conversion=True)
                unit: Any = "ms" if extension == "dta" else "s"
                cells |= {at: _as_cells(pd.to_timedelta(table[names[at]], unit)) for at in timed}
        yield Block(cells, np.arange(1, len(table) + 1))

    labels = {
        at: ValueLabels(about.variable_value_labels[name])
        for at, name in enumerate(names)
        if name in about.variable_value_labels
    }
    return Source(names, blocks, typed=True, labels=labels)


def _as_cells(column: Any) -> Cells:
    cells = pa.array(column, from_pandas=True)
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    # These programs have no other way to write that text is missing.
    return without(cells, {""}) if is_text(cells.type) else cells
