"""Refuses work that cannot fit in memory, before it starts."""

from pathlib import Path

from .errors import EnsembleFormulaError

# Asking the system takes longer than a small fit does.
_ALWAYS_FITS = 2**26
# A container's limit and its statistics, under control groups 2 and 1.
_CONTAINER_FILES = (
    ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory.stat", "anon"),
    ("/sys/fs/cgroup/memory/memory.limit_in_bytes", "/sys/fs/cgroup/memory/memory.stat", "rss"),
)


def check_memory(n_bytes: float, what: str, remedy: str) -> None:
    """`what` starts the message ("This forest"), and `remedy` ends it ("Lower num_trees")."""
    if n_bytes > _ALWAYS_FITS and n_bytes > (free := free_bytes()):
        raise EnsembleFormulaError(
            f"{what} needs about {n_bytes / 2**30:,.1f} GiB of memory, and {free / 2**30:,.1f} GiB "
            f"is free. {remedy.rstrip('.')}."
        )


def free_bytes() -> int:
    import psutil

    free = psutil.virtual_memory().available + psutil.swap_memory().free
    for limit_file, statistics_file, in_use in _CONTAINER_FILES:
        if Path(limit_file).exists() and (limit := Path(limit_file).read_text().strip()) != "max":
            statistics = dict(map(str.split, Path(statistics_file).read_text().splitlines()))
            free = min(free, int(limit) - int(statistics.get(in_use, 0)))
    return free
