"""A table of several models, written as text, Markdown, LaTeX, HTML or a Word file."""

from __future__ import annotations

import html
import os
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from ..errors import EnsembleFormulaError, shown
from ..runtime.atomic import replacing
from .number_format import split_number
from .printed_tables import display_width, pad

_LATEX_ESCAPES = str.maketrans(
    {char: "\\" + char for char in "&%$#_{}"}
    # Braces stop a row's first character from being read as an option of the `\\` before it.
    | {char: "{" + char + "}" for char in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "`": r"\textasciigrave{}",
        '"': r"\textquotedbl{}",
        "|": r"\textbar{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
    }
)
_NOTE_WIDTH = 80
_HANG = 3  # room for three stars
_MARKDOWN_SPECIALS = re.compile(r"[\\`*_|<>&\[\]~^$]")


@dataclass(frozen=True, eq=False, repr=False)
class RegressionTable:
    """Models side by side. Printing gives text, and a notebook shows HTML.

    Both tables hold formatted text, with one column per model.

    Examples
    --------
    >>> fit = ef.lm("y ~ x", {"y": [1, 3, 2, 6], "x": [1, 2, 3, 4]})
    >>> ef.regression_table({"Line": fit}).statistics.loc["Observations", "Line"]
    '4'
    """

    coefficients: pd.DataFrame
    """Two rows per term: the estimate with its stars, then, unlabelled, its standard error. With
    intervals, one row."""
    statistics: pd.DataFrame
    notes: tuple[str, ...]

    def to_text(self) -> str:
        """The table in aligned plain text.

        Returns
        -------
        str
        """
        sections = _lined_up(self._sections(str, str))
        rows = [row for section in sections for row in section]
        widths = [max(map(display_width, column)) for column in zip(*rows, strict=True)]
        rule = "-" * (sum(widths) + 2 * len(widths) - 2)
        lines = [rule]
        for section in sections:
            lines += ["  ".join(_aligned(row, widths)).rstrip() for row in section] + [rule]
        width = max(len(rule), _NOTE_WIDTH)
        return "\n".join([*lines, *(textwrap.fill(note, width) for note in self.notes)])

    def to_markdown(self) -> str:
        """The table as a pipe table, for GitHub, Quarto and pandoc.

        Returns
        -------
        str
        """
        rows = [row for section in self._sections(_markdown, _markdown) for row in section]
        widths = [max(3, *map(display_width, column)) for column in zip(*rows, strict=True)]
        rule = [":".ljust(widths[0], "-"), *(":".rjust(width, "-") for width in widths[1:])]
        lines = [f"| {' | '.join(_aligned(row, widths))} |" for row in [rows[0], rule, *rows[1:]]]
        return "\n\n".join(["\n".join(lines), *(_markdown(_one_line(n)) for n in self.notes)])

    def to_latex(self) -> str:
        """The table as a `tabular` environment, which needs the booktabs package.

        Returns
        -------
        str
        """
        models = len(self.statistics.columns)
        body = "\n\\midrule\n".join(
            "\n".join(" & ".join(row) + r" \\" for row in section)
            for section in self._sections(_latex, _latex_number)
        )
        notes = [
            rf"\multicolumn{{{models + 1}}}{{l}}{{\footnotesize {_latex(_one_line(note))}}} \\"
            for note in self.notes
        ]
        opening = rf"\begin{{tabular}}{{l{'c' * models}}}"
        return "\n".join([opening, r"\toprule", body, r"\bottomrule", *notes, r"\end{tabular}"])

    def to_html(self) -> str:
        """The table as an HTML `table` element.

        Returns
        -------
        str
        """
        (heading,), *bodies = self._sections(html.escape, html.escape)
        lines = ['<table style="border-collapse: collapse">', "<thead>"]
        lines += [_html_row(heading, "th"), "</thead>"]
        for body in bodies:
            lines += ['<tbody style="border-top: 1px solid; border-bottom: 1px solid">']
            lines += [*(_html_row(row, "td") for row in body), "</tbody>"]
        note_cell = f'<td colspan="{len(heading)}" style="text-align: left">'
        notes = [f"<tr>{note_cell}{html.escape(note)}</td></tr>" for note in self.notes]
        return "\n".join([*lines, "<tfoot>", *notes, "</tfoot>", "</table>"])

    def to_word(self, path: str | os.PathLike[str], title: str | None = None) -> None:
        """Write the table to a Word file, with rules above, below and between its parts.

        Parameters
        ----------
        path : str or path
            The file to write, such as "table.docx".
        title : str, optional
            A caption above the table.

        Returns
        -------
        None
        """
        from .word_table import word_document

        if not (isinstance(path, str | os.PathLike) and os.fspath(path).lower().endswith(".docx")):
            raise EnsembleFormulaError(f"A Word file's name must end in .docx, not {shown(path)}.")
        document = word_document(self._sections(str, str), self.notes, title)
        with replacing(path) as temporary:
            document.save(str(temporary))

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return self.to_html()

    def _sections(
        self, name: Callable[[str], str], number: Callable[[str], str]
    ) -> list[list[list[str]]]:
        """The heading, coefficients and statistics as rows of cells, in one format's spelling."""
        heading = [["", *(name(_one_line(model)) for model in self.statistics.columns)]]
        bodies = [
            [[name(_one_line(label)), *map(number, cells)] for label, *cells in table.itertuples()]
            for table in (self.coefficients, self.statistics)
            if len(table)
        ]
        return [heading, *bodies]


def _one_line(text: str) -> str:
    return " ".join(text.splitlines())


def _aligned(row: list[str], widths: list[int]) -> list[str]:
    return [pad(cell, w, left=i == 0) for i, (cell, w) in enumerate(zip(row, widths, strict=True))]


def _lined_up(sections: list[list[list[str]]]) -> list[list[list[str]]]:
    """Pad columns so that digits line up, and stars, brackets and intervals hang to the right."""
    (heading,), body = sections[0], [row for section in sections[1:] for row in section]
    for column in range(1, len(heading)):
        parts = [split_number(row[column]) for row in body]
        hang = max([_HANG, *(len(rest) for _, rest in parts)])
        for row, (number, rest) in zip(body, parts, strict=True):
            row[column] = number + rest.ljust(hang)
        # A short name stands over the digits, or over the middle of a column of intervals.
        spare = max((len(row[column]) for row in body), default=0) - display_width(heading[column])
        heading[column] += " " * (min(hang, spare) if hang == _HANG else spare // 2)
    return sections


def _markdown(text: str) -> str:
    return _MARKDOWN_SPECIALS.sub(r"\\\g<0>", text)


def _latex(text: str) -> str:
    return re.sub("-(?=-)", "-{}", text.translate(_LATEX_ESCAPES))


def _latex_number(cell: str) -> str:
    signed = re.sub(r"(?<![\w-])-(?=[\d.i])", "$-$", _latex(cell).replace("{*}", "*"))
    return re.sub(r"\*+", r"$^{\g<0>}$", signed)


def _html_row(row: list[str], tag: str) -> str:
    label, *cells = row
    rest = "".join(
        f'<{tag} style="text-align: center; white-space: nowrap">{cell}</{tag}>' for cell in cells
    )
    return f'<tr><th style="text-align: left">{label}</th>{rest}</tr>'
