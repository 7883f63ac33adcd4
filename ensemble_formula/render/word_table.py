"""A table of several models as a Word document, ruled as journals rule it."""

import re
from collections.abc import Sequence
from typing import Any

import docx
from docx.document import Document
from docx.enum.section import WD_ORIENT
from docx.enum.text import WD_ALIGN_PARAGRAPH, WD_TAB_ALIGNMENT
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Inches, Pt, RGBColor

from .number_format import split_number
from .printed_tables import display_width

Rows = Sequence[Sequence[str]]

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_SIZE, _SMALLEST_SIZE = 10, 6
# Widths in points, at the usual size: of a digit, of a letter with some to spare, of cell margins.
_DIGIT, _LETTER, _MARGINS = 5.0, 5.4, 14
_LONGEST_LABEL, _LONGEST_NAME = 36, 16
_THIN, _THICK = 4, 10  # eighths of a point


def word_document(sections: Sequence[Rows], notes: Sequence[str], title: str | None) -> Document:
    """`sections` are the heading and the bodies. Every row starts with its label."""
    document, rows = docx.Document(), [row for section in sections for row in section]
    document.core_properties.author = document.core_properties.comments = ""
    (labels, *columns) = zip(*rows, strict=True)
    widths = [_LETTER * min(max(map(display_width, labels)), _LONGEST_LABEL)]
    stops = []
    for name, *cells in columns:
        parts = [_at_point(cell) for cell in cells] or [("", "")]
        left, right = (_DIGIT * max(len(part[side]) for part in parts) for side in (0, 1))
        widths.append(max(left + right, 1.1 * _LETTER * min(display_width(name), _LONGEST_NAME)))
        stops.append(left + (widths[-1] - left - right) / 2)
    scale = _fit_to_page(document, sum(widths), len(widths))
    normal: Any = document.styles["Normal"]
    normal.font.name, normal.font.size = "Times New Roman", Pt(int(2 * _SIZE * scale) / 2)
    spacing = normal.paragraph_format
    spacing.space_before, spacing.space_after, spacing.line_spacing = Pt(1), Pt(1), 1
    if title is not None:
        font = _write(document.add_paragraph(style="Caption"), str(title)).font
        font.size, font.color.rgb = Pt(_SIZE + 1), RGBColor(0, 0, 0)

    table = document.add_table(len(rows), len(widths))
    table.autofit = False
    sizes = [Pt(width * scale + _MARGINS) for width in widths]
    for column, size in zip(table.columns, sizes, strict=True):
        column.width = size
    # Under a column of intervals, the statistics stand in its middle.
    has_intervals = any(" (" in cell for row in rows[1:] for cell in row[1:])
    ends = {sum(map(len, sections[: k + 1])) - 1 for k in range(len(sections))}
    for place, (row, texts) in enumerate(zip(table.rows, rows, strict=True)):
        rules = {"top": _THICK} if place == 0 else {}
        if place in ends:
            rules["bottom"] = _THICK if place == len(rows) - 1 else _THIN
        for cell, text, size, stop in zip(row.cells, texts, sizes, [None, *stops], strict=True):
            cell.width, (paragraph,) = size, cell.paragraphs
            _rule(cell, rules)
            if stop is None:
                _write(paragraph, text)
            elif place == 0:
                paragraph.alignment, _write(paragraph, text).bold = WD_ALIGN_PARAGRAPH.CENTER, True
            elif has_intervals and place >= len(rows) - len(sections[-1]) and len(sections) > 2:
                paragraph.alignment = WD_ALIGN_PARAGRAPH.CENTER
                _write(paragraph, _signed(text))
            elif text:
                tabs = paragraph.paragraph_format.tab_stops
                tabs.add_tab_stop(Pt(stop * scale), WD_TAB_ALIGNMENT.DECIMAL)
                _write(paragraph, _signed(text))
    # The heading comes again on each page.
    table.rows[0]._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))
    for note in notes:
        _write(document.add_paragraph(), note).font.size = Pt(int(_SIZE * scale) - 1)
    return document


def _signed(cell: str) -> str:
    return re.sub(r"(?<!\w)-(?=\d)", "\N{MINUS SIGN}", cell)


def _at_point(cell: str) -> tuple[str, str]:
    """The parts before and after the place that a decimal tab lines up."""
    whole = split_number(cell)[0].partition(".")[0]
    return whole, cell[len(whole) :]


def _fit_to_page(document: Document, width: float, columns: int) -> float:
    """Turn the page if the table is wide, and give the factor by which its text must shrink."""
    page: Any = document.sections[0]
    page.left_margin = page.right_margin = Inches(1)

    def room() -> float:
        return (page.page_width.pt - 2 * page.left_margin.pt - columns * _MARGINS) / (width or 1)

    if room() < 0.9:
        page.orientation = WD_ORIENT.LANDSCAPE
        page.page_width, page.page_height = page.page_height, page.page_width
    return min(1, max(room(), _SMALLEST_SIZE / _SIZE))


def _write(paragraph: Any, text: str) -> Any:
    """A run is never read as markup, but XML has no place for some characters."""
    return paragraph.add_run(_NOT_IN_XML.sub("\ufffd", text))


def _rule(cell: Any, rules: dict[str, int]) -> None:
    """python-docx has no names for borders."""
    if rules:
        borders = OxmlElement("w:tcBorders")
        for side, size in rules.items():
            borders.append(OxmlElement(f"w:{side}", {qn("w:val"): "single", qn("w:sz"): str(size)}))
        cell._tc.get_or_add_tcPr().append(borders)
