"""Text without the differences that nobody can see."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..read_options import Cells

_SPACES = re.compile("[\u00a0\u1680\u2000-\u200a\u202f\u205f\u3000]")
# Joiners change how Persian, Indic scripts and emoji look, but do nothing beside Latin letters.
_INVISIBLE = re.compile(
    "[\u00ad\u180e\u200b\u200e\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufeff]"
    "|(?<![\u0600-\U0010ffff])[\u200c\u200d]+|[\u200c\u200d]+$"
)
# All that `tidy_text` may change, and a little more: the rest need not go through Python.
_SUSPECT = (
    r"^[ \pC]|[ \pC]$|[^\PZ ]|[\p{Cf}\pM\x{370}-\x{387}\x{1100}-\x{11FF}\x{1F70}-\x{2001}"
    r"\x{2126}-\x{212B}\x{2329}\x{232A}\x{F900}-\x{FB4F}\x{2F800}-\x{2FA1F}"
    r"\x{958}-\x{B5D}\x{F43}-\x{F69}\x{2ADC}\x{1D15E}-\x{1D1C0}]"
)


def tidy_text(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFC", _SPACES.sub(" ", _INVISIBLE.sub("", text)))
    return text.rstrip("\0").strip()


def tidy_words(words: Cells) -> Cells:
    if pc.all(pc.string_is_ascii(words), min_count=0).as_py():
        return pc.utf8_trim_whitespace(pc.ascii_rtrim(words, "\0"))
    suspect = pc.match_substring_regex(words, _SUSPECT)
    tidied = pa.array(map(tidy_text, words.filter(suspect).to_pylist()), words.type)
    return pc.replace_with_mask(words, suspect, tidied)


def spelled_as(words: Cells, levels: Sequence[str], *, tidy_others: bool) -> Cells:
    """Distinct words, each as the level that it looks like."""
    exact = set(levels)
    alike = {tidy_text(level): level for level in reversed(levels)}

    def spelling(word: str) -> str:
        if word in exact:
            return word
        tidied = tidy_text(word)
        return tidied if tidied in exact else alike.get(tidied, tidied if tidy_others else word)

    return pa.array(map(spelling, words.to_pylist()), words.type)


def merge_lookalikes(cells: Cells, levels: Sequence[str]) -> Cells:
    """Text or a factor from a typed file: only what looks like another value is changed."""
    is_factor = pa.types.is_dictionary(cells.type)
    if not (is_factor or levels or _may_hide_something(cells)):
        return cells
    coded = cells if is_factor else cells.cast(pa.large_string()).dictionary_encode()
    if isinstance(coded, pa.ChunkedArray):
        coded = coded.unify_dictionaries().combine_chunks()
    words = coded.dictionary.cast(pa.large_string())
    if words.null_count:
        return cells
    merged = spelled_as(words, levels, tidy_others=False) if levels else _one_spelling(words)
    if merged.equals(words):
        return cells
    if not is_factor:
        return merged.take(coded.indices)
    distinct = merged.dictionary_encode()
    return pa.DictionaryArray.from_arrays(
        distinct.indices.take(coded.indices), distinct.dictionary, ordered=cells.type.ordered
    )


def _may_hide_something(cells: Cells) -> bool:
    """A glance at the bytes, which clears most columns far faster than reading their words."""
    for chunk in filter(len, getattr(cells, "chunks", [cells])):
        data = np.frombuffer(chunk.buffers()[2] or b"", np.int8)
        # As signed bytes, all that is not ASCII lies below the space, as do control characters.
        least = data.min(initial=ord("!"))
        if least < ord(" ") and pc.any(pc.match_substring_regex(chunk.unique(), _SUSPECT)).as_py():
            return True
        if least == ord(" "):
            width: Any = np.int64 if pa.types.is_large_string(chunk.type) else np.int32
            offsets = np.frombuffer(chunk.buffers()[1], width, len(chunk) + 1 + chunk.offset)
            if any((data.take(offsets - back, mode="clip") == least).any() for back in (0, 1)):
                return True
    return False


def _one_spelling(words: Cells) -> Cells:
    tidied = tidy_words(words)
    counts = tidied.value_counts()
    shared = counts.field("values").filter(pc.greater(counts.field("counts"), 1))
    return pc.if_else(pc.is_in(tidied, shared), tidied, words)
