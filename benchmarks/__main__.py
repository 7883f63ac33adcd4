"""Print a Markdown table of our times beside each peer's. Run it with nothing else running."""

import argparse
import pkgutil
from collections.abc import Iterator
from importlib import import_module

from . import cases
from .harness import OURS, Case, Measurement, measure

USUAL_TARGET = 2.0
HEADER = ["case", "stage", "ours, s", "peer", "peer, s", "ratio", "target", "peak GiB, ours / peer"]


def table_rows(case: Case, results: dict[str, Measurement | None]) -> Iterator[list[str]]:
    ours = results[OURS]
    assert ours is not None
    for stage, seconds in ours.seconds.items():
        start = [case.name, stage, f"{seconds:.3g}"]
        timed = {
            peer: result
            for peer, result in results.items()
            if peer != OURS and result is not None and stage in result.seconds
        }
        if not timed:
            yield [*start, "", "", "", "", f"{ours.peak_gib:.2f}"]
        for peer, result in timed.items():
            ratio = result.seconds[stage] / seconds
            target = case.targets.get((stage, peer), USUAL_TARGET)
            verdict = f"{target:.2g}" + ("" if ratio >= target else ", **missed**")
            memory = f"{ours.peak_gib:.2f} / {result.peak_gib:.2f}"
            yield [*start, peer, f"{result.seconds[stage]:.3g}", f"{ratio:.2f}", verdict, memory]
    for peer, result in results.items():
        if result is None:
            yield [case.name, "", "", peer, "not run", "", "", ""]


def main() -> None:
    areas = [module.name for module in pkgutil.iter_modules(cases.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("areas", nargs="*", help=f"any of {', '.join(areas)}; all by default")
    parser.add_argument("--only", default="", help="run the cases whose name contains this")
    parser.add_argument("--scale", type=float, default=1.0, help="shrink the data, to try it out")
    arguments = parser.parse_args()

    print(f"| {' | '.join(HEADER)} |\n{'|---' * len(HEADER)}|")
    for area in arguments.areas or areas:
        for case in import_module(f"{cases.__name__}.{area}").CASES:
            if arguments.only in case.name:
                for row in table_rows(case, measure(area, case, arguments.scale)):
                    print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
