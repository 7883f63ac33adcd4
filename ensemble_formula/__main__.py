"""`python -m ensemble_formula` is the `ensemble-formula` command."""

import sys

from .cli import main

if __name__ == "__main__":
    sys.exit(main())
