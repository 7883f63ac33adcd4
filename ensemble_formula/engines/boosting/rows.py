"""The rows that LightGBM learns from, and the leaf sizes that they leave room for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats

_DEFAULTS = {
    "min_data_in_leaf": 20,
    "min_data_per_group": 100,
    "cat_smooth": 10,
    "max_cat_to_onehot": 4,
    "max_cat_threshold": 32,
}
# With fewer rows for each level, a factor is nearer to a row's name than to a grouping.
_FEWEST_ROWS_PER_LEVEL = 3
_FEWEST_ROWS_OF_RARE_LEVEL = 5
# Below this, the halves of a table are too small for the default groups to split a factor again.
_SMALL_TABLE = 400


@dataclass(frozen=True, eq=False)
class Rows:
    features: Floats
    labels: NDArray[Any]
    weights: Floats | None = None
    offset: Floats | None = None
    # For ranking: the lengths of the runs of rows that are ranked together.
    group_sizes: NDArray[np.int64] | None = None

    def counted(self) -> "Rows":
        """Without rows of weight 0, which LightGBM would count in its bins and leaves."""
        if self.weights is None or (kept := self.weights > 0).all():
            return self
        offset, sizes = None if self.offset is None else self.offset[kept], self.group_sizes
        if sizes is not None:
            sizes = np.unique_counts(np.arange(len(sizes)).repeat(sizes)[kept]).counts
        return Rows(self.features[kept], self.labels[kept], self.weights[kept], offset, sizes)


def small_sizes(rows: Rows, categorical: Sequence[int]) -> dict[str, Any]:
    """What stands in for LightGBM's default sizes where those allow no split."""
    leaf = min(20, max(1, len(rows.labels) // 6))
    sizes = {"min_data_in_leaf": leaf, "min_data_in_bin": 1}
    return sizes | ({"min_data_per_group": leaf, "cat_smooth": 1} if categorical else {})


def sizes_for_factors(
    rows: Rows, categorical: Sequence[int], given: Mapping[str, Any]
) -> dict[str, Any]:
    """Smaller sizes, if they open a factor that the defaults would shut out."""
    count, small = len(rows.labels), small_sizes(rows, categorical)
    is_small, needed = count < _SMALL_TABLE, []
    for column in categorical:
        levels = np.bincount(np.fmax(rows.features[:, column], -1).astype(np.intp) + 1)[1:]
        levels = np.sort(levels[levels > 0])
        if len(levels) < 2 or count < _FEWEST_ROWS_PER_LEVEL * len(levels):
            continue
        sizes, usual = dict(small), _DEFAULTS | dict(given)
        if not is_small:  # The other factors keep as much smoothing as this one allows.
            sizes["cat_smooth"] = min(int(np.median(levels)), _DEFAULTS["cat_smooth"])
        elif len(levels) < usual["max_cat_to_onehot"]:
            rarest = levels[levels >= _FEWEST_ROWS_OF_RARE_LEVEL].min(initial=count)
            sizes["min_data_in_leaf"] = min(int(rarest), sizes["min_data_in_leaf"])
        if _openness(levels, count, usual | sizes | dict(given)) > _openness(levels, count, usual):
            needed.append(sizes)
    return {name: min(each[name] for each in needed) for name in small} if needed else {}


def _openness(levels: NDArray[np.intp], count: int, sizes: Mapping[str, Any]) -> int:
    """For levels of these rising sizes: 0 if no split is allowed, 1 if too few are, or else 2."""
    least, is_small = sizes["min_data_in_leaf"], count < _SMALL_TABLE
    # One bin is for missing values. With few bins, LightGBM sets one level against the rest.
    if len(levels) < sizes["max_cat_to_onehot"]:
        splits = np.count_nonzero((levels >= least) & (count - levels >= least))
        return 0 if not splits else 1 if is_small and splits < len(levels) - 1 else 2
    # Otherwise it sets apart at most half of the levels that have `cat_smooth` rows.
    least = max(least, sizes["min_data_per_group"])
    levels = levels[levels >= sizes["cat_smooth"]]
    most = min((len(levels) + 1) // 2, sizes["max_cat_threshold"])
    groups = levels[levels <= count - least][::-1][:most].cumsum()
    if count < 2 * least or not (groups >= least).any():
        return 0
    if is_small:
        return 1 if levels[: min(len(levels) // 2, most)].sum() < least else 2
    # Beside one large level, the others may be too few to be told apart.
    return 1 if len(levels) > 2 and max(levels[-2], levels[:-2].sum()) < least else 2
