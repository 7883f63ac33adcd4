"""Models of many trees or learners, which can predict from the first few alone."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from ..checks import check_count
from ..core.declaring.records import record
from ..core.fit import Fit


@record
class StagedFit(Fit):
    """A fit whose `predict` takes a number of stages, under the name that R's package gives it."""

    _stage_option: ClassVar[str]

    @property
    @abstractmethod
    def _stages(self) -> int:
        """The most that may be asked for."""

    def _first_stages(self, options: Mapping[str, Any]) -> int | None:
        """How many the options of `predict` ask for; None for all."""
        if (wanted := options.get(self._stage_option)) is None:
            return None
        count = check_count(self._stage_option, wanted, most=self._stages)
        return count if count < self._stages else None

    def _prediction_options(self) -> tuple[str, ...]:
        return (self._stage_option,)
