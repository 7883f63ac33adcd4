"""Refusing a forest that cannot fit in memory, before the system ends the process for it."""

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from ...errors import EnsembleFormulaError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def check_memory(needed: float, what: str, remedy: str) -> None:
    if needed > (limit := memory_limit()):
        raise EnsembleFormulaError(
            f"{what} would take about {needed / 2**30:,.1f} GiB, but there are only "
            f"{limit / 2**30:,.1f} GiB of memory. {remedy}"
        )


@cache
def memory_limit() -> float:
    """The bytes that the machine, or the container, has; infinite where the system does not say."""
    limits = [math.inf]
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for path in _CONTAINER_LIMITS:
        with suppress(ValueError, OSError):
            limits.append(int(Path(path).read_text()))
    return min(limits)
