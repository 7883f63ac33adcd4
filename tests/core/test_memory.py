import pytest

import ensemble_formula as ef
from ensemble_formula import memory


def test_more_than_the_machine_has_is_refused_with_the_estimate():
    with pytest.raises(ef.EnsembleFormulaError, match=r"about 1,048,576\.0 GiB.* Lower it\.$"):
        memory.check_memory(2**50, "This", "Lower it")


def test_a_containers_limit_counts_less_what_is_in_use(tmp_path, monkeypatch):
    limit, statistics = tmp_path / "limit", tmp_path / "statistics"
    statistics.write_text("anon 1000\nfile 5000\n")
    monkeypatch.setattr(memory, "_CONTAINER_FILES", [(limit, statistics, "anon")])
    limit.write_text("9000\n")
    assert memory.free_bytes() == 8000
    limit.write_text("max\n")
    assert memory.free_bytes() > 2**26
