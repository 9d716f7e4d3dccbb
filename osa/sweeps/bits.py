"""Test many users at once, and get the answers as the bits of one word.

Few users pass, and in no pattern. A loop with a branch for each would spend its time on guessing.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

GROUP = 64


@intrinsic
def above(_: Any, a: Any, inverse: Any, start: Any, base: Any, cut: Any) -> Any:
    """Bit `k` says whether `a[start + k] > base + cut * inverse[start + k]`, in float32."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(ir.FloatType(), GROUP)
        first_lane = ir.Constant(ir.VectorType(ir.IntType(32), GROUP), None)

        def group(place: int) -> Any:
            array = context.make_array(signature.args[place])(context, builder, args[place])
            address = builder.gep(array.data, [args[2]])
            return builder.load(builder.bitcast(address, vector.as_pointer()), align=4)

        def spread(place: int) -> Any:
            lone = builder.insert_element(vector(None), args[place], ir.IntType(32)(0))
            return builder.shuffle_vector(lone, lone, first_lane)

        threshold = builder.fadd(spread(3), builder.fmul(spread(4), group(1)))
        return builder.bitcast(builder.fcmp_ordered(">", group(0), threshold), ir.IntType(GROUP))

    singles = types.Array(types.float32, 1, "C")
    return types.int64(singles, singles, types.intp, types.float32, types.float32), generate


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The position of the lowest bit that is set."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.int64(types.int64), generate
