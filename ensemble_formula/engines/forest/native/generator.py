"""A tree's random stream: the 64-bit Mersenne Twister, with the distributions of GCC's library.

A stream is `STREAM_LENGTH` unsigned integers: the generator's state, then the position in it.
"""

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from .compiling import Pointer, address, high_product, kernel, rare_step, shifted, step

_WORDS = 312
STREAM_LENGTH = _WORDS + 1
_BELOW_ONE = float(np.nextafter(1.0, 0.0))


@kernel
def seed_streams(seeds: NDArray[np.uint64], streams: NDArray[np.uint64]) -> None:
    for tree in range(len(seeds)):
        stream = shifted(address(streams), tree * STREAM_LENGTH)
        word = seeds[tree]
        for index in range(_WORDS):
            stream[index] = word
            word = uint64(6364136223846793005) * (word ^ (word >> uint64(62))) + uint64(index + 1)
        stream[_WORDS] = _WORDS


@step
def _twisted(word: uint64, following: uint64, distant: uint64) -> uint64:
    joined = (word & uint64(0xFFFFFFFF80000000)) | (following & uint64(0x7FFFFFFF))
    return distant ^ (joined >> uint64(1)) ^ ((joined & uint64(1)) * uint64(0xB5026F5AA96619E9))


@rare_step
def _refill(stream: Pointer) -> None:
    half = _WORDS // 2
    for index in range(half):
        stream[index] = _twisted(stream[index], stream[index + 1], stream[index + half])
    for index in range(half, _WORDS - 1):
        stream[index] = _twisted(stream[index], stream[index + 1], stream[index - half])
    stream[_WORDS - 1] = _twisted(stream[_WORDS - 1], stream[0], stream[half - 1])
    stream[_WORDS] = 0


@step
def _next_word(stream: Pointer) -> uint64:
    if stream[_WORDS] == uint64(_WORDS):
        _refill(stream)
    word = stream[stream[_WORDS]]
    stream[_WORDS] += uint64(1)
    word ^= (word >> uint64(29)) & uint64(0x5555555555555555)
    word ^= (word << uint64(17)) & uint64(0x71D67FFFEDA60000)
    word ^= (word << uint64(37)) & uint64(0xFFF7EEE000000000)
    return word ^ (word >> uint64(43))


@step
def draw_below(stream: Pointer, bound: int) -> int:
    """An integer from 0 to `bound - 1`, by Lemire's method."""
    span = uint64(bound)
    while True:
        word = _next_word(stream)
        remainder = word * span
        if remainder >= span or remainder >= (uint64(0) - span) % span:
            return high_product(word, span)


@step
def peek_below(stream: Pointer, bound: int) -> int:
    """What `draw_below` would give, leaving the stream where it is."""
    drawn = draw_below(stream, bound)
    stream[_WORDS] -= uint64(1)
    return drawn


@step
def draw_real(stream: Pointer) -> float:
    return min(float(_next_word(stream)) * 2.0**-64, _BELOW_ONE)


@step
def swap(items: Pointer, first: int, second: int) -> None:
    items[first], items[second] = items[second], items[first]


@rare_step
def shuffle(stream: Pointer, items: Pointer, count: int) -> None:
    """Shuffle in place, settling two items with each draw."""
    start = 1
    if count > 0 and count % 2 == 0:
        swap(items, 1, draw_below(stream, 2))
        start = 2
    for index in range(start, count, 2):
        first, second = divmod(draw_below(stream, (index + 1) * (index + 2)), index + 2)
        swap(items, index, first)
        swap(items, index + 1, second)


@rare_step
def draw_distinct(stream: Pointer, items: Pointer, count: int, wanted: int) -> None:
    """Fill `items` with 0 to `count - 1`, and bring `wanted` of them to the front at random."""
    for index in range(count):
        items[index] = index
    for index in range(wanted):
        other = int(index + draw_real(stream) * (count - index))
        swap(items, index, min(other, count - 1))
