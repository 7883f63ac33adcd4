"""Tasks on a Dask cluster, inside `joblib.parallel_config(backend="dask")`."""

import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar
from uuid import uuid4

Task = TypeVar("Task")
Result = TypeVar("Result")


def active_client() -> Any:
    """The client of joblib's Dask backend if this thread has chosen it, or else None."""
    if "distributed" not in sys.modules:
        return None
    from joblib.parallel import get_active_backend

    backend = get_active_backend()[0]
    # joblib would run the tasks in this process if the cluster had a single thread.
    return (
        backend.client if hasattr(backend, "client") and backend.effective_n_jobs(-1) > 1 else None
    )


def on_cluster(
    client: Any, function: Callable[[Task], Result], tasks: Sequence[Task]
) -> Iterator[Result]:
    """Yield `function(task)` in order. The function, which holds the data, is sent once a worker.

    It travels as a plugin, which the scheduler keeps and hands to any worker that joins later.
    Scattered data would be lost with the worker that held it, and its tasks with it.
    """
    from distributed import WorkerPlugin
    from joblib import Parallel, delayed

    class Shipment(WorkerPlugin):
        def __init__(self, function: Callable[[Task], Result]) -> None:
            self.function = function

    name = f"ensemble-formula-{uuid4().hex}"
    client.register_plugin(Shipment(function), name=name)
    try:
        parallel = Parallel(n_jobs=-1, batch_size=1, return_as="generator")
        yield from parallel(delayed(_run_shipped)(name, task) for task in tasks)
    finally:
        client.unregister_worker_plugin(name)


def _run_shipped(name: str, task: object) -> Any:
    from distributed import get_worker

    return get_worker().plugins[name].function(task)
