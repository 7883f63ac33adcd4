"""LightGBM's thread count, kept apart for each Python thread.

`num_threads` sets one number for the whole process. A fit sizes its buffers by that number, and
overruns them if another thread raises it. So LightGBM is always told 0, which makes it ask OpenMP,
and OpenMP keeps a number for each calling thread.
"""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import RLock
from typing import Any

from ...runtime.parallel import openmp_threads

_one_at_a_time = RLock()


@contextmanager
def lightgbm_threads(wanted: int) -> Iterator[dict[str, int]]:
    """Every call into LightGBM stands in this block, and passes the parameters that it gives."""
    count = openmp_threads(wanted)
    if (controls := _controls()) is None:
        with _one_at_a_time:
            yield {"num_threads": count}
        return
    get_count, set_count, of_process = controls
    before = get_count()
    # Reading a model takes no parameters, and would go by what other code left here.
    of_process.value = -1
    set_count(count)
    try:
        yield {"num_threads": 0}
    finally:
        set_count(before)


@cache
def _controls() -> tuple[Any, Any, ctypes.c_int] | None:
    """Those of the OpenMP that LightGBM is linked to. None on Windows, which does not show them."""
    from lightgbm.libpath import _LIB

    try:
        of_process = ctypes.c_int.in_dll(_LIB, "LGBM_DEFAULT_NUM_THREADS")
        return _LIB.omp_get_max_threads, _LIB.omp_set_num_threads, of_process
    except (AttributeError, ValueError):
        return None
