"""What is done with fitted models: stacking, comparing, summaries, importance, saving, loading."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import ensemble_formula as ef

from ..harness import NOTE, Case, Clock, Tables
from ..shapes import flights


def ours(tables: Tables, clock: Clock) -> None:
    train, valid, test = tables.values()
    members = {
        "a": ef.lm("arr_delay ~ .", train),
        "b": ef.ranger("arr_delay ~ .", train, seed=1),
        "c": ef.lightgbm("arr_delay ~ .", train),
    }
    stacked = clock("stack", lambda: ef.stack("arr_delay ~ a*b*c", members, valid))
    clock("predict one row", partial(stacked.predict, test.head(1)))
    clock("compare", lambda: ef.compare(members | {"stacked": stacked}, test))
    clock("forest's summary", lambda: str(members["b"].summary()))
    clock("lightgbm's importance", members["c"].importance)
    with TemporaryDirectory() as folder:
        path = Path(folder, "forest.model")
        clock("save the forest", partial(ef.save, members["b"], path))
        clock("load the forest", partial(ef.load, path))
        print(f"{NOTE}the saved forest takes {path.stat().st_size / 1e6:,.0f} MB")


IN_R = f"""
library(ranger)
library(lightgbm)
features <- function(rows) as.matrix(rows[names(rows) != "arr_delay"])
linear <- lm(arr_delay ~ ., train)
forest <- ranger(arr_delay ~ ., train, seed = 1, verbose = FALSE)
boosted <- lightgbm(features(train), train$arr_delay, nrounds = 100, verbose = -1)
members <- function(rows) data.frame(
  a = predict(linear, rows), b = predict(forest, rows)$predictions,
  c = predict(boosted, features(rows))
)
stacked <- clock("stack", lm(valid$arr_delay ~ a*b*c, members(valid)))
clock("predict one row", predict(stacked, members(test[1, ])))
clock("compare", {{
  each <- members(test)
  each$stacked <- predict(stacked, each)
  sapply(each, function(p) c(sqrt(mean((p - test$arr_delay)^2)), cor(p, test$arr_delay)^2))
}})
clock("forest's summary", capture.output(print(forest)))
clock("lightgbm's importance", lgb.importance(boosted))
path <- tempfile()
clock("save the forest", saveRDS(forest, path))
rm(forest)
clock("load the forest", readRDS(path))
cat(sprintf("\\n{NOTE}the saved forest takes %.0f MB\\n", file.size(path) / 1e6))
"""

CASES = [Case("flights members", flights, ours, {"R": IN_R})]
