"""What all plots share, and the plots that several kinds of model use."""

import math
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from io import BytesIO
from threading import RLock, current_thread, main_thread

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.text import Text
from numpy.typing import NDArray

from ..errors import EnsembleFormulaError

INK = "#1f2933"
ACCENT = "#2563a8"
ALERT = "#d1342f"
MOST_BARS = 30

# matplotlib and pandas swap Python's warning filters for a moment, and two threads that overlap
# there leave them swapped. Drawing holds the interpreter anyway, so taking turns costs little.
_DRAWING = RLock()
_OFF_SCREEN = ContextVar("off_screen", default=False)

_GRID = "#e8ebee"


class Plot(Figure):
    """A Figure that shows itself, whether or not pyplot knows of it."""

    def _repr_png_(self) -> bytes:
        picture = BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()

    def _repr_mimebundle_(self, **_: object) -> dict[str, bytes]:
        """A notebook shows a cell's value, and would then show pyplot's open figures again."""
        if self.canvas.manager is not None:
            from matplotlib import pyplot

            if "inline" in pyplot.get_backend():
                pyplot.close(self)
        return {}

    def show(self, warn: bool = True) -> None:
        from matplotlib import pyplot

        if self.canvas.manager is None or not pyplot.fignum_exists(self.canvas.manager.num):
            pyplot.figure(FigureClass=lambda **_: self)  # type: ignore[arg-type]
        pyplot.show()


@contextmanager
def off_screen() -> Iterator[None]:
    """Figures made inside are for a page: pyplot never hears of them."""
    token = _OFF_SCREEN.set(True)
    try:
        with _DRAWING:
            yield
    finally:
        _OFF_SCREEN.reset(token)


@contextmanager
def panels(
    count: int = 1,
    columns: int = 3,
    size: tuple[float, float] = (4.2, 3.6),
    shared: bool = False,
    ax: Axes | None = None,
) -> Iterator[tuple[Figure, list[Axes]]]:
    """A figure of `count` panels, each `size` inches, or else the user's `ax` and its figure.

    Draw and label inside the `with` block.
    """
    if ax is not None and not isinstance(ax, Axes):
        raise EnsembleFormulaError(
            f"ax must be one matplotlib Axes, not {type(ax).__name__}. "
            "Make one with `figure, ax = plt.subplots()`."
        )
    if ax is not None and count != 1:
        raise EnsembleFormulaError(
            f"This plot has {count} panels, and ax holds one. Leave ax out, or ask for one panel."
        )
    with _DRAWING:
        if ax is None:
            figure, all_axes = _grid(count, min(columns, count), size, shared)
        else:
            figure, all_axes = ax.figure.figure, [ax]
        yield figure, all_axes
        _style_text(figure if ax is None else ax)
        # pyplot keeps its figures alive and is not safe among threads, so it is given only
        # those that `plt.show()` could be asked to show.
        pyplot = sys.modules.get("matplotlib.pyplot")
        if pyplot and ax is None and current_thread() is main_thread() and not _OFF_SCREEN.get():
            pyplot.figure(FigureClass=lambda **_: figure)


def _grid(
    count: int, columns: int, size: tuple[float, float], shared: bool
) -> tuple[Figure, list[Axes]]:
    rows = math.ceil(count / columns)
    figure = Plot(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False, sharex=shared, sharey=shared)
    for unused in grid.flat[count:]:
        unused.remove()
    # The style is set on each part, because matplotlib's settings are shared by all threads.
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_axisbelow(True)
        axes.grid(color=_GRID)
    return figure, figure.axes


def _style_text(drawn: Figure | Axes) -> None:
    for axes in drawn.findobj(Axes):
        axes.title.set_fontsize(min(axes.title.get_fontsize(), axes.xaxis.label.get_fontsize()))
    for legend in drawn.findobj(Legend):
        legend.set_frame_on(False)
    # Names and levels are users' text, in which dollar signs are not mathematics.
    for text in drawn.findobj(Text):
        text.set_parse_math(False)


def label_panels(figure: Figure, ax: Axes | None, x: str, y: str) -> None:
    """One pair of labels for all panels. Of the user's own figure, only `ax` is ours to label."""
    if ax is None:
        figure.supxlabel(x, fontsize="medium")
        figure.supylabel(y, fontsize="medium")
    else:
        ax.set(xlabel=x, ylabel=y)


def heat_map(axes: Axes, table: pd.DataFrame, colours: str, low: float, high: float | None) -> None:
    """A square table, whose rows and columns are named alike."""
    names = [str(name) for name in table.index]
    axes.imshow(table.to_numpy(), cmap=colours, vmin=low, vmax=high)
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right")
    axes.set_yticks(range(len(names)), names)
    axes.grid(visible=False)


def scatter(axes: Axes, x: NDArray[np.float64], y: NDArray[np.float64]) -> None:
    """Points that grow fainter and smaller as they grow many."""
    alpha = float(np.clip(15 / math.sqrt(max(len(x), 1)), 0.05, 0.7))
    size = 4 if len(x) < 2000 else 2
    axes.plot(x, y, "o", color=INK, alpha=alpha, ms=size, mew=0, rasterized=len(x) > 2000)


def smooth(
    axes: Axes, x: NDArray[np.float64], y: NDArray[np.float64], color: str, robust: bool = True
) -> None:
    """R's `lowess` line. The robust one, R's default, plays down outliers."""
    from statsmodels.nonparametric.smoothers_lowess import lowess

    known = np.isfinite(x) & np.isfinite(y)
    if known.sum() > 2 and (spread := np.ptp(x[known])) > 0:
        line = lowess(y[known], x[known], frac=2 / 3, it=3 * robust, delta=0.01 * spread)
        axes.plot(line[:, 0], line[:, 1], color=color, linewidth=1.3)


def bars(values: pd.Series, label: str, ax: Axes | None = None) -> Figure:
    """The largest values as horizontal bars, as for importance."""
    shown = values.sort_values(ascending=False, kind="stable").head(MOST_BARS)
    with panels(size=(6.0, 1.2 + 0.26 * len(shown)), ax=ax) as (figure, (axes,)):
        axes.barh(range(len(shown)), shown.to_numpy(), color=ACCENT)
        axes.set_yticks(range(len(shown)), [str(name) for name in shown.index])
        axes.invert_yaxis()
        axes.grid(axis="y", visible=False)
        axes.set_xlabel(label)
        if len(shown) < len(values):
            axes.set_title(f"The largest {len(shown)} of {len(values)}")
    return figure


def actual_against_predicted(
    actual: NDArray[np.float64],
    predicted: Mapping[str, NDArray[np.float64]],
    response: str,
    with_smooth: bool = False,
    ax: Axes | None = None,
) -> Figure:
    with panels(len(predicted), shared=True, ax=ax) as (figure, all_axes):
        for axes, (name, values) in zip(all_axes, predicted.items(), strict=True):
            scatter(axes, values, actual)
            middle = float(np.nanmean(actual))
            axes.axline((middle, middle), slope=1, color=ALERT, linewidth=1)
            if with_smooth:
                smooth(axes, values, actual, ACCENT)
            axes.set_title(name)
        label_panels(figure, ax, f"Predicted {response}", f"Actual {response}")
    return figure


def confusion(counts: Mapping[str, pd.DataFrame], ax: Axes | None = None) -> Figure:
    """For each model, counts with the actual class down and the predicted class across."""
    side = min(2.8 + 0.3 * len(next(iter(counts.values()))), 10)
    with panels(len(counts), size=(side + 0.4, side), ax=ax) as (figure, all_axes):
        for axes, (name, table) in zip(all_axes, counts.items(), strict=True):
            cells = table.to_numpy()
            heat_map(axes, table, "Blues", 0, None)
            for row, column in zip(*np.nonzero(cells), strict=True):
                color = "white" if cells[row, column] > cells.max() / 2 else INK
                axes.text(column, row, cells[row, column], ha="center", va="center", color=color)
            axes.set(title=name, xlabel="Predicted", ylabel="Actual")
    return figure
