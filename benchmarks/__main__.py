"""Print Markdown tables of our times beside the peers'. Run it with nothing else running."""

import argparse
import compileall
import pkgutil
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module

import ensemble_formula as ef

from . import cases
from .harness import OURS, Case, Measurement, measure

USUAL_TARGET = 2.0
HEADER = ["case", "stage", "ours", "each peer's time over ours", "peak GiB: ours; peers"]


def table_rows(case: Case, results: dict[str, Measurement | None]) -> Iterator[list[str]]:
    ours = results[OURS]
    assert ours is not None
    peaks = [f"{each.peak_gib:.2f}" for each in results.values() if each is not None]
    once = [case.name, f"{peaks[0]}; {', '.join(peaks[1:])}".removesuffix("; ")]
    for stage, seconds in ours.seconds.items():
        ratios = [
            f"{peer} not run"
            if result is None
            else _ratio(peer, result.seconds[stage] / seconds, case, stage)
            for peer, result in results.items()
            if peer != OURS and (result is None or stage in result.seconds)
        ]
        yield [once[0], stage, _duration(seconds), ", ".join(ratios), once[1]]
        once = ["", ""]


def _ratio(peer: str, ratio: float, case: Case, stage: str) -> str:
    """In bold, with its target, if it falls short."""
    target = case.targets.get((stage, peer), USUAL_TARGET)
    text = f"{peer} {ratio:,.{0 if ratio >= 100 else 1 if ratio >= 10 else 2}f}"
    return text if target is None or ratio >= target else f"**{text}** (target {target:.2g})"


def _duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def main() -> None:
    areas = [module.name for module in pkgutil.iter_modules(cases.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("areas", nargs="*", help=f"any of {', '.join(areas)}; all by default")
    parser.add_argument("--only", default="", help="run the cases whose name contains this")
    parser.add_argument("--scale", type=float, default=1.0, help="shrink the data, to try it out")
    parser.add_argument("--alone", action="store_true", help="leave out the peers, while tuning")
    arguments = parser.parse_args()

    # pip has done this for the peers, and an editable install leaves it undone.
    compileall.compile_dir(ef.__path__[0], quiet=1)
    for area in arguments.areas or areas:
        module, notes = import_module(f"{cases.__name__}.{area}"), []
        print(f"\n### {area}\n\n| {' | '.join(HEADER)} |\n{'|---' * len(HEADER)}|")
        for case in (each for each in module.CASES if arguments.only in each.name):
            run = replace(case, peers={}) if arguments.alone else case
            results = measure(area, run, arguments.scale)
            for row in table_rows(case, results):
                print(f"| {' | '.join(row)} |", flush=True)
            notes += [(who, note) for who, each in results.items() if each for note in each.notes]
        for who, note in notes:
            print(f"\n{who.title()}: {note}.", flush=True)


if __name__ == "__main__":
    main()
