"""The limits that a container or a batch scheduler sets through Linux's control groups."""

import math
from collections.abc import Iterator
from pathlib import Path

_PROCESS = Path("/proc/self")


def free_memory() -> float:
    """The bytes left under the tightest limit. Cached files do not count: they give way."""
    free = math.inf
    for group in _groups("memory"):
        if limit := _numbers(group / "memory.max", group / "memory.limit_in_bytes"):
            used = dict(line.split() for line in _lines(group / "memory.stat"))
            free = min(free, limit[0] - int(used.get("anon", used.get("total_rss", 0))))
    return free


def cores() -> float:
    """The tightest quota of processor time, in cores."""
    names = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    quotas = (_numbers(*(group / name for name in names)) for group in _groups("cpu"))
    return min((each[0] / each[1] for each in quotas if len(each) == 2), default=math.inf)


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's group and those above it, under versions 1 and 2."""
    memberships = (line.split(":", 2) for line in _lines(_PROCESS / "cgroup"))
    paths = {name: Path(path) for _, names, path in memberships for name in names.split(",")}
    for mount in map(str.split, _lines(_PROCESS / "mountinfo")):
        root, folder, kind, options = mount[3], Path(mount[4]), mount[-3], mount[-1].split(",")
        if kind == "cgroup2" or (kind == "cgroup" and controller in options):
            path = paths.get("" if kind == "cgroup2" else controller, Path(root))
            inner = path.relative_to(root) if path.is_relative_to(root) else Path()
            yield from (folder / each for each in (inner, *inner.parents))


def _numbers(*files: Path) -> list[int]:
    """The numbers in those files that exist. No limit is written as "max" or -1."""
    words = (word for file in files for line in _lines(file) for word in line.split())
    return [int(word) for word in words if word.isdigit()]


def _lines(file: Path) -> list[str]:
    try:
        return file.read_text(errors="surrogateescape").splitlines()
    except OSError:
        return []
