"""The API explains itself: to `help`, to an editor and to a type checker."""

import inspect
import re
from pathlib import Path

import jedi
import pytest

import ensemble_formula as ef
from ensemble_formula.core.inference.coefficients import CoefficientTable
from tests import make_stub

PUBLIC = {name: getattr(ef, name) for name in ef.__all__ if name not in ("datasets", "extend")}
FUNCTIONS = [name for name, each in PUBLIC.items() if inspect.isfunction(each)]
FITTING = ["lm", "glm", "ranger", "lightgbm", "tree", "bagging", "adaboost", "ensemble"]


def offered_methods():
    """Each once, under the class that defines it."""
    yield from (("Spec.fit", ef.Spec.fit), ("Spec.replace", ef.Spec.replace))
    for cls in (each for each in PUBLIC.values() if inspect.isclass(each)):
        internal = " ".join(vars(each).get("_internal", "") for each in cls.__mro__).split()
        for name in dir(cls) if issubclass(cls, ef.Fit) else ():
            method = getattr(cls, name)
            if inspect.isfunction(method) and not name.startswith("_") and name not in internal:
                yield method.__qualname__, method


METHODS = dict(offered_methods())


def sections(doc):
    parts = re.split(r"^(\w[\w ]*)\n-+\n", doc or "", flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def check_parameters(public):
    entries = re.findall(
        r"^(\S.*?)(?: : .*)?\n( +\S)?",
        sections(inspect.getdoc(public)).get("Parameters", ""),
        flags=re.MULTILINE,
    )
    named = [name.lstrip("*") for names, _ in entries for name in names.split(", ")]
    assert named == [name for name in inspect.signature(public).parameters if name != "self"]
    assert [names for names, description in entries if not description] == []


@pytest.mark.parametrize("name", PUBLIC)
def test_every_public_name_has_a_numpydoc_docstring(name):
    public = PUBLIC[name]
    found = sections(inspect.cleandoc(public.__doc__ or ""))
    assert ">>>" in found.get("Examples", "")
    if name in FUNCTIONS:
        assert "Returns" in found or inspect.signature(public).return_annotation in (None, "None")
    if name in FUNCTIONS or not issubclass(public, ef.Fit | CoefficientTable | Exception):
        check_parameters(public)


@pytest.mark.parametrize("name", METHODS)
def test_every_public_method_has_a_numpydoc_docstring(name):
    assert "Returns" in sections(inspect.getdoc(METHODS[name]))
    check_parameters(METHODS[name])


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_public_function_checks_its_arguments(name):
    given = ("y ~ x", {"y": [1, 2], "x": [1, 2]}) if name in FITTING else ()
    with pytest.raises(ef.EnsembleFormulaError, match="nonsense"):
        PUBLIC[name](*given, nonsense=1)


@pytest.mark.parametrize("name", FITTING)
def test_a_fitting_function_shows_its_specs_options_and_defaults(name):
    shown = inspect.signature(PUBLIC[name]).parameters
    for option, declared in inspect.signature(PUBLIC[name].spec).parameters.items():
        if option != "formula":
            assert shown[option].default == declared.default
            assert shown[option].annotation is not inspect.Parameter.empty


def test_the_stub_is_up_to_date():
    differences = make_stub.content(make_stub.stub()) ^ make_stub.content(
        make_stub.STUB.read_text()
    )
    assert not differences, "Run python -m tests.make_stub"


@pytest.mark.parametrize("running", [False, True])
def test_an_editor_completes_options(running):
    project = jedi.Project(Path(ef.__file__).parent.parent)
    if running:
        editor = jedi.Interpreter("ef.ranger(min_", [{"ef": ef}])
    else:
        editor = jedi.Script("import ensemble_formula as ef\nef.ranger(min_", project=project)
    assert [each.name for each in editor.complete()] == ["min_bucket=", "min_node_size="]
