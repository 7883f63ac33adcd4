"""The engine against a naive forest, and its promises on threads, damage and interruption."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from ensemble_formula.engines.forest import (
    LeftOut,
    Settings,
    assembly,
    batches,
    grow,
    growing,
    join,
    prepare,
)
from ensemble_formula.engines.forest.job import make_job
from ensemble_formula.errors import EnsembleFormulaError
from ensemble_formula.runtime import memory
from tests.engines import naive_forest

KINDS = {"regression": 0, "classification": 3, "probability": 3}


def example(kind="regression", rows=400, **changes):
    draw = np.random.default_rng(0)
    x = draw.normal(size=(rows, 5))
    y = x[:, 0] + x[:, 1] * x[:, 2] + draw.normal(size=rows)
    y = y if kind == "regression" else np.digitize(y, [-1, 1])
    usual = Settings(kind=kind, n_classes=KINDS[kind], num_trees=12, sample_size=rows, mtry=2)
    return x, y, replace(usual, **changes)


def assert_same_as_naive(x, y, wanted, weights=None):
    wanted = replace(wanted, importance="impurity", out_of_bag=True)
    grown = grow(prepare(x), y, wanted, weights=weights)
    grown.forest.check()
    # Values between and beyond those of training, and gaps where training had none.
    new = np.vstack([x[:40], x[:40] + 0.4, np.where(np.eye(*x.shape), np.nan, x)[:10]])
    reached, each = grown.forest.terminal_nodes(new), grown.forest.predict_each(new)
    gains = np.zeros(x.shape[1])
    totals, times = np.zeros((len(y), max(wanted.n_classes, 1))), np.zeros((len(y), 1))
    for number in range(wanted.num_trees):
        ours, naive = (
            grown.forest.nodes(number),
            naive_forest.grow_tree(x, y, wanted, number, weights),
        )
        for name in ("left", "variable", "threshold", "missing_right"):
            assert_array_equal(getattr(ours, name), [getattr(node, name) for node in naive], name)
        assert_array_equal(ours.value[ours.left < 0], [n.value for n in naive if n.left < 0])
        ends = [naive_forest.terminal_node(naive, cells) for cells in new]
        assert_array_equal(reached[:, number], ends)
        assert_array_equal(each[:, number].reshape(len(new), -1), [naive[n].value for n in ends])
        for node in naive:
            gains[node.variable] += node.gain
        for row in set(range(len(y))) - set(naive[0].rows) if wanted.sample_size else ():
            value = naive[naive_forest.terminal_node(naive, x[row])].value
            totals[row] += (
                np.eye(wanted.n_classes)[value[0]] if wanted.kind == "classification" else value
            )
            times[row] += 1
    assert_allclose(grown.importance, gains / wanted.num_trees, rtol=1e-12, atol=1e-12)
    assert_array_equal(
        grown.out_of_bag.reshape(len(y), -1), totals / np.where(times, times, np.nan)
    )


@settings(max_examples=120)
@given(
    seed=st.integers(0, 2**30).map(lambda half: 2 * half + 1),
    kind=st.sampled_from(list(KINDS)),
    rows=st.sampled_from([1, 2, 7, 17, 40, 90]),
    columns=st.sampled_from([1, 3, 6, 33]),
    distinct=st.sampled_from([2, 9, 10_000]),
    oddities=st.lists(st.sampled_from([np.nan, np.inf, -np.inf, 1e308, -0.0]), max_size=3),
    fractional=st.booleans(),
    sampled=st.booleans(),
    weighted=st.booleans(),
    mtry=st.sampled_from([None, 1, 2, 5]),
    min_node_size=st.sampled_from([1, 5]),
    min_bucket=st.sampled_from([1, 1, 3]),
    max_depth=st.sampled_from([None, None, 1, 3]),
)
def test_trees_are_those_of_the_naive_forest(
    seed, kind, rows, columns, distinct, oddities, fractional, sampled, weighted, mtry, **limits
):
    draw = np.random.default_rng(seed)
    x = draw.integers(distinct, size=(rows, columns)).astype(float)
    for oddity in oddities:
        x[draw.random(x.shape) < 0.15] = oddity
    y = draw.integers(KINDS[kind] or 6, size=rows)
    if kind == "regression":
        # With weights the order of sums is not promised, so they must be exact to compare.
        y = y / (7 if fractional and not weighted else 1)
    weights = np.append(1.5, draw.integers(5, size=rows - 1) / 4) if weighted else None
    wanted = Settings(
        kind=kind,
        n_classes=KINDS[kind],
        num_trees=2,
        seed=seed,
        sample_size=rows + 3 if sampled else None,
        mtry=mtry and min(mtry, columns),
        **limits,
    )
    assert_same_as_naive(x, y, wanted, weights)


@pytest.mark.parametrize("kind", KINDS)
def test_small_samples_of_many_distinct_values_match_the_naive_forest(kind):
    x, y, wanted = example(kind, rows=30_000, num_trees=1, sample_size=150)
    x[::11, 0] = np.nan
    assert_same_as_naive(x, y, wanted)


def test_the_naive_generator_is_the_standard_one():
    stream = naive_forest.Twister(5489)
    assert [stream.word() for _ in range(10_000)][-1] == 9981545732273789042


def test_links_widen_when_32_bits_cannot_hold_them():
    draw = np.random.default_rng(0)
    x = draw.integers(4, size=(300, 5)).astype(float)
    forest = grow(prepare(x), x[:, 0] + x[:, 3], Settings()).forest
    wide = replace(forest, links=forest.links.astype(np.uint64))
    wide.check()
    assert_array_equal(wide.predict(x), x[:, 0] + x[:, 3])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("importance", ["impurity", "permutation"])
def test_nothing_depends_on_threads_or_batches(kind, importance, monkeypatch):
    x, y, wanted = example(kind, num_trees=50, importance=importance, out_of_bag=True)
    wanted = replace(wanted, keep_inbag=True, quantiles=kind == "regression")
    one = grow(prepare(x), y, wanted, threads=1)
    monkeypatch.setattr(growing, "_CELLS_PER_BATCH", 3000)
    many = grow(prepare(x), y, wanted, threads=5)
    for first, second in ((one, many), (one.forest, many.forest)):
        for name in {field.name for field in fields(first)} - {"forest"}:
            assert_array_equal(getattr(first, name), getattr(second, name), name)
    new = np.tile(x, (5, 1))
    assert_array_equal(one.forest.predict(new, threads=1), many.forest.predict(new, threads=3))


def test_fits_from_several_threads_at_once_do_not_meet():
    x, y, wanted = example()
    data = prepare(x)

    def predict(seed):
        return grow(data, y, replace(wanted, seed=seed)).forest.predict(x)

    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(predict, range(12))), list(map(predict, range(12))))


def test_memory_order_and_read_only_arrays_change_nothing():
    x, y, wanted = example()
    forest = grow(prepare(x), y, wanted).forest
    frozen = np.asfortranarray(x)
    frozen.flags.writeable = False
    for other in (frozen, np.repeat(x, 2, axis=1)[:, ::2]):
        assert_array_equal(grow(prepare(other), y, wanted).forest.predict(other), forest.predict(x))
    assert_array_equal(pickle.loads(pickle.dumps(forest)).predict(x), forest.predict(x))
    assert forest.predict(x[:0]).shape == (0,)


@pytest.mark.parametrize("seed", [0, 2**30, 2**31])
def test_no_seed_repeats_a_tree(seed):
    x, y, wanted = example(seed=seed, keep_inbag=True)
    assert len(np.unique(grow(prepare(x), y, wanted).inbag, axis=0)) == wanted.num_trees


def test_real_weights_give_weighted_means_at_any_scale():
    x, y, _ = example()
    weights = np.random.default_rng(1).exponential(size=len(y))
    for scale in (1, 1e-200, 1e200):
        forest = grow(prepare(x), y, Settings(max_depth=3), weights=weights * scale).forest
        leaves = forest.leaves(x)[:, 0]
        means = np.bincount(leaves, weights * y) / np.bincount(leaves, weights)
        assert len(means) == 8
        assert_allclose(forest.predict(x), means[leaves], rtol=1e-10)


def test_rows_of_negligible_weight_still_get_their_class():
    x, y = np.arange(6.0)[:, None], np.array([0, 0, 0, 1, 1, 0])
    weights = np.array([1, 1, 1, 1, 1, 1e-40])
    forest = grow(prepare(x), y, Settings(kind="probability", n_classes=2), weights=weights).forest
    assert_array_equal(forest.predict(x), np.eye(2)[y])


def test_sampling_without_replacement_ends_however_uneven_the_chances():
    x, y, wanted = example(rows=50, sample_size=40, replace=False, keep_inbag=True, num_trees=3)
    chances = 10.0 ** -np.arange(0, 200, 4)
    inbag = grow(prepare(x), y, wanted, case_weights=chances).inbag
    assert_array_equal(inbag, np.tile(np.arange(50) < 40, (3, 1)))


def test_each_tree_keeps_to_its_own_subset_of_variables():
    x, y, wanted = example(mtry=None, variables_per_tree=2, num_trees=60)
    forest = grow(prepare(x), y, wanted).forest
    used = {frozenset(forest.nodes(tree).variable) - {-1} for tree in range(60)}
    assert {len(each) for each in used} == {2}
    assert len(used) == 10


def test_joined_forests_give_weighted_votes():
    x, y, wanted = example("classification", num_trees=2)
    parts = [grow(prepare(x), y, replace(wanted, seed=seed)).forest for seed in (3, 11)]
    whole, weights = join(parts), np.array([0.5, -1, 2, 0.25])
    whole.check()
    votes = np.hstack([part.predict_each(x) for part in parts]).astype(int)
    assert_allclose(whole.weighted_sum(x, weights), (np.eye(3)[votes] * weights[:, None]).sum(1))


def test_a_forest_whose_first_batch_is_small_is_assembled_whole():
    x, y, _ = example()
    parts = [grow(prepare(x), y, Settings(max_depth=depth)).forest for depth in (1, 4, None)]
    assert_array_equal(join(parts).predict_each(x).T, [part.predict(x) for part in parts])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("most_codes", [2, 400, 2**16])
def test_coded_leaves_change_no_result_even_if_the_codes_run_out(kind, most_codes, monkeypatch):
    x, y, wanted = example(kind, min_node_size=8)
    plain = grow(prepare(x), y, wanted).forest
    monkeypatch.setattr(assembly, "_LEAVES_WORTH_CODING", 1)
    monkeypatch.setattr(assembly, "_MOST_CODES", most_codes)
    monkeypatch.setattr(growing, "_CELLS_PER_BATCH", 1)
    coded = grow(prepare(x), y, wanted).forest
    coded.check()
    distinct = len(np.unique(plain.leaf_values, axis=0))
    assert len(coded.leaf_values) == (
        distinct if distinct <= most_codes else len(plain.leaf_values)
    )
    assert_array_equal(coded.predict(x), plain.predict(x))
    assert_array_equal(coded.nodes(11).value, plain.nodes(11).value)
    assert_array_equal(join([coded, plain]).predict_each(x, 12), plain.predict_each(x))


def test_quantiles_draw_evenly_on_the_rows_of_a_leaf():
    x, y = np.repeat([0.0, 1], 5)[:, None], np.append(np.arange(5.0), np.arange(100.0, 105))
    forest = grow(prepare(x), y, Settings(num_trees=2000, quantiles=True)).forest
    for drawn, own in zip(forest.responses(x[[0, 9]]), (y[:5], y[5:]), strict=True):
        values, counts = np.unique(drawn, return_counts=True)
        assert_array_equal(values, own)
        assert 330 < counts.min() <= counts.max() < 470


def test_out_of_bag_results_can_be_found_again_from_the_seed():
    x, y, wanted = example(out_of_bag=True, keep_inbag=True)
    grown = grow(prepare(x), y, wanted)
    left_out = LeftOut(grown.forest, x, y, wanted)
    assert_array_equal(left_out.predict(12), grown.out_of_bag)
    fewer = grow(prepare(x), y, replace(wanted, num_trees=3))
    assert_array_equal(left_out.predict(3), fewer.out_of_bag)
    neighbours, leaves = left_out.neighbours(12), grown.forest.leaves(x)
    assert_array_equal(neighbours < 0, grown.inbag.T > 0)
    rows, trees = np.nonzero(neighbours >= 0)
    assert (neighbours[rows, trees] != rows).all()
    assert_array_equal(leaves[neighbours[rows, trees], trees], leaves[rows, trees])


def with_item(array, index, value):
    changed = array.copy()
    changed[index] = value
    return changed


@pytest.mark.parametrize(
    "damage",
    [
        lambda f: {"links": with_item(f.links, 3, f.links[3] & 0b111111)},
        lambda f: {"links": with_item(f.links, 3, f.links[3] | 0b111000)},
        lambda f: {"links": with_item(f.links, -1, f.links[-1] | 1)},
        lambda f: {"links": with_item(f.links, 0, f.links[0] >> 2 << 2)},
        lambda f: {"links": f.links.astype(np.int32)},
        lambda f: {"links": f.links.tolist()},
        lambda f: {"thresholds": f.thresholds[:-1]},
        lambda f: {"thresholds": f.thresholds.astype(np.float32)},
        lambda f: {"leaf_values": f.leaf_values[1:]},
        lambda f: {"leaf_values": with_item(f.leaf_values, 5, 3)},
        lambda f: {"leaf_values": with_item(f.leaf_values, 5, -1)},
        lambda f: {"leaf_values": with_item(f.leaf_values, 5, np.nan)},
        lambda f: {"leaf_codes": np.full(len(f.leaf_values), len(f.leaf_values), np.uint16)},
        lambda f: {"leaf_codes": np.array([len(f.leaf_values) - 1], np.uint16)},
        lambda f: {"leaf_responses": np.zeros(2)},
        lambda f: {"split_starts": with_item(f.split_starts, 1, 10**9)},
        lambda f: {"split_starts": with_item(f.split_starts, 1, f.split_starts[1] - 1)},
        lambda f: {"split_starts": with_item(f.split_starts, 0, -1)},
        lambda f: {"split_starts": f.split_starts[:1]},
        lambda f: {"n_variables": 2},
        lambda f: {"n_variables": 5.0},
        lambda f: {"n_classes": 2},
        lambda f: {"kind": "probability"},
        lambda f: {"kind": "regression"},
    ],
)
def test_check_finds_damage(damage):
    x, y, wanted = example("classification")
    forest = grow(prepare(x), y, wanted).forest
    with pytest.raises(EnsembleFormulaError, match="damaged"):
        replace(forest, **damage(forest)).check()


@pytest.mark.parametrize(
    "change",
    [
        {"n_classes": 2},
        {"sample_size": 401, "replace": False},
        {"always_tried": (5,)},
        {"always_tried": (1, 1)},
        {"min_bucket": 0},
        {"mtry": -1},
        {"sample_size": 2**40},
        {"class_sample_sizes": (5, -5, 5)},
        {"class_sample_sizes": (5, 5)},
    ],
)
def test_settings_that_would_leave_the_arrays_are_refused(change):
    x, y, wanted = example("classification")
    forest = grow(prepare(x), y, wanted).forest
    with pytest.raises(EnsembleFormulaError, match="Trees need"):
        grow(prepare(x), y, replace(wanted, **change))
    with pytest.raises(EnsembleFormulaError, match="Trees need"):
        LeftOut(forest, x, y, replace(wanted, **change)).predict(1)


def test_a_job_travels_with_each_array_once_and_grows_the_same_trees():
    x, y, wanted = example(rows=5000, out_of_bag=True)
    data = prepare(x)
    job = make_job(data, y, wanted, None, np.abs(y))
    pickled = pickle.dumps(job)
    needed = sum(array.nbytes for array in (x, data.ranks, data.values, y, y))
    assert len(pickled) < needed + 5000
    here, there = (batches.grow_batch(each, range(3, 5)) for each in (job, pickle.loads(pickled)))
    there = pickle.loads(pickle.dumps(there))
    assert_array_equal(here.forest.predict(x), there.forest.predict(x))
    assert_array_equal(here.out_of_bag.leaves, there.out_of_bag.leaves)


def test_a_matrix_of_another_width_is_refused():
    x, y, wanted = example()
    with pytest.raises(EnsembleFormulaError, match="5 variables"):
        grow(prepare(x), y, wanted).forest.predict(x[:, :4])


def test_what_cannot_fit_in_memory_is_refused_with_its_size(monkeypatch):
    monkeypatch.setattr(memory, "free_bytes", lambda: 2**30)
    x, y, wanted = example(num_trees=1_000_000)
    with pytest.raises(
        EnsembleFormulaError, match=r"1,000,000 trees .* about 4\.\d GiB.*fewer trees"
    ):
        grow(prepare(x), y, wanted)
    x, _, wanted = example("classification", rows=20_000, n_classes=20_000)
    with pytest.raises(EnsembleFormulaError, match="20,000 classes"):
        grow(prepare(x), np.arange(20_000), wanted)


def test_ctrl_c_stops_the_kernel_in_the_middle_of_a_tree(monkeypatch):
    # Alternating classes lose one row at each split: hours of work in a single tree.
    rows = np.arange(2_000_000)
    kernel, ended = batches.grow_trees, threading.Event()

    def watched(*arguments):
        kernel(*arguments)
        ended.set()

    def interrupt():
        raise KeyboardInterrupt

    monkeypatch.setattr(batches, "grow_trees", watched)
    monkeypatch.setattr(batches, "stop_if_abandoned", interrupt)
    with pytest.raises(KeyboardInterrupt):
        grow(prepare(rows[:, None]), rows % 2, Settings(kind="classification", n_classes=2))
    assert ended.wait(timeout=300)
