"""A grown forest: its arrays, and the predictions that they give."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats
from ...errors import EnsembleFormulaError
from ...runtime.parallel import run_tasks, stop_if_abandoned, thread_count
from .native.links import FLAG_BITS, MISSING_RIGHT, NARROW

if TYPE_CHECKING:
    from .native.layout import Matrix, Trees

Kind: TypeAlias = Literal["regression", "classification", "probability"]
Integers: TypeAlias = NDArray[np.int32]
Array = TypeVar("Array", bound=NDArray[Any])

_NODE_ARRAYS = ("links", "thresholds", "leaf_values", "leaf_codes", "leaf_responses")
_ROWS_PER_TASK = 32_768
_WALKS_PER_CALL = 2**17
_TREES_WORTH_A_COPY = 8
_WALKS_WORTH_A_THREAD = 2**15


@dataclass(frozen=True, eq=False)
class Nodes:
    """One tree, a node per item, numbered breadth first from 0 as in ranger's `treeInfo`."""

    left: NDArray[np.int64]  # -1 at a leaf; the right child is left + 1
    variable: NDArray[np.int64]  # -1 at a leaf
    threshold: Floats  # values at or below it go left; NaN at a leaf
    missing_right: NDArray[np.bool_]
    value: Floats  # (nodes, width) as in `Forest.leaf_values`; NaN at a split


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees, one after another, at ten bytes a node, or seven where leaves share few values.

    A tree's splits are numbered breadth first, and so are its leaves. The children of split s are
    nodes 2s + 1 and 2s + 2, and a leaf's number is its node's less the splits before it. A tree
    has one leaf more than it has splits, so the leaves of tree t start at `split_starts[t] + t`.
    """

    kind: Kind
    n_variables: int
    n_classes: int  # 0 for regression
    split_starts: NDArray[np.int64]  # (trees + 1,)
    links: NDArray[np.unsignedinteger[Any]]  # (splits,)
    thresholds: Floats  # (splits,)
    leaf_values: Floats  # (leaves, 1) means or class numbers, or (leaves, classes) shares
    # (leaves,) if given, each leaf's row of `leaf_values`. Never given for a single tree.
    leaf_codes: NDArray[np.uint16] | None = None
    leaf_responses: Floats | None = None  # (leaves,) one training response each, for quantiles

    @property
    def num_trees(self) -> int:
        return len(self.split_starts) - 1

    @property
    def num_nodes(self) -> int:
        return 2 * len(self.links) + self.num_trees

    @property
    def nbytes(self) -> int:
        return sum(
            array.nbytes for name in _NODE_ARRAYS if (array := getattr(self, name)) is not None
        )

    @property
    def n_outputs(self) -> int:
        return max(self.n_classes, 1)

    @property
    def leaf_starts(self) -> NDArray[np.int64]:
        return self.split_starts + np.arange(len(self.split_starts))

    def predict(
        self, x: Floats, num_trees: int | None = None, threads: int | None = None
    ) -> Floats:
        """The mean over the first trees: (rows,) numbers, or (rows, classes) votes or shares."""
        count = self.check_request(x, num_trees)
        return self.weighted_sum(x, np.ones(count), threads) / count

    def weighted_sum(self, x: Floats, tree_weights: Floats, threads: int | None = None) -> Floats:
        """Like `predict`, but a weighted sum over the first `len(tree_weights)` trees."""
        from .native.walking import add_leaves

        totals = np.zeros((len(x), self.n_outputs))
        weights = np.array(tree_weights, dtype=np.float64)

        def add(first: int, rows: Integers, leaves: Integers) -> None:
            add_leaves(self.native, first, rows, leaves, weights, totals)

        self._visit_leaves(x, self.check_request(x, len(weights)), threads, add)
        return totals if self.n_classes else totals[:, 0]

    def leaves(
        self, x: Floats, num_trees: int | None = None, threads: int | None = None
    ) -> Integers:
        """(rows, trees): the leaf that each row reaches, counted from 0 within its tree."""
        count = self.check_request(x, num_trees)
        found = np.empty((count, len(x)), np.int32)

        def keep(first: int, rows: Integers, leaves: Integers) -> None:
            found[first : first + len(leaves), rows[0] : rows[-1] + 1] = leaves

        self._visit_leaves(x, count, threads, keep)
        return found.T

    def terminal_nodes(
        self, x: Floats, num_trees: int | None = None, threads: int | None = None
    ) -> Integers:
        """(rows, trees): the node that each row reaches, numbered as in `nodes`."""
        found = self.leaves(x, num_trees, threads)
        for tree, leaves in enumerate(found.T):
            leaves[:] = np.flatnonzero(~self._is_split(tree))[leaves]
        return found

    def predict_each(
        self, x: Floats, num_trees: int | None = None, threads: int | None = None
    ) -> Floats:
        """(rows, trees) numbers or class numbers, or (rows, trees, classes) shares."""
        leaves = self.leaves(x, num_trees, threads)
        values = self.values_of(leaves + self.leaf_starts[: leaves.shape[1]])
        return values if self.kind == "probability" else values[..., 0]

    def values_of(self, leaves: NDArray[np.int64] | slice) -> Floats:
        """What leaves hold, in a last axis. They are counted through the whole forest."""
        return self.leaf_values[leaves if self.leaf_codes is None else self.leaf_codes[leaves]]

    def responses(
        self, x: Floats, num_trees: int | None = None, threads: int | None = None
    ) -> Floats:
        """(rows, trees): a training response from each leaf reached, to take quantiles of."""
        assert self.leaf_responses is not None
        leaves = self.leaves(x, num_trees, threads)
        return self.leaf_responses[leaves + self.leaf_starts[: leaves.shape[1]]]

    def nodes(self, tree: int) -> Nodes:
        is_split = self._is_split(tree)
        splits = slice(*self.split_starts[tree : tree + 2])
        links = self.links[splits].astype(np.int64)

        def by_node(at_splits: NDArray[Any], at_leaves: float) -> NDArray[Any]:
            column = np.full(len(is_split), at_leaves, at_splits.dtype)
            column[is_split] = at_splits
            return column

        value = np.full((len(is_split), self.leaf_values.shape[1]), np.nan)
        value[~is_split] = self.values_of(slice(*self.leaf_starts[tree : tree + 2]))
        return Nodes(
            left=by_node(2 * np.arange(len(links)) + 1, -1),
            variable=by_node(links >> FLAG_BITS & (1 << variable_bits(self.n_variables)) - 1, -1),
            threshold=by_node(self.thresholds[splits], np.nan),
            missing_right=by_node(links & MISSING_RIGHT > 0, False),
            value=value,
        )

    def check(self) -> None:
        """Raise unless every index that compiled code follows is in range and every walk ends."""
        from .native.walking import links_are_sound

        if not (
            self._has_sound_shapes()
            and links_are_sound(self.native, self.num_trees, self.n_variables)
            and (self.kind != "classification" or self._has_sound_votes())
        ):
            raise EnsembleFormulaError(
                "The trees of this forest are damaged. Fit the model and save it again."
            )

    # A saved model's indices are checked before compiled code follows them.
    after_loading = check

    def check_request(self, x: Floats, num_trees: int | None) -> int:
        """Raise unless so many trees can be walked on `x`, and give their number."""
        if x.ndim != 2 or x.shape[1] != self.n_variables:
            raise EnsembleFormulaError(
                f"The forest was grown on {self.n_variables} variables, but got shape {x.shape}."
            )
        if num_trees is not None and not 1 <= num_trees <= self.num_trees:
            raise EnsembleFormulaError(
                f"num_trees must be from 1 to the {self.num_trees} trees grown, not {num_trees}."
            )
        return num_trees or self.num_trees

    @cached_property
    def native(self) -> "Trees":
        """The arrays as the kernels take them."""
        from .native.layout import Trees

        return Trees(
            read_only(self.links),
            read_only(self.thresholds),
            read_only(self.split_starts),
            variable_bits(self.n_variables),
            bool(np.bitwise_or.reduce(self.links) & MISSING_RIGHT),
            read_only(self.leaf_values),
            read_only(np.empty(0, np.uint16) if self.leaf_codes is None else self.leaf_codes),
            self.leaf_codes is not None,
            self.leaf_values.shape[1],
            self.kind == "classification",
            self.n_outputs,
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "native"}

    def _is_split(self, tree: int) -> NDArray[np.bool_]:
        links = self.links[slice(*self.split_starts[tree : tree + 2])]
        is_split = np.full(2 * len(links) + 1, len(links) > 0)
        is_split[1::2], is_split[2::2] = links & 1, links & 2
        return is_split

    def _visit_leaves(
        self,
        x: Floats,
        n_trees: int,
        threads: int | None,
        visit: Callable[[int, Integers, Integers], None],
    ) -> None:
        """Call `visit(first tree, rows, leaves)` on blocks. Each row meets its trees in order."""
        from .native.walking import find_leaves

        trees = self.native
        whole = None if n_trees >= _TREES_WORTH_A_COPY and x.shape[1] <= NARROW else as_matrix(x)

        def walk(span: range) -> None:
            rows = np.arange(span.start, span.stop, dtype=np.int32)
            matrix, places = whole, rows
            if matrix is None:
                matrix = as_matrix(np.ascontiguousarray(x[span.start : span.stop]))
                places = rows - np.int32(span.start)
            at_once = max(_WALKS_PER_CALL // len(rows), 1)
            for first in range(0, n_trees, at_once):
                stop_if_abandoned()
                leaves = np.empty((min(at_once, n_trees - first), len(rows)), np.int32)
                find_leaves(trees, first, matrix, places, leaves)
                visit(first, rows, leaves)

        workers = 1 if len(x) * n_trees < _WALKS_WORTH_A_THREAD else thread_count(threads)
        for _ in run_tasks(walk, list(spans(len(x), _ROWS_PER_TASK, workers)), threads=workers):
            pass

    def _has_sound_shapes(self) -> bool:
        def is_array(value: object, dtypes: tuple[type, ...], shape: tuple[int, ...]) -> bool:
            return isinstance(value, np.ndarray) and value.dtype in dtypes and value.shape == shape

        starts = self.split_starts
        if not (
            self.kind in ("regression", "classification", "probability")
            and type(self.n_variables) is type(self.n_classes) is int
            and 0 < self.n_variables < 2**28
            and 0 <= self.n_classes < 2**28
            and (self.n_classes == 0) == (self.kind == "regression")
            and is_array(starts, (np.int64,), (np.size(starts),))
            and len(starts) > 1
            and starts[0] == 0
            and (starts[1:] >= starts[:-1]).all()
            and np.diff(starts).max() < 2**30
        ):
            return False
        n_splits = int(starts[-1])
        n_leaves = n_values = n_splits + self.num_trees
        if self.leaf_codes is not None:
            if not is_array(self.leaf_codes, (np.uint16,), (n_leaves,)):
                return False
            n_values = int(self.leaf_codes.max()) + 1
        width = self.n_classes if self.kind == "probability" else 1
        return (
            is_array(self.links, (np.uint32, np.uint64), (n_splits,))
            and is_array(self.thresholds, (np.float64,), (n_splits,))
            and is_array(self.leaf_values, (np.float64,), (n_values, width))
            and (
                self.leaf_responses is None
                or is_array(self.leaf_responses, (np.float64,), (n_leaves,))
            )
        )

    def _has_sound_votes(self) -> bool:
        return bool(self.leaf_values.min() >= 0 and self.leaf_values.max() <= self.n_classes - 1)


def variable_bits(n_variables: int) -> int:
    return (n_variables - 1).bit_length()


def spans(count: int, most: int, multiple: int) -> Iterator[range]:
    """Even spans of at most `most` items, in a number that `multiple` threads can share."""
    parts = min(-(-count // (most * multiple)) * multiple, count)
    return (range(count * part // parts, count * (part + 1) // parts) for part in range(parts))


def read_only(array: Array) -> Array:
    """A contiguous view. numba would compile again for each mix of writable and read-only."""
    view: Any = np.require(array, requirements=["C", "A"]).view()
    view.flags.writeable = False
    return view


def in_walking_order(x: Floats) -> Floats:
    """Contiguous, and row by row unless a walk would read only a small part of each row."""
    return x if x.shape[1] > NARROW and x.flags.f_contiguous else np.ascontiguousarray(x)


def as_matrix(x: Floats) -> "Matrix":
    from .native.layout import Matrix

    x = np.asarray(x, dtype=np.float64)
    if x.flags.f_contiguous and not x.flags.c_contiguous:
        return Matrix(read_only(x.T).reshape(-1), 1, len(x))
    return Matrix(read_only(x).reshape(-1), x.shape[1], 1)
