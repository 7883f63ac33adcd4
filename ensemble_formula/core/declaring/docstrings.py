"""Completes numpydoc's Parameters section, so that each option is described and typed once."""

import inspect
import re
from collections.abc import Iterable

_SECTION = re.compile(r"^Parameters\n-+\n(.*?)(?=^\w[\w ]*\n-+$|\Z)", re.MULTILINE | re.DOTALL)
_ENTRY = re.compile(r"^\**(\w+)(?: ?: *(.*))?\n((?: +.*\n|\n)*)", re.MULTILINE)
_LATER = re.compile(r"^(?=\w[\w ]*\n-+$|>>> )|\Z", re.MULTILINE)

_COMMON = """
Parameters
----------
data : DataFrame or dict of columns
    The table to fit to. A polars or Arrow table will also do.
seed
    Fixes everything that is random. Without it, a seed is drawn from the stream that `set_seed`
    starts.
num_threads
    The most threads to use; by default, one for each core. It does not change the results.
"""


def with_parameters(doc: str | None, signature: inspect.Signature, others: Iterable[object]) -> str:
    """`doc` with an entry for each parameter: its own, or that of the first of `others` with one.

    The signature gives each entry its default and, unless the entry names one, its type.
    """
    text = inspect.cleandoc(doc or "") + "\n\n"
    entries: dict[str, tuple[str, str]] = {}
    for source in (text, *(each.__doc__ for each in others), _COMMON):
        for section in _SECTION.findall(inspect.cleandoc(source or "") + "\n"):
            entries = {name: (kind, body) for name, kind, body in _ENTRY.findall(section)} | entries
    lines = ["Parameters", "----------"]
    for name, parameter in signature.parameters.items():
        kind, body = entries.get(name, ("", ""))
        kind = kind.partition(", default")[0] or inspect.formatannotation(
            parameter.annotation
        ).strip("'")
        if parameter.default is not parameter.empty:
            kind += f", default {parameter.default!r}"
        stars = "**" * (parameter.kind is parameter.VAR_KEYWORD)
        lines += [f"{stars}{name} : {kind}", body.rstrip()]
    section = "\n".join(lines) + "\n\n"
    return _LATER.sub(lambda _: section, _SECTION.sub("", text), count=1).rstrip()
