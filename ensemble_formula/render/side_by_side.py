"""A table of several models, written as text, Markdown, LaTeX or HTML."""

from __future__ import annotations

import html
import re
from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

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
    """Two rows per term: the estimate with its stars, then, unlabelled, its standard error."""
    statistics: pd.DataFrame
    notes: tuple[str, ...]

    def to_text(self) -> str:
        """The table in aligned plain text.

        Returns
        -------
        str
        """
        sections = self._sections(str, _hang_marks)
        rows = [row for section in sections for row in section]
        widths = [max(map(display_width, column)) for column in zip(*rows, strict=True)]
        for column, width in enumerate(widths):  # a short name stands over the digits
            rows[0][column] += " " * min(_HANG, width - display_width(rows[0][column]))
        rule = "-" * (sum(widths) + 2 * len(widths) - 2)
        lines = [rule]
        for section in sections:
            lines += ["  ".join(_aligned(row, widths)).rstrip() for row in section] + [rule]
        return "\n".join([*lines, *self.notes])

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


def _hang_marks(cell: str) -> str:
    """Pad a number so that digits line up, and stars and brackets hang to their right."""
    return cell + " " * (_HANG - len(cell) + len(cell.rstrip(")*")))


def _markdown(text: str) -> str:
    return _MARKDOWN_SPECIALS.sub(r"\\\g<0>", text)


def _latex(text: str) -> str:
    return re.sub("-(?=-)", "-{}", text.translate(_LATEX_ESCAPES))


def _latex_number(cell: str) -> str:
    number = cell.rstrip("*")
    marks = cell[len(number) :]
    return re.sub("^-", "$-$", number) + (f"$^{{{marks}}}$" if marks else "")


def _html_row(row: list[str], tag: str) -> str:
    label, *cells = row
    rest = "".join(f'<{tag} style="text-align: center">{cell}</{tag}>' for cell in cells)
    return f'<tr><th style="text-align: left">{label}</th>{rest}</tr>'
