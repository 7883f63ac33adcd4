"""Threads and the progress bar."""

import math
import os
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from threading import Event
from typing import TypeVar

from ..checks import check_count
from . import blas, cgroups
from .cluster import active_client, on_cluster

Task = TypeVar("Task")
Result = TypeVar("Result")

_SECONDS_BEFORE_BAR = 1.5
# Inside a task: its share of the threads, and the signal that its results are no longer wanted.
_thread_share: ContextVar[int | None] = ContextVar("thread_share", default=None)
_abandoned: ContextVar[tuple[Event, ...]] = ContextVar("abandoned", default=())
_on_worker: ContextVar[bool] = ContextVar("on_worker", default=False)
_lost_openmp_threads = False


def thread_count(requested: int | None = None) -> int:
    """The threads to use: all cores for None or 0, but inside a task no more than its share."""
    wanted = 0 if requested is None else check_count("num_threads", requested, least=0)
    share = _thread_share.get()
    if share is None:
        return wanted or _usable_cores()
    return min(wanted or share, share)


def openmp_threads(wanted: int) -> int:
    """OpenMP's threads spin while they wait, so more of them than cores only slow it down."""
    return 1 if _lost_openmp_threads else max(1, min(wanted, _usable_cores()))


def inside_task() -> bool:
    return _thread_share.get() is not None


def stop_if_abandoned() -> None:
    """Called between the steps of a long task, so that Ctrl-C need not wait for its end."""
    if any(event.is_set() for event in _abandoned.get()):
        raise KeyboardInterrupt


def run_tasks(
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    *,
    threads: int | None = None,
    label: str | None = None,
    portable: bool = False,
) -> Iterator[Result]:
    """Yield `function(task)` for each task in order, working a few tasks ahead on threads.

    With a label, a long run shows a progress bar. Tasks that run tasks share the threads.
    `portable` tasks change nothing around them, so they go to the cluster if there is one.
    """
    available = thread_count(threads)
    workers = max(1, min(available, len(tasks)))
    abandoned = Event()
    run = partial(_run, function, available // workers, (*_abandoned.get(), abandoned))
    if portable and len(tasks) > 1 and uses_cluster():
        results = on_cluster(active_client(), partial(_run_on_worker, function), tasks)
    elif workers == 1:
        results = map(run, tasks)
    else:
        results = _on_threads(run, tasks, workers, abandoned)
    with progress(len(tasks), label) as advance:
        for result in results:
            yield result
            advance()


def run_local(
    function: Callable[[Task], Result], tasks: Sequence[Task], threads: int | None = None
) -> list[Result]:
    """For tasks that change what they are given, and so must stay in this process."""
    with blas.one_thread():
        return list(run_tasks(function, tasks, threads=threads))


def uses_cluster() -> bool:
    return not _on_worker.get() and active_client() is not None


@contextmanager
def progress(total: int, label: str | None) -> Iterator[Callable[[], object]]:
    """Give a function that advances a bar, shown only for outermost work that a person watches."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if label is None or not watched or inside_task():
        yield lambda: None
        return
    from tqdm import tqdm

    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left"
    with tqdm(
        total=total, desc=label, delay=_SECONDS_BEFORE_BAR, leave=False, bar_format=layout
    ) as bar:
        yield bar.update


def _run(
    function: Callable[[Task], Result], threads: int, signals: tuple[Event, ...], task: Task
) -> Result:
    share, signal = _thread_share.set(threads), _abandoned.set(signals)
    try:
        stop_if_abandoned()
        return function(task)
    finally:
        _thread_share.reset(share)
        _abandoned.reset(signal)


def _run_on_worker(function: Callable[[Task], Result], task: Task) -> Result:
    mark = _on_worker.set(True)
    try:
        # One thread each, since a worker runs as many tasks as it has threads.
        return _run(function, 1, (), task)
    finally:
        _on_worker.reset(mark)


def _on_threads(
    run: Callable[[Task], Result], tasks: Sequence[Task], workers: int, abandoned: Event
) -> Iterator[Result]:
    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[Result]] = deque()
    try:
        for task in tasks:
            pending.append(pool.submit(run, task))
            # Bounds the memory held by results that wait for an earlier one.
            if len(pending) > 4 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        abandoned.set()
        pool.shutdown(wait=False, cancel_futures=True)


@cache
def _usable_cores() -> int:
    # Unlike os.cpu_count, this honours affinity.
    from joblib import cpu_count

    return math.ceil(min(int(cpu_count()), cgroups.cores()))


def _after_fork() -> None:
    """A forked child has none of OpenMP's threads, and would wait for them for ever."""
    global _lost_openmp_threads
    _usable_cores.cache_clear()
    if "lightgbm" in sys.modules or "sklearn" in sys.modules:
        from threadpoolctl import ThreadpoolController

        _lost_openmp_threads = True
        for runtime in ThreadpoolController().select(user_api="openmp").lib_controllers:
            runtime.dynlib.omp_set_num_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
