import errno

import numba
import pytest
from numba.core import caching

from ensemble_formula.runtime.kernel_cache import compiled


def successor(number):
    return number + 1


def was_read_from_disk():
    kernel = compiled(successor)
    assert kernel(1) == 2
    return bool(kernel.stats.cache_hits)


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))


@pytest.mark.parametrize("suffix", ["nbc", "nbi"])
@pytest.mark.parametrize("damage", ["emptied", "cut", "changed"])
def test_a_damaged_file_is_replaced(tmp_path, suffix, damage):
    assert not was_read_from_disk()
    (file,) = tmp_path.rglob(f"*.{suffix}")
    content = file.read_bytes()
    start, end = content[: len(content) // 4], content[len(content) // 4 + 40 :]
    file.write_bytes({"emptied": b"", "cut": start, "changed": start + b"\xff" * 40 + end}[damage])
    assert not was_read_from_disk()
    assert was_read_from_disk()


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EROFS])
@pytest.mark.parametrize(
    ("owner", "step"),
    [(caching.IndexDataCacheFile, "_open_for_write"), (caching._CacheLocator, "ensure_cache_path")],
)
def test_a_disk_that_takes_nothing_costs_only_time(monkeypatch, number, owner, step):
    def refuse(*_):
        raise OSError(number, "refused")

    monkeypatch.setattr(owner, step, refuse)
    assert not was_read_from_disk()
