"""One decision tree: a model to read, and the usual learner of bagging and boosting."""

from __future__ import annotations

from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from ...arrays import Floats
from ...checks import check_count, print_settings
from ...core.declaring.records import checked_options, one_of, record, whole_number
from ...core.fit import Fit, Statistic
from ...core.fitting import fitting
from ...core.spec import Spec
from ...core.sums import TreeSum
from ...core.training import Table, Training
from ...formula import Frame
from ...render.exhibits import Exhibit, Exhibits
from ...render.number_format import format_numbers
from ...render.printed_tables import vector_block
from ...render.summary import Summary
from ..features import feature_names
from .tree_answers import NodeMeans, NodeShares, node_answers
from .tree_growing import Grower, Trees, by_variable, inputs_of
from .tree_rules import Conditions, Contents, Layout

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_NODES_PRINTED = 127
_MOST_NODES_DRAWN = 31
_DEEPEST_DRAWN = 6
_HEADLINE = {"r_squared": "R²", "deviance": "Deviance", "training_error": "Training error"}


@record
class Tree(Spec):
    """The spec of `tree`, to fit later or to use as a learner. It takes the same options.

    Parameters
    ----------
    max_depth
        The most splits from the root to a leaf: 1 gives a stump. By default there is no limit.
    min_node_size
        A node with no more rows is not split.
    min_bucket
        The fewest rows in a leaf.
    respect_unordered_factors : {"order", "ignore"}
        "order" sorts an unordered factor's levels by their responses; "ignore" keeps their order.

    Examples
    --------
    >>> ef.Tree(max_depth=1)
    Tree(max_depth=1)
    """

    name: ClassVar[str] = "tree"
    na_actions: ClassVar[tuple[str, ...]] = ("learn", *Spec.na_actions)

    na_action: str = "learn"
    max_depth: int | None = whole_number(None)
    min_node_size: int = whole_number(1)
    min_bucket: int = whole_number(1)
    respect_unordered_factors: str = one_of("order", "ignore", default="order")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle(**checked_options(self))

    def fit_training(self, training: Training) -> TreeFit:
        grower = self._grower(training, None)
        settings = grower.settings(voting=False)
        trees, grown, x = grower.grow(settings, training.weights)
        assert grown.importance is not None
        leaves, values = trees.forest.leaves(x)[:, 0], trees.forest.leaf_values
        weights = training.weights_or_ones
        errors = 0 if settings.n_classes else training.response - values[leaves, 0]
        return TreeFit(
            spec=self,
            sample=training.sample(),
            training=training,
            trees=trees,
            gains=grown.importance,
            leaves=Contents(
                n=np.bincount(leaves[weights > 0], minlength=len(values)),
                weight=np.bincount(leaves, weights, len(values)).astype(np.float64),
                value=values,
                squares=np.bincount(leaves, weights * errors**2, len(values)).astype(np.float64),
            ),
        )

    def grower(self, training: Training, threads: int | None = None) -> Grower | None:
        # A subclass may fit in its own way.
        return self._grower(training, threads) if type(self) is Tree else None

    def noun(self, exact: bool = False) -> str:
        return "stump" if exact and self.max_depth == 1 else "tree"

    def _grower(self, training: Training, threads: int | None) -> Grower:
        shape = {name: getattr(self, name) for name in ("max_depth", "min_node_size", "min_bucket")}
        return Grower(training, shape, self.respect_unordered_factors == "order", threads)


@record
class TreeFit(Fit):
    """A fitted tree. Its nodes are numbered level by level, from 1 at the root.

    `predict(type="node")` gives the leaf that each row reaches.

    Examples
    --------
    >>> ef.tree("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 1, 9, 9]}).rules().rule.tolist()
    ['x <= 2.5', 'x > 2.5']
    """

    _internal: ClassVar[str] = "gains leaves trees"

    spec: Tree
    trees: Trees
    gains: Floats
    leaves: Contents

    def estimate(self, frame: Frame) -> Floats:
        ((forest, x),) = inputs_of([self.trees], frame)
        return forest.predict(x)

    def importance(self) -> pd.Series:
        """The drop in squared error or Gini impurity at each variable's splits, largest first.

        Returns
        -------
        Series
            By variable.
        """
        return by_variable(self.design, self.gains)

    def tidy(self) -> pd.DataFrame:
        """A row for each node: where it hangs, the condition that leads to it, and its rows.

        Returns
        -------
        DataFrame
            The nodes, level by level.
        """
        layout, count = self._layout, len(self._layout.parent)
        conditions = self._conditions(count)
        names = np.array(feature_names(self.design), object)
        place = {
            "node": np.arange(1, count + 1),
            "parent": pd.arrays.IntegerArray(layout.parent + 1, layout.parent < 0),
            "depth": layout.depth,
            "leaf": layout.is_leaf,
            "term": [None, *names[layout.nodes.variable[layout.parent[1:]]]],
            "threshold": self._numeric_thresholds(),
            "split": [conditions.last(node) for node in range(count)],
        }
        return pd.DataFrame(place | self._statistics_by_node())

    def rules(self) -> pd.DataFrame:
        """A row for each leaf, from left to right, with all the conditions that lead to it.

        Returns
        -------
        DataFrame
            `rule`, and the leaf's rows, loss and estimate, by node.
        """
        layout, count = self._layout, len(self._layout.parent)
        conditions = self._conditions(count)
        leaves = [node for node in layout.depth_first(count) if layout.is_leaf[node]]
        table = pd.DataFrame(self._statistics_by_node()).iloc[leaves]
        table.insert(0, "rule", [conditions.every(node) for node in leaves])
        return table.set_axis(pd.Index(np.add(leaves, 1), name="node"))

    def summary(self, digits: int | None = None, scipen: int = 0) -> Summary:
        """The nodes as rpart lists them, and the importance.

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
        digits, scipen = print_settings(digits, scipen, usual_digits=7)
        importance = self.importance()
        blocks = [f"Call:\n{self.spec.call()}\n", self._listing(digits, scipen)]
        if not importance.any():
            return Summary(*blocks)
        used = vector_block(importance[importance > 0], digits, scipen)
        return Summary(*blocks, "\nImportance:", used)

    def plot(
        self, data: Table | None = None, max_depth: int | None = None, *, ax: Axes | None = None
    ) -> Figure:
        """The tree, as far down as is legible; with `data`, actual against predicted values.

        Parameters
        ----------
        data : DataFrame or dict of columns, optional
            Rows to predict, with their response.
        max_depth : int, optional
            How far down to draw, up to 6.
        ax : matplotlib Axes, optional
            Where to draw; by default in a new figure.

        Returns
        -------
        Figure
            The figure that holds the plot.
        """
        from ...render.plots.tree_plots import Box, tree_diagram

        if data is not None:
            return super().plot(data, ax=ax)
        layout, contents = self._layout, self._contents
        if max_depth is None:
            count = min(self._top(_MOST_NODES_DRAWN), layout.count_down_to(_DEEPEST_DRAWN))
        else:
            count = layout.count_down_to(check_count("max_depth", max_depth, most=_DEEPEST_DRAWN))
        conditions = self._conditions(count, digits=4)
        boxes = {
            node: Box(
                parent=int(layout.parent[node]),
                condition=conditions.last(node) if node else self.response.label,
                answer=f"{self._answers.drawn(node)}\nn = {contents.n[node]:,}",
                value=contents.value[node],
                continues=bool(layout.nodes.left[node] >= count),
            )
            for node in layout.depth_first(count)
        }
        return tree_diagram(boxes, isinstance(self._answers, NodeShares), ax)

    def as_sum(self) -> TreeSum:
        return TreeSum(partial(inputs_of, [self.trees]), np.ones(1))

    def footer(self) -> dict[str, Statistic]:
        rows = super().footer()
        usual = rows.keys() & {"r_squared", "training_error"}
        return rows | {key: Statistic(_HEADLINE[key], rows[key].value) for key in usual}

    def exhibits(self) -> Exhibits:
        caption = "The top of the tree, with each node's answer and its rows."
        return Exhibits(
            "Decision tree", _HEADLINE, [Exhibit("Tree", caption, self.plot)], self.importance
        )

    @cached_property
    def _answers(self) -> NodeMeans | NodeShares:
        return node_answers(self.kind, self._contents)

    @cached_property
    def _layout(self) -> Layout:
        return Layout(self.trees.forest.nodes(0))

    @cached_property
    def _contents(self) -> Contents:
        return self._layout.contents(self.leaves)

    def _printed(self) -> Summary:
        return Summary(self._listing(7, 0))

    def _listing(self, digits: int, scipen: int) -> str:
        """The nodes as rpart lists them."""
        layout, contents = self._layout, self._contents
        count = self._top(_MOST_NODES_PRINTED)
        conditions, heading = self._conditions(count, digits, scipen), self._answers.heading
        losses = format_numbers(self._answers.losses[:count], digits, scipen)
        answers = self._answers.listed(count, digits, scipen)
        lines = [f"n= {self.sample.described()}", "", f"node), split, n, {heading}"]
        lines += ["      * denotes terminal node", ""]
        for node in layout.depth_first(count):
            mark = " *" if layout.is_leaf[node] else " ..." * int(layout.nodes.left[node] >= count)
            lines.append(
                f"{'  ' * layout.depth[node]}{node + 1:{len(str(count))}}) {conditions.last(node)} "
                f"{contents.n[node]} {losses[node]} {answers[node]}{mark}"
            )
        if count < len(layout.parent):
            lines.append(
                f"\nThese are the top {count} of {len(layout.parent):,} nodes. tidy() lists them "
                "all, and rules() the leaves."
            )
        return "\n".join(lines)

    def _top(self, most: int) -> int:
        """The number of nodes in the whole levels that make up at most so many."""
        return max(start for start in self._layout.level_starts if start <= most)

    def _conditions(self, count: int, digits: int = 7, scipen: int = 0) -> Conditions:
        numbers, gaps = self.trees.level_numbers, self.sample.learned_missing
        return Conditions(self._layout, count, self.design, numbers, gaps, digits, scipen)

    def _numeric_thresholds(self) -> Floats:
        """By node, the cut that its parent made in a number. A cut among levels means nothing."""
        nodes, parents = self._layout.nodes, self._layout.parent[1:]
        is_number = np.array([feature.levels is None for feature in self.design.features])
        cuts = np.where(is_number[nodes.variable[parents]], nodes.threshold[parents], np.nan)
        return np.append(np.nan, cuts)

    def _statistics_by_node(self) -> dict[str, Any]:
        return {"n": self._contents.n} | self._answers.columns()

    def _statistics(self) -> dict[str, Any]:
        layout, answers = self._layout, self._answers
        shape = {"leaves": int(layout.is_leaf.sum()), "depth": int(layout.depth[-1])}
        return shape | answers.statistics(answers.losses[layout.is_leaf].sum())

    def _prediction_types(self) -> tuple[str, ...]:
        return (*super()._prediction_types(), "node")

    def _predict(self, frame: Frame, kind: str, **options: Any) -> pd.Series | pd.DataFrame:
        if kind != "node":
            return super()._predict(frame, kind)
        ((forest, x),) = inputs_of([self.trees], frame)
        return pd.Series(forest.terminal_nodes(x)[:, 0] + 1, dtype="Int64")


@fitting(Tree)
def tree(formula: str, data: Table, max_depth: int | None = None, **options: Any) -> TreeFit:
    """Fit one decision tree, by squared error for numbers and by Gini impurity for classes.

    It grows until its leaves are pure, and is not pruned.

    Returns
    -------
    TreeFit
        The tree.

    Examples
    --------
    >>> ef.tree("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 10, 10]}, max_depth=1)
    n= 4
    <BLANKLINE>
    node), split, n, deviance, yval
          * denotes terminal node
    <BLANKLINE>
    1) root 4 66  6
      2) x <= 2.5 2  2  2 *
      3) x > 2.5 2  0 10 *
    """
    spec = Tree(formula, max_depth=max_depth, **options)
    return spec.fit_training(spec.prepare(data))
