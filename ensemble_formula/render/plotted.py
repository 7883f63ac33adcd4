"""A table that knows its own picture."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class PlottedTable(pd.DataFrame):
    """A DataFrame whose `plot()` gives a Figure made for it.

    With arguments, `plot` is pandas' own. Any table derived from this one is a plain DataFrame.
    """

    @property
    def plot(self) -> _Plotter:
        return _Plotter(self)

    def _figure(self) -> Figure:
        raise NotImplementedError


class _Plotter(pd.plotting.PlotAccessor):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return super().__call__(*args, **kwargs) if args or kwargs else self._parent._figure()
