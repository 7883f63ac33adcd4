"""Arrow columns as their writer had them, which only a field's metadata may tell."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc


def restored(column: Any, field: Any) -> Any:
    """A Polars Categorical as text, an Enum as a plain factor, and a time of day as a duration."""
    notes, kind = field.metadata or {}, column.type
    if pa.types.is_time(kind):
        return since_midnight(column)
    if pa.types.is_string_view(kind):
        return column.cast(pa.large_string())
    if not pa.types.is_dictionary(kind):
        return column
    for key, value in notes.items():
        # The dictionary of a Categorical is in order of appearance, which means nothing.
        if key.startswith(b"_PL_CATEGORICAL"):
            return _texts(column)
        if key.startswith(b"_PL_ENUM_VALUES"):
            return as_levels(_texts(column), pa.array(_enum_levels(value), pa.large_string()))
    return column


def since_midnight(times: Any) -> Any:
    ticks = times.cast(pa.int32() if times.type.bit_width == 32 else pa.int64())
    return ticks.cast(pa.int64()).cast(pa.duration(times.type.unit))


def as_levels(column: Any, levels: Any, *, ordered: bool = False) -> Any:
    """A factor with these levels. Any other value is missing."""
    codes = pc.index_in(column, levels)
    if isinstance(codes, pa.ChunkedArray):
        codes = codes.combine_chunks()
    return pa.DictionaryArray.from_arrays(codes, levels, ordered=ordered)


def _texts(column: Any) -> Any:
    chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    texts = [each.dictionary.cast(pa.large_string()).take(each.indices) for each in chunks]
    return pa.chunked_array(texts, pa.large_string())


def _enum_levels(packed: bytes) -> list[str]:
    """Polars writes each level after its length in bytes and a semicolon."""
    levels, start = [], 0
    while start < len(packed):
        mark = packed.index(b";", start)
        start = mark + 1 + int(packed[start:mark])
        levels.append(packed[mark + 1 : start].decode())
    return levels
