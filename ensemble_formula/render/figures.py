"""What all plots share, and the plots that several kinds of model use."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from threading import RLock

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.text import Text
from numpy.typing import NDArray

INK = "#1f2933"
ACCENT = "#2563a8"
ALERT = "#d1342f"
MOST_BARS = 30

# matplotlib and pandas swap Python's warning filters for a moment, and two threads that overlap
# there leave them swapped. Drawing holds the interpreter anyway, so taking turns costs little.
DRAWING = RLock()

_GRID = "#e8ebee"


class Plot(Figure):
    """A Figure that shows itself in a notebook, and that pyplot does not keep alive."""

    def _repr_png_(self) -> bytes:
        picture = BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()

    def show(self, warn: bool = True) -> None:
        from matplotlib import pyplot

        pyplot.figure(FigureClass=lambda **_: self)  # type: ignore[arg-type]
        pyplot.show()


@contextmanager
def panels(
    count: int = 1,
    columns: int = 3,
    size: tuple[float, float] = (4.2, 3.6),
    shared: bool = False,
) -> Iterator[tuple[Figure, list[Axes]]]:
    """A figure of `count` panels, each `size` inches. Draw and label inside the `with` block."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    with DRAWING:
        figure = Plot(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
        grid = figure.subplots(rows, columns, squeeze=False, sharex=shared, sharey=shared)
        for unused in grid.flat[count:]:
            unused.remove()
        # The style is set on each part, because matplotlib's settings are shared by all threads.
        for axes in grid.flat[:count]:
            axes.spines[["top", "right"]].set_visible(False)
            axes.set_axisbelow(True)
            axes.grid(color=_GRID)
        yield figure, list(grid.flat[:count])
        _style_text(figure)


def _style_text(figure: Figure) -> None:
    for axes in figure.axes:
        axes.title.set_fontsize(min(axes.title.get_fontsize(), axes.xaxis.label.get_fontsize()))
    for legend in figure.findobj(Legend):
        legend.set_frame_on(False)
    # Names and levels are users' text, in which dollar signs are not mathematics.
    for text in figure.findobj(Text):
        text.set_parse_math(False)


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


def bars(values: pd.Series, label: str) -> Figure:
    """The largest values as horizontal bars, as for importance."""
    shown = values.sort_values(ascending=False, kind="stable").head(MOST_BARS)
    with panels(size=(6.0, 1.2 + 0.26 * len(shown))) as (figure, (axes,)):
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
) -> Figure:
    with panels(len(predicted), shared=True) as (figure, all_axes):
        for axes, (name, values) in zip(all_axes, predicted.items(), strict=True):
            scatter(axes, values, actual)
            middle = float(np.nanmean(actual))
            axes.axline((middle, middle), slope=1, color=ALERT, linewidth=1)
            if with_smooth:
                smooth(axes, values, actual, ACCENT)
            axes.set_title(name)
        figure.supxlabel(f"Predicted {response}", fontsize="medium")
        figure.supylabel(f"Actual {response}", fontsize="medium")
    return figure


def confusion(counts: Mapping[str, pd.DataFrame]) -> Figure:
    """For each model, counts with the actual class down and the predicted class across."""
    side = min(2.8 + 0.3 * len(next(iter(counts.values()))), 10)
    with panels(len(counts), size=(side + 0.4, side)) as (figure, all_axes):
        for axes, (name, table) in zip(all_axes, counts.items(), strict=True):
            cells = table.to_numpy()
            axes.imshow(cells, cmap="Blues", vmin=0)
            labels = [str(level) for level in table.index]
            axes.set_xticks(range(len(labels)), labels, rotation=45, ha="right")
            axes.set_yticks(range(len(labels)), labels)
            for row, column in zip(*np.nonzero(cells), strict=True):
                color = "white" if cells[row, column] > cells.max() / 2 else INK
                axes.text(column, row, cells[row, column], ha="center", va="center", color=color)
            axes.grid(visible=False)
            axes.set(title=name, xlabel="Predicted", ylabel="Actual")
    return figure
