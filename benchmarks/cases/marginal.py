"""Average slopes beside R's marginaleffects, and adjusted means beside R's emmeans."""

import numpy as np
import pandas as pd

import ensemble_formula as ef

from ..harness import Case

LOGISTIC = "y ~ x0 * g + log(x1) + x2 + I(x2^2) + x3 + h"
LINEAR = "score ~ g * h + x0"


def study(rows):
    def tables(scale):
        random, size = np.random.default_rng(1), max(round(rows * scale), 200)
        table = pd.DataFrame(random.uniform(1, 3, (size, 4))).add_prefix("x")
        table["g"], table["h"] = random.choice([*"abcd"], size), random.choice([*"uvw"], size)
        score = table.x0 - table.x2 + (table.g == "b") + random.logistic(size=size)
        return {"train": table.assign(score=score, y=(score > 0).astype(int))}

    return tables


def slopes(tables, clock):
    fit = ef.glm(LOGISTIC, tables["train"], "binomial")
    clock("avg_slopes", lambda: ef.avg_slopes(fit))


def means(tables, clock):
    fit = ef.lm(LINEAR, tables["train"])
    clock("means, printed", lambda: repr(ef.emmeans(fit, "g", by="h")))
    clock("pairs, printed", lambda: repr(ef.emmeans(fit, "g", by="h").pairs()))


R_SLOPES = f"""
    library(marginaleffects)
    fit <- glm({LOGISTIC}, binomial, train)
    clock("avg_slopes", avg_slopes(fit))
"""
R_MEANS = f"""
    library(emmeans)
    fit <- lm({LINEAR}, train)
    clock("means, printed", capture.output(emmeans(fit, "g", by = "h")))
    clock("pairs, printed", capture.output(pairs(emmeans(fit, "g", by = "h"))))
"""

CASES = [
    Case(
        "slopes, 100,000 rows", study(100_000), slopes, {"R": R_SLOPES}, {("avg_slopes", "R"): 10}
    ),
    Case("adjusted means, 1,000 rows", study(1_000), means, {"R": R_MEANS}),
]
