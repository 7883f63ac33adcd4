"""Which way a model's values are found: the quickest exact one that it allows, or else sampling."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from ...arrays import Floats
from ...core.fit import Fit
from ...core.level_averaging import unseen_factors
from ...core.sums import MemberSum, TermSum, TreeSum
from ...errors import EnsembleFormulaError
from ...formula import Frame
from ...formula.values.vectors import UNSEEN
from ...runtime.memory import check_memory
from .games import Estimates, Game, Players, enumerated, permuted, term_players
from .trees import tree_values

MOST_ENUMERATED = 14
# Enumeration is chosen if it takes few more predictions than sampling would, or few in all.
_TIMES_SAMPLING = 4
_FEW_PREDICTIONS = 2**17


@dataclass
class Explainer:
    """One call's choices. `used` collects the methods, as the result states them."""

    exact: bool
    permutations: int
    seed: int
    link: bool
    threads: int | None
    used: dict[str, None] = field(default_factory=dict)

    def estimates(self, fit: Fit, table: pd.DataFrame) -> Floats:
        """What is explained, shape (rows, width): NaN where the model cannot say."""
        terms = fit.as_sum() if self.link else None
        if not isinstance(terms, TermSum):
            return fit.estimates(table).reshape(len(table), fit.kind.width)
        frame = fit.usable_rows(table)
        if unseen_factors(frame):
            raise EnsembleFormulaError(
                'type="link" cannot average over a level that the model never saw. Drop those rows.'
            )
        eta = np.full((len(table), 1), np.nan)
        eta[frame.rows, 0] = frame.matrix() @ np.nan_to_num(terms.coefficients)
        eta[frame.rows, 0] += 0 if frame.offset is None else frame.offset
        return eta

    def values(self, fit: Fit, game: Game) -> Floats:
        """Shape (rows, variables, outputs). The model must predict every row of the game."""
        parts = fit.as_sum()
        if isinstance(parts, MemberSum):
            return self._of_members(parts, game)
        values = np.empty((game.n_rows, len(game.variables), len(game.outputs)))
        left = np.ones(game.n_rows, bool)
        if parts is not None:
            # A row with an unseen level is predicted by an average, which is no such sum.
            frame = fit.usable_rows(game.table)
            unseen = np.zeros(len(frame), bool)
            for i in unseen_factors(frame):
                unseen |= frame.values[i] == UNSEEN
            rows = np.flatnonzero(~unseen[: game.n_rows])
            if len(rows) and not unseen[game.n_rows :].any():
                found = self._of_sum(fit, parts, game.of_rows(rows), frame.take(~unseen))
                if found is not None:
                    values[rows], left[rows] = found, False
        if left.any():
            players = tuple(
                j for j, name in enumerate(game.variables) if name in fit.design.columns
            )
            rest = game.of_rows(np.flatnonzero(left))
            values[left] = self._of_function(partial(self.estimates, fit), rest, players)
        return values

    def _of_members(self, members: MemberSum, game: Game) -> Floats:
        total = np.zeros((game.n_rows, len(game.variables), len(game.outputs)))
        for weight, model in members.addends:
            if isinstance(model, Fit):
                total += weight * self.values(model, game)
            else:
                total += weight * self._of_function(model, game, tuple(range(total.shape[1])))
        return total

    def _of_sum(
        self, fit: Fit, parts: TreeSum | TermSum, game: Game, frame: Frame
    ) -> Floats | None:
        if isinstance(parts, TreeSum):
            rows, background = map(frame.take, np.split(np.arange(len(frame)), [game.n_rows]))
            values, method = tree_values(parts, game, rows, background, self.threads), "trees"
        elif self.link or (parts.identity_link and not fit.kind.shape):
            values, method = _term_values(fit, parts.coefficients, game), "terms"
        else:
            return None
        if values is not None:
            self.used[f"exact, from the {method}"] = None
        return values

    def _of_function(self, function: Estimates, game: Game, players: Players) -> Floats:
        def outputs(table: pd.DataFrame) -> Floats:
            return function(table).reshape(len(table), -1)[:, game.outputs]

        count, pairs = len(players), -(-self.permutations // game.n_background)
        if self.exact and count > MOST_ENUMERATED:
            raise EnsembleFormulaError(
                f"This model's exact values need every subset of its {count} variables, and the "
                f"limit is {MOST_ENUMERATED}. Leave exact=True out."
            )
        subsets, steps = 2 ** min(count, MOST_ENUMERATED) - 2, 2 * pairs * (count - 1)
        few = subsets * game.n_background * game.n_rows <= _FEW_PREDICTIONS
        enumerates = self.exact or few or subsets <= _TIMES_SAMPLING * steps or count < 2
        enumerates &= count <= MOST_ENUMERATED
        mixes = game.n_background * (subsets if enumerates else steps)
        what = f"Mixing {len(game.variables):,} variables with {game.n_background:,} rows"
        check_memory(2 * mixes * (len(game.variables) + 16), what, "Use a smaller background")
        if enumerates:
            self.used["exact, by enumeration"] = None
            return enumerated(game, lambda table: outputs(table)[:, None], [players])
        self.used[f"estimated from {pairs * game.n_background:,} paired permutations"] = None
        return permuted(game, outputs, players, pairs, self.seed)


def _term_values(fit: Fit, coefficients: Floats, game: Game) -> Floats | None:
    design, place = fit.design, {name: j for j, name in enumerate(game.variables)}
    in_offset = {place[name] for each in design.offsets for name in design.columns_of(each)}
    read = [*term_players(design, game.variables), tuple(sorted(in_offset))]
    if max(map(len, read)) > MOST_ENUMERATED:
        return None
    starts = np.searchsorted(design.assign, np.arange(len(design.terms)))
    slopes = np.nan_to_num(coefficients)

    def terms(table: pd.DataFrame) -> Floats:
        """Each term's part of the prediction, and last the offset."""
        frame = fit.usable_rows(table)
        frame = frame.take(~frame.missing().any(axis=1))
        parts = np.full((len(table), len(read), 1), np.nan)
        parts[frame.rows, :-1, 0] = np.add.reduceat(frame.matrix() * slopes, starts, axis=1)
        parts[frame.rows, -1, 0] = 0 if frame.offset is None else frame.offset
        return parts

    return enumerated(game, terms, read)
