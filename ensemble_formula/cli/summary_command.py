"""`ensemble-formula summary`."""

from argparse import Namespace

from ..persistence.saving import load
from .shared import check_outputs, print_model


def run(arguments: Namespace) -> None:
    check_outputs([], [arguments.model])
    print_model(load(arguments.model), arguments)
