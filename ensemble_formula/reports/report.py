"""One self-contained HTML page about a fitted model."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

from ..checks import check_flag, known_arguments
from ..core.fit import Fit
from ..core.inference.coefficients import CoefficientTable
from ..core.new_rows import new_rows
from ..core.training import Table
from ..formula import as_table
from ..persistence.saving import check_fit_and_path, versions
from ..runtime.atomic import replacing

if TYPE_CHECKING:
    from jinja2 import Template


@known_arguments
def report(
    fit: Fit,
    path: str | os.PathLike[str],
    *,
    test: Table | None = None,
    data: Table | None = None,
    title: str | None = None,
    row_labels: bool = False,
    effects: bool | CoefficientTable = True,
) -> None:
    """Write a page on how well a model predicts, what each variable does, and how it was made.

    Parameters
    ----------
    fit : Fit
        Any fitted model.
    path : str or path
        The HTML file to write. It needs no other file, and no network.
    test : table, optional
        New rows to score the model on.
    data : table, optional
        The training table, which a model saved without its rows needs for effects and plots.
    title : str, optional
        The heading. By default it names the kind of model and the response.
    row_labels : bool, default False
        Whether plots name rows by their labels, which may identify people, rather than by their
        positions in the table, from 0.
    effects : bool or a result of `effects`, default True
        The table of effects for a model without coefficients. True estimates it for the leading
        variables, on a sample of a large table, and False saves that time. A result of `effects`
        or `treatment_effect` is shown as it is.

    Returns
    -------
    None

    Examples
    --------
    >>> ef.report(ef.lm("y ~ x", {"y": [1, 3, 2, 5, 7], "x": [1, 2, 3, 4, 5]}), "line.html")
    >>> from pathlib import Path
    >>> "Residual standard error" in Path("line.html").read_text(encoding="utf-8")
    True
    """
    from ..render.figures import off_screen
    from .sections import sections

    check_fit_and_path("report", fit, path)
    row_labels = check_flag("row_labels", row_labels)
    if not isinstance(effects, CoefficientTable):
        effects = check_flag("effects", effects)
    test = None if test is None else as_table(test)
    libraries = versions(fit)
    with off_screen(), new_rows(quiet=True), replacing(path) as temporary:
        if data is not None:
            fit = replace(fit, training=fit.rows(data))
        if not row_labels:
            fit = _by_position(fit)
        own = fit.exhibits()
        page = _template().render(
            title=f"{own.title} for {fit.response.name}" if title is None else title,
            formula=fit.spec.formula or fit.design.formula.text,
            sections=sections(fit, own, test, effects, libraries),
        )
        temporary.write_text(page, encoding="utf-8", errors="replace")


def _by_position(fit: Fit) -> Fit:
    """The fit without its rows' labels, so that no section can show one."""
    if fit.training is None:
        return fit
    frame = fit.training.frame
    table = frame.table.reset_index(drop=True)
    if table.index.equals(frame.table.index):
        return fit
    return replace(fit, training=replace(fit.training, frame=replace(frame, table=table)))


@cache
def _template() -> Template:
    from jinja2 import Environment, StrictUndefined

    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    source = files("ensemble_formula.reports").joinpath("report.html").read_text(encoding="utf-8")
    return environment.from_string(source)
