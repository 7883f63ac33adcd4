"""Reading a file, and whole commands from start to exit."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import ensemble_formula as ef

from ..harness import Case, Clock, Contender, Tables


def _flights(rows: int) -> Callable[[float], Tables]:
    def tables(scale: float) -> Tables:
        count = max(200, round(rows * scale))
        table = ef.datasets.flights().sample(count, replace=True, random_state=1)
        return {"flights": table.reset_index(drop=True)}

    return tables


def _with_file(work: Callable[[Path, Clock], object]) -> Contender:
    def contender(tables: Tables, clock: Clock) -> None:
        with TemporaryDirectory() as folder:
            path = Path(folder, "flights.csv")
            tables.pop("flights").to_csv(path, index=False, float_format="%.15g")
            work(path, clock)

    return contender


def _read_ours(path: Path, clock: Clock) -> None:
    clock("read", lambda: ef.read_table(path))


def _read_pandas(path: Path, clock: Clock) -> None:
    clock("read", lambda: pd.read_csv(path))


def _read_polars(path: Path, clock: Clock) -> None:
    import polars

    clock("read", lambda: polars.read_csv(path, infer_schema_length=10_000))


def _python(path: Path, *arguments: str) -> None:
    subprocess.run([sys.executable, *arguments], cwd=path.parent, check=True, capture_output=True)


def _commands_ours(path: Path, clock: Clock) -> None:
    def command(*arguments: str) -> None:
        _python(path, "-m", "ensemble_formula", *arguments)

    clock("help", lambda: command("--help"))
    clock("fit", lambda: command("fit", path.name, "arr_delay ~ .", "--model=lm", "-o", "lm.model"))
    clock("predict", lambda: command("predict", "lm.model", path.name, "-o", "predictions.csv"))


_STATSMODELS_FIT = """
import pandas as pd, statsmodels.formula.api as smf
table = pd.read_csv("flights.csv")
fit = smf.ols("arr_delay ~ " + " + ".join(table.columns.drop("arr_delay")), table).fit()
print(fit.summary())
fit.save("lm.pickle")
"""
_STATSMODELS_PREDICT = """
import pandas as pd
predictions = pd.read_pickle("lm.pickle").predict(pd.read_csv("flights.csv"))
predictions.to_csv("predictions.csv", index=False)
"""


def _commands_statsmodels(path: Path, clock: Clock) -> None:
    clock("fit", lambda: _python(path, "-c", _STATSMODELS_FIT))
    clock("predict", lambda: _python(path, "-c", _STATSMODELS_PREDICT))


def _importing(code: str) -> Contender:
    return lambda tables, clock: clock("import", lambda: _python(Path("."), "-c", code))


_R_FILE = """
setwd(tempdir())
write.csv(flights, "flights.csv", row.names = FALSE)
rm(flights)
"""
# R at its fastest: data.table for the files, and no compression of the saved model.
_R_COMMANDS = """
loadNamespace("data.table")
command <- function(code) stopifnot(system2("Rscript", c("-e", shQuote(code)), stdout = FALSE) == 0)
read <- "data.table::setDTthreads(0); d <- data.table::fread('flights.csv');"
clock("fit", command(paste(
  read, "m <- lm(arr_delay ~ ., d); summary(m); saveRDS(m, 'lm.rds', compress = FALSE)"
)))
clock("predict", command(paste(
  read, "data.table::fwrite(list(predict(readRDS('lm.rds'), d)), 'predictions.csv')"
)))
"""
_FREAD = 'data.table::setDTthreads(0); clock("read", data.table::fread("flights.csv"))'

CASES = [
    # The package alone loads next to nothing, so it is timed up to a usable `lm`, pandas included.
    # The target is to add at most 0.15 s to pandas' own 0.3 s or so.
    Case(
        "start Python and import",
        lambda scale: {},
        _importing("import ensemble_formula as ef; ef.lm"),
        {
            "pandas alone": _importing("import pandas"),
            "statsmodels": _importing("import statsmodels.formula.api"),
        },
        targets={("import", "pandas alone"): 2 / 3},
    ),
    Case(
        "read a CSV file of a million rows",
        _flights(1_000_000),
        _with_file(_read_ours),
        {
            "R read.csv": _R_FILE + 'clock("read", read.csv("flights.csv"))',
            "R fread": _R_FILE + _FREAD,
            "pandas": _with_file(_read_pandas),
            "polars": _with_file(_read_polars),
        },
    ),
    *(
        Case(
            f"lm from the shell, {rows:,} rows",
            _flights(rows),
            _with_file(_commands_ours),
            {"Rscript": _R_FILE + _R_COMMANDS, "statsmodels": _with_file(_commands_statsmodels)},
        )
        for rows in (1_000, 1_000_000)
    ),
]
