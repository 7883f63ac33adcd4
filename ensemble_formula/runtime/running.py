"""Many fits at once, on threads or on a cluster."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from . import blas
from .parallel import Result, Task, run_tasks


def run_fits(
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    *,
    threads: int | None = None,
    label: str | None = None,
) -> Iterator[Result]:
    """Like `run_tasks`. The function may run in another process, so it must return all it finds."""
    alone = partial(_with_one_blas_thread, function)
    # Here too, since a limit that the user set in this thread can be changed from no other.
    with blas.one_thread():
        yield from run_tasks(alone, tasks, threads=threads, label=label, portable=True)


def _with_one_blas_thread(function: Callable[[Task], Result], task: Task) -> Result:
    # More would fight over the cores, and would make the last digits depend on their number.
    with blas.one_thread():
        return function(task)
