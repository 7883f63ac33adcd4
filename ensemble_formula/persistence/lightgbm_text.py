"""Checks LightGBM's text before LightGBM sees it.

Its parser ends the process on some mistakes, and its predictor follows any index that it is
given. So the text must be laid out as LightGBM writes it, with every index in range.
"""

import math
import re
import sys

from .archive import Damage

# LightGBM explains a tree, and computes contributions, by recursion.
MOST_DEPTH = 2000

_NUMBER = r"-?(?:\d{1,20}(?:\.\d{1,25})?(?:e[-+]\d{1,3})?|inf|nan)"
_INTEGER = r"-?\d{1,10}"


def _lines(item: str, names: str) -> str:
    return "".join(rf"{name}=(?P<{name}>(?:{item}(?: ++|(?=\n))| )*+)\n" for name in names.split())


_HEADER = re.compile(
    r"tree\nversion=v4\nnum_class=(?P<classes>[1-9]\d{0,6})\n"
    r"num_tree_per_iteration=(?P=classes)\nlabel_index=0\n"
    r"max_feature_idx=(?P<last_feature>\d{1,9})\n"
    r"objective=(?P<objective>multiclass num_class:(?P=classes)"
    rf"|multiclassova num_class:(?P=classes) sigmoid:{_NUMBER}|binary sigmoid:{_NUMBER}"
    r"|(?:regression|regression_l1|huber|fair|poisson|quantile|mape|gamma|tweedie)(?: sqrt)?"
    r"|cross_entropy|cross_entropy_lambda|lambdarank|rank_xendcg)\n"
    r"(?:average_output\n)?"
    r"feature_names=(?P<names>\w+(?: \w+)*+)\n"
    r"(?:monotone_constraints=(?P<constraints>-?[01](?: -?[01])*+)\n)?"
    rf"feature_infos=(?P<ranges>(?:(?:none|\[{_NUMBER}:{_NUMBER}\]|{_INTEGER}(?::{_INTEGER})*+)"
    r"(?: |(?=\n)))++)\n"
    r"tree_sizes=(?P<sizes>\d{1,10}(?: \d{1,10})*+)\n\n",
    re.ASCII,
)
_TREE = re.compile(
    r"Tree=\d{1,10}\nnum_leaves=(?P<leaves>[1-9]\d{0,5})\nnum_cat=(?P<sets>\d{1,6})\n"
    + _lines(_INTEGER, "split_feature")
    + _lines(_NUMBER, "split_gain threshold")
    + _lines(_INTEGER, "decision_type left_child right_child")
    + _lines(_NUMBER, "leaf_value leaf_weight")
    + _lines(_INTEGER, "leaf_count")
    + _lines(_NUMBER, "internal_value internal_weight")
    + _lines(_INTEGER, "internal_count")
    + f"(?:{_lines(_INTEGER, 'cat_boundaries cat_threshold')})?"
    + "is_linear=(?:0\n|1\n"
    + _lines(_NUMBER, "leaf_const")
    + _lines(_INTEGER, "num_features leaf_features")
    + _lines(_NUMBER, "leaf_coeff")
    + rf")shrinkage=(?P<shrinkage>{_NUMBER})\n\n\n",
    re.ASCII,
)
_FOOTER = re.compile(
    r"end of trees\n\nfeature_importances:\n(?:\w+=[\d.e+]+\n)*+\n"
    r"parameters:\n(?:\[\w+: [^\x00-\x1f]*\]\n)*+\nend of parameters\n\n"
    r"pandas_categorical:null\n",
    re.ASCII,
)
_HUGE_EXPONENT = re.compile(r"e[-+]\d{3}")
_BY_SPLIT = (
    "split_feature", "split_gain", "threshold", "decision_type", "left_child", "right_child",
    "internal_value", "internal_weight", "internal_count",
)  # fmt: skip


def check_text(text: str) -> None:
    header = _HEADER.match(text)
    if header is None:
        raise Damage("the head of LightGBM's text is not as LightGBM writes it")
    width, classes = int(header["last_feature"]) + 1, int(header["classes"])
    sizes = _integers(header["sizes"])
    by_feature = [header[name] for name in ("names", "ranges", "constraints") if header[name]]
    if (
        any(len(each.split()) != width for each in by_feature)
        or len(sizes) % classes
        or (classes > 1) != header["objective"].startswith("multiclass")
    ):
        raise Damage("the head of LightGBM's text contradicts itself")
    start = header.end()
    for number, size in enumerate(sizes):
        tree = _TREE.fullmatch(text, start, start + size)
        if tree is None or not _is_sound(tree.groupdict(), width):
            raise Damage(f"LightGBM's tree {number} is not sound")
        start += size
    if not _FOOTER.fullmatch(text, start):
        raise Damage("the end of LightGBM's text is not as LightGBM writes it")


def _is_sound(tree: dict[str, str], width: int) -> bool:
    leaves = int(tree["leaves"])
    return (
        all(len(tree[name].split()) == leaves - 1 for name in _BY_SPLIT)
        and all(len(tree[name].split()) == leaves for name in ("leaf_value", "leaf_count"))
        and (leaves == 1 or len(tree["leaf_weight"].split()) == leaves)
        and _within(_integers(tree["split_feature"]), width)
        and _is_a_tree(_integers(tree["left_child"]), _integers(tree["right_child"]))
        and _has_sound_categories(tree)
        and (tree["leaf_const"] is None or _has_sound_slopes(tree, leaves, width))
        and all(map(_fits_a_double, filter(None, tree.values())))
    )


def _is_a_tree(left: list[int], right: list[int]) -> bool:
    """Leaves are numbered from -1 down. Each node but the root has one parent, which is earlier."""
    splits = len(left)
    if splits and sorted(left + right) != [*range(-splits - 1, 0), *range(1, splits)]:
        return False
    depths = [1] * splits
    for parent, children in enumerate(zip(left, right, strict=True)):
        for child in children:
            if 0 <= child <= parent:
                return False
            if child > 0:
                depths[child] = depths[parent] + 1
    return max(depths, default=0) <= MOST_DEPTH


def _has_sound_categories(tree: dict[str, str]) -> bool:
    """A split on a factor has, for a threshold, the number of a set of levels."""
    sets, kinds = int(tree["sets"]), _integers(tree["decision_type"])
    chosen = [
        float(threshold)
        for kind, threshold in zip(kinds, tree["threshold"].split(), strict=True)
        if kind & 1
    ]
    if not (_within(kinds, 16) and all(0 <= each <= sets - 1 for each in chosen)):
        return False
    if tree["cat_boundaries"] is None:
        return sets == 0
    ends, words = _integers(tree["cat_boundaries"]), _integers(tree["cat_threshold"])
    return (
        len(ends) == sets + 1
        and ends == sorted(ends)
        and (ends[0], ends[-1]) == (0, len(words))
        and _within(words, 2**32)
    )


def _has_sound_slopes(tree: dict[str, str], leaves: int, width: int) -> bool:
    counts, features = _integers(tree["num_features"]), _integers(tree["leaf_features"])
    return (
        len(counts) == len(tree["leaf_const"].split()) == leaves
        and _within(counts, width + 1)
        and sum(counts) == len(features) == len(tree["leaf_coeff"].split())
        and _within(features, width)
    )


def _fits_a_double(line: str) -> bool:
    """The parser ends the process on a number that overflows or underflows."""
    if not _HUGE_EXPONENT.search(line):
        return True
    written = (each for each in line.split() if "e" in each)
    return all(sys.float_info.min <= abs(float(each)) < math.inf for each in written)


def _integers(line: str) -> list[int]:
    return list(map(int, line.split()))


def _within(values: list[int], end: int) -> bool:
    return not values or (min(values) >= 0 and max(values) < end)
