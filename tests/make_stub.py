"""Writes ensemble_formula/__init__.pyi, in which editors find each fitting function's options.

Run `python -m tests.make_stub` after changing a public name, an option or its description.
"""

import ast
import inspect
import subprocess
import sys
import textwrap
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

import ensemble_formula as ef

STUB = Path(ef.__file__).with_suffix(".pyi")
HEADER = "# Written by `python -m tests.make_stub`. Do not edit.\n# ruff: noqa: E501, RUF100\n"


@cache
def tree_of(module):
    return ast.parse(inspect.getsource(sys.modules[module]))


def import_of(name, module):
    """The statement that gives the stub a name as a module knows it; none for a builtin."""
    for node in ast.walk(tree_of(module)):
        for each in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            if (each.asname or each.name) != name:
                continue
            if isinstance(node, ast.Import):
                return f"import {ast.unparse(each)}"
            source = "." * node.level + (node.module or "")
            return from_import(resolve_name(source, sys.modules[module].__package__), name)
    return from_import(module, name) if hasattr(sys.modules[module], name) else None


def from_import(module, name):
    return f"from {module.removeprefix(ef.__name__)} import {name}"


def written_annotations(owner):
    """By name, the annotations of a function's arguments or of a class's fields, as written."""
    node = next(
        n for n in tree_of(owner.__module__).body if getattr(n, "name", 0) == owner.__name__
    )
    found = {}
    if isinstance(node, ast.ClassDef):
        for each in node.body:
            if isinstance(each, ast.AnnAssign):
                given = {k.arg: k.value for k in getattr(each.value, "keywords", ())}
                found[given["alias"].value if "alias" in given else each.target.id] = (
                    each.annotation
                )
        node = next((n for n in node.body if getattr(n, "name", 0) == "__init__"), None)
    if node is not None:
        arguments = (each for each in ast.walk(node.args) if isinstance(each, ast.arg))
        found |= {each.arg: each.annotation for each in arguments} | {"return": node.returns}
    return found


def definition(function, imports):
    owners = [function, *(c for c in function.spec.__mro__ if c.__module__.startswith(ef.__name__))]

    def annotation(name):
        owner = next(each for each in owners if name in written_annotations(each))
        node = written_annotations(owner)[name]
        names = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
        imports.update(import_of(each, owner.__module__) for each in names - set(ef.__all__))
        return ast.unparse(node)

    parts = []
    for name, each in inspect.signature(function).parameters.items():
        if each.kind is each.KEYWORD_ONLY and "*" not in parts:
            parts.append("*")
        plain = each.default in (None, ()) or isinstance(each.default, str | int | float)
        default = (
            "" if each.default is each.empty else f" = {each.default!r}" if plain else " = ..."
        )
        parts.append(f"{'**' * (each.kind is each.VAR_KEYWORD)}{name}: {annotation(name)}{default}")
    doc = textwrap.indent(f'r"""{function.__doc__}\n"""', "    ")
    return f"def {function.__name__}({', '.join(parts)}) -> {annotation('return')}:\n{doc}\n"


def stub():
    imports = {f"from . import {name} as {name}" for name in ("datasets", "extend")}
    definitions = []
    for module, names in ef._BY_MODULE.items():
        for name in names.split():
            public = getattr(ef, name)
            if inspect.isfunction(public) and hasattr(public, "spec"):
                definitions.append(definition(public, imports))
            else:
                imports.add(f"from .{module} import {name} as {name}")
    return "\n".join([HEADER, *sorted(imports - {None}), "\n__version__: str\n", *definitions])


def content(text):
    """What a stub says, however it is laid out."""
    said = set()
    for node in ast.parse(text).body:
        if isinstance(node, ast.ImportFrom):
            said |= {f"{node.module} {ast.unparse(each)}" for each in node.names}
        else:
            said.add(ast.unparse(node))
    return said


if __name__ == "__main__":
    STUB.write_text(stub())
    for command in ["check", "--fix"], ["format"]:
        subprocess.run([sys.executable, "-m", "ruff", *command, "-q", STUB], check=True)
