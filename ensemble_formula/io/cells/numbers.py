"""Numbers as files spell them. Arrow does the conversion, which rounds correctly."""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from ...formula.values.vectors import has_large_values
from ..read_options import Cells, DecimalMark

# A thousand and more under one convention, and a little more than one under the other.
AMBIGUOUS = r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}"

_GROUP_GAPS = " \u00a0\u202f\u2009'\u2019"
_MINUS_SIGN = "\u2212"
_UNITS = r"[\p{Sc}\p{Zs}]"
_SIGNS = r"[-+<>~=()%*\p{Sc}\p{Zs}\x{2212}\x{2013}\x{2264}\x{2265}\x{FF0D}]"
# Whatever a person would take for a number: "$1,200", "(3.5)", "12 %", "<0.1", full-width digits.
NUMBER_LIKE = (
    rf"{_SIGNS}*[.,]?\p{{Nd}}[\p{{Nd}}.,\x{{FF0E}}{_GROUP_GAPS}]*([eE][-+]?[0-9]+)?{_SIGNS}*"
    "|[-+]?Inf"
)
_PROBE = 50
_UNIT_MARKS = re.compile(r"[%$\u00a2-\u00a5\u20a0-\u20c0()]")


def matches(words: Cells, pattern: str) -> Cells:
    return pc.match_substring_regex(words, f"^(?:{pattern})$")


def find_decimal_mark(cells: Sequence[str], usual: str) -> DecimalMark:
    """The mark that most of these cells can only be read with; if there are none, `usual`."""
    shown = {
        mark: re.compile(rf"(?!{AMBIGUOUS}$)(?=.*[.,])(?:{_pattern(mark)})").fullmatch
        for mark in ".,"
    }
    marked = [_UNIT_MARKS.sub("", cell).strip() for cell in cells if "," in cell or "." in cell]
    found = [mark for mark, shows in shown.items() if any(map(shows, marked))]
    if len(found) > 1:
        found.sort(key=lambda mark: -sum(map(bool, map(shown[mark], marked))))
    return DecimalMark(found[0], certain=True) if found else DecimalMark(usual)


def plain_numbers(cells: Cells, decimal: DecimalMark) -> Cells | None:
    """The numbers, if every cell is one as a program writes it. This is the quick way."""
    # A cast that fails is slow, so each is tried on a few cells first.
    few = cells[:_PROBE]
    if decimal.mark == ",":
        if _cast(pc.replace_substring(few, ",", "."), pa.float64()) is None:
            return None
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".")
        few = cells[:_PROBE]
    for kind in (pa.int64(), pa.float64()):
        if _cast(few, kind) is not None and (numbers := _cast(cells, kind)) is not None:
            return numbers
    return None


def exceed_doubles(numbers: Cells) -> bool:
    """Whether some are so large that doubles would not tell neighbouring whole numbers apart."""
    # NumPy finds the extremes several times faster than Arrow.
    chunks = getattr(numbers, "chunks", [numbers])
    return any(has_large_values(chunk.to_numpy(zero_copy_only=False)) for chunk in chunks)


def long_ids(words: Cells) -> Cells | None:
    """If these are all whole numbers, and some have more digits than a double holds, as written."""
    bare = pc.replace_substring_regex(words, r"^\+|\.0*$", "")
    if not pc.all(matches(bare, "-?[0-9]+")).as_py():
        return None
    if not pc.any(matches(bare, "-?0*[1-9][0-9]{14,}[1-9]0*")).as_py():
        return None
    whole = (_cast(bare, kind) for kind in (pa.int64(), pa.uint64()))
    return next((each for each in whole if each is not None), bare)


def units_of(words: Cells) -> Cells:
    """Each word's percent or currency sign, or "" if it has none."""
    return pc.replace_substring_regex(words, r"[^%\p{Sc}]", "")


def without_units(words: Cells) -> Cells:
    return pc.replace_substring_regex(words, r"[%()\p{Sc}\p{Zs}]", "")


def standard_spelling(words: Cells, decimal: DecimalMark, *, units: bool) -> Cells:
    """Each word as Arrow reads numbers, or null if it is no number.

    With `units`, currency signs are dropped, 12% is 0.12, and (5) and 5- are negative.
    """
    words = pc.replace_substring(words, _MINUS_SIGN, "-")
    if units:
        for pattern, replacement in ((_UNITS, ""), (r"^\((.*)\)$", r"-\1"), ("^(.*)-$", r"-\1")):
            words = pc.replace_substring_regex(words, pattern, replacement)
        words = pc.replace_substring_regex(words, "%$", "e-2")
    valid = matches(words, _pattern(decimal.mark) + "|(?i:[-+]?inf(inity)?)")
    bare = pc.replace_substring_regex(words, rf"^\+|[{decimal.other}{_GROUP_GAPS}]", "")
    return pc.if_else(valid, pc.replace_substring(bare, ",", "."), None)


def are_padded_codes(cells: Cells) -> bool:
    """Whether these are digits padded with zeros to one width, as postal codes are."""
    if not pc.all(pc.ascii_is_decimal(cells[:_PROBE]), min_count=0).as_py():
        return False
    widths = pc.min_max(pc.binary_length(cells)).as_py()
    return bool(
        widths["min"] == widths["max"] not in (None, 1)
        and pc.any(pc.starts_with(cells, "0")).as_py()
        and pc.all(pc.ascii_is_decimal(cells)).as_py()
    )


def _pattern(mark: str) -> str:
    other = DecimalMark(mark).other
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{other}{_GROUP_GAPS}][0-9]{{3}})+"
    digits = rf"(?:{grouped}|[0-9]+)(?:[{mark}][0-9]*)?|[{mark}][0-9]+"
    return rf"[-+]?(?:{digits})(?:[eE][-+]?[0-9]+)?"


def _cast(cells: Cells, kind: pa.DataType) -> Cells | None:
    try:
        return cells.cast(kind)
    except pa.ArrowInvalid:
        return None
