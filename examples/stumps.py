"""Stumps bagged and stumps boosted, round by round, on a class that lies inside a circle.

Bagging averages away luck, but every stump makes much the same mistake. Boosting turns each new
stump to the rows that are still wrong, and so builds a shape that no single stump has.
"""

import numpy as np
import pandas as pd

import ensemble_formula as ef

ef.set_seed(1)
points = pd.DataFrame({"x1": ef.runif(2300, -1, 1), "x2": ef.runif(2300, -1, 1)})
points["side"] = np.where(points.x1**2 + points.x2**2 < 0.6, "inside", "outside")
train, test = points[:300], points[300:]

stump = ef.Tree(max_depth=1)
rounds = [1, 3, 10, 100]
bagged = {f"{n} bagged": ef.bagging("side ~ .", train, n, stump, seed=1) for n in rounds}
boosted = {f"{n} boosted": ef.adaboost("side ~ .", train, n, stump) for n in rounds}

ef.plot_decision_regions(bagged | boosted, ncol=4).savefig("stumps.png", dpi=60)
boosted["100 boosted"].plot(test).savefig("stumps_error.png", dpi=80)

errors = pd.DataFrame(
    {
        "bagged": bagged["100 bagged"].errors(test).test,
        "boosted": boosted["100 boosted"].errors(test).test,
    }
)
print(f"Share of test rows misclassified\n{errors.loc[rounds]}")
