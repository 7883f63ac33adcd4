"""Bagging: one learner fitted to many samples of the rows, then a vote or a mean."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...arrays import Floats
from ...checks import check_count, check_flag, check_share, print_settings
from ...core.declaring.records import one_of, option, per_row, record
from ...core.fit import Statistic
from ...core.fitting import fitting
from ...core.response import Classes
from ...core.spec import Spec
from ...core.training import Table, Training
from ...engines.forest import Settings, averaged
from ...errors import EnsembleFormulaError
from ...evaluation.members import blaming
from ...formula import Frame
from ...models.prediction_error import error_measure, mean_loss, summed_loss
from ...models.tree.tree import Tree
from ...models.tree.tree_growing import Grower, Trees
from ...render.exhibits import Exhibits
from ...render.number_format import format_number
from ...render.printed_tables import frame_block
from ...render.summary import Summary
from ...runtime import rng
from ...runtime.running import run_fits
from .bagging_samples import Samples
from .learners import (
    MOST_LEARNERS,
    FittedLearner,
    FittedLearners,
    Learners,
    RepeatedFit,
    RepeatedSpec,
    TreeLearners,
    fit_learner,
    threads_for,
)

T = TypeVar("T")

_TERMS_IN_SUMMARY = 20


def _count_or_share(name: str, value: object) -> float:
    """An int for a count and a float for a share. As in scikit-learn, 1.0 is the whole."""
    if isinstance(value, float | np.floating) and not value > 1:
        return check_share(name, value, allow_one=True)
    return check_count(name, value)


@record
class Bagging(RepeatedSpec):
    """The spec of `bagging`, to fit later. It takes the same options.

    Parameters
    ----------
    nbagg
        The number of samples, each with its learner.
    ns
        The size of a sample: a count of rows, or a share up to 1.0. By default all the rows, or
        0.632 of them without replacement.
    replace
        Whether rows are drawn with replacement. By default they are, unless `ns` is smaller than
        the table.
    max_features
        A count or share of the terms, drawn at random for each learner. By default all.
    aggregation : {"majority", "average"}
        For classes: the learners' vote, which is the default, or their mean probabilities.
    coob
        Whether to work out the out-of-bag error.

    Examples
    --------
    >>> ef.Bagging("y ~ .", nbagg=50, learner=ef.Tree(max_depth=1))
    Bagging('y ~ .', learner=Tree(max_depth=1), nbagg=50)
    """

    name: ClassVar[str] = "bagging"
    default_learner: ClassVar[Tree] = Tree()

    nbagg: int = option(default=25, check=partial(check_count, most=MOST_LEARNERS), kw_only=False)
    ns: float | None = option(default=None, check=_count_or_share)
    with_replacement: bool | None = option(default=None, alias="replace", check=check_flag)
    max_features: float | None = option(default=None, check=_count_or_share)
    aggregation: str | None = one_of("majority", "average", default=None)
    coob: bool = True

    def samples(self, training: Training, seed: int) -> Samples:
        sizes = (self.nbagg, self.ns, self.with_replacement, self.max_features)
        return Samples(training, seed, *sizes)

    def fit_training(self, training: Training) -> BaggingFit:
        design, learner, kind = training.frame.design, self.full_learner(), training.kind
        if self.aggregation == "majority" and not isinstance(kind, Classes):
            raise EnsembleFormulaError(
                f'aggregation="majority" needs classes, but {design.formula.response_label} is '
                "numeric. Leave it out, or make the response a factor()."
            )
        seed = rng.draw_seed() if self.seed is None else self.seed
        samples, measure, error = self.samples(training, seed), error_measure(kind), np.nan
        # The engine draws among features, which are not the terms if one has several columns.
        draws_suit = samples.draws_all_terms or len(design.features) == len(design.terms)
        if draws_suit and (grower := learner.grower(training, self.num_threads)):
            learners, out_of_bag = self._grow_trees(grower, training, samples)
        else:
            learners, out_of_bag = self._fit_learners(learner, training, samples)
        if out_of_bag is not None:
            error = measure.from_mean(mean_loss(*summed_loss(measure.loss, out_of_bag, training)))
        return BaggingFit(
            spec=self,
            sample=training.sample(),
            training=training,
            learners=learners,
            learner_weights=np.ones(self.nbagg),
            seed=seed,
            draws=samples.settings,
            term_uses=samples.term_uses(),
            oob_error=float(error),
            out_of_bag=out_of_bag,
        )

    def _grow_trees(
        self, grower: Grower, training: Training, samples: Samples
    ) -> tuple[Learners, Floats | None]:
        draws = dataclasses.replace(samples.settings, out_of_bag=self.coob)
        settings = grower.settings(voting=self.aggregation != "average", draws=draws)
        if not grower.orders_levels:
            trees, grown, _ = grower.grow(settings, training.weights, label=self.name)
            assert grown.importance is not None
            return TreeLearners((trees,), grown.importance * self.nbagg), grown.out_of_bag

        def grow_one(number: int) -> tuple[tuple[Trees, Any], Floats | None]:
            alone = dataclasses.replace(settings, num_trees=1, seed=samples.seed_of(number))
            trees, grown, _ = grower.grow(alone, training.weights, samples.draw(number)[0])
            return (trees, grown.importance), grown.out_of_bag

        threads = threads_for(training.frame, self.num_threads)
        results, out_of_bag = self._run(grow_one, len(training), threads)
        groups, gains = zip(*results, strict=True)
        return TreeLearners(groups, np.sum(gains, axis=0)), out_of_bag

    def _fit_learners(
        self, learner: Spec, training: Training, samples: Samples
    ) -> tuple[Learners, Floats | None]:
        voting = self.aggregation != "average"
        stream = rng.Stream(samples.settings.seed // 2)
        specs = [learner.seeded(stream) for _ in range(self.nbagg)]

        def fit_one(number: int) -> tuple[FittedLearner, Floats | None]:
            rows, left_out, terms = samples.draw(number)
            with blaming("The learner", f"on sample {number + 1}"):
                fitted = fit_learner(specs[number], training.take(rows), terms)
            if not self.coob:
                return fitted, None
            answers = training.kind.blank(len(training))
            answers[left_out] = fitted.answer(training.frame.take(left_out), voting)
            return fitted, answers

        members, out_of_bag = self._run(fit_one, len(training), self.num_threads)
        return FittedLearners(tuple(members), voting), out_of_bag

    def _run(
        self, fit_one: Callable[[int], tuple[T, Floats | None]], n_rows: int, threads: int | None
    ) -> tuple[list[T], Floats | None]:
        """Gather learners, and average their answers for the rows left out, NaN for the rest."""
        results, times = [], np.zeros(n_rows)
        total: Any = 0.0
        fitted = run_fits(fit_one, range(self.nbagg), threads=threads, label=self.name)
        for result, answers in fitted:
            results.append(result)
            if answers is not None:
                drawn = np.isnan(answers)
                total += np.where(drawn, 0, answers)
                times += ~drawn.reshape(len(times), -1)[:, 0]
        return results, averaged(total, times) if self.coob else None


@record
class BaggingFit(RepeatedFit):
    """Fitted bagging. Without new data, `predict` uses for each row the learners that left it out.

    `oob_error` is the error of those predictions: the share misclassified, or the root mean
    squared error. `predict(newdata, nbagg=k)` asks only the first k learners.

    Examples
    --------
    >>> table = {"x": [*range(20), *range(80, 100)], "y": ["low"] * 20 + ["high"] * 20}
    >>> ef.bagging("y ~ x", table, seed=1).oob_error
    0.0
    """

    _stage_option: ClassVar[str] = "nbagg"
    _internal: ClassVar[str] = "draws out_of_bag term_uses"

    spec: Bagging
    seed: int
    draws: Settings
    term_uses: NDArray[np.int64]
    oob_error: float
    out_of_bag: Floats | None = per_row()

    def tidy(self) -> pd.DataFrame:
        """Each term, with the number of learners that were given it and, for trees, importance.

        Returns
        -------
        DataFrame
            `term`, `learners` and perhaps `importance`.
        """
        design = self.design
        table = pd.DataFrame({"term": [term.label for term in design.terms]})
        table["learners"] = self.term_uses
        if isinstance(self.learners, TreeLearners):
            terms = [feature.term for feature in design.features]
            table["importance"] = np.bincount(terms, self.learners.gains) / self.spec.nbagg
            table = table.sort_values("importance", ascending=False, kind="stable")
        return table.reset_index(drop=True)

    def summary(self, digits: int | None = None, scipen: int = 0) -> Summary:
        """The out-of-bag error, the samples and the terms.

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
        draws, table = self.draws, self.tidy().set_index("term").rename_axis(None)
        terms = draws.variables_per_tree or len(table)
        details = (
            f"Rows: {self.sample.described()}\nEach sample: {draws.sample_size} rows, "
            f"{'with' if draws.replace else 'without'} replacement; {terms} of {len(table)} terms"
        )
        heading = self._heading(format_number(self.oob_error, digits, scipen))
        if draws.variables_per_tree is None:
            table = table.drop(columns="learners")
        if table.empty:
            return Summary(heading, details)
        shown = table.head(_TERMS_IN_SUMMARY).rename(columns=str.title)
        part = "" if len(shown) == len(table) else f" (the first {len(shown)})"
        return Summary(heading, details, f"\nTerms{part}:", frame_block(shown, digits, scipen))

    def footer(self) -> dict[str, Statistic]:
        error = Statistic("Out-of-bag error (bagging)", self.oob_error)
        return super().footer() | {"oob_error": error}

    def exhibits(self) -> Exhibits:
        headline = {"nbagg": "Learners", "oob_error": "Out-of-bag error"}
        shown = self._exhibits("Bagging", headline, has_curve=self.training is not None)
        return dataclasses.replace(shown, own_rows="out of bag")

    def _printed(self) -> Summary:
        # ipred shows four decimals, which would make 0 of an error on a small scale.
        error = round(self.oob_error, 4) if self.oob_error > 1e-3 else self.oob_error
        return Summary(self._heading(format_number(error, 7 if error > 1e-3 else 4)))

    def _heading(self, error: str) -> str:
        """As ipred prints a model."""
        measure, noun = error_measure(self.kind), self.spec.learner_noun(exact=False)
        samples = "bootstrap replications" if self.draws.replace else "subsamples"
        text = f"\nBagging {measure.task} {noun}s with {self.spec.nbagg} {samples}\n"
        text += f"\nCall: {self.spec.call()}\n"
        estimate = f"\nOut-of-bag estimate of {measure.adjective} error:  {error}\n"
        return text + estimate * self.spec.coob

    def _statistics(self) -> dict[str, Any]:
        sizes = {"nbagg": self.spec.nbagg, "ns": self.draws.sample_size}
        return sizes | {"oob_error": self.oob_error}

    def _estimate_own(self, frame: Frame) -> Floats:
        return self._left_out_by_first(self.spec.nbagg)

    def _estimate_first(self, frame: Frame, count: int) -> Floats:
        if count < self.spec.nbagg and self.is_training(frame):
            return self._left_out_by_first(count)
        return super()._estimate_first(frame, count)

    def _left_out_by_first(self, count: int) -> Floats:
        if count == self.spec.nbagg and self.out_of_bag is not None:
            return self.out_of_bag
        again = self.spec.replace(nbagg=count, coob=True, seed=self.seed).fit_training(self.rows())
        assert again.out_of_bag is not None
        return again.out_of_bag

    def _own_errors(self, required: bool) -> dict[str, Floats]:
        if self.training is None and not required:
            return {}
        training = self.rows()
        samples = self.spec.samples(training, self.seed)
        left_out = np.array([samples.draw(number)[1] for number in range(self.spec.nbagg)])
        return {"out_of_bag": self._error_curve(training, left_out)}

    def _scaled_importance(self, totals: pd.Series) -> pd.Series:
        return totals / self.spec.nbagg

    def _combined(self, total: Floats, weights: Floats) -> Floats:
        return total / len(weights)

    @property
    def _stages(self) -> int:
        return self.spec.nbagg


@fitting(Bagging)
def bagging(
    formula: str,
    data: Table,
    nbagg: int = Bagging.nbagg,
    learner: Spec | None = None,
    **options: Any,
) -> BaggingFit:
    """Fit `learner`, by default a full-grown tree, to `nbagg` bootstrap samples.

    Numbers are predicted by the learners' mean, and classes by their vote or, with
    `aggregation="average"`, by their mean probabilities.

    Returns
    -------
    BaggingFit
        The learners, with their out-of-bag error.

    Examples
    --------
    >>> table = {"x": range(40), "y": ["low"] * 20 + ["high"] * 20}
    >>> fit = ef.bagging("y ~ x", table, learner=ef.Tree(max_depth=1), seed=1)
    >>> fit.predict({"x": [3, 33]}).tolist()
    ['low', 'high']
    """
    spec = Bagging(formula, nbagg, learner=learner, **options)
    return spec.fit_training(spec.prepare(data))
