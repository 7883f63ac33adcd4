"""Each private name of another library that the package needs. A failure says where to look."""

import inspect
from operator import attrgetter
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest

NEEDED = [
    ("formula/values/table_reader.py", "pandas:DataFrame._get_column_array", 2),
    ("io/formats/r_objects.py", "rdata.parser._xdr:ParserXDR.parse_R_object", 4),
    ("io/formats/r_objects.py", "rdata.parser._xdr:ParserXDR.parse_int", 1),
    ("io/formats/r_objects.py", "rdata.parser._xdr:ParserXDR._parse_vector_value", 2),
    ("render/svg.py", "matplotlib.backends.backend_svg:RendererSVG._draw_text_as_path", 8),
    ("render/svg.py", "matplotlib.backends.backend_svg:RendererSVG._draw_text_as_text", 8),
    ("render/svg.py", "matplotlib.backends.backend_svg:RendererSVG._make_id", 3),
    ("render/word_table.py", "docx.oxml.table:CT_Row.get_or_add_trPr", 1),
    ("render/word_table.py", "docx.oxml.table:CT_Tc.get_or_add_tcPr", 1),
    ("runtime/kernel_cache.py", "numba.core.caching:IndexDataCacheFile._dump", 2),
]


@pytest.mark.parametrize(("file", "name", "count"), NEEDED)
def test_a_method_takes_the_arguments_that_it_is_given(file, name, count):
    try:
        inspect.signature(resolve_name(name)).bind(*[None] * count)
    except (ImportError, AttributeError, TypeError) as error:
        pytest.fail(f"{name} has changed ({error}), and {file} relies on it.")


@pytest.mark.parametrize("name", ["_cache_file", "_impl.filename_base", "_impl.locator"])
def test_numba_keeps_its_cache_where_it_is_replaced(name):
    from numba import njit

    try:
        attrgetter(f"_cache.{name}")(njit(cache=True)(successor))
    except AttributeError as error:
        pytest.fail(f"numba has changed ({error}), and runtime/kernel_cache.py relies on it.")


def successor(number):
    return number + 1


def test_a_column_is_read_as_the_public_way_reads_it():
    from ensemble_formula.formula.values.table_reader import TableReader

    columns = {"x": [0.5, np.nan], "n": pd.array([1, None]), "g": pd.Categorical(["a", "b"])}
    table = pd.DataFrame(columns | {"t": pd.date_range("2024", periods=2, tz="UTC"), "s": "u"})
    for name, column in table.items():
        pd.testing.assert_series_equal(pd.Series(TableReader(table).array(name), name=name), column)
    assert type(TableReader(table).array("x")) is np.ndarray
