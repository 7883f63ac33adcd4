import io

import pandas as pd
import pytest

from ensemble_formula.render.figures import bars
from ensemble_formula.render.svg import svg_text


def test_dollar_signs_are_not_mathematics():
    figure = bars(pd.Series({r"$\nonsense$": 2.0, "b": 1.0}), r"$\nonsense$")
    figure.savefig(io.BytesIO(), format="png", dpi=20)
    assert svg_text(figure).count(r">$\nonsense$<") == 2


@pytest.mark.filterwarnings("error")
def test_text_in_any_script_stays_text_without_a_warning():
    drawings = {svg_text(bars(pd.Series({"東京": 2.0, "दिल्ली": 1.0}), "x")) for _ in range(2)}
    (drawing,) = drawings
    assert ">東京<" in drawing
    assert ">दिल्ली<" in drawing
