"""Decision trees and forests on numba: arrays in, arrays out.

`prepare` ranks the predictors once. `grow` grows on them as often as needed, as `Settings` says.
It gives the `Forest`, with out-of-bag predictions, importance and in-bag counts if asked.

>>> import numpy as np
>>> x = np.array([[1.0, 5], [2, 3], [3, 8], [4, 1]])
>>> data = prepare(x)
>>> stump = Settings(kind="classification", n_classes=2, max_depth=1)
>>> forest = grow(data, np.array([0, 0, 1, 1]), stump, weights=np.ones(4)).forest
>>> forest.nodes(0).threshold
array([2.5, nan, nan])
>>> forest.predict(x).argmax(axis=1)
array([0, 0, 1, 1])
>>> join([forest, forest]).weighted_sum(x[:1], np.array([0.5, 2.0]))
array([[2.5, 0. ]])
>>> bagged = Settings(num_trees=25, sample_size=4, seed=7, out_of_bag=True)
>>> grow(data, x[:, 0], bagged).out_of_bag.shape
(4,)

Compiled code is in `native`, which loads with numba on first use.
"""

from .assembly import join
from .forest import Forest, Kind, Nodes
from .growing import Grown, grow
from .left_out import LeftOut, averaged
from .predictors import Predictors, prepare
from .settings import Settings

__all__ = [
    "Forest",
    "Grown",
    "Kind",
    "LeftOut",
    "Nodes",
    "Predictors",
    "Settings",
    "averaged",
    "grow",
    "join",
    "prepare",
]
