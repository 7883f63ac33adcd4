"""What `predict(type="quantiles")` takes, and how it names its columns."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..arrays import Floats
from ..errors import EnsembleFormulaError
from ..runtime.memory import check_length


def checked_shares(given: Any) -> Floats:
    check_length("quantiles", given)
    shares = np.atleast_1d(given)
    is_numeric = shares.ndim == 1 and len(shares) and shares.dtype.kind in "iuf"
    if not (is_numeric and ((shares >= 0) & (shares <= 1)).all()):
        raise EnsembleFormulaError(f"quantiles must be numbers from 0 to 1, not {given!r}.")
    return shares.astype(np.float64)


def quantile_names(shares: Floats) -> list[str]:
    """As R's ranger writes them."""
    return [f"quantile= {share:.15g}" for share in shares]
