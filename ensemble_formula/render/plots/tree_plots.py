"""A tree's diagram, an ensemble's error as it grows, and bias beside variance."""

import re
import textwrap
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from ..figures import ACCENT, ALERT, INK, panels
from .effect_plots import class_colors, legend, tinted

_GREY = "#9aa5b1"


class Box(NamedTuple):
    """A node of a diagram."""

    parent: int  # -1 at the root
    condition: str
    answer: str
    value: NDArray[np.float64]  # its mean, or the classes' shares
    continues: bool  # it has children that are not drawn


def tree_diagram(boxes: Mapping[int, Box], for_classes: bool, ax: Axes | None) -> Figure:
    """Draw nodes that are given depth first, from left to right."""
    depths, children = {-1: -1}, {node: list[int]() for node in (-1, *boxes)}
    for node, box in boxes.items():
        depths[node] = depths[box.parent] + 1
        children[box.parent].append(node)
    ends = [node for node in boxes if not children[node]]
    across = {node: float(place) for place, node in enumerate(ends)}
    for node in reversed(list(boxes)):
        across.setdefault(node, sum(across[child] for child in children[node]) / 2)
    levels = max(depths.values()) + 1
    colors = _fills(np.array([box.value for box in boxes.values()]), for_classes)

    size = (0.4 + 1.3 * max(len(ends), 2), 0.2 + 1.15 * levels)
    with panels(size=size, ax=ax) as (figure, (axes,)):
        for (node, box), color in zip(boxes.items(), colors, strict=True):
            x, y = across[node], depths[node]
            if box.parent >= 0:
                corners = [across[box.parent]] * 2 + [x] * 2, [y - 1, y - 0.5, y - 0.5, y]
                axes.plot(*corners, color=_GREY, linewidth=1)
            if box.continues:
                axes.plot([x, x], [y, y + 0.55], ":", color=INK, linewidth=1.3)
            # A comparison stays on one line with its number.
            unbroken = re.sub(r"(<=|>) ", "\\1\N{NO-BREAK SPACE}", box.condition)
            condition = textwrap.fill(unbroken, 18, max_lines=3, placeholder=" ...")
            frame = {"boxstyle": "round,pad=0.35", "facecolor": color, "edgecolor": _GREY}
            text = f"{condition}\n{box.answer}"
            axes.text(x, y, text, ha="center", va="center", fontsize=8, color=INK, bbox=frame)
        axes.set(xlim=(-0.55, len(ends) - 0.45), ylim=(levels - 0.4, -0.45))
        axes.set_axis_off()
    return figure


def error_curves(errors: pd.DataFrame, measure: str, ax: Axes | None) -> Figure:
    """A line for each column, against the number of learners."""
    with panels(size=(5.6, 3.6), ax=ax) as (figure, (axes,)):
        marker = "o" if len(errors) <= 20 else None
        for (name, values), color in zip(errors.items(), (ACCENT, ALERT), strict=False):
            label = str(name).replace("_", " ")
            axes.plot(errors.index, values, color=color, marker=marker, ms=4, label=label)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.set(xlabel="Learners", ylabel=measure, ylim=(0, None))
        axes.legend()
    return figure


def stacked_errors(parts: pd.DataFrame, measure: str, ax: Axes | None) -> Figure:
    """A bar for each row, divided into its columns."""
    with panels(size=(6.4, 1.4 + 0.4 * len(parts)), ax=ax) as (figure, (axes,)):
        start = np.zeros(len(parts))
        for (name, values), color in zip(parts.items(), (ACCENT, "#e8912d", _GREY), strict=False):
            axes.barh(range(len(parts)), values, left=start, color=color, label=str(name))
            start = start + values.to_numpy()
        axes.set_yticks(range(len(parts)), [str(name) for name in parts.index])
        axes.invert_yaxis()
        axes.grid(axis="y", visible=False)
        axes.set(xlabel=measure, xlim=(0, 1.05 * start.max() or 1))
        legend(figure, ax, loc="outside upper center", ncols=parts.shape[1])
    return figure


def _fills(values: NDArray[np.float64], for_classes: bool) -> NDArray[np.float64]:
    """The purer a node or the higher its mean, the stronger its colour."""
    if for_classes:
        return tinted(class_colors(values.shape[1])[values.argmax(axis=1)], values.max(axis=1) / 2)
    heights = (values[:, 0] - values.min()) / (np.ptp(values) or 1)
    return tinted(class_colors(1), 0.05 + 0.45 * heights)
