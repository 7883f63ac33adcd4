"""R's random stream: its default Mersenne Twister, and its way of drawing from it."""

import secrets
from threading import Lock

import numpy as np
from numpy.typing import NDArray

from ..checks import check_count, check_flag, known_arguments
from ..errors import EnsembleFormulaError

LARGEST_SEED = 2**31 - 1
_WORD_TO_UNIT = 2.3283064365386963e-10
# R returns this in place of 0, to keep uniform numbers strictly inside (0, 1).
_SMALLEST_UNIT = 0.5 * 2.328306437080797e-10


def check_seed(seed: object) -> int:
    return check_count("seed", seed, -LARGEST_SEED, LARGEST_SEED)


class Stream:
    """The numbers that R gives after `set.seed(seed)`."""

    def __init__(self, seed: int) -> None:
        state = check_seed(seed)
        scrambled = [state := (69069 * state + 1) % 2**32 for _ in range(51 + 624)]
        self._twister = np.random.MT19937(0)
        self._twister.state = {
            "bit_generator": "MT19937",
            "state": {"key": np.array(scrambled[51:], dtype=np.uint32), "pos": 624},
        }
        self._lock = Lock()

    def uniform(self, count: int) -> NDArray[np.float64]:
        return np.maximum(self._twister.random_raw(count) * _WORD_TO_UNIT, _SMALLEST_UNIT)

    def seed(self) -> int:
        """A seed for another generator, drawn as ranger draws its own."""
        return int(self.uniform(1)[0] * LARGEST_SEED)

    def with_replacement(self, n: int, size: int) -> NDArray[np.int64]:
        """Positions below n."""
        found = [np.empty(0, dtype=np.int64)]
        with self._lock:
            # Never drawing more than are still needed leaves the stream where R leaves it.
            while size:
                candidates = self._bits((n - 1).bit_length(), size)
                found.append(candidates[candidates < n])
                size -= len(found[-1])
        return np.concatenate(found)

    def without_replacement(self, n: int, size: int) -> NDArray[np.int64]:
        """Distinct positions below n."""
        if n > 10**7 and size <= n / 2:
            return self._redrawing_repeats(n, size)
        pool = list(range(n))
        chosen: list[int] = []
        with self._lock:
            while len(chosen) < size:
                bits = (n - 1).bit_length()
                until_fewer_bits = n - (1 << bits >> 1)
                for index in self._bits(bits, min(size - len(chosen), until_fewer_bits)).tolist():
                    if index < n:
                        n -= 1
                        chosen.append(pool[index])
                        pool[index] = pool[n]
        return np.array(chosen, dtype=np.int64)

    def _redrawing_repeats(self, n: int, size: int) -> NDArray[np.int64]:
        """How R samples a small part of a very long list."""
        chosen: dict[int, None] = {}
        while len(chosen) < size:
            chosen |= dict.fromkeys(self.with_replacement(n, size - len(chosen)).tolist())
        return np.array(list(chosen), dtype=np.int64)

    def _bits(self, bits: int, count: int) -> NDArray[np.int64]:
        """Numbers of so many bits, each joined from the top halves of successive outputs."""
        halves = self._twister.random_raw((count, bits // 16 + 1)) >> np.uint64(16)
        joined = halves[:, 0]
        for half in halves.T[1:]:
            joined = joined << np.uint64(16) | half
        return (joined & np.uint64((1 << bits) - 1)).astype(np.int64)


_global = Stream(secrets.randbelow(LARGEST_SEED))


def stream(seed: int | None = None) -> Stream:
    """A private stream from a seed, or without one the stream that `set_seed` controls."""
    return _global if seed is None else Stream(seed)


def draw_seed() -> int:
    return _global.seed()


@known_arguments
def set_seed(seed: int) -> None:
    """R's `set.seed`: what follows draws the numbers that R would draw.

    Parameters
    ----------
    seed : int
        A whole number that R's integers can hold.

    Returns
    -------
    None

    Examples
    --------
    >>> ef.set_seed(123)
    >>> ef.runif(2).round(7)
    array([0.2875775, 0.7883051])
    """
    global _global
    _global = Stream(seed)


@known_arguments
def sample(n: int, size: int | None = None, replace: bool = False) -> NDArray[np.int64]:
    """R's `sample(n, size, replace)`: numbers from 1 to n. Subtract 1 to use them with `iloc`.

    Parameters
    ----------
    n : int
        The largest number.
    size : int, default n
        How many to draw.
    replace : bool, default False
        Whether a number may be drawn again.

    Returns
    -------
    ndarray of int, of shape (size,)

    Examples
    --------
    >>> ef.set_seed(123)
    >>> ef.sample(10, 4)
    array([ 3, 10,  2,  8])
    """
    n = check_count("n", n, least=0, most=LARGEST_SEED)
    size = n if size is None else check_count("size", size, least=0)
    replace = check_flag("replace", replace)
    if size > n and not (replace and n):
        raise EnsembleFormulaError(
            f"Cannot take a sample of {size} from {n} numbers. Lower size"
            + (", or pass replace=True." if n else ".")
        )
    draw = _global.with_replacement if replace else _global.without_replacement
    return draw(n, size) + 1


@known_arguments
def runif(n: int, min: float = 0.0, max: float = 1.0) -> NDArray[np.float64]:
    """R's `runif`: n numbers uniform between `min` and `max`.

    Parameters
    ----------
    n : int
        How many to draw.
    min : float, default 0.0
        The lower end.
    max : float, default 1.0
        The upper end.

    Returns
    -------
    ndarray of float, of shape (n,)

    Examples
    --------
    >>> ef.set_seed(1)
    >>> ef.runif(2, 0, 10).round(4)
    array([2.6551, 3.7212])
    """
    n = check_count("n", n, least=0)
    if not -np.inf < min <= max < np.inf:
        raise EnsembleFormulaError(f"runif needs finite min <= max, not {min!r} and {max!r}.")
    # R draws nothing when the interval is a point.
    return np.full(n, float(min)) if min == max else min + (max - min) * _global.uniform(n)
