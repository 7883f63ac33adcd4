import sys

import numpy as np
import psutil
import pytest

import ensemble_formula as ef
from ensemble_formula.runtime import cgroups, memory, parallel


def test_more_than_the_machine_has_is_refused_with_the_estimate():
    with pytest.raises(ef.EnsembleFormulaError, match=r"about 1,048,576\.0 GiB.* Lower it\.$"):
        memory.check_memory(2**50, "This", "Lower it")


def control_groups(folder, monkeypatch, memberships, mounts, files):
    (folder / "cgroup").write_text(memberships)
    lines = (f"1 1 0:1 {root} {folder / at} rw - {kind}" for root, at, kind in mounts)
    (folder / "mountinfo").write_text("\n".join(lines))
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    monkeypatch.setattr(cgroups, "_PROCESS", folder)


def test_the_tightest_group_counts_under_version_2(tmp_path, monkeypatch):
    files = {
        "v2/job/memory.max": "9000\n",
        "v2/job/memory.stat": "anon 1000\nfile 5000\n",
        "v2/job/cpu.max": "50000 100000\n",
        "v2/job/step/memory.max": "max\n",
        "v2/job/step/cpu.max": "max 100000\n",
        "v2/other/memory.max": "1\n",
    }
    mounts = [("/", "v2", "cgroup2 cgroup2 rw")]
    control_groups(tmp_path, monkeypatch, "0::/job/step\n", mounts, files)
    assert memory.free_bytes() == 8000
    assert parallel._usable_cores.__wrapped__() == 1


def test_a_group_inside_a_container_counts_under_version_1(tmp_path, monkeypatch):
    files = {
        "m/memory.limit_in_bytes": "9223372036854771712\n",
        "m/job/memory.limit_in_bytes": "9000\n",
        "m/job/memory.stat": "rss 0\ntotal_rss 2000\n",
        "c/cpu.cfs_quota_us": "-1\n",
        "c/cpu.cfs_period_us": "100000\n",
        "c/job/cpu.cfs_quota_us": "150000\n",
        "c/job/cpu.cfs_period_us": "100000\n",
    }
    mounts = [("/box", "m", "cgroup cgroup rw,memory"), ("/box", "c", "cgroup x rw,cpu,cpuacct")]
    memberships = "4:memory:/box/job\n2:cpu,cpuacct:/box/job\n"
    control_groups(tmp_path, monkeypatch, memberships, mounts, files)
    assert (memory.free_bytes(), cgroups.cores()) == (7000, 1.5)


def test_a_system_without_control_groups_has_no_such_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(cgroups, "_PROCESS", tmp_path)
    assert cgroups.free_memory() == cgroups.cores() == float("inf")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these")
@pytest.mark.parametrize(("limit", "used"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_ulimit_counts(limit, used):
    table = {"y": np.arange(24_000.0), "g": (np.arange(24_000) // 4).astype(str)}
    ef.lm("y ~ g", {name: values[:8] for name, values in table.items()})
    process, kind = psutil.Process(), getattr(psutil, limit)
    before = process.rlimit(kind)
    process.rlimit(kind, (getattr(process.memory_info(), used) + 2**29, before[1]))
    try:
        with pytest.raises(ef.EnsembleFormulaError, match=r"and 0\.[45] GiB is free"):
            ef.lm("y ~ g", table)
    finally:
        process.rlimit(kind, before)


@pytest.mark.parametrize("values", [range(10**8), range(10**30)])
def test_a_huge_range_is_refused_before_it_is_written_out(values):
    table = {"y": [1, 2, 4.0], "x": [1, 2, 3]}
    forest = ef.ranger("y ~ x", table, num_trees=2, quantreg=True)
    for call in (
        lambda: ef.partial_dependence(forest, "x", grid=values),
        lambda: ef.partial_dependence(forest, "x", grid={"x": iter(values)}),
        lambda: forest.predict(table, type="quantiles", quantiles=values),
        lambda: ef.Ranger(class_weights=values),
        lambda: ef.Ranger(always_split_variables=values),
        lambda: ef.LightGBM(label_gain=values),
        lambda: ef.LightGBM(interaction_constraints=[values]),
    ):
        with pytest.raises(ef.EnsembleFormulaError, match="1,000,000"):
            call()
