"""A vector of 32 or 128 numbers that lives in registers, for use inside kernels.

Numba vectorises long loops well, but not the short steps of a hidden Markov model. `load` gives a value with NumPy's
elementwise operators, `min` and `max`; a scalar on the right is cast to the vector's type.
LLVM maps it to whatever the processor has.
Nothing checks bounds. After an edit here, delete Numba's cache (the __pycache__ folder).
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

WIDTH, WIDE = 32, 128
intrinsic: Any = extending.intrinsic  # its own annotations count the typing context as an argument


class Lanes(types.Type):
    def __init__(self, dtype: Any, width: int = WIDTH) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Lanes({dtype}, {width})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), lanes.width))


def _spread(context: Any, builder: Any, value: Any, given: Any, lanes: Lanes) -> Any:
    if isinstance(given, Lanes):
        return value
    vector = context.get_value_type(lanes)(ir.Undefined)
    first = builder.insert_element(vector, context.cast(builder, value, given, lanes.dtype), ir.IntType(32)(0))
    return builder.shuffle_vector(first, vector, ir.VectorType(ir.IntType(32), lanes.width)(None))


def _address(context: Any, builder: Any, signature: Any, arguments: Any, lanes: Lanes) -> Any:
    kind, index_kind = signature.args[:2]
    array = context.make_array(kind)(context, builder, arguments[0])
    parts = cgutils.unpack_tuple(builder, arguments[1])
    index = [context.cast(builder, part, given, types.intp) for part, given in zip(parts, index_kind, strict=True)]
    pointer = cgutils.get_item_pointer(context, builder, kind, array, index, wraparound=False)
    return builder.bitcast(pointer, context.get_value_type(lanes).as_pointer())


def _loader(width: int) -> Any:
    @intrinsic
    def load(_: Any, array: Any, index: Any) -> Any:
        """`width` elements of a C-ordered array from `index`, a tuple."""
        if array.layout != "C":
            return None

        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.load(_address(context, builder, signature, arguments, signature.return_type), align=1)

        return Lanes(array.dtype, width)(array, index), build

    return load


load, load_wide = _loader(WIDTH), _loader(WIDE)


@intrinsic
def store(_: Any, array: Any, index: Any, values: Any) -> Any:
    """The inverse of `load`."""
    if array.layout != "C" or values.dtype != array.dtype:
        return None

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments, values), align=1)

    return types.void(array, index, values), build


@intrinsic
def full(_: Any, value: Any) -> Any:
    """`value` in every lane."""
    lanes = Lanes(value)
    return lanes(value), lambda context, builder, _, arguments: _spread(context, builder, arguments[0], value, lanes)


@intrinsic
def cast(_: Any, values: Any, dtype: Any) -> Any:
    """Like `astype`, between integers, or between float32 and integers that fit an int32."""
    source, target = values.dtype, dtype.instance_type

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        value, kind = arguments[0], context.get_value_type(Lanes(target, values.width))
        words = context.get_value_type(Lanes(types.int32, values.width))
        if isinstance(source, types.Float):
            return builder.trunc(builder.fptosi(value, words), kind)
        widen = builder.sext if source.signed else builder.zext
        if isinstance(target, types.Float):
            return builder.sitofp(widen(value, words), kind)
        return widen(value, kind) if target.bitwidth > source.bitwidth else builder.trunc(value, kind)

    return Lanes(target, values.width)(values, dtype), build


@intrinsic
def view(_: Any, values: Any, dtype: Any) -> Any:
    """The same bits as another type of the same size."""
    lanes = Lanes(dtype.instance_type, values.width)
    return lanes(values, dtype), lambda context, builder, _, given: builder.bitcast(
        given[0], context.get_value_type(lanes)
    )


@intrinsic
def where(_: Any, condition: Any, yes: Any, no: Any) -> Any:
    """Like `np.where`."""
    lanes = next((kind for kind in (yes, no) if isinstance(kind, Lanes)), Lanes(yes))

    def build(context: Any, builder: Any, _: Any, given: Any) -> Any:
        choices = (
            _spread(context, builder, value, kind, lanes) for value, kind in zip(given[1:], (yes, no), strict=True)
        )
        return builder.select(given[0], *choices)

    return lanes(condition, yes, no), build


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    """The number of set bits of an integer."""
    return word(word), lambda _, builder, __, given: builder.ctpop(given[0])


def _apply(builder: Any, symbol: str, dtype: Any, left: Any, right: Any) -> Any:
    real = isinstance(dtype, types.Float)
    if symbol in ("min", "max"):
        return builder.select(_apply(builder, "<" if symbol == "min" else ">", dtype, left, right), left, right)
    if symbol in ("<", ">", "=="):
        compare = builder.fcmp_ordered if real else builder.icmp_signed if dtype.signed else builder.icmp_unsigned
        return compare(symbol, left, right)
    if real:
        return getattr(builder, "f" + symbol)(left, right)  # never fused, so that every processor rounds alike
    return getattr(builder, symbol)(left, right)


def _result(symbol: str, left: Any, right: Any) -> Lanes | None:
    if isinstance(left, Lanes) and (right == left or isinstance(right, types.Number)):
        return Lanes(types.boolean, left.width) if symbol == "==" else left
    return None


def _lower(symbol: str, context: Any, builder: Any, signature: Any, given: Any) -> Any:
    left, right = signature.args
    return _apply(builder, symbol, left.dtype, given[0], _spread(context, builder, given[1], right, left))


def _reduce(builder: Any, symbol: str, lanes: Lanes, vectors: list[Any]) -> list[Any]:
    """Each of 1, 2 or 4 vectors as one number. They are halved, so the order of a sum is fixed, and side by side."""
    count, size = len(vectors), lanes.width
    while size > 1:
        size //= 2
        pairs = list(zip(vectors[::2], vectors[1::2], strict=True)) if len(vectors) > 1 else [(vectors[0],) * 2]
        lows = [start + k for start in range(0, 2 * size * count // len(pairs), 2 * size) for k in range(size)]
        picks = [ir.VectorType(ir.IntType(32), len(lows))([low + shift for low in lows]) for shift in (0, size)]
        vectors = [
            _apply(builder, symbol, lanes.dtype, *(builder.shuffle_vector(*pair, p) for p in picks)) for pair in pairs
        ]
    return [builder.extract_element(vectors[0], ir.IntType(32)(k)) for k in range(count)]


def _reduction(symbol: str) -> Any:
    @intrinsic
    def reduce(_: Any, values: Any) -> Any:
        return values.dtype(values), lambda _, builder, __, given: _reduce(builder, symbol, values, [given[0]])[0]

    return reduce


@intrinsic
def totals(_: Any, vectors: Any) -> Any:
    """The `total` of each of a tuple of 2 or 4, for little more than the price of one."""
    result = types.UniTuple(vectors.dtype.dtype, len(vectors))

    def build(context: Any, builder: Any, _: Any, given: Any) -> Any:
        sums = _reduce(builder, "add", vectors.dtype, cgutils.unpack_tuple(builder, given[0]))
        return context.make_tuple(builder, result, sums)

    return result(vectors), build


def _register(function: Callable[..., Any], symbol: str) -> None:
    @type_callable(function)
    def result(_: Any) -> Any:
        return lambda left, right: _result(symbol, left, right)

    for operands in ((Lanes, Lanes), (Lanes, types.Number)):
        lower_builtin(function, *operands)(partial(_lower, symbol))


total, least = _reduction("add"), _reduction("min")
for _function, _symbol in (
    (min, "min"),
    (max, "max"),
    (operator.add, "add"),
    (operator.sub, "sub"),
    (operator.mul, "mul"),
    (operator.truediv, "div"),
    (operator.lshift, "shl"),
    (operator.and_, "and_"),
    (operator.xor, "xor"),
    (operator.eq, "=="),
):
    _register(_function, _symbol)
