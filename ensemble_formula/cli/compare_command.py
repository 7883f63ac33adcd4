"""`ensemble-formula compare`."""

from argparse import Namespace

from ..checks import check_count
from ..core.new_rows import new_rows
from ..evaluation.compare import compare
from ..formula import Column
from ..io.known_columns import known_columns
from ..persistence.saving import load
from ..render.printed_tables import frame_block
from .shared import check_outputs, columns_in, open_data, print_json, records

_DIGITS, _MOST_DIGITS = 7, 22


def run(arguments: Namespace) -> None:
    paths = arguments.models
    check_outputs([], [*paths, arguments.data])
    digits = _DIGITS if arguments.digits is None else arguments.digits
    check_count("--digits", digits, most=_MOST_DIGITS)
    stems_differ = len({path.stem for path in paths}) == len(paths)
    models = {path.stem if stems_differ else str(path): load(path) for path in paths}
    known: dict[str, Column] = {}
    for fit in models.values():
        known |= known_columns(fit, response=True)
    with open_data(arguments) as data:
        table = data.read([*known, *columns_in([arguments.weights, arguments.groups], data)], known)
    with new_rows(arguments.new_levels, arguments.na_action):
        ranking = compare(models, table, weights=arguments.weights, groups=arguments.groups)
    if arguments.json:
        print_json(records(ranking.reset_index(names="model")))
    else:
        print(frame_block(ranking, digits).text)
