"""How often 95% intervals cover the truth, and how often a useless variable is significant.

    python -m benchmarks.coverage                        # ours and lm, 300 repeats
    python -m benchmarks.coverage --methods DoubleML tmle --repeats 30 --rows 500

The peers need `pip install doubleml`, and R with its package tmle.
"""

import argparse
import subprocess
import time
import warnings
import zlib
from collections.abc import Callable, Collection
from functools import partial
from io import StringIO
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import ensemble_formula as ef

from .coverage_settings import SETTINGS

# An estimate, its 95% limits and its p-value.
Result = tuple[float, float, float, float]


def _row(table: pd.DataFrame, term: str) -> Result:
    row = table.set_index("term").loc[term]
    return row["estimate"], row["conf_low"], row["conf_high"], row["p_value"]


def _groups(rows: pd.DataFrame) -> str | None:
    return "cluster" if "cluster" in rows else None


def effects(rows: pd.DataFrame, term: str) -> Result:
    return _row(ef.effects("y ~ .", rows, term, groups=_groups(rows)).tidy(True), term)


def treatment_effect(rows: pd.DataFrame, term: str, **options: Any) -> Result:
    table = ef.treatment_effect("y ~ .", rows, term, groups=_groups(rows), **options)
    return _row(table.tidy(True), term)


def vimp(rows: pd.DataFrame, term: str) -> Result:
    return _row(ef.vimp("y ~ .", term, data=rows, groups=_groups(rows)), term)


def lm(rows: pd.DataFrame, term: str) -> Result:
    fit = ef.lm("y ~ . - cluster" if _groups(rows) else "y ~ .", rows)
    return _row(fit.tidy(True, vcov="~ cluster" if _groups(rows) else None), term)


def double_ml(rows: pd.DataFrame, term: str) -> Result:
    """The partially linear model on five folds, with boosted trees for both regressions."""
    import doubleml
    from lightgbm import LGBMRegressor

    np.random.seed(1)  # noqa: NPY002  (DoubleML draws its folds from the global stream)
    data = doubleml.DoubleMLData(pd.get_dummies(rows, dtype=float), "y", term)
    learner = LGBMRegressor(num_leaves=8, n_jobs=1, verbose=-1)
    model = doubleml.DoubleMLPLR(data, learner, learner).fit()
    return model.coef[0], *model.confint().iloc[0], model.pval[0]


_TMLE = """
d <- read.csv(file("stdin"))
set.seed(1)
family <- if (all(d$y %in% 0:1)) "binomial" else "gaussian"
fit <- tmle::tmle(d$y, d$t, d[setdiff(names(d), c("y", "t"))], family = family, evalATT = FALSE,
                  Q.SL.library = c("SL.glm", "SL.glmnet"), g.SL.library = c("SL.glm", "SL.gam"))
with(fit$estimates$ATE, cat("\\n", psi, CI, pvalue))
"""


def tmle(rows: pd.DataFrame, term: str) -> Result:
    """R's, with its default learners but for BART, which takes minutes a fit."""
    table = pd.get_dummies(rows, dtype=float).to_csv(index=False)
    done = subprocess.run(
        ["Rscript", "-e", _TMLE], input=table, capture_output=True, text=True, check=True
    )
    estimate, low, high, p_value = np.loadtxt(StringIO(done.stdout.splitlines()[-1]))
    return estimate, low, high, p_value


class Method(NamedTuple):
    run: Callable[[pd.DataFrame, str], Result]
    term: str
    settings: Collection[str] = SETTINGS


METHODS = {
    "effects": Method(effects, "x"),
    "lm": Method(lm, "x"),
    "effects:twin": Method(effects, "twin"),
    "effects:e": Method(effects, "e"),
    "lm:twin": Method(lm, "twin"),
    "vimp:twin": Method(vimp, "twin"),
    "vimp:e": Method(vimp, "e"),
    # Here c adds itself to y and no other variable reveals it, so its importance is 1 / var(y).
    "vimp:c": Method(vimp, "c", ("curved", "unequal noise", "clusters")),
    "treatment_effect": Method(treatment_effect, "t"),
    "aipw": Method(partial(treatment_effect, method="aipw"), "t"),
    "lm:t": Method(lm, "t"),
    "DoubleML": Method(double_ml, "x"),
    "tmle": Method(tmle, "t"),
}


def simulate(method: str, setting: str, rows: int, repeats: int) -> dict[str, float]:
    """Every method meets the same tables."""
    (run, term, _), chosen = METHODS[method], SETTINGS[setting]
    truth = chosen.truths[term == "t"] if term in ("x", "t") else 0
    if term == "c":
        truth = 1 / chosen.draw(2_000_000, [0], False)["y"].var()
    seeds = ([zlib.crc32(setting.encode()), repeat] for repeat in range(repeats))
    with warnings.catch_warnings(action="ignore"):
        results = [run(chosen.draw(rows, seed, term == "t"), term) for seed in seeds]
    estimates, lows, highs, p_values = np.array(results).T
    return {
        "covered": np.mean((lows <= truth) & (truth <= highs)),
        "significant": np.mean(p_values < 0.05),
        "bias": estimates.mean() - truth,
        "sd": estimates.std(),
        "width": np.mean(highs - lows),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS)[:-2])
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=list(SETTINGS))
    parser.add_argument("--rows", nargs="+", type=int, default=[500, 2000])
    parser.add_argument("--repeats", type=int, default=300)
    given = parser.parse_args()
    print("method\tsetting\trows\trepeats\tcovered\tsignificant\tbias\tsd\twidth\tseconds")
    for method, rows, setting in product(given.methods, given.rows, given.settings):
        if setting not in METHODS[method].settings:
            continue
        start = time.process_time()
        figures = [*simulate(method, setting, rows, given.repeats).values()]
        cells = (f"{each:.4f}" for each in (*figures, time.process_time() - start))
        print(method, setting, rows, given.repeats, *cells, sep="\t", flush=True)


if __name__ == "__main__":
    main()
