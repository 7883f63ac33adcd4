"""Times each contender of a case in a process of its own, one after another.

A Python contender is a function `(tables, clock)`; an R contender is a script in which each table
is a variable. Both wrap what they want timed: `fit = clock("fit", lambda: ...)` in Python, and
`fit <- clock("fit", ...)` in R. Quick work is repeated, and its median after the first run counts.
"""

import json
import os
import pickle
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

OURS = "ours"
SECONDS_PER_STAGE = 2.0
MOST_REPEATS = 2000
NOT_INSTALLED = 3
# A line that a contender prints after this is shown below the table.
NOTE = "note: "

Tables = dict[str, pd.DataFrame]
Clock = Callable[[str, Callable[[], Any]], Any]
Contender = Callable[[Tables, Clock], object] | str


@dataclass(frozen=True)
class Case:
    """`tables(scale)` makes the data: scale 1 is full size, and less is for trying a case out.

    `targets` maps (stage, peer) to the ratio wanted, or to None for no target; the usual one is 2.
    """

    name: str
    tables: Callable[[float], Tables]
    ours: Contender
    peers: dict[str, Contender]
    targets: dict[tuple[str, str], float | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Measurement:
    seconds: dict[str, float]
    peak_gib: float
    notes: list[str]


def measure(area: str, case: Case, scale: float) -> dict[str, Measurement | None]:
    """Every contender's figures; None for a peer that is not installed."""
    contenders = {OURS: case.ours} | case.peers
    with TemporaryDirectory() as name:
        folder = Path(name)
        _write_tables(case.tables(scale), folder)
        return {who: _run(area, case, who, each, folder) for who, each in contenders.items()}


def _run(area: str, case: Case, who: str, contender: Contender, folder: Path) -> Measurement | None:
    if isinstance(contender, str):
        if shutil.which("Rscript") is None:
            return None
        (folder / "contender.R").write_text(contender)
        limits = [SECONDS_PER_STAGE, MOST_REPEATS, NOT_INSTALLED]
        command = ["Rscript", Path(__file__).with_name("harness.R"), folder, *limits]
    else:
        command = [sys.executable, "-m", __name__, area, case.name, who, folder]
    from joblib import cpu_count

    # Every peer gets all the cores, as we do.
    settings = os.environ | {"R_RANGER_NUM_THREADS": str(cpu_count())}
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=settings)
    if done.returncode == NOT_INSTALLED and who != OURS:
        return None
    if done.returncode:
        raise RuntimeError(f"{case.name}, {who}:\n{done.stderr}")
    result = json.loads((folder / "result.json").read_text())
    peak = next(line for line in result["status"] if line.startswith("VmHWM"))
    notes = [line.removeprefix(NOTE) for line in done.stdout.splitlines() if line.startswith(NOTE)]
    return Measurement(result["seconds"], int(peak.split()[1]) / 2**20, notes)


def _write_tables(tables: Tables, folder: Path) -> None:
    """Pickled for Python. For R, raw doubles: text columns go as codes, with their levels."""
    (folder / "tables.pickle").write_bytes(pickle.dumps(tables))
    layout = {}
    for name, table in tables.items():
        columns = []
        with (folder / f"{name}.bin").open("wb") as file:
            for label, values in table.items():
                about = {"name": label, "text": values.dtype != "category"}
                if not pd.api.types.is_numeric_dtype(values):
                    factor = values.astype("category").cat
                    about["levels"] = list(map(str, factor.categories))
                    values = factor.codes.where(factor.codes >= 0).astype(float) + 1
                values.to_numpy(dtype=float).tofile(file)
                columns.append(about)
        layout[name] = {"rows": len(table), "columns": columns}
    (folder / "tables.json").write_text(json.dumps(layout))


def _work(area: str, case_name: str, who: str, folder: Path) -> None:
    cases = import_module(f"benchmarks.cases.{area}").CASES
    case = next(each for each in cases if each.name == case_name)
    seconds = {}

    def clock(stage: str, action: Callable[[], Any]) -> Any:
        runs: list[float] = []
        while not runs or (sum(runs) < SECONDS_PER_STAGE and len(runs) < MOST_REPEATS):
            result = None  # Frees the last result, which would count toward peak memory.
            start = time.perf_counter()
            result = action()
            runs.append(time.perf_counter() - start)
        seconds[stage] = statistics.median(runs[1:] or runs)
        return result

    contender = case.ours if who == OURS else case.peers[who]
    try:
        contender(pickle.loads((folder / "tables.pickle").read_bytes()), clock)
    except ModuleNotFoundError:
        if who == OURS:
            raise
        sys.exit(NOT_INSTALLED)
    status = Path("/proc/self/status").read_text().splitlines()
    (folder / "result.json").write_text(json.dumps({"seconds": seconds, "status": status}))


if __name__ == "__main__":
    _work(sys.argv[1], sys.argv[2], sys.argv[3], Path(sys.argv[4]))
