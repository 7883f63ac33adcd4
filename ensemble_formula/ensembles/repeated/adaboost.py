"""AdaBoost: each learner attends to the rows that those before it got wrong."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...arrays import Floats
from ...checks import print_settings
from ...core.declaring.records import one_of, record, whole_number
from ...core.fit import Statistic
from ...core.fitting import fitting
from ...core.response import Classes, Numbers
from ...core.spec import Spec
from ...core.training import Table, Training
from ...engines.forest import join
from ...errors import EnsembleFormulaError, warn
from ...models.tree.tree import Tree
from ...models.tree.tree_growing import Grower, Trees
from ...render.exhibits import Exhibits
from ...render.number_format import format_number
from ...render.printed_tables import frame_block
from ...render.summary import Summary
from ...runtime import rng
from ...runtime.parallel import progress, run_tasks, stop_if_abandoned
from .learners import (
    MOST_LEARNERS,
    FittedLearner,
    FittedLearners,
    RepeatedFit,
    RepeatedSpec,
    TreeLearners,
    fit_learner,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Codes = NDArray[np.intp]

# Row weights may double each round. Past this factor they are scaled back, and never overflow.
_WIDEST_DRIFT = 1e60
_LONGEST_ODDS = 1e150
# A learner's weight this near 0 is rounding: reweighting has just made right and wrong equal.
_CHANCE = 1e-10
_ROUNDS_IN_SUMMARY = 100


@record
class AdaBoost(RepeatedSpec):
    """The spec of `adaboost`, to fit later. It takes the same options.

    Parameters
    ----------
    mfinal
        The most rounds.
    coeflearn : {"Freund", "Breiman", "Zhu"}
        The rule for a learner's weight. By default "Freund" for two classes, and "Zhu" for more.
    boos
        Whether to fit each learner to a sample drawn by weight, for one that takes no weights.

    Examples
    --------
    >>> ef.AdaBoost("y ~ .", mfinal=50, coeflearn="Breiman")
    AdaBoost('y ~ .', mfinal=50, coeflearn='Breiman')
    """

    name: ClassVar[str] = "adaboost"
    default_learner: ClassVar[Tree] = Tree(max_depth=1)
    responses = (Classes,)

    mfinal: int = whole_number(100, most=MOST_LEARNERS)
    coeflearn: str | None = one_of("Freund", "Breiman", "Zhu", default=None)
    boos: bool = False

    def _refusal(self, what: Literal["response", "weights", "offset"], training: Training) -> str:
        if what != "response" or type(training.kind) is not Numbers:
            return super()._refusal(what, training)
        return (
            f"adaboost predicts classes, but {training.kind.label} is numeric. If its numbers are "
            f"labels, write factor({training.kind.label}) ~ ...; to boost a regression, use "
            "lightgbm."
        )

    def fit_training(self, training: Training) -> AdaBoostFit:
        if (n_classes := training.kind.width) == 1:
            raise EnsembleFormulaError(
                f"adaboost needs two classes, but {training.kind.label} has one. Include rows of "
                "another."
            )
        rule = self.coeflearn or ("Freund" if n_classes == 2 else "Zhu")
        learner = self.full_learner()
        fitter: _TreeFitter | _AnyFitter
        seed = self.seed
        if not self.boos and (grower := learner.grower(training, self.num_threads)):
            fitter = _TreeFitter(grower, self.num_threads)
        else:
            seed = rng.draw_seed() if seed is None else seed
            fitter = _AnyFitter(learner, training, seed, self.boos, self.num_threads)
        rounds = _Rounds(training, n_classes, rule)
        with progress(self.mfinal, self.name) as advance:
            for _ in range(self.mfinal):
                stop_if_abandoned()
                decided = rounds.add(fitter.fit(rounds.relative_weights()))
                advance()
                # At weight 0 the rows stay as they were, and the same learner would come again.
                if decided or (rounds.weights[-1] == 0 and fitter.repeats_itself):
                    break
        if rounds.weights[-1] == 0 and n_classes > 2 and rule != "Zhu":
            warn(
                f'Learner {len(rounds.weights)} is wrong half the time, which coeflearn="{rule}" '
                f'cannot use. With {n_classes} classes, "Zhu" can.'
            )
        weights = np.array(rounds.weights)
        return AdaBoostFit(
            spec=self,
            sample=training.sample(),
            training=training,
            learners=fitter.learners(weights),
            learner_weights=weights,
            seed=seed,
            coeflearn=rule,
            correct=np.array(rounds.correct),
            wrong=np.array(rounds.wrong),
            training_errors=np.array(rounds.errors),
            class_shares=rounds.class_shares,
        )


class _Rounds:
    """The rule: the rows' weights, the learners' weights, and the vote so far."""

    def __init__(self, training: Training, n_classes: int, rule: str) -> None:
        self._y, self._rule = training.response, rule
        self._start = training.weights_or_ones
        self._rows, self._total = self._start.copy(), float(self._start.sum())
        self._votes = np.zeros((len(training), n_classes))
        self._first_cells = np.arange(len(training)) * n_classes
        self.class_shares = np.bincount(self._y, self._start, n_classes) / self._total
        self._rivals = max(int(np.count_nonzero(self.class_shares)) - 1, 1)
        self.weights: list[float] = []
        self.correct: list[float] = []
        self.wrong: list[float] = []
        self.errors: list[float] = []

    def relative_weights(self) -> Floats:
        """The rows' weights with their first total, since some learners heed their scale."""
        return self._rows * (self._total / self._rows.sum())

    def add(self, predicted: Codes) -> bool:
        """Weigh a learner by its classes for the rows, and tell whether it decides alone."""
        is_wrong = predicted != self._y
        correct, wrong = map(float, np.bincount(is_wrong, self._rows, 2))
        decides = correct == 0 or wrong == 0
        if decides:
            # Finite, and more than all the others together.
            weight = math.copysign(1 + sum(map(abs, self.weights)), correct - wrong)
        else:
            weight = self._learner_weight(
                min(max(correct / wrong, 1 / _LONGEST_ODDS), _LONGEST_ODDS)
            )
            self._reweigh(is_wrong, weight)
        self.weights.append(weight)
        self.correct.append(correct)
        self.wrong.append(wrong)
        self._votes.reshape(-1)[self._first_cells + predicted] += weight
        heard = self._votes if any(self.weights) else self.class_shares[None]
        self.errors.append(float(self._start[heard.argmax(axis=1) != self._y].sum()) / self._total)
        return decides

    def _learner_weight(self, odds: float) -> float:
        weight = math.log(odds * self._rivals if self._rule == "Zhu" else odds)
        # Among several classes, a learner that is mostly wrong may still beat chance, and
        # reversing its vote would do harm.
        if abs(weight) < _CHANCE or (weight < 0 and self._rivals > 1 and self._rule != "Zhu"):
            return 0.0
        return weight / 2 if self._rule == "Breiman" else weight

    def _reweigh(self, is_wrong: NDArray[np.bool_], weight: float) -> None:
        self._rows *= np.array([1, math.exp(weight)])[is_wrong.view(np.uint8)]
        drift = float(self._rows.sum()) / self._total
        if not 1 / _WIDEST_DRIFT < drift < _WIDEST_DRIFT:
            # The floor keeps a row from fading to nothing, when no learner could be wrong on it.
            self._rows = np.maximum(self._rows / drift, self._start / _WIDEST_DRIFT)


class _TreeFitter:
    """Grows the rounds' trees on predictors that are ranked once."""

    repeats_itself = True

    def __init__(self, grower: Grower, threads: int | None) -> None:
        self._grower, self._threads = grower, threads
        self._settings = grower.settings(voting=True)
        self._groups: list[Trees] = []
        self._gains: list[Any] = []

    def fit(self, weights: Floats) -> Codes:
        trees, grown, x = self._grower.grow(self._settings, weights)
        self._groups.append(trees)
        self._gains.append(grown.importance)
        classes = trees.forest.leaf_values[:, 0].astype(np.intp)
        return classes[trees.forest.leaves(x, threads=self._threads)[:, 0]]

    def learners(self, weights: Floats) -> TreeLearners:
        groups = self._groups
        if not self._grower.orders_levels:
            groups = [Trees(join([group.forest for group in groups]), ())]
        return TreeLearners(tuple(groups), (np.abs(weights)[:, None] * self._gains).sum(axis=0))


class _AnyFitter:
    """Fits any spec to the weighted rows, or to a sample drawn by their weights."""

    def __init__(
        self, spec: Spec, training: Training, seed: int, resample: bool, threads: int | None
    ) -> None:
        self._spec, self._training = spec, training
        self._stream, self._resample, self._threads = rng.Stream(seed), resample, threads
        self._members: list[FittedLearner] = []
        self.repeats_itself = False

    def fit(self, weights: Floats) -> Codes:
        training, spec = self._training.reweighted(weights), self._spec.seeded(self._stream)
        self.repeats_itself = spec is self._spec and not self._resample
        if self._resample:
            bounds = weights.cumsum()
            rows = bounds.searchsorted(self._stream.uniform(len(weights)) * bounds[-1])
            training = training.reweighted(None).take(rows)
        try:
            spec.check_takes(training)
            # As a task, the learner keeps within the threads that it is allowed.
            self._members += run_tasks(
                partial(fit_learner, spec), [training], threads=self._threads
            )
        except EnsembleFormulaError as error:
            refused = not (spec.takes_weights or self._resample)
            remedy = " boos=True samples by weight instead." * refused
            raise EnsembleFormulaError(
                f"In round {len(self._members) + 1} of adaboost: {error}{remedy}"
            ) from error
        return self._members[-1].answer(self._training.frame, voting=False).argmax(axis=1)

    def learners(self, weights: Floats) -> FittedLearners:
        return FittedLearners(tuple(self._members), voting=True)


@record
class AdaBoostFit(RepeatedFit):
    """Fitted AdaBoost. A class's probability is its share of the weighted vote, as in adabag.

    `predict(newdata, newmfinal=k)` asks only the first k learners. `importance()` sums to 100.

    Examples
    --------
    >>> fit = ef.adaboost("y ~ x", {"x": range(8), "y": list("aaabbbba")}, mfinal=3)
    >>> fit.errors().training.tolist()
    [0.125, 0.125, 0.0]
    """

    _stage_option: ClassVar[str] = "newmfinal"
    _internal: ClassVar[str] = "class_shares correct training_errors wrong"

    spec: AdaBoost
    seed: int | None  # None where nothing was random
    coeflearn: str
    # By round: the weight that its learner classified correctly and wrongly, and the vote's error.
    correct: Floats
    wrong: Floats
    training_errors: Floats
    class_shares: Floats

    def coef(self) -> pd.Series:
        """The learners' weights, by round.

        Returns
        -------
        Series
            Rounds count from 1.
        """
        rounds = pd.RangeIndex(1, len(self.learner_weights) + 1, name="round")
        return pd.Series(self.learner_weights, rounds, name="weight", copy=True)

    def tidy(self) -> pd.DataFrame:
        """Each round's correct and wrong weight, its learner's weight, and the error so far.

        Returns
        -------
        DataFrame
            `round`, `correct`, `wrong`, `weight` and `training_error`.
        """
        return pd.DataFrame(
            {
                "round": np.arange(1, len(self.learner_weights) + 1),
                "correct": self.correct,
                "wrong": self.wrong,
                "weight": self.learner_weights,
                "training_error": self.training_errors,
            }
        )

    def summary(self, digits: int | None = None, scipen: int = 0) -> Summary:
        """The training error and the rounds.

        Parameters
        ----------
        digits : int, optional
            Significant digits; by default as in R.
        scipen : int, default 0
            As in R: larger values put off scientific notation.

        Returns
        -------
        Summary
            Text that prints as it stands.
        """
        digits, scipen = print_settings(digits, scipen)
        table = self.tidy().set_index("round").rename_axis(None)
        shown = table.head(_ROUNDS_IN_SUMMARY)
        # The row weights span many powers of ten, which a common layout would blur.
        for name in "correct", "wrong":
            shown[name] = [format_number(value, digits, scipen) for value in shown[name]]
        shown.columns = pd.Index(["Correct", "Wrong", "Weight", "Training error"])
        part = "" if len(shown) == len(table) else f" (the first {len(shown)}; tidy() has all)"
        return Summary(
            self._heading(digits, scipen), f"\nRounds{part}:", frame_block(shown, digits, scipen)
        )

    def plot(self, data: Table | None = None, *, ax: Axes | None = None) -> Figure:
        """The error by round, on the training rows and on `data`.

        Parameters
        ----------
        data : DataFrame or dict of columns, optional
            Rows to predict, with their response.
        ax : matplotlib Axes, optional
            Where to draw; by default in a new figure.

        Returns
        -------
        Figure
            The figure that holds the plot.
        """
        return self.errors(data).plot(ax=ax)

    def footer(self) -> dict[str, Statistic]:
        error = Statistic("Training error", self.training_errors[-1])
        return super().footer() | {"training_error": error}

    def exhibits(self) -> Exhibits:
        headline = {"rounds": "Rounds", "training_error": "Training error"}
        return self._exhibits("AdaBoost", headline, has_curve=True)

    def _printed(self) -> Summary:
        return Summary(self._heading(4, 0))

    def _heading(self, digits: int, scipen: int) -> str:
        count, kind = len(self.learner_weights), self.spec.learner_noun(exact=True)
        lines = [
            f"AdaBoost with {count} {kind}{'s' * (count > 1)}, weighted by {self.coeflearn}'s rule",
            f"\nCall: {self.spec.call()}\n",
            f"Rows: {self.sample.described()}",
            f"Training error: {format_number(self.training_errors[-1], digits, scipen)}",
        ]
        if self.correct[-1] == 0 or self.wrong[-1] == 0:
            verdict = "right" if self.correct[-1] else "wrong"
            lines.append(f"Learner {count} is always {verdict}, so it outweighs all the others.")
        elif count < self.spec.mfinal:
            lines.append(f"Learner {count} has weight 0, so more rounds would change nothing.")
        return "\n".join(lines)

    def _statistics(self) -> dict[str, Any]:
        return {
            "rounds": len(self.learner_weights),
            "coeflearn": self.coeflearn,
            "training_error": self.training_errors[-1],
        }

    def _own_errors(self, required: bool) -> dict[str, Floats]:
        return {"training": self.training_errors}

    def _scaled_importance(self, totals: pd.Series) -> pd.Series:
        return 100 * totals / (totals.sum() or 1)

    def _combined(self, total: Floats, weights: Floats) -> Floats:
        if not weights.any():
            return np.tile(self.class_shares, (len(total), 1))
        # A vote against a class is a vote for each of the others.
        votes = np.maximum(total - weights[weights < 0].sum(), 0)
        return votes / votes.sum(axis=1, keepdims=True)

    @property
    def _stages(self) -> int:
        return self.spec.mfinal


@fitting(AdaBoost)
def adaboost(
    formula: str,
    data: Table,
    mfinal: int = AdaBoost.mfinal,
    learner: Spec | None = None,
    **options: Any,
) -> AdaBoostFit:
    """Boost a classifier for up to `mfinal` rounds. The learner is a stump unless one is given.

    With C the weight that a learner classifies correctly and W the rest, its own weight is
    ln(C / W) under `coeflearn="Freund"`, the default for two classes; half of that under
    "Breiman"; and ln(K - 1) more under "Zhu", the default for K > 2 classes.

    Returns
    -------
    AdaBoostFit
        The learners and their weights.

    Examples
    --------
    >>> table = {"x": range(8), "y": list("aaabbbba")}
    >>> fit = ef.adaboost("y ~ x", table, mfinal=3)
    >>> fit.coef().round(2).tolist()
    [1.95, 1.3, 1.5]
    >>> "".join(fit.predict())
    'aaabbbba'
    """
    spec = AdaBoost(formula, mfinal=mfinal, learner=learner, **options)
    return spec.fit_training(spec.prepare(data))
