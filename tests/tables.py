"""The public tables and R's stored answers."""

import gzip
import json
from functools import cache
from pathlib import Path

import pandas as pd

HERE = Path(__file__).parent


def load_table(name):
    factors = json.loads((HERE / "data/factors.json").read_text()).get(name, {})
    return pd.read_csv(
        HERE / f"data/{name}.csv",
        dtype={
            column: pd.CategoricalDtype(about["levels"], about["ordered"])
            for column, about in factors.items()
        },
        keep_default_na=False,
        na_values=["NA"],
    )


@cache
def load_answers(topic):
    return json.loads(gzip.decompress((HERE / f"oracle/answers/{topic}.json.gz").read_bytes()))
