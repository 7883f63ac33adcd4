"""Refuses work that cannot fit in memory, before it starts."""

from collections.abc import Sized

from ..errors import EnsembleFormulaError
from . import cgroups

# Asking the system takes longer than a small fit does.
_ALWAYS_FITS = 2**26
_MOST_VALUES = 1_000_000


def check_memory(n_bytes: float, what: str, remedy: str) -> None:
    """`what` starts the message ("This forest"), and `remedy` ends it ("Lower num_trees")."""
    if n_bytes > _ALWAYS_FITS and n_bytes > (free := free_bytes()):
        raise EnsembleFormulaError(
            f"{what} needs about {n_bytes / 2**30:,.1f} GiB of memory, and {free / 2**30:,.1f} GiB "
            f"is free. {remedy.rstrip('.')}."
        )


def check_length(name: str, values: object) -> None:
    """For an option that lists values. A `range` takes no memory until it is written out."""
    if isinstance(values, range):
        values = values[: _MOST_VALUES + 1]  # The longest ranges overflow len.
    if isinstance(values, Sized) and getattr(values, "ndim", 1) != 0 and len(values) > _MOST_VALUES:
        raise EnsembleFormulaError(f"{name} has more than {_MOST_VALUES:,} values. Give fewer.")


def free_bytes() -> int:
    import psutil

    free = psutil.virtual_memory().available + psutil.swap_memory().free
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        used = process.memory_info()
        # What `ulimit -v` and `ulimit -d` set.
        for kind, size in (psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                free = min(free, limit - size)
    return int(max(min(free, cgroups.free_memory()), 0))
