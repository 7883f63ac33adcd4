"""The `ensemble-formula` command. Results go to standard output, and all else to standard error."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from ..errors import EnsembleFormulaError
from .arguments import PROGRAM, as_flags, parse

# As a shell reports a command stopped by Ctrl-C, or by a reader such as `head` that has had enough.
_INTERRUPTED, _PIPE_CLOSED = 130, 141
_MISTAKE = 2


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    arguments = parse(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    shown: set[str] = set()

    def show_once(message: Warning | str, *where: object, **more: object) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            print(f"{PROGRAM}: warning: {as_flags(str(message))}", file=sys.stderr)

    usual, warnings.showwarning = warnings.showwarning, show_once
    try:
        # Only now are the numerical libraries loaded, so that --help answers at once.
        status = import_module(f"{__name__}.{arguments.command}_command").run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes standard output again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except KeyboardInterrupt:
        return _INTERRUPTED
    except MemoryError:
        return _fail("There is not enough memory. Use fewer rows, terms, levels or trees.")
    except (EnsembleFormulaError, OSError) as error:
        return _fail(str(error))
    finally:
        warnings.showwarning = usual
    return status or 0


def _fail(message: str) -> int:
    print(f"{PROGRAM}: error: {as_flags(message)}", file=sys.stderr)
    return _MISTAKE
