"""A real Dask cluster of worker processes, on the loopback address."""

import os
import signal
from functools import partial

import joblib
import pytest
from distributed import Client, LocalCluster
from pandas.testing import assert_frame_equal

import ensemble_formula as ef
from ensemble_formula.runtime import parallel
from tests.every_model import example_table

TABLE, NEW = example_table(3000), example_table(50, seed=2)
OPTIONS = {
    "threads_per_worker": 1,
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "silence_logs": 50,
}
SPECS = {
    "forest": ef.Ranger("y ~ x + z + g", num_trees=60, importance="permutation"),
    "probability forest": ef.Ranger("three ~ x + z + g", num_trees=60, probability=True),
    "bagged trees": ef.Bagging("y ~ x + z + g", nbagg=30),
    "bagged lm": ef.Bagging("y ~ x + z + g", nbagg=30, learner=ef.Lm()),
    "ensemble": ef.Ensemble(
        "y ~ x + z + g", members=[ef.Lm(), ef.Ranger(num_trees=60), ef.LightGBM(nrounds=10)]
    ),
}


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, **OPTIONS) as cluster,
        Client(cluster) as client,
    ):
        yield client


def tasks_done(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


def fitted(spec):
    ef.set_seed(5)
    return spec.fit(TABLE)


def assert_identical(left, right):
    assert str(left.summary(digits=15)) == str(right.summary(digits=15))
    assert_frame_equal(left.augment(NEW), right.augment(NEW), check_exact=True)
    assert_frame_equal(left.augment(), right.augment(), check_exact=True)
    assert_frame_equal(left.tidy(), right.tidy(), check_exact=True)


@pytest.mark.parametrize("name", SPECS)
def test_a_cluster_gives_what_one_machine_gives(client, name):
    before = sum(tasks_done(client).values())
    with joblib.parallel_config(backend="dask"):
        shared = fitted(SPECS[name])
    assert sum(tasks_done(client).values()) >= before + 2
    assert_identical(shared, fitted(SPECS[name]))


def test_a_cluster_of_one_thread_works_too():
    with (
        LocalCluster(n_workers=1, **OPTIONS) as cluster,
        Client(cluster, set_as_default=False) as client,
        joblib.parallel_config(backend="dask", client=client),
    ):
        shared = fitted(SPECS["forest"])
    assert_identical(shared, fitted(SPECS["forest"]))


def test_without_the_backend_a_cluster_is_left_alone(client):
    before = tasks_done(client)
    fitted(SPECS["forest"])
    assert tasks_done(client) == before


def test_the_data_reaches_each_worker_once_and_is_let_go(client):
    def arrive():
        return os.getpid(), os.urandom(8)

    class Data:
        def __reduce__(self):
            return arrive, ()

    with joblib.parallel_config(backend="dask"):
        work = partial(lambda data, _: data, Data())
        arrivals = set(parallel.run_tasks(work, range(40), portable=True))
    assert len(arrivals) == len({process for process, _ in arrivals}) == 2
    plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
    assert "ensemble-formula" not in str(plugins)


def test_a_members_error_comes_back_as_ours(client):
    members = [ef.Lm(), ef.LightGBM(num_leaves=-3)]
    with (
        joblib.parallel_config(backend="dask"),
        pytest.raises(ef.EnsembleFormulaError, match=r"lightgbm.*num_leaves"),
    ):
        ef.ensemble("y ~ x", TABLE, members)


@pytest.mark.parametrize("name", ["forest", "ensemble"])
def test_a_worker_killed_midway_changes_nothing(client, name, monkeypatch, tmp_path):
    client.wait_for_workers(2)
    on_cluster, fuse = parallel.on_cluster, tmp_path / "fuse"
    fuse.touch()

    def with_one_death(client, function, tasks):
        def run(numbered):
            if numbered[0] == len(tasks) // 2 and fuse.exists():
                fuse.unlink()
                os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
            return function(numbered[1])

        return on_cluster(client, run, list(enumerate(tasks)))

    monkeypatch.setattr(parallel, "on_cluster", with_one_death)
    with joblib.parallel_config(backend="dask"):
        shared = fitted(SPECS[name])
    assert not fuse.exists()
    assert_identical(shared, fitted(SPECS[name]))
