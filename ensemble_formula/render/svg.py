"""A figure as SVG for a page, drawn without touching matplotlib's or Python's shared settings."""

import re
from io import StringIO
from itertools import count
from typing import Any

from matplotlib.backends.backend_mixed import MixedModeRenderer
from matplotlib.backends.backend_svg import FigureCanvasSVG, RendererSVG
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_POINTS_PER_INCH = 72
_DOTS_PER_INCH = 150  # For a cloud of many points, which is drawn as an image.


class _Renderer(RendererSVG):
    """The two private methods stand in for the settings `svg.fonttype` and `svg.hashsalt`."""

    def __init__(self, figure: Figure, drawing: StringIO) -> None:
        self._numbers = count()
        width, height = figure.get_size_inches() * _POINTS_PER_INCH
        super().__init__(width, height, drawing, image_dpi=_DOTS_PER_INCH, metadata={"Date": None})

    def _draw_text_as_path(self, *arguments: Any, **options: Any) -> None:
        """The browser draws the text, so that names in any script show."""
        self._draw_text_as_text(*arguments, **options)

    def _make_id(self, kind: str, _content: object) -> str:
        """Not random, so that the same figure gives the same text."""
        return f"{kind}{next(self._numbers)}"

    def get_text_width_height_descent(
        self, s: str, prop: FontProperties, ismath: Any
    ) -> tuple[float, float, float]:
        """A character that the font lacks is measured as a wide one, and not warned of."""
        font = get_font(findfont(prop))
        known = "".join(each if font.get_char_index(ord(each)) else "W" for each in s)
        return super().get_text_width_height_descent(known, prop, ismath)


class _Canvas(FigureCanvasSVG):
    def get_renderer(self) -> _Renderer:
        """The layout measures text with this."""
        return _Renderer(self.figure, StringIO())


def svg_text(figure: Figure) -> str:
    """This takes the figure over: it is not for showing afterwards."""
    _Canvas(figure)
    figure.set_dpi(_POINTS_PER_INCH)
    drawing, (width, height) = StringIO(), figure.get_size_inches()
    renderer: Any = MixedModeRenderer(
        figure, width, height, _DOTS_PER_INCH, _Renderer(figure, drawing)
    )
    figure.draw(renderer)
    renderer.finalize()
    return _NOT_IN_XML.sub("\ufffd", drawing.getvalue())
