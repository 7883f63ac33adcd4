"""Interventional SHAP values of a forest, against the shap package on the very same trees."""

import numpy as np
import pandas as pd

import ensemble_formula as ef

from ..harness import NOTE, Case, Clock, Tables


def friedman(columns: int):
    def tables(scale: float) -> Tables:
        draw = np.random.default_rng(1)
        # The shap package compares in single precision.
        x = draw.random((max(int(2000 * scale), 300), columns)).astype(np.float32).astype(float)
        y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3]
        table = pd.DataFrame(x).add_prefix("x").assign(y=y + 5 * x[:, 4] + draw.normal(size=len(x)))
        return {"train": table}

    return tables


def forest(train: pd.DataFrame) -> ef.RangerFit:
    return ef.ranger("y ~ .", train, num_trees=50, seed=1)


def ours(tables: Tables, clock: Clock) -> pd.DataFrame:
    train = tables["train"]
    fit, background = forest(train), train.tail(100)
    ef.shap_values(fit, train.head(1), background=background)
    return clock(
        "200 rows, one thread",
        lambda: ef.shap_values(fit, train.head(200), background=background, num_threads=1),
    )


def peer(tables: Tables, clock: Clock) -> np.ndarray:
    import shap

    train = tables["train"]
    fit, x = forest(train), train.drop(columns="y").to_numpy()
    trees = []
    for tree in range(fit.num_trees):
        nodes = fit.forest.nodes(tree)
        trees.append(
            {
                "children_left": nodes.left,
                "children_right": np.where(nodes.left < 0, -1, nodes.left + 1),
                "children_default": nodes.left,
                "features": nodes.variable,
                "thresholds": np.nan_to_num(nodes.threshold),
                "values": np.nan_to_num(nodes.value) / fit.num_trees,
                "node_sample_weight": np.ones(len(nodes.left)),
            }
        )
    explainer = shap.TreeExplainer(
        {"trees": trees}, x[-100:], feature_perturbation="interventional"
    )
    values = clock(
        "200 rows, one thread", lambda: explainer.shap_values(x[:200], check_additivity=False)
    )
    own = ef.shap_values(fit, train.head(200), background=train.tail(100)).iloc[:, :-1]
    print(f"{NOTE}the values differ by at most {np.abs(own.to_numpy() - values).max():.1g}")
    return values


CASES = [
    Case(
        f"SHAP, 50 trees on 2,000 by {columns}",
        friedman(columns),
        ours,
        {"shap": peer},
        {("200 rows, one thread", "shap"): 3},
    )
    for columns in (10, 40)
]
