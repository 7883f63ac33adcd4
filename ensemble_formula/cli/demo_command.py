"""`ensemble-formula demo`."""

from argparse import Namespace

from .. import demo


def run(arguments: Namespace) -> int:
    return 0 if demo.run(arguments.plots) else 1
