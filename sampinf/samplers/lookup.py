"""Vector instructions that LLVM does not find by itself. What they compute is the same on every CPU.

Rows of lanes must have room up to the next multiple of BLOCK, because whole vectors are read and written.
"""

from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

BLOCK = 64
SCAN = 32  # bytes that `first_at_least` compares at once
_PARTIAL_SUMS = 32


class _Shuffle(NamedTuple):
    instruction: str
    lanes: int
    window: int  # entries of the table that it looks up
    most_passes: int  # that take less time than one scan of each lane's own row


_SHUFFLES = {
    "+avx512vbmi": _Shuffle("llvm.x86.avx512.permvar.qi.512", 64, 64, 64),
    "+avx2": _Shuffle("llvm.x86.avx2.pshuf.b", 32, 16, 32),
}
_NO_SHUFFLE = _Shuffle("", 1, 1, 0)


def _shuffle(context: Any) -> _Shuffle:
    """The best one for the CPU that numba compiles for, which is also part of the key of its cache."""
    features = context.codegen().magic_tuple()[2].split(",")
    return next((shuffle for feature, shuffle in _SHUFFLES.items() if feature in features), _NO_SHUFFLE)


class _Vectors:
    """Emits loads, stores and loops on vectors of one length."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any, length: int) -> None:
        self.builder, self.length = builder, length
        self.arguments = [
            context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, arguments, strict=True)
        ]

    def load(self, data: Any, start: Any, length: int | None = None) -> Any:
        vector = ir.VectorType(data.type.pointee, length or self.length)
        return self.builder.load(self.builder.bitcast(self.builder.gep(data, [start]), vector.as_pointer()), align=1)

    def store(self, vector: Any, data: Any, start: Any) -> None:
        address = self.builder.bitcast(self.builder.gep(data, [start]), vector.type.as_pointer())
        self.builder.store(vector, address, align=1)

    def pick(self, vector: Any, places: list[int]) -> Any:
        return self.builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), len(places))(places))

    def repeat(self, number: Any, element: Any) -> Any:
        single = ir.VectorType(element, 1)(None)
        single = self.builder.insert_element(single, self.builder.trunc(number, element), cgutils.int32_t(0))
        return self.pick(single, [0] * self.length)

    def compare(self, operator: str, data: Any, start: Any, number: Any) -> Any:
        return self.builder.icmp_unsigned(operator, self.load(data, start), self.repeat(number, data.type.pointee))

    def bits(self, flags: Any) -> Any:
        return self.builder.zext(self.builder.bitcast(flags, ir.IntType(self.length)), ir.IntType(64))

    def loop(self, lanes: Any) -> Any:
        return cgutils.for_range_slice(self.builder, lanes.type(0), lanes, lanes.type(self.length))


@intrinsic
def shuffle_limits(_: Any) -> Any:
    """How many rows a pass of `overwrite_below` serves, and how many passes are worth making: 0 on some CPUs."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shuffle = _shuffle(context)
        limits = [context.get_constant(types.int64, limit) for limit in (shuffle.window, shuffle.most_passes)]
        return context.make_tuple(builder, signature.return_type, limits)

    return types.UniTuple(types.int64, 2)(), generate


@intrinsic
def overwrite_below(_: Any, drawn: Any, noise: Any, rows: Any, tops: Any, choices: Any, first: Any, lanes: Any) -> Any:
    """drawn = choices[rows] where noise <= tops[rows], in the lanes whose row is in the window from `first`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        shuffle = _shuffle(context)
        if shuffle is _NO_SHUFFLE:
            return
        vectors = _Vectors(context, builder, signature, arguments, shuffle.lanes)
        drawn, noise, rows, tops, choices, first, lanes = vectors.arguments
        kind = ir.VectorType(cgutils.int8_t, shuffle.lanes)
        look_up = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind] * 2), shuffle.instruction)
        tiled = [lane % shuffle.window for lane in range(shuffle.lanes)]
        tops, choices = (vectors.pick(vectors.load(table, first, shuffle.window), tiled) for table in (tops, choices))
        with vectors.loop(lanes) as (start, _):
            row = builder.sub(vectors.load(rows, start), vectors.repeat(first, cgutils.int8_t))
            inside = builder.icmp_unsigned("<", row, kind(shuffle.window))
            below = builder.icmp_unsigned("<=", vectors.load(noise, start), builder.call(look_up, [tops, row]))
            chosen = builder.call(look_up, [choices, row])
            vectors.store(builder.select(builder.and_(inside, below), chosen, vectors.load(drawn, start)), drawn, start)

    return types.void(drawn, noise, rows, tops, choices, types.int64, types.int64), generate


@intrinsic
def first_at_least(_: Any, tops: Any, start: Any, byte: Any) -> Any:
    """How far past `start` the first entry that is at least `byte` lies; over SCAN if none of that many is."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = _Vectors(context, builder, signature, arguments, SCAN)
        return builder.cttz(vectors.bits(vectors.compare(">=", *vectors.arguments)), cgutils.false_bit)

    return types.uint64(tops, types.uint64, types.uint8), generate


@intrinsic
def matches(_: Any, codes: Any, start: Any, code: Any) -> Any:
    """A bit for each of the BLOCK lanes from `start`, set where it holds `code`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = _Vectors(context, builder, signature, arguments, BLOCK)
        return vectors.bits(vectors.compare("==", *vectors.arguments))

    return types.int64(codes, types.int64, types.int64), generate


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.int64), generate


@intrinsic
def sum_where(_: Any, weights: Any, codes: Any, code: Any, lanes: Any) -> Any:
    """The sum of the weights of the lanes that hold `code`, in a fixed order. Weights past `lanes` must be 0."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = _Vectors(context, builder, signature, arguments, _PARTIAL_SUMS)
        weights, codes, code, lanes = vectors.arguments
        partial = cgutils.alloca_once_value(builder, ir.VectorType(ir.DoubleType(), _PARTIAL_SUMS)(None))
        with vectors.loop(lanes) as (start, _):
            before = builder.load(partial)
            after = builder.fadd(before, vectors.load(weights, start))
            builder.store(builder.select(vectors.compare("==", codes, start, code), after, before), partial)
        sums = builder.load(partial)
        while half := sums.type.count // 2:
            sums = builder.fadd(vectors.pick(sums, [*range(half)]), vectors.pick(sums, [*range(half, 2 * half)]))
        return builder.extract_element(sums, cgutils.int32_t(0))

    return types.float64(weights, codes, types.int64, types.int64), generate
