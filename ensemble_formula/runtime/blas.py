"""Keeps BLAS on one thread where more would only wait for one another.

NumPy and SciPy each bring a pool of spinning threads. On narrow matrices they gain nothing, and on
a busy machine they make a fit many times slower.
"""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from threading import Lock
from typing import Any

_FEWEST_CELLS = 2048  # below this, BLAS starts no threads of its own accord
_WIDE = 400  # from this many columns on, threads pay

_lock = Lock()
_holders = 0
_limit: Any = None
if hasattr(os, "register_at_fork"):
    # A child forked while another thread held the lock could never take it.
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


def threads_for(shape: tuple[int, ...]) -> AbstractContextManager[None]:
    """The setting under which to work on a matrix of this many rows and columns."""
    rows, columns = shape
    return one_thread() if columns < _WIDE and rows * columns >= _FEWEST_CELLS else nullcontext()


@contextmanager
def one_thread() -> Iterator[None]:
    """The limit is the whole process's, so the last Python thread to leave lifts it."""
    global _holders, _limit
    with _lock:
        if not _holders:
            _limit = _pools().limit(limits=1)
            _give_up_control()
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.restore_original_limits()
                _give_up_control()


def _give_up_control() -> None:
    """threadpoolctl 3.8 heeds only the thread that last set a limit, until it leaves a `with`."""
    with _pools().limit(limits=None):
        pass


@cache
def _pools() -> Any:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the pools are listed)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
