"""fit --scheduler, against a cluster and a silent socket that the tests open on the loopback."""

import socket
import sys

import pytest
from distributed import Client, LocalCluster

from ensemble_formula.cli import scheduler

FIT = "fit cars.csv 'mpg ~ wt + hp' --members lm,glm --folds 3 --seed 1 --json"


def test_a_cluster_gives_the_same_fit(command):
    alone = command(FIT).out
    with LocalCluster(
        n_workers=0, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        line = f"{FIT} --scheduler {cluster.scheduler_address}"
        assert "has no workers" in command(line, status=2).err
        cluster.scale(2)
        cluster.wait_for_workers(2)
        assert command(line).out == alone
        with Client(cluster) as client:
            tasks = client.run(lambda dask_worker: dask_worker.state.executed_count).values()
    assert sum(tasks) >= 6


def test_a_scheduler_that_does_not_answer(command, monkeypatch):
    monkeypatch.setattr(scheduler, "_SECONDS_TO_ANSWER", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        message = command(f"{FIT} --scheduler {address}", status=2).err
    assert f"No Dask scheduler answers at {address}" in message


@pytest.mark.parametrize(
    ("address", "message"), [("tcp://HOST:PORT", "pip install distributed"), ("", "empty")]
)
def test_without_dask_or_an_address(address, message, command, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert message in command(f"{FIT} --scheduler '{address}'", status=2).err
