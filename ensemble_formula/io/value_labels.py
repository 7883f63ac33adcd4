"""Value labels, as SPSS, Stata and R's haven attach them to codes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..formula.values.vectors import level_label


@dataclass(frozen=True)
class ValueLabels:
    """Unless they are `levels`, as in R's own files, the codes are the values."""

    of_code: Mapping[Any, str]
    levels: bool = True

    def without(self, codes: pa.Array, gaps: set[str]) -> pa.Array:
        """The codes, missing where their label is one of `gaps`."""
        for code, label in self.of_code.items():
            if label in gaps:
                codes = pc.if_else(pc.equal(codes, code), None, codes)
        return codes

    def factor(self, codes: pa.Array) -> pa.Array:
        """Levels in the order of the codes that occur. One without a label stands for itself."""
        distinct = pc.unique(codes).drop_null().sort()
        names = [self.of_code.get(code) or _code_text(code) for code in distinct.to_pylist()]
        levels = pa.array(names, pa.large_string()).dictionary_encode()
        positions = levels.indices.take(pc.index_in(codes, distinct))
        return pa.DictionaryArray.from_arrays(positions, levels.dictionary)


def _code_text(code: Any) -> str:
    return level_label(int(code) if isinstance(code, float) and code.is_integer() else code)
