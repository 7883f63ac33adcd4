"""What a fitted model offers a report, beyond what a report asks of every model."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Exhibit(NamedTuple):
    """A figure, as a function that draws it, or a table, under one of the page's headings.

    Parameters
    ----------
    section : str
        The heading, such as "Diagnostics" or one of your own.
    caption : str
        What it shows.
    content : callable or DataFrame
        A function without arguments that returns a Figure, or a table.
    first : bool, default False
        Whether it comes before what the section says of every model.

    Examples
    --------
    >>> Exhibit("Neighbours", "The distances", pd.DataFrame({"mean": [0.4]})).section
    'Neighbours'
    """

    section: str
    caption: str
    content: Callable[[], Figure] | pd.DataFrame
    first: bool = False


@dataclass(frozen=True)
class Exhibits:
    """A model's own part of its report.

    Parameters
    ----------
    title : str, default "Model"
        The kind of model, as the page's heading names it.
    headline : mapping of str to str, optional
        The columns of `glance` to show at the top, each with its label. An absent or missing one
        is left out.
    shown : sequence of Exhibit, optional
        Figures and tables. Those of the section "Diagnostics" join the plot of actual against
        predicted values. Any other section follows "Data".
    importance : callable, optional
        Gives each variable's importance, as a Series named for its measure.
    own_rows : str, optional
        How the predictions for the training rows were made, such as "out of bag".

    Examples
    --------
    >>> Exhibits("Nearest neighbours", headline={"k": "Neighbours"}).title
    'Nearest neighbours'
    """

    title: str = "Model"
    headline: Mapping[str, str] = field(default_factory=dict)
    shown: Sequence[Exhibit] = ()
    importance: Callable[[], pd.Series] | None = None
    own_rows: str = "on the training rows, where a model looks better than it will on new ones"
