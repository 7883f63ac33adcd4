"""The public tables of the accuracy benchmark, exported to a cache with their outer folds.

Each list is in order of size. The first, third, fifth... table is for development, and the others
are held back: nothing in the package is chosen by looking at them.
"""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

R_SIDE = Path(__file__).with_name("accuracy.R")
MOST_ROWS = 50_000
# Larger tables are scored on one held-out quarter instead of five folds.
MOST_ROWS_FOR_FOLDS = 1_200


@dataclass(frozen=True)
class Source:
    package: str
    name: str
    response: str
    # Identifiers, and columns that restate the response.
    dropped: tuple[str, ...] = ()


REGRESSION = [
    Source("datasets", "LifeCycleSavings", "sr"),
    Source("datasets", "ToothGrowth", "len"),
    Source("MASS", "Cars93", "Price", ("Manufacturer", "Model", "Make", "Min.Price", "Max.Price")),
    Source("carData", "Prestige", "prestige", ("census",)),
    Source("datasets", "airquality", "Ozone"),
    Source("MASS", "quine", "Days"),
    Source("mlbench", "Servo", "Class"),
    Source("MASS", "cpus", "perf", ("name", "estperf")),
    Source("ISLR", "Hitters", "Salary"),
    Source("mlbench", "Ozone", "V4", ("V2",)),
    Source("ISLR", "Auto", "mpg", ("name",)),
    Source("ISLR", "Carseats", "Sales"),
    Source("sklearn", "diabetes", "target"),
    Source("MASS", "Boston", "medv", ("black",)),
    Source("datasets", "ChickWeight", "weight", ("Chick",)),
    Source("ISLR", "College", "Outstate"),
    Source("modeldata", "Sacramento", "price"),
    Source("datasets", "quakes", "mag"),
    Source("modeldata", "concrete", "compressive_strength"),
    Source("modeldata", "ames", "Sale_Price"),
    Source("ISLR", "Wage", "wage", ("logwage", "region")),
    Source("carData", "SLID", "wages"),
    Source("modeldata", "deliveries", "time_to_delivery"),
    Source("ggplot2", "diamonds", "price"),
]
CLASSIFICATION = [
    Source("datasets", "iris", "Species"),
    Source("sklearn", "wine", "target"),
    Source("MASS", "birthwt", "low", ("bwt",)),
    Source("mlbench", "Sonar", "Class"),
    Source("MASS", "Pima.te", "type"),
    Source("mlbench", "Ionosphere", "Class", ("V2",)),
    Source("MASS", "biopsy", "class", ("ID",)),
    Source("ISLR", "OJ", "Purchase"),
    Source("modeldata", "credit_data", "Status"),
    Source("modeldata", "mlc_churn", "churn"),
]
HALVES = {
    "development": REGRESSION[::2] + CLASSIFICATION[::2],
    "held-back": REGRESSION[1::2] + CLASSIFICATION[1::2],
}


def load(source: Source, cache: Path) -> tuple[pd.DataFrame, np.ndarray]:
    """The table, with its response named `outcome`, and each row's outer fold (0: never scored)."""
    path = cache / f"{source.name}.csv"
    levels_path = path.with_suffix(".levels.json")
    if not levels_path.exists():
        table = _prepared(source, cache)
        table.to_csv(path, index=False)
        factors = table.select_dtypes("category")
        levels = {name: list(map(str, each.cat.categories)) for name, each in factors.items()}
        levels_path.write_text(json.dumps(levels))
    table = _read(path, levels_path)
    return table, table.pop("fold").to_numpy()


def _read(path: Path, levels_path: Path) -> pd.DataFrame:
    levels = json.loads(levels_path.read_text())
    kinds = {name: pd.CategoricalDtype(each) for name, each in dict(levels).items()}
    return pd.read_csv(path, dtype=kinds, keep_default_na=False, na_values=[""])


def _prepared(source: Source, cache: Path) -> pd.DataFrame:
    if source.package == "sklearn":
        from sklearn import datasets

        table = getattr(datasets, f"load_{source.name}")(as_frame=True).frame
    else:
        raw = cache / f"{source.name}.raw"
        subprocess.run(["Rscript", R_SIDE, "export", source.package, source.name, raw], check=True)
        table = _read(raw, raw.with_suffix(".raw.json"))
    table = table.drop(columns=list(source.dropped)).rename(columns={source.response: "outcome"})
    table = table[table["outcome"].notna()]
    if source in CLASSIFICATION:
        table["outcome"] = table["outcome"].astype("category")
    table = table.sample(min(len(table), MOST_ROWS), random_state=1)
    turn = np.arange(len(table))
    return table.assign(
        fold=turn % 5 + 1 if len(table) <= MOST_ROWS_FOR_FOLDS else 1 * (turn % 4 == 0)
    )
