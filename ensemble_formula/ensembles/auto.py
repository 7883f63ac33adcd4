"""The default method."""

from .combiners import Combiner, Weighted
from .held_out import HeldOut
from .weighting import simplex


def fit_auto(held_out: HeldOut) -> Combiner:
    return Weighted(simplex(held_out))
