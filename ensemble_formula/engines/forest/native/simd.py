"""Vectors of 8 doubles or 16 integers for the kernels, on whatever instructions the machine has.

Most nodes are too small for the compiler's own vector loops, which leave short runs to scalar code.
These work on whole blocks, so buffers carry `SLACK` spare items. Each lane is rounded as a scalar
would be, and the results are the same on every machine.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Vector: TypeAlias = Any

DOUBLES = 8
INTEGERS = 16
SLACK = 128


class _VectorType(types.Type):
    def __init__(self, item: Any, lanes: int) -> None:
        self.item, self.lanes = item, lanes
        self.native = ir.VectorType(item, lanes)
        self.is_real = item == ir.DoubleType()
        self.scalar = types.float64 if self.is_real else types.int32
        super().__init__(f"vector({item}, {lanes})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        super().__init__(manager, vector, vector.native)


def _vector_of(scalar: Any) -> _VectorType:
    if isinstance(scalar, types.Float):
        return _VectorType(ir.DoubleType(), DOUBLES)
    return _VectorType(ir.IntType(32), INTEGERS)


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(lanes))(lanes))


def _spread(context: Any, builder: Any, value: Any, given: Any, vector: _VectorType) -> Any:
    """A vector as it is, or a scalar in every lane."""
    if isinstance(given, _VectorType):
        return value
    scalar = context.cast(builder, value, given, vector.scalar)
    single = builder.insert_element(vector.native(None), scalar, ir.IntType(32)(0))
    return _shuffle(builder, single, single, [0] * vector.lanes)


def _compare(builder: Any, symbol: str, vector: _VectorType, first: Any, second: Any) -> Any:
    compare = builder.fcmp_ordered if vector.is_real else builder.icmp_signed
    return compare(symbol, first, second)


def _at(builder: Any, pointer: Any, offset: Any, native: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [offset]), native.as_pointer())


def _define_operator(function: Callable[..., Any], name: str, *, compares: bool = False) -> None:
    @type_callable(function)
    def result_type(context: Any) -> Any:
        def of(first: Any, second: Any) -> Any:
            if not isinstance(first, _VectorType):
                return None
            return _VectorType(ir.IntType(1), first.lanes) if compares else first

        return of

    @lower_builtin(function, _VectorType, types.Any)
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, other = signature.args
        second = _spread(context, builder, arguments[1], other, vector)
        if compares:
            return _compare(builder, name, vector, arguments[0], second)
        return getattr(builder, "f" + name if vector.is_real else name)(arguments[0], second)


_define_operator(operator.add, "add")
_define_operator(operator.sub, "sub")
_define_operator(operator.mul, "mul")
_define_operator(operator.truediv, "div")
_define_operator(operator.and_, "and_")
_define_operator(operator.lt, "<", compares=True)
_define_operator(operator.gt, ">", compares=True)


@intrinsic
def load(typing: Any, pointer: Any, offset: Any) -> Any:
    vector = _vector_of(pointer.dtype)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_at(builder, arguments[0], arguments[1], vector.native), align=4)

    return vector(pointer, types.int64), build


@intrinsic
def take_whole_numbers(typing: Any, pointer: Any, offset: Any) -> Any:
    """Read 64-bit integers below 2**52 as doubles, and leave zeros in their place."""
    vector = _vector_of(types.float64)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integers = ir.VectorType(ir.IntType(64), DOUBLES)
        place = _at(builder, arguments[0], arguments[1], integers)
        # Few machines convert such vectors directly, but any can put them in a mantissa.
        offsets = vector.native([2.0**52] * DOUBLES)
        raised = builder.or_(builder.load(place, align=8), builder.bitcast(offsets, integers))
        builder.store(integers(None), place, align=8)
        return builder.fsub(builder.bitcast(raised, vector.native), offsets)

    return vector(pointer, types.int64), build


@intrinsic
def store(typing: Any, pointer: Any, offset: Any, value: Any) -> Any:
    vector = _vector_of(pointer.dtype)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = _spread(context, builder, arguments[2], value, vector)
        builder.store(lanes, _at(builder, arguments[0], arguments[1], vector.native), align=4)

    return types.void(pointer, types.int64, value), build


@intrinsic
def broadcast(typing: Any, scalar: Any) -> Any:
    vector = _vector_of(scalar)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _spread(context, builder, arguments[0], scalar, vector)

    return vector(scalar), build


@intrinsic
def counting_from(typing: Any, start: Any) -> Any:
    vector = _vector_of(start)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        starts = _spread(context, builder, arguments[0], start, vector)
        add = builder.fadd if vector.is_real else builder.add
        return add(starts, vector.native(list(range(vector.lanes))))

    return vector(start), build


@intrinsic
def where(typing: Any, mask: Any, vector: Any, otherwise: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        other = _spread(context, builder, arguments[2], otherwise, vector)
        return builder.select(arguments[0], arguments[1], other)

    return vector(mask, vector, otherwise), build


def _define_extreme(symbol: str) -> Any:
    @intrinsic
    def extreme(typing: Any, vector: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            lanes, count = arguments[0], vector.lanes
            while count := count // 2:
                low = _shuffle(builder, lanes, lanes, list(range(count)))
                high = _shuffle(builder, lanes, lanes, list(range(count, 2 * count)))
                lanes = builder.select(_compare(builder, symbol, vector, low, high), low, high)
            found = builder.extract_element(lanes, ir.IntType(32)(0))
            return context.cast(builder, found, vector.scalar, signature.return_type)

        return (types.float64 if vector.is_real else types.int64)(vector), build

    return extreme


largest = _define_extreme(">")
smallest = _define_extreme("<")


@intrinsic
def running_sums(typing: Any, vector: Any) -> Any:
    """Each lane plus those before it. Only for sums that are exact in any order."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = arguments[0]
        for distance in (1, 2, 4):
            earlier = [lane - distance if lane >= distance else DOUBLES for lane in range(DOUBLES)]
            sums = builder.fadd(sums, _shuffle(builder, sums, vector.native(None), earlier))
        return sums

    return vector(vector), build


@intrinsic
def add_pair(typing: Any, target: Any, target_pair: Any, source: Any, source_pair: Any) -> Any:
    """Add one pair of doubles to another in a single operation."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pair = ir.VectorType(ir.DoubleType(), 2)
        into, addend = (
            builder.gep(builder.bitcast(pointer, pair.as_pointer()), [offset])
            for pointer, offset in (arguments[:2], arguments[2:])
        )
        total = builder.fadd(builder.load(into, align=8), builder.load(addend, align=8))
        builder.store(total, into, align=8)

    return types.void(target, types.int64, source, types.int64), build
