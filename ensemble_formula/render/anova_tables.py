"""The tables of `anova` and `drop1`."""

from collections.abc import Mapping, Sequence

import pandas as pd
from numpy.typing import ArrayLike

from .printed_tables import anova_block, frame_block
from .summary import Summary


class AnovaTable(pd.DataFrame):
    """A DataFrame that prints as R prints it. Any table derived from it is a plain DataFrame."""

    def __repr__(self) -> str:
        return str(self._summary())

    def _repr_html_(self) -> str:
        return self._summary()._repr_html_()

    def _summary(self) -> Summary:
        if not all(map(pd.api.types.is_numeric_dtype, self.dtypes)):  # the user has added to it
            return Summary(frame_block(self))
        return Summary(self.attrs.get("heading", ""), anova_block(self))


def anova_table(
    heading: str, rows: Sequence[object], columns: Mapping[str, ArrayLike]
) -> AnovaTable:
    table = AnovaTable(columns, index=list(rows), dtype=float)
    table.attrs["heading"] = heading
    return table
