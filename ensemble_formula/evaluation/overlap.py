"""Recognises a model's own training rows, even reshuffled, re-indexed or mixed with others.

Equal values alone prove nothing: honest rows of a discrete table repeat the training rows. So each
test below asks whether the `new` table matches the `old` one more than an honest sample would.

With the training rows at hand, any of three signs is enough:

1. rows that have a training row's index label have its values too (`_same_under_labels`);
2. the table is the training table in another order (`_is_shuffle`);
3. too many rows recur that were unique in training (`_too_many_matches`), unless the table is a
   second run of the same experiment (`_is_second_run`).

A model saved without its rows has only their checksum and each column's range to go by. Throughout,
an overlap of less than HARMLESS_SHARE of the table is ignored: it cannot flatter an error much.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..arrays import Floats
from ..core.fit import Fit
from ..errors import EnsembleFormulaError
from .copies import HARMLESS_SHARE

Hashes = NDArray[np.uint64]

# Matches count as evidence when honest rows would give them less often than this.
_CHANCE = 1e-3
# Where no training row is repeated, chance matches are rare, but their rate cannot be estimated.
# This many distinct rows are taken to show that, and this many matches are then too many.
_FEWEST_DISTINCT_ROWS = 20
_FEWEST_MATCHES = 5
# Fewer are enough if they make up the whole of the new table.
_FEWEST_MATCHES_IF_ALL = 3
# Copies repeat every response, apart from a few that were edited since.
_NEARLY_ALL = 0.95
# One recurring extreme may be a stray duplicate.
_FEWEST_EXTREMES = 2
# An extreme of no more digits than this may be a limit of the scale, which any table can reach.
_DIGITS_OF_A_ROUND_NUMBER = 5
# On a grid, the smallest gap between sorted values is about the usual one. Between n unrounded
# measurements it is about n times smaller, so this ratio parts the two from 20 values on.
_GAP_RATIO_OF_UNROUNDED = 4
# The shortcut hashes this many columns. It changes the time taken, and never the answer.
_COLUMNS_TO_TRY = 6


class _Rows(NamedTuple):
    """A hash of each row's predictors, and one of the row with its response."""

    predictors: Hashes
    whole: Hashes

    @classmethod
    def of(cls, table: pd.DataFrame, predictors: Sequence[str], responses: Sequence[str]) -> Self:
        hashes = _hashes(table, predictors)
        return cls(hashes, hashes + _hashes(table, responses))


def models_that_saw(models: Mapping[str, Fit], table: pd.DataFrame) -> list[str]:
    """Those that learned from rows of `table`, or that were given such a member at any depth."""
    known: dict[int, bool] = {}

    def saw(model: Fit) -> bool:
        if id(model) not in known:
            itself = model.learned_from_rows and _was_fitted_to(model, table)
            known[id(model)] = itself or any(map(saw, model.given_members.values()))
        return known[id(model)]

    return [name for name, model in models.items() if saw(model)]


def _was_fitted_to(fit: Fit, table: pd.DataFrame) -> bool:
    """Whether `fit` learned from a part of `table` that is large enough to matter."""
    if fit.training is None:
        return _holds_extremes(fit, table) or _has_checksum(fit, table)
    frame, responses = fit.training.frame, list(fit.design.response_columns)
    trained = frame.table.iloc[np.bincount(frame.rows, fit.training.weights, len(frame.table)) > 0]
    shared = [name for name in trained.columns if name in table.columns]
    if not {*responses, *fit.design.columns} <= set(shared):
        return False
    predictors = [name for name in fit.design.columns if name not in responses]
    if not _enough_recur(trained, table, [*responses, *predictors]):
        return False
    old, new = (_Rows.of(each, predictors, responses) for each in (trained, table))
    if _same_under_labels(old.whole, trained.index, new.whole, table.index) or _copied(old, new):
        return True
    # Columns that the model ignores, such as an id, tell apart rows that chance could make equal.
    everything = [name for name in shared if name not in responses]
    return len(everything) > len(predictors) and _copied(
        *(_Rows.of(each, everything, responses) for each in (trained, table))
    )


def _has_checksum(fit: Fit, table: pd.DataFrame) -> bool:
    try:
        fit.rows(table)
    except EnsembleFormulaError:
        return False
    return True


def _holds_extremes(fit: Fit, table: pd.DataFrame) -> bool:
    """Whether ends of the training ranges recur in columns so fine that chance would not do it."""
    found = 0
    for name, ends in (fit.learned("ranges") or {}).items():
        if name not in table or getattr(table[name].dtypes, "kind", None) != "f":
            continue
        values = np.sort(table[name].dropna().to_numpy(dtype=np.float64))
        if _are_unrounded(values):
            telling = [end for end in ends if float(f"{end:.{_DIGITS_OF_A_ROUND_NUMBER}g}") != end]
            found += sum(np.isclose(values, end, rtol=1e-12, atol=0).any() for end in telling)
    return found >= _FEWEST_EXTREMES


def _are_unrounded(ascending: Floats) -> bool:
    gaps = np.diff(ascending)
    enough = len(ascending) >= _FEWEST_DISTINCT_ROWS
    return enough and bool(0 < gaps.min() < np.median(gaps) / _GAP_RATIO_OF_UNROUNDED)


def _enough_recur(old: pd.DataFrame, new: pd.DataFrame, columns: Sequence[str]) -> bool:
    """A shortcut: on most tables, the first few columns show that hardly a row recurs."""
    recurring = _among(*(_hashes(each, columns[:_COLUMNS_TO_TRY]) for each in (new, old)))
    return bool(recurring.sum() >= HARMLESS_SHARE * len(new))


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
            codes, distinct = pd.factorize(column, use_na_sentinel=False)
            texts = pd.Series(distinct).astype(str).to_numpy(dtype=object, na_value="")
            keys = pd.util.hash_array(texts)[codes]
        total += pd.util.hash_array(keys ^ pd.util.hash_array(np.array([str(name)], dtype=object)))
    return total


def _same_under_labels(old: Hashes, old_labels: pd.Index, new: Hashes, labels: pd.Index) -> bool:
    """Whether rows with a training row's index label have its values too."""
    if not old_labels.is_unique or old_labels.nlevels != labels.nlevels:
        return False
    in_old = old_labels.get_indexer(labels)
    same = old[in_old[in_old >= 0]] == new[in_old >= 0]
    if len(same) < HARMLESS_SHARE * len(new) or not same.all():
        return False
    # By chance, each would match no more often than the commonest row occurs. The level is
    # squared because two honest tables, sorted alike and numbered from 0, also tend to agree.
    commonest = np.unique_counts(old).counts.max() / len(old)
    return bool(commonest ** len(same) < _CHANCE**2)


def _copied(old: _Rows, new: _Rows) -> bool:
    return _is_shuffle(old.whole, new.whole) or (
        _too_many_matches(old.whole, new.whole) and not _is_second_run(old, new)
    )


def _is_shuffle(old: Hashes, new: Hashes) -> bool:
    """Whether these are the same rows, each as many times, which chance cannot explain."""
    if not np.array_equal(np.sort(old), np.sort(new)):
        return False
    counts = np.sort(np.unique_counts(old).counts)
    # Two samples agree on a count c about once in sqrt(4 pi c) times. The last count follows
    # from the others.
    log_chance = -np.log(4 * np.pi * counts[:-1]).sum() / 2
    return bool(log_chance < np.log(_CHANCE) or (len(old) > 1 and counts.max() == 1))


def _too_many_matches(old: Hashes, new: Hashes) -> bool:
    """Whether more of the rows that occur once in `old` recur in `new` than chance allows.

    Call those rows singles, and a row that occurs exactly twice a pair. By Good and Turing's rule,
    an honest row equals some single with probability 2 * pairs / len(old).
    """
    from scipy.special import bdtrc

    values, counts = np.unique(old, return_counts=True)
    matches, pairs = _among(values[counts == 1], new).sum(), (counts == 2).sum()
    expected_per_pair = 2 * len(new) / len(old)
    if matches - expected_per_pair * pairs < HARMLESS_SHARE * len(new):
        return False
    if not pairs and matches == len(new):
        return bool(matches >= _FEWEST_MATCHES_IF_ALL)
    if not pairs and len(old) >= _FEWEST_DISTINCT_ROWS and matches >= _FEWEST_MATCHES:
        return True
    # Matches and pairs are both Poisson counts, so given their sum the matches are binomial.
    share = expected_per_pair / (1 + expected_per_pair)
    return bool(bdtrc(matches - 1, matches + pairs, share) <= _CHANCE)


def _is_second_run(old: _Rows, new: _Rows) -> bool:
    """A second run of a designed experiment repeats the settings, but not all the responses."""
    settings, runs = np.unique(old.predictors, return_counts=True)
    repeated = new.whole[_among(new.predictors, settings[runs == 1])]
    return bool(len(repeated) and _among(repeated, old.whole).mean() < _NEARLY_ALL)


def _among(values: Hashes, others: Hashes) -> NDArray[np.bool_]:
    return pd.Index(values).isin(others)
