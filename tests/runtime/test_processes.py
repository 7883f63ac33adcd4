"""What could end or hang Python, tried in a child process."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import multiprocessing, warnings
from concurrent.futures import ThreadPoolExecutor
import numpy as np, pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
import ensemble_formula as ef
from ensemble_formula.runtime import parallel

warnings.simplefilter("ignore", DeprecationWarning)
parallel._usable_cores = parallel.cache(lambda: 128)
values = np.random.default_rng(0).normal(size=(6000, 11))
table = pd.DataFrame(values, columns=list("yabcdefghij")).eval("y = y + a * b")
wide = ef.lightgbm("y ~ .", table, 5, num_threads=8)
expected = {rounds: wide.predict(table, num_iteration=rounds) for rounds in (1, None)}

linear = ef.LightGBM("y ~ .", 15, linear_tree=True, num_threads=1)
alone = linear.fit(table).predict(table)
def keep_predicting(rounds):
    while not fitting.done():
        assert wide.predict(table, num_iteration=rounds).equals(expected[rounds])
with ThreadPoolExecutor(3) as pool:
    fitting = pool.submit(linear.fit, table)
    list(pool.map(keep_predicting, expected))
assert fitting.result().predict(table).equals(alone)

members = [linear.replace(formula=None), ef.LightGBM(nrounds=10), ef.Ranger(num_trees=4)]
fits = [
    wide,
    ef.ensemble("y ~ .", table, members=dict(zip("abc", members)), folds=2),
    ef.Sklearn(HistGradientBoostingRegressor(max_iter=2), "y ~ .").fit(table),
]
before = [fit.predict(table) for fit in fits]
def in_child():
    assert all(fit.predict(table).equals(old) for fit, old in zip(fits, before))
    assert wide.update().predict(table).equals(before[0])
child = multiprocessing.get_context("fork").Process(target=in_child)
child.start()
child.join(60)
child.kill()
assert child.exitcode == 0
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_lightgbm_beside_other_threads_on_many_cores_and_after_a_fork():
    waiting = {"OMP_WAIT_POLICY": "passive"}
    subprocess.run([sys.executable, "-c", SCRIPT], check=True, env=os.environ | waiting)
