"""The `ensemble-formula` command."""

import argparse
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from ..errors import EnsembleFormulaError


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    parser = argparse.ArgumentParser(prog="ensemble-formula")
    parser.add_argument(
        "--version", action="version", version=f"%(prog)s {version('ensemble_formula')}"
    )
    demo = parser.add_subparsers(required=True).add_parser("demo", help="run the flights analysis")
    demo.add_argument("--plots", metavar="FOLDER", type=Path, default=Path())
    arguments = parser.parse_args(argv)
    from ..demo import run

    try:
        arguments.plots.mkdir(parents=True, exist_ok=True)
        return 0 if run(arguments.plots) else 1
    except (EnsembleFormulaError, OSError) as error:
        print(f"ensemble-formula: {error}", file=sys.stderr)
        return 2
