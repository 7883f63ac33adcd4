"""numba notices only a kernel's own file, so a digest must stand for all that it compiles in."""

import ast
import hashlib
from importlib.util import resolve_name
from pathlib import Path

from ensemble_formula.engines.forest import native
from ensemble_formula.engines.forest.native import draws, generator, grow_kernel, ranks, walking

SOURCES = sorted(Path(native.__file__).parent.rglob("*.py"))


def test_every_kernel_is_cached_under_a_digest_of_all_the_sources():
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in SOURCES)).hexdigest()[:8]
    for module in draws, generator, grow_kernel, ranks, walking:
        kernels = [each.py_func for each in vars(module).values() if hasattr(each, "py_func")]
        assert kernels
        assert all(each.__qualname__.endswith(digest) for each in kernels)


def test_kernels_take_no_code_or_constant_from_outside_those_sources():
    imported = {
        f"{resolve_name('.' * node.level + (node.module or ''), native.__name__)}.{name.name}"
        for path in SOURCES
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ImportFrom)
        for name in node.names
    }
    ours = {name for name in imported if name.startswith("ensemble_formula.")}
    assert {name for name in ours if not name.startswith(native.__name__)} == {
        "ensemble_formula.arrays.Floats",  # an annotation
        "ensemble_formula.runtime.kernel_cache.compiled",  # the cache itself
    }
