"""How the kernels are compiled, and the machine operations that numba has no name for.

A `kernel` is called from Python with arrays. It turns them into pointers for its `step`s, because
a pointer costs neither a reference count nor a test for a negative index. Nothing checks bounds.
"""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

from ....runtime.kernel_cache import compiled

Pointer: TypeAlias = Any
Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:8]


def kernel(function: Function) -> Function:
    """Compile on first use, release the GIL, and keep the machine code on disk."""
    # numba notices changes to a kernel's own file only, and names its cache after the function.
    function.__qualname__ += f"_{_DIGEST}"
    return compiled(function, nogil=True, **_OPTIONS)


def step(function: Function) -> Function:
    """Compile as a part of the kernels that call it."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def rare_step(function: Function) -> Function:
    """Like `step`, but leave the compiler free to keep it out of its caller's loops."""
    return register_jitable(**_OPTIONS)(function)


@intrinsic
def address(typing: Any, array: Any) -> Any:
    """A pointer to the start of a contiguous array."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_array(array)(context, builder, arguments[0]).data

    return types.CPointer(array.dtype)(array), build


@intrinsic
def addresses(typing: Any, record: Any) -> Any:
    """A named tuple with each of its arrays replaced by a pointer."""
    fields = [types.CPointer(f.dtype) if isinstance(f, types.Array) else f for f in record]
    result = types.BaseTuple.from_types(fields, record.instance_class)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = [
            context.make_array(field)(context, builder, value).data
            if isinstance(field, types.Array)
            else value
            for field, value in zip(
                record, cgutils.unpack_tuple(builder, arguments[0]), strict=True
            )
        ]
        return context.make_tuple(builder, result, values)

    return result(record), build


@intrinsic
def shifted(typing: Any, pointer: Any, offset: Any) -> Any:
    """A pointer `offset` items further on."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.gep(arguments[0], [arguments[1]])

    return pointer(pointer, types.int64), build


@intrinsic(prefer_literal=True)
def local_integers(typing: Any, count: Any) -> Any:
    """Space on the stack for a constant number of 64-bit integers."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once(builder, ir.IntType(64), size=count.literal_value)

    return types.CPointer(types.int64)(count), build


@intrinsic
def prefetch(typing: Any, pointer: Any, offset: Any) -> Any:
    """Start to bring an item into the cache. Any address is safe."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = ir.IntType(32)
        item = builder.bitcast(builder.gep(arguments[0], [arguments[1]]), cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [item.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(function, [item, word(0), word(3), word(1)])

    return types.void(pointer, types.int64), build


@intrinsic
def choose(typing: Any, condition: Any, if_so: Any, otherwise: Any) -> Any:
    """One of two values, without the branch that the compiler would gamble on."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chosen = builder.select(*arguments)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return if_so(types.boolean, if_so, if_so), build


@intrinsic
def count_bits(typing: Any, word: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), build


@intrinsic
def high_product(typing: Any, first: Any, second: Any) -> Any:
    """The high 64 bits of the product of two unsigned 64-bit integers."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(argument, wide) for argument in arguments))
        return builder.trunc(builder.lshr(product, wide(64)), ir.IntType(64))

    return types.int64(types.uint64, types.uint64), build
