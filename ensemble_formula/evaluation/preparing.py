"""Chooses the rows and columns that an ensemble and each of its members learn from."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Mask, Positions
from ..core.spec import Spec
from ..core.training import Training, row_mask, row_weights
from ..formula import Formula, identifiers


def counted_rows(spec: Spec, table: pd.DataFrame) -> Mask:
    """The rows whose weight is not 0."""
    if spec.weights is None:
        return np.ones(len(table), dtype=bool)
    return np.asarray(row_weights(spec.weights, table, spec.functions) != 0)


def prepare_on(
    spec: Spec,
    table: pd.DataFrame,
    rows: Mask,
    exclude: Collection[str] = (),
    prepare: Callable[..., Training] | None = None,
    **options: Any,
) -> Training:
    """`prepare`, as if the table had only these rows. Under `subset`, the others place knots."""
    prepare = prepare or type(spec).prepare
    if rows.all() or not rows.any():
        return prepare(spec, table, exclude, **options)
    exclude = (*exclude, *spec.columns_left_out(table))
    if spec.weights is not None:
        spec = spec.replace(weights=row_weights(spec.weights, table, spec.functions)[rows])
    if spec.subset is not None:
        spec = spec.replace(subset=row_mask(spec.subset, table, spec.functions)[rows])
    part, positions = prepare(spec, table[rows], exclude, **options), np.flatnonzero(rows)
    frame = replace(part.frame, table=table, rows=positions[part.frame.rows])
    return replace(part, frame=frame, dropped=positions[part.dropped])


def prepare_without_identifiers(
    spec: Spec, table: pd.DataFrame, rows: Mask, exclude: Collection[str], **options: Any
) -> tuple[Training, list[str]]:
    """`prepare_on`, and the columns that name rows, which `.` then does not stand for."""
    quietly: dict[str, Any] = options | {"quiet": True}
    training = prepare_on(spec, table, rows, exclude, **quietly)
    found = identifiers(training.frame, training.weights)
    named = Formula.parse(spec.formula).names if spec.formula else found
    dotted = [name for name in found if name in table and name not in named]
    if dotted or (found and not options.get("quiet")):
        training = prepare_on(spec, table, rows, (*exclude, *dotted), **options)
    return training, dotted


def without_idle_rows(training: Training) -> Training:
    """Less the rows of weight 0."""
    if training.weights is None or training.weights.all():
        return training
    return replace(training.take(np.flatnonzero(training.weights)), dropped=training.dropped)


def relative_weights(training: Training) -> Floats | None:
    """Weights that average 1, or None if they are equal, so that their unit cannot matter."""
    if training.weights is None or not np.ptp(training.weights):
        return None
    # Single precision hides the rounding that a change of unit brings.
    return (training.weights / training.weights.mean()).astype(np.float32).astype(np.float64)


def matching_rows(prepared: Training, ensemble: Training) -> tuple[Training, Positions]:
    """A member's version of the ensemble's rows, and which of those rows it can use."""
    positions = pd.Index(prepared.frame.rows).get_indexer(ensemble.frame.rows)
    places = np.flatnonzero(positions >= 0)
    whole = np.array_equal(positions[places], np.arange(len(prepared)))
    rows = prepared if whole else prepared.take(positions[places])
    if ensemble.weights is not None:
        weights = ensemble.weights[places]
        # The same weights, named for both the member and the ensemble, count once.
        if rows.weights is not None and not np.array_equal(rows.weights, weights):
            weights = weights * rows.weights
        rows = rows.reweighted(weights)
    return rows, places
