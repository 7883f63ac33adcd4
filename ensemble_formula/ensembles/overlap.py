"""Recognises a model's own training rows, even reshuffled, re-indexed or mixed with others.

Equal values alone prove nothing: honest rows of a discrete table repeat the training rows. So
matches are judged against what chance would give.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import EnsembleFormulaError
from ..models.fit import Fit

Hashes = NDArray[np.uint64]

_CHANCE = 1e-3
# A smaller share of seen rows barely moves a weight, and may be a table's stray duplicates.
_HARMLESS_SHARE = 0.02
_NEARLY_ALL = 0.95


def was_fitted_to(fit: Fit, table: pd.DataFrame) -> bool:
    """Whether `fit` learned from a part of `table` that is large enough to matter."""
    if fit.training is None:
        try:
            fit.rows(table)
        except EnsembleFormulaError:
            return False
        return True
    frame, design = fit.training.frame, fit.design
    rows = np.unique(frame.rows)
    shared = [name for name in frame.table.columns if name in table.columns]
    responses = list(design.response_columns)
    used = {*responses, *design.columns}
    if not used <= set(shared):
        return False
    # Columns that the model ignores tell rows apart, unless they were changed since.
    predictors = [name for name in shared if name in used and name not in responses]
    others = [name for name in shared if name not in used]
    old_y, new_y = _hashes(frame.table, responses)[rows], _hashes(table, responses)
    old_x, new_x = _hashes(frame.table, predictors)[rows], _hashes(table, predictors)
    old, new = old_x + old_y, new_x + new_y
    if _same_under_labels(old, frame.table.index[rows], new, table.index) or _copied(
        old, new, old_x, new_x
    ):
        return True
    old_z, new_z = _hashes(frame.table, others)[rows], _hashes(table, others)
    return bool(others) and _copied(old + old_z, new + new_z, old_x + old_z, new_x + new_z)


def _hashes(table: pd.DataFrame, columns: Sequence[str]) -> Hashes:
    """A number for each row, whatever the columns' order and storage. Sums of them are hashes."""
    total = np.zeros(len(table), dtype=np.uint64)
    for name in columns:
        column = table[name].infer_objects()
        if column.ndim > 1:
            continue
        if pd.api.types.is_numeric_dtype(column):
            # Single precision forgives the last digits lost in a text file.
            with np.errstate(over="ignore"):
                values = column.to_numpy(dtype=np.float32, na_value=np.nan) + 0
            bits = np.where(np.isnan(values), np.float32(np.nan), values).view(np.uint32)
            keys = bits.astype(np.uint64)
        else:
            keys = pd.util.hash_array(column.astype(str).to_numpy(dtype=object, na_value=""))
        total += pd.util.hash_array(keys ^ pd.util.hash_array(np.array([str(name)], dtype=object)))
    return total


def _same_under_labels(old: Hashes, old_labels: pd.Index, new: Hashes, labels: pd.Index) -> bool:
    """Whether rows with a training row's index label have its values too."""
    if not old_labels.is_unique or old_labels.nlevels != labels.nlevels:
        return False
    twins = old_labels.get_indexer(labels)
    same = old[twins[twins >= 0]] == new[twins >= 0]
    if len(same) < _HARMLESS_SHARE * len(new) or not same.all():
        return False
    shares = np.unique_counts(old).counts / len(old)
    return bool(len(same) * np.log(shares.max()) < 2 * np.log(_CHANCE))


def _copied(old: Hashes, new: Hashes, old_predictors: Hashes, new_predictors: Hashes) -> bool:
    from scipy.special import bdtrc

    values, counts = np.unique(old, return_counts=True)
    if len(old) == len(new) and np.array_equal(np.sort(old), np.sort(new)):
        # Two samples agree on a count c about once in sqrt(4 pi c) times.
        chance = -np.log(4 * np.pi * np.sort(counts)[:-1]).sum() / 2
        if chance < np.log(_CHANCE) or (len(old) > 1 and counts.max() == 1):
            return True
    matched = _among(values[counts == 1], new).sum()
    # Good and Turing: an honest row equals a value seen once as often as a training row has
    # exactly one twin.
    pairs, rate = (counts == 2).sum(), 2 * len(new) / len(old)
    if matched - rate * pairs < _HARMLESS_SHARE * len(new):
        return False
    if pairs or matched < len(new):
        # With no twins at all, values are continuous in effect, and a few matches are enough.
        telling = not pairs and matched >= 5 and len(old) >= 20
        if not telling and bdtrc(matched - 1, matched + pairs, rate / (1 + rate)) > _CHANCE:
            return False
    elif matched < 3:
        return False
    # A second run of a designed experiment repeats the settings, but not all the responses.
    settings, runs = np.unique(old_predictors, return_counts=True)
    repeated = _among(new_predictors, settings[runs == 1])
    return not repeated.any() or bool(_among(new[repeated], values).mean() >= _NEARLY_ALL)


def _among(values: Hashes, others: Hashes) -> NDArray[np.bool_]:
    return pd.Index(values).isin(others)
