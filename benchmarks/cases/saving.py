"""Saving and loading the flights forest. `python -m benchmarks.cases.saving` gives file sizes."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import ensemble_formula as ef

from ..harness import Case, Clock, Tables
from ..shapes import flights

FOREST_IN_R = "fit <- ranger::ranger(arr_delay ~ ., train, seed = 1, verbose = FALSE)"


def ours(tables: Tables, clock: Clock) -> None:
    with TemporaryDirectory() as folder:
        path = Path(folder, "forest.model")
        clock("save", partial(ef.save, ef.ranger("arr_delay ~ .", tables["train"], seed=1), path))
        clock("load", partial(ef.load, path))


def print_sizes(scale: float) -> None:
    train = flights(scale)["train"]
    with TemporaryDirectory() as name:
        folder = Path(name)
        ef.save(ef.ranger("arr_delay ~ .", train, seed=1), folder / "forest.model")
        train.to_csv(folder / "train.csv", index=False)
        script = f'train <- read.csv("train.csv"); {FOREST_IN_R}; saveRDS(fit, "forest.rds")'
        subprocess.run(["Rscript", "-e", script], cwd=folder, check=True)
        for path in sorted(folder.glob("forest.*")):
            print(f"{path.name}: {path.stat().st_size / 1e6:.1f} MB")


CASES = [
    Case(
        "saved flights forest",
        flights,
        ours,
        {
            "saveRDS and readRDS": f"""
                {FOREST_IN_R}
                path <- tempfile()
                clock("save", saveRDS(fit, path))
                rm(fit)
                clock("load", readRDS(path))
            """
        },
    )
]

if __name__ == "__main__":
    print_sizes(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
