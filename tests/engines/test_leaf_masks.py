"""The fast sum of boosted trees, against LightGBM's own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from ensemble_formula.engines.boosting.gate import Rows
from ensemble_formula.engines.boosting.leaf_masks import leaf_masks, sum_trees
from ensemble_formula.engines.boosting.stepwise import Stepwise


@pytest.mark.parametrize(("outputs", "leaves"), [(1, 2), (1, 64), (2, 9), (4, 20)])
@pytest.mark.parametrize("rows", [1, 900])
def test_sums_are_lightgbms(outputs, leaves, rows):
    draw = np.random.default_rng(leaves)
    x = np.column_stack([draw.normal(size=(1500, 3)), draw.integers([3, 90], size=(1500, 2))])
    y = x[:, 0] * x[:, 1] + x[:, 2] + x[:, 3] + np.sin(x[:, 4])
    targets = y[:, None] if outputs == 1 else np.eye(outputs)[y.astype(int) % outputs]
    # Some columns meet gaps in training, and others only afterwards.
    x[::7, [0, 4]], x[900::5, [1, 3]], x[901::9, 2], x[902::9, 4] = np.nan, np.nan, np.inf, 500
    sizes = {"num_leaves": leaves, "min_data_in_leaf": 2, "min_data_per_group": 5, "cat_smooth": 1}
    run = Stepwise(Rows(x[:rows], targets[:rows]), x[:0], [3, 4], sizes)
    run.advance(12)
    model = run.model(12)
    expected = model.predict(x, "raw")
    assert_allclose(sum_trees(leaf_masks(model.text), x, expected.shape[1]), expected, atol=1e-13)
