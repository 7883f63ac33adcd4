"""A table with broom's columns, such as `vimp` gives, standing as a coefficient table."""

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..core.declaring.records import record
from ..core.fit import Statistic
from ..core.inference.coefficients import CoefficientTable, Vcov
from ..core.training import Table
from ..errors import EnsembleFormulaError

TESTS = ("estimate", "std_error", "statistic", "p_value")


@record
class TidyEstimates(CoefficientTable):
    """Its tests and limits are shown as they are. `attrs` may say how they were made."""

    table: pd.DataFrame

    @property
    def coefficient_names(self) -> list[str]:
        return list(map(str, self.table["term"]))

    @property
    def standard_errors(self) -> str:
        return str(self.table.attrs.get("standard_errors", "as given"))

    def footer(self) -> dict[str, Statistic]:
        return {"nobs": Statistic("Observations", self.table.attrs.get("nobs"))}

    @property
    def _estimates(self) -> Floats:
        return self.table["estimate"].to_numpy(float)

    def _covariance(self) -> Floats:
        return np.full((self.rank, self.rank), np.nan)

    def _tests(self, covariance: Floats) -> Floats:
        return self.table[list(TESTS)].to_numpy(float)

    def _limits(self, positions: list[int], level: float, vcov: Vcov, data: Table | None) -> Floats:
        limits = self.table.filter(["conf_low", "conf_high"])
        if self.table.attrs.get("conf_level") != level or limits.shape[1] < 2:
            raise EnsembleFormulaError(
                f"A table of estimates has no limits that are known to be at {100 * level:g}%. "
                "Leave out conf_level or conf_int, or pass the model itself."
            )
        return limits.to_numpy(float)[positions]
