"""Numbers written as R writes them. NaN stands for R's NA."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable

SMALLEST_P_VALUE = sys.float_info.epsilon


def format_number(value: float, digits: int = 7, scipen: int = 0) -> str:
    """Write one number with at most `digits` significant digits, as R's `format` does.

    Fixed notation is used unless it is more than `scipen` characters wider than scientific.

    >>> format_number(1234.56789), format_number(1e5), format_number(1e5, scipen=9)
    ('1234.568', '1e+05', '100000')
    """
    return format_numbers([value], digits, scipen)[0].lstrip()


def format_numbers(values: Iterable[float], digits: int = 7, scipen: int = 0) -> list[str]:
    """Write numbers with common decimals and a common width, as R's `format` writes a vector.

    >>> format_numbers([1.5, -20, float("nan")])
    ['  1.5', '-20.0', '   NA']
    """
    numbers = [float(value) + 0.0 for value in values]  # adding zero drops the sign of -0.0
    layout = _common_layout([x for x in numbers if math.isfinite(x)], digits, scipen)
    texts = [format(x, layout) if math.isfinite(x) else _non_finite(x) for x in numbers]
    width = max(map(len, texts), default=0)
    return [text.rjust(width) for text in texts]


def format_general(value: float, digits: int) -> str:
    """Write a number in C's `%g` style, padded to `digits` and a point, as R's `formatC` does."""
    text = f"{value:.{digits}g}".replace("nan", "NaN").replace("inf", "Inf")
    return text.rjust(digits + 1)


def format_p_values(values: Iterable[float], digits: int = 5, scipen: int = 0) -> list[str]:
    """Write p-values as R's `format.pval` does: those below machine precision get a bound.

    >>> format_p_values([0.0312, 4.2e-7, 0.0], digits=3)
    ['0.0312', '4.2e-07', '< 2e-16']
    """
    numbers = [float(value) for value in values]
    texts = ["NA"] * len(numbers)
    threshold = 1e-4 if digits > 1 else 1e-3
    # Tiny values are laid out apart, so that they do not push the rest into scientific notation.
    for low, high in ((threshold, math.inf), (SMALLEST_P_VALUE, threshold)):
        group = [i for i, p in enumerate(numbers) if low <= p < high]
        written = format_numbers([numbers[i] for i in group], digits, scipen)
        for i, text in zip(group, written, strict=True):
            texts[i] = text
    if any(p < SMALLEST_P_VALUE for p in numbers):
        widths = [len(t) for t, p in zip(texts, numbers, strict=True) if p >= SMALLEST_P_VALUE]
        bound = _p_value_bound(max(widths, default=0), digits, scipen)
        texts = [bound if p < SMALLEST_P_VALUE else t for t, p in zip(texts, numbers, strict=True)]
    return texts


def split_number(cell: str) -> tuple[str, str]:
    """A table's cell, cut where its first number ends.

    >>> split_number("1.52* (1.10, 2.09)"), split_number("(0.25)")
    (('1.52', '* (1.10, 2.09)'), ('(0.25', ')'))
    """
    number = cell.partition(" (")[0].rstrip(")*")
    return number, cell[len(number) :]


def significant(value: float, digits: int) -> float:
    """Round to `digits` significant digits, as R's `signif` does."""
    return float(f"{value:.{digits - 1}e}")


def round_decimals(value: float, decimals: int) -> float:
    """Round as R's `round` does: to the nearer candidate in floating point, and ties to even."""
    value = float(value)
    if not math.isfinite(value) or decimals > 308 or abs(value) * 10.0**decimals >= 1e15:
        return value
    scale = 10.0**decimals
    below = math.floor(value * scale)
    down, up = below / scale, math.ceil(value * scale) / scale
    if value - down == up - value:
        return down if below % 2 == 0 else up
    return down if value - down < up - value else up


def zap_small(values: Iterable[float], digits: int = 7) -> list[float]:
    """Round away what is negligible beside the largest value, as R's `zapsmall` does."""
    numbers = [float(value) for value in values]
    largest = max((abs(x) for x in numbers if math.isfinite(x)), default=0.0)
    decimals = max(0.0, digits - math.log10(largest)) if largest > 0 else digits
    return [round_decimals(x, math.floor(decimals + 0.5)) for x in numbers]


def _non_finite(value: float) -> str:
    if math.isnan(value):
        return "NA"
    return "Inf" if value > 0 else "-Inf"


def _p_value_bound(neighbour_width: int, digits: int, scipen: int) -> str:
    """The text for a vanishing p-value, shortened to suit the width of its neighbours."""
    digits = max(1, digits - 2)
    if neighbour_width and digits + 6 > neighbour_width:
        digits = max(1, min(digits, neighbour_width - 7))
    gap = "" if digits == 1 and neighbour_width <= 6 else " "
    return f"<{gap}{format_number(SMALLEST_P_VALUE, digits, scipen)}"


def _common_layout(numbers: list[float], digits: int, scipen: int) -> str:
    """The narrowest format specification that shows each number to `digits` digits."""
    whole_width, decimals, most_digits, exponent_width = 1, 0, 1, 4
    for number in numbers:
        mantissa, _, power = f"{abs(number):.{digits - 1}e}".partition("e")
        needed = max(1, len(mantissa.replace(".", "").rstrip("0")))
        exponent = int(power)
        decimals = max(decimals, needed - exponent - 1)
        most_digits = max(most_digits, needed)
        exponent_width = max(exponent_width, len(power) + 1)
        # 99996 is 1e+05 to four digits, yet has five digits in fixed notation.
        whole_digits = len(f"{abs(number):.0f}") if exponent >= digits else max(exponent + 1, 1)
        whole_width = max(whole_width, whole_digits + (number < 0))
    fixed_width = whole_width + decimals + (decimals > 0)
    sign_width = any(number < 0 for number in numbers)
    scientific_width = sign_width + most_digits + (most_digits > 1) + exponent_width
    if fixed_width <= scientific_width + scipen:
        return f"{fixed_width}.{decimals}f"
    return f"{scientific_width}.{most_digits - 1}e"
