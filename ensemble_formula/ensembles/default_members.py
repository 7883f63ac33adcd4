"""The members that `ensemble` uses when given none."""

from ..models.base import Spec
from ..models.lightgbm import LightGBM
from ..models.linear.lm import Lm
from ..models.ranger import Ranger
from ..models.training import Training


def default_members(training: Training) -> dict[str, Spec]:
    return {"lm": Lm(), "ranger": Ranger(), "lightgbm": LightGBM()}
