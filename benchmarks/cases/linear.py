"""lm and glm, each with its printed summary, beside R and statsmodels' formula interface."""

import numpy as np
import pandas as pd

import ensemble_formula as ef

from ..harness import Case
from ..shapes import flights


def small(scale):
    random = np.random.default_rng(1)
    table = pd.DataFrame(random.normal(size=(32, 3)), columns=["x", "z", "y"])
    return {"train": table.assign(g=random.choice(["a", "b", "c"], 32))}


def delays(scale):
    return {"train": flights(scale)["train"].rename(columns={"arr_delay": "y"})}


def late_flights(scale):
    train = delays(scale)["train"]
    return {"train": train.assign(y=(train["y"] > 15).astype(float)).drop(columns="dep_delay")}


def with_factors(rows, levels, continuous=5, counts=False):
    """Continuous columns, and a text column for each number of levels."""

    def tables(scale):
        random, size = np.random.default_rng(1), round(rows * scale)
        table = pd.DataFrame(random.normal(size=(size, continuous))).add_prefix("x")
        signal = table.mean(axis=1)
        for position, count in enumerate(levels):
            codes = random.integers(count, size=size)
            table[f"g{position}"] = np.array([f"level{i}" for i in range(count)])[codes]
            signal += random.normal(scale=0.2, size=count)[codes]
        y = random.poisson(np.exp(signal)) if counts else signal + random.normal(size=size)
        return {"train": table.assign(y=y)}

    return tables


def case(name, tables, family=None, targets=None):
    """Time the fit with its summary, and prediction for one row and for all."""

    def ours(tables, clock):
        train = tables["train"]
        spec = ef.Lm("y ~ .") if family is None else ef.Glm("y ~ .", family=family)
        _time(clock, lambda: spec.fit(train), train)

    def statsmodels(tables, clock):
        import statsmodels.formula.api as models
        from statsmodels.genmod import families

        train = tables["train"]
        formula = "y ~ " + " + ".join(train.columns.drop("y"))
        options = {} if family is None else {"family": getattr(families, family.title())()}
        model = models.ols if family is None else models.glm
        _time(clock, lambda: model(formula, train, **options).fit(), train)

    call = "lm(y ~ ., train)" if family is None else f"glm(y ~ ., {family}, train)"
    r = f"""
        fit <- clock("fit and summary", {{ fit <- {call}; capture.output(summary(fit)); fit }})
        one <- train[1, ]
        clock("predict one row", predict(fit, one))
        clock("predict", predict(fit, train))
    """
    wanted = {("fit and summary", peer): ratio for peer, ratio in (targets or {}).items()}
    return Case(name, tables, ours, {"R": r, "statsmodels": statsmodels}, wanted)


def _time(clock, fit, train):
    def fit_and_summarise():
        fitted = fit()
        str(fitted.summary())
        return fitted

    fitted, one = clock("fit and summary", fit_and_summarise), train.head(1)
    clock("predict one row", lambda: fitted.predict(one))
    clock("predict", lambda: fitted.predict(train))


CASES = [
    case("lm, 32 rows", small),
    case("lm, 5,000 rows", with_factors(5_000, [10])),
    case("lm, flights", delays),
    case("lm, a million rows", with_factors(1_000_000, [], continuous=10)),
    case("lm, text factors", with_factors(300_000, [50, 20, 10]), targets={"statsmodels": 3}),
    case("lm, 1,000 levels", with_factors(10_000, [1000])),
    case("Poisson glm, 5,000 rows", with_factors(5_000, [10], counts=True), "poisson"),
    case("logistic glm, flights", late_flights, "binomial"),
]
