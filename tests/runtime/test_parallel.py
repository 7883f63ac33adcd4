import io
import sys
from threading import Event

import pytest

from ensemble_formula.runtime import parallel


@pytest.mark.parametrize("threads", [1, 3])
def test_results_come_in_order(threads):
    assert list(parallel.run_tasks(abs, range(0, -50, -1), threads=threads)) == list(range(50))


def test_nested_work_shares_the_threads():
    def inner(_):
        return parallel.thread_count(), parallel.thread_count(16), parallel.thread_count(1)

    assert list(parallel.run_tasks(inner, range(2), threads=6)) == [(3, 3, 1)] * 2
    assert parallel.thread_count(16) == 16


def test_a_failure_tells_running_tasks_to_stop():
    started, failed, stopped = Event(), Event(), Event()

    def task(number):
        if number == 0:
            started.wait(10)
            raise ZeroDivisionError
        started.set()
        failed.wait(10)
        try:
            parallel.stop_if_abandoned()
        except KeyboardInterrupt:
            stopped.set()

    with pytest.raises(ZeroDivisionError):
        list(parallel.run_tasks(task, range(2), threads=2))
    failed.set()
    assert stopped.wait(10)


@pytest.mark.parametrize(
    ("terminal", "notebook"), [(True, False), (False, True), (False, False)], ids=str
)
def test_the_bar_shows_only_where_a_person_watches(monkeypatch, terminal, notebook):
    stderr = io.StringIO()
    stderr.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stderr)
    monkeypatch.setattr(parallel, "_SECONDS_BEFORE_BAR", 0)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    if notebook:
        monkeypatch.setitem(sys.modules, "ipykernel", sys)
    list(parallel.run_tasks(abs, range(3), label="Growing"))
    assert ("Growing" in stderr.getvalue()) == (terminal or notebook)
