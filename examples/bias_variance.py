"""The bias and variance of a line, a deep tree, bagged trees and a forest, on curved data.

The line cannot bend, so it is biased. The tree follows every accident of its sample, so it varies.
Bagging removes much of that variance, and a forest, whose trees are less alike, removes more.
"""

import numpy as np
import pandas as pd

import ensemble_formula as ef

ef.set_seed(1)
rows = pd.DataFrame({name: ef.runif(1500, -2, 2) for name in ("x1", "x2", "x3", "x4")})
rows["signal"] = rows.x1**2 + np.sin(2 * rows.x2) + rows.x3 / 2
rows["y"] = rows.signal + ef.runif(1500, -1.5, 1.5)
train, test = rows[:500], rows[500:]

formula = "y ~ x1 + x2 + x3 + x4"
specs = {
    "line": ef.Lm(formula),
    "deep tree": ef.Tree(formula),
    "bagged trees": ef.Bagging(formula, nbagg=50),
    "forest": ef.Ranger(formula, num_trees=50),
}
parts = ef.bias_variance(specs, train, test, times=40, truth="signal")
print(parts.round(3))
parts.plot().savefig("bias_variance.png", dpi=80)
