"""A table that knows its own picture."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class PlottedTable(pd.DataFrame):
    """A DataFrame whose `plot()` gives a Figure made for it.

    With any argument but `ax`, `plot` is pandas' own. A table derived from this one is a plain
    DataFrame.
    """

    @property
    def plot(self) -> _Plotter:
        return _Plotter(self)

    def _figure(self, ax: Axes | None) -> Figure:
        raise NotImplementedError


class _Plotter(pd.plotting.PlotAccessor):
    def __init__(self, table: PlottedTable) -> None:
        super().__init__(table)
        self._table = table

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if args or kwargs.keys() - {"ax"}:
            return super().__call__(*args, **kwargs)
        return self._table._figure(kwargs.get("ax"))
