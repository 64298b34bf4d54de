"""Two things that a processor can do and numba has no words for. Only kernels can call them."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

# It turns a function from types to code into one from values to nothing.
_intrinsic = cast(Callable[[Callable[..., Any]], Callable[..., None]], extending.intrinsic)

WIDTH = 64  # of the rows that `add_rows` takes
_ROW = ir.VectorType(ir.FloatType(), WIDTH)
_INT = ir.IntType(32)


def _address(context: Any, builder: Any, kind: Any, array: Any, *place: Any) -> Any:
    place += (context.get_constant(types.intp, 0),) * (kind.ndim - len(place))
    return cgutils.get_item_pointer(context, builder, kind, context.make_array(kind)(context, builder, array), place)


def _repeated(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_ROW(None), number, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, WIDTH)(None))


@_intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Start to bring `array[at]` into the cache, and do not wait for it. No place is an error."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_address(context, builder, array, *arguments), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT(0), _INT(3), _INT(1)])  # data, to be read, for the nearest cache

    return types.void(array, types.intp), emit


@_intrinsic
def add_rows(_: Any, out: Any, start: Any, matrix: Any, places: Any, amounts: Any, count: Any, floor: Any) -> Any:
    """`out[:] = maximum(start + amounts[:count] @ matrix[places[:count]], floor)`, with the sums kept in registers."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def address(argument: int, *place: Any) -> Any:
            return _address(context, builder, signature.args[argument], arguments[argument], *place)

        def row(first: Any) -> Any:
            return builder.load(builder.bitcast(first, _ROW.as_pointer()), align=4)

        sums = cgutils.alloca_once_value(builder, row(address(1)))
        with cgutils.for_range(builder, arguments[5]) as loop:
            place, amount = builder.load(address(3, loop.index)), builder.load(address(4, loop.index))
            term = builder.fmul(_repeated(builder, amount), row(address(2, place)))
            builder.store(builder.fadd(builder.load(sums), term), sums)
        total, least = builder.load(sums), _repeated(builder, arguments[6])
        raised = builder.select(builder.fcmp_ordered(">", least, total), least, total)
        builder.store(raised, builder.bitcast(address(0), _ROW.as_pointer()), align=4)

    if all(each.layout == "C" and each.dtype == types.float32 for each in (out, start, matrix, amounts)):
        return types.void(out, start, matrix, places, amounts, types.intp, types.float32), emit
    return None
