from concurrent.futures import ThreadPoolExecutor

from pandas.testing import assert_frame_equal
from threadpoolctl import threadpool_info, threadpool_limits

import ensemble_formula as ef
from ensemble_formula.runtime import blas, parallel, rng
from tests.every_model import SPECS, example_table

TABLE, NEW = example_table(), example_table(20, seed=2)


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_fits_from_several_threads_at_once_equal_those_made_in_turn():
    specs = [make(f"{y} ~ poly(x, 2) + z + g").seeded(rng.Stream(3)) for y, make in SPECS.values()]
    in_turn = [spec.fit(TABLE).augment(NEW) for spec in specs]
    before = blas_threads()
    with ThreadPoolExecutor(6) as pool:
        at_once = list(pool.map(lambda spec: spec.fit(TABLE).augment(NEW), specs * 2))
    for ours, expected in zip(at_once, in_turn * 2, strict=True):
        assert_frame_equal(ours, expected, check_exact=True)
    assert blas_threads() == before


def test_members_within_folds_get_one_thread_each():
    seen = []

    class Watched(ef.Lm):
        def fit_training(self, training):
            seen.append((parallel.thread_count(), *blas_threads()))
            return super().fit_training(training)

    with threadpool_limits(2, "blas"):
        ef.cross_validate(Watched("y ~ x"), example_table(20_000), folds=4, num_threads=4)
        assert blas_threads() == {2}
    assert seen == [(1, 1)] * 4


def test_the_limit_can_be_lifted_by_another_thread_than_set_it():
    before, first, second = blas_threads(), blas.one_thread(), blas.one_thread()
    with ThreadPoolExecutor(1) as other:
        first.__enter__()
        other.submit(second.__enter__).result()
        first.__exit__(None, None, None)
        assert blas_threads() == {1}
        other.submit(second.__exit__, None, None, None).result()
        assert blas_threads() == before
