"""The scale of a model's linear predictor, and the way back to the response's own."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass

import numpy as np

from ....arrays import Floats
from ....core.inference.regression import RegressionFit
from ....core.response import Numbers
from ....engines.linear.families import Family
from ....errors import EnsembleFormulaError

_NUMBER = r"\d[\d.]*(?:e[-+]\d+)?"
# Such as log(y), log(y + 1) or 2 * sqrt(y + 0.5): a multiple, a function and its argument.
_CALL = re.compile(rf"(?:({_NUMBER}) \* )?([\w.]+)\(((?:[^()]|\((?:[^()]|\([^()]*\))*\))*)\)")
_SHIFTED = re.compile(rf"[^+]+ ([-+]) ({_NUMBER})")
_LOG_BASES = {"log": 1.0, "log1p": 1.0, "log2": math.log(2), "log10": math.log(10)}
_UNTRANSFORMED = ("I", "as.numeric", "as.integer", "ifelse", "round", "abs", "pmin", "pmax")


@dataclass(frozen=True)
class Step:
    """The inverse of `link`, after multiplying by `stretch` and before taking off `shift`."""

    name: str
    link: str
    stretch: float = 1.0
    shift: float = 0.0


@dataclass(frozen=True)
class Scale:
    """The model's link, then any transform on the formula's left, in the order of undoing."""

    steps: tuple[Step, ...] = ()
    # A function of the response that has no inverse here.
    unknown: str | None = None

    @staticmethod
    def of(fit: RegressionFit) -> Scale:
        steps = () if fit.link == "identity" else (Step(fit.link, fit.link),)
        call = _CALL.fullmatch(fit.response.label) if type(fit.kind) is Numbers else None
        if call is None or call[2] in _UNTRANSFORMED:
            return Scale(steps)
        multiple, name, argument = call.groups()
        if name not in (*_LOG_BASES, "sqrt") or "," in re.sub(r"\(.*\)", "", argument):
            return Scale(steps, call[0])
        link, stretch = ("sqrt", 1.0) if name == "sqrt" else ("log", _LOG_BASES[name])
        shift = float(name == "log1p")
        if shifted := _SHIFTED.fullmatch(argument):
            shift += float(shifted[1] + shifted[2])
            name = f"{name}(mu {shifted[1]} {shifted[2]})"
        if multiple:
            name, stretch = f"{multiple}*{name}", stretch / float(multiple)
        return Scale((*steps, Step(name, link, stretch, shift)))

    @property
    def name(self) -> str:
        """R's name for it; empty for the response's own."""
        first, *others = [step.name for step in reversed(self.steps)] or [""]
        return first + "".join(f"[{name}]" for name in others)

    def check_known(self) -> None:
        if self.unknown:
            raise EnsembleFormulaError(
                f'type="response" cannot undo {self.unknown}. It knows log, log1p, log2, log10 '
                "and sqrt. Leave type out, and transform the means and their limits yourself."
            )

    def of_differences(self) -> Scale | None:
        """The scale that makes ratios of differences, if there is one."""
        if len(self.steps) == 1:
            (step,) = self.steps
            if step.link == "logit":
                return Scale((Step("log odds ratio", "log"),))
            if step.link == "log" and not step.shift:
                return self
        return None

    def undo(self, values: Floats) -> tuple[Floats, Floats]:
        """The values on the response's scale, and the slopes of that change."""
        slopes = np.ones_like(values)
        for step in self.steps:
            link, eta = Family("quasi", step.link), values * step.stretch
            values, slopes = link.mean(eta) - step.shift, slopes * link.slope(eta) * step.stretch
        return values, slopes

    def undo_limits(self, values: Floats, low: Floats, high: Floats) -> Floats:
        """(m, 2)."""
        for step in self.steps:
            link = Family("quasi", step.link)
            values, low, high = (each * step.stretch for each in (values, low, high))
            low, high = (each - step.shift for each in link.mean_range(values, low, high))
            values = link.mean(values) - step.shift
        return np.column_stack([low, high])
