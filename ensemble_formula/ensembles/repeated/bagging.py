"""Bagging: one learner fitted to many samples of the rows, then a vote or a mean."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from numbers import Integral
from typing import Any, ClassVar, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...arrays import Floats
from ...checks import check_choice, check_count, check_flag, check_share, print_settings
from ...core.records import per_row, record
from ...core.spec import Spec
from ...core.training import Functions, RowValues, Training
from ...engines.forest import Settings
from ...errors import EnsembleFormulaError
from ...evaluation.members import blaming
from ...formula import Frame
from ...models.tree.tree import Tree
from ...models.tree.tree_growing import Trees, class_count, single_response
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
    mean_answers,
    mean_error,
    summed_loss,
    threads_for,
)

T = TypeVar("T")

_TERMS_IN_SUMMARY = 20


@record
class Bagging(RepeatedSpec):
    """The spec of `bagging`, to fit later. It takes the same options.

    >>> ef.Bagging("y ~ .", nbagg=50, learner=ef.Tree(max_depth=1))
    Bagging('y ~ .', learner=Tree(max_depth=1), nbagg=50)
    """

    name: ClassVar[str] = "bagging"
    default_learner: ClassVar[Tree] = Tree()

    nbagg: int = 25
    ns: float | None = None
    # The argument `replace`, whose name is taken by the method.
    with_replacement: bool | None = None
    max_features: float | None = None
    aggregation: str | None = None
    coob: bool = True

    def __init__(
        self,
        formula: str | None = None,
        nbagg: int = 25,
        learner: Spec | None = None,
        *,
        ns: float | None = None,
        replace: bool | None = None,
        max_features: float | None = None,
        aggregation: str | None = None,
        coob: bool = True,
        seed: int | None = None,
        num_threads: int | None = None,
        weights: RowValues = None,
        subset: RowValues = None,
        na_action: str = "learner",
        functions: Functions = None,
    ) -> None:
        if aggregation is not None:
            check_choice("aggregation", aggregation, ("majority", "average"))
        self._settle(
            formula=formula,
            nbagg=check_count("nbagg", nbagg, most=MOST_LEARNERS),
            learner=learner,
            ns=_count_or_share("ns", ns),
            with_replacement=None if replace is None else check_flag("replace", replace),
            max_features=_count_or_share("max_features", max_features),
            aggregation=aggregation,
            coob=check_flag("coob", coob),
            seed=seed,
            num_threads=num_threads,
            weights=weights,
            subset=subset,
            na_action=na_action,
            functions=functions,
        )
        self.__post_init__()

    def replace(self, **changes: Any) -> Bagging:
        return Bagging(**(_as_arguments(vars(self)) | changes))

    def options(self) -> dict[str, Any]:
        return _as_arguments(super().options())

    def fit_training(self, training: Training) -> BaggingFit:
        design, learner = training.frame.design, self.full_learner()
        single_response(training)
        if self.aggregation == "majority" and not class_count(design):
            raise EnsembleFormulaError(
                f'aggregation="majority" needs classes, but {design.formula.response_label} is '
                "numeric. Leave it out, or make the response a factor()."
            )
        seed = rng.draw_seed() if self.seed is None else self.seed
        samples = Samples(self, training, seed)
        # The engine draws among features, which are not the terms if one has several columns.
        draws_suit = samples.draws_all_terms or len(design.features) == len(design.terms)
        if type(learner) is Tree and draws_suit:
            learners, out_of_bag = self._grow_trees(learner, training, samples)
        else:
            learners, out_of_bag = self._fit_learners(learner, training, samples)
        error = np.nan
        if out_of_bag is not None:
            error = mean_error(*summed_loss(out_of_bag, training), class_count(design) > 0)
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
        self, tree: Tree, training: Training, samples: Samples
    ) -> tuple[Learners, Floats | None]:
        grower, draws = tree.grower(training, self.num_threads), samples.settings
        settings = dataclasses.replace(
            tree.settings(training.frame.design, voting=self.aggregation != "average"),
            num_trees=draws.num_trees,
            seed=draws.seed,
            sample_size=draws.sample_size,
            replace=draws.replace,
            variables_per_tree=draws.variables_per_tree,
            out_of_bag=self.coob,
        )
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
        n_classes = class_count(training.frame.design)
        shape = (len(training), n_classes) if n_classes else len(training)

        def fit_one(number: int) -> tuple[FittedLearner, Floats | None]:
            rows, left_out, terms = samples.draw(number)
            with blaming("The learner", f"on sample {number + 1}"):
                fitted = fit_learner(specs[number], training.take(rows), terms)
            if not self.coob:
                return fitted, None
            answers = np.full(shape, np.nan)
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
        return results, mean_answers(total, times) if self.coob else None


@record
class BaggingFit(RepeatedFit):
    """Fitted bagging. Without new data, `predict` uses for each row the learners that left it out.

    `oob_error` is the error of those predictions: the share misclassified, or the root mean
    squared error. `predict(newdata, nbagg=k)` asks only the first k learners.
    """

    count_option: ClassVar[str] = "nbagg"

    spec: Bagging
    seed: int
    draws: Settings
    term_uses: NDArray[np.int64]
    oob_error: float
    out_of_bag: Floats | None = per_row()

    def tidy(self) -> pd.DataFrame:
        """Each term, with the number of learners that were given it and, for trees, importance."""
        design = self.design
        table = pd.DataFrame({"term": [term.label for term in design.terms]})
        table["learners"] = self.term_uses
        if isinstance(self.learners, TreeLearners):
            terms = [feature.term for feature in design.features]
            table["importance"] = np.bincount(terms, self.learners.gains) / self.spec.nbagg
            return table.sort_values(
                "importance", ascending=False, kind="stable", ignore_index=True
            )
        return table

    def summary(self, digits: int | None = None, scipen: int = 0) -> Summary:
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

    def _printed(self) -> Summary:
        # ipred shows four decimals, which would make 0 of an error on a small scale.
        error = round(self.oob_error, 4) if self.oob_error > 1e-3 else self.oob_error
        return Summary(self._heading(format_number(error, 7 if error > 1e-3 else 4)))

    def _heading(self, error: str) -> str:
        """As ipred prints a model."""
        learner = self.spec.learner or self.spec.default_learner
        task = "regression" if self.classes is None else "classification"
        kind = "trees" if isinstance(learner, Tree) else f"{learner.name} models"
        samples = "bootstrap replications" if self.draws.replace else "subsamples"
        text = f"\nBagging {task} {kind} with {self.spec.nbagg} {samples}\n"
        text += f"\nCall: {self.spec.call()}\n"
        measure = "root mean squared" if self.classes is None else "misclassification"
        return text + f"\nOut-of-bag estimate of {measure} error:  {error}\n" * self.spec.coob

    def _statistics(self) -> dict[str, Any]:
        sizes = {"nbagg": self.spec.nbagg, "ns": self.draws.sample_size}
        return sizes | {"oob_error": self.oob_error}

    def _estimate_own(self, frame: Frame) -> Floats:
        return self._left_out_by_first(self.spec.nbagg)

    def _estimate_first(self, frame: Frame, count: int) -> Floats:
        if count < self.spec.nbagg and self.is_training(frame):
            return self._left_out_by_first(count)
        return super()._estimate_first(frame, count)

    def _predict(self, frame: Frame, kind: str, **options: Any) -> pd.Series | pd.DataFrame:
        asks_all = options.get("nbagg") == self.spec.nbagg
        return super()._predict(frame, kind, **({} if asks_all else options))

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
        samples = Samples(self.spec, training, self.seed)
        left_out = np.array([samples.draw(number)[1] for number in range(self.spec.nbagg)])
        return {"out_of_bag": self._error_curve(training, left_out)}

    def _scaled_importance(self, totals: pd.Series) -> pd.Series:
        return totals / self.spec.nbagg

    def _combined(self, total: Floats, weights: Floats) -> Floats:
        return total / len(weights)

    def _most_learners(self) -> int:
        return self.spec.nbagg


def bagging(
    formula: str, data: Any, nbagg: int = 25, learner: Spec | None = None, **options: Any
) -> BaggingFit:
    """Fit `learner`, by default a full-grown tree, to `nbagg` bootstrap samples.

    Numbers are predicted by the learners' mean, and classes by their vote or, with
    `aggregation="average"`, by their mean probabilities. `ns` is the size of a sample, in rows or
    as a share below 1; a sample smaller than the table is drawn without replacement, unless
    `replace` says otherwise. `max_features` gives each learner a random number or share of the
    terms. `coob=False` skips the out-of-bag error. It also takes `seed`, `num_threads`, `weights`,
    `subset`, `na_action` and `functions`.

    >>> table = {"x": range(40), "y": ["low"] * 20 + ["high"] * 20}
    >>> fit = ef.bagging("y ~ x", table, learner=ef.Tree(max_depth=1), seed=1)
    >>> fit.predict({"x": [3, 33]}).tolist()
    ['low', 'high']
    """
    spec = Bagging(formula, nbagg, learner, **options)
    return spec.fit_training(spec.prepare(data))


def _as_arguments(values: dict[str, Any]) -> dict[str, Any]:
    return {"replace" if name == "with_replacement" else name: v for name, v in values.items()}


def _count_or_share(name: str, value: object) -> float | None:
    """An int for a count and a float for a share. As in scikit-learn, 1.0 is the whole."""
    if value is None:
        return None
    if isinstance(value, Integral) or not isinstance(value, float | np.floating) or value > 1:
        return check_count(name, value)
    return check_share(name, value, allow_one=True)
