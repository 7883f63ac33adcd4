"""`fit --scheduler`: the connection to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import EnsembleFormulaError

_SECONDS_TO_ANSWER = 10


@contextmanager
def on_cluster(address: str) -> Iterator[int]:
    """Send the fits inside the block to a cluster. Gives the number of its workers."""
    # Given no address, Dask would start a cluster of its own, or take one from its settings.
    if not address.strip():
        raise EnsembleFormulaError("--scheduler is empty. Give an address: tcp://HOST:PORT.")
    try:
        from distributed import Client
    except ImportError:
        raise EnsembleFormulaError(
            "--scheduler needs Dask. Install it with: pip install distributed"
        ) from None
    from joblib import parallel_config

    try:
        client = Client(address, timeout=_SECONDS_TO_ANSWER)
    except (OSError, ValueError, RuntimeError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise EnsembleFormulaError(
            f"No Dask scheduler answers at {address} ({cause}). Give the address that "
            "`dask scheduler` prints as it starts."
        ) from error
    with client:
        if not (workers := len(client.nthreads())):
            raise EnsembleFormulaError(
                f"The scheduler has no workers. Start some with `dask worker {address}`."
            )
        with parallel_config(backend="dask"):
            yield workers
