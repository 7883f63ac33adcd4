"""Classes that only older files hold, and what stands for each of them today."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any


def _imputing_fit(fields: dict[str, Any]) -> Any:
    """An `lm` was wrapped in what filled its gaps. It now fills those that it met itself."""
    model, fillings = fields["model"], fields["fillings"]
    met = {position: fillings[position] for position in fields["sample"].learned_missing}
    return replace(model, sample=replace(model.sample, fillings=met))


RETIRED: dict[str, Callable[[dict[str, Any]], Any]] = {
    # The upgrade of EnsembleFit makes tables of these three.
    **dict.fromkeys(("Findings", "Assessment", "Gap"), dict),
    "Filled": lambda fields: fields["learner"].replace(formula=fields["formula"]),
    "FilledFit": _imputing_fit,
}
