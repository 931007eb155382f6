"""Eight small matrix products at once, one in each lane of a SIMD register.

A 9×9 layer is too small for BLAS, and Numba's vectoriser keeps accumulators in memory: on a few
dozen rows, training takes five times as long by `np.dot`, and three times by plain loops. So this
one operation is written with LLVM's vector type, which compiles for any processor. Lanes never
mix and every sum runs in order, so a lane's result is independent of the other lanes.
"""

from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANE_COUNT = 8
_TILE_SIZE = 3  # 3×3 accumulators and their operands fit in sixteen registers
_VECTOR = ir.VectorType(ir.FloatType(), LANE_COUNT)


def make_matmul(a_axes: str, b_axes: str) -> Any:
    """Return an intrinsic (out, a, b, (I, J, K)) that computes `einsum(f"{a_axes},{b_axes}->ij")`.

    Each matrix is float32 with shape (rows, columns × LANE_COUNT), and may exceed I, J and K.
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        out, a, b = (
            context.make_array(array_type)(context, builder, array)
            for array_type, array in zip(signature.args[:3], arguments[:3], strict=True)
        )
        height, width, depth = cgutils.unpack_tuple(builder, arguments[3])
        index_type = depth.type
        multiply_add = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(_VECTOR, [_VECTOR] * 3),
            f"llvm.fmuladd.v{LANE_COUNT}f32",
        )

        def get_pointer(matrix: Any, axes: str, **indices: Any) -> Any:
            offset = builder.mul(indices[axes[0]], builder.extract_value(matrix.strides, 0))
            row = cgutils.pointer_add(builder, matrix.data, offset, _VECTOR.as_pointer())
            return builder.gep(row, [indices[axes[1]]])

        def loop_over_tiles(size: Any) -> Any:
            return cgutils.for_range_slice(builder, index_type(0), size, index_type(_TILE_SIZE))

        def get_tile_indices(start: Any, size: Any) -> list[Any]:
            """Return a tile's indices, clamped to `size` - 1. That entry is then written twice."""
            last = builder.sub(size, index_type(1))
            indices = (builder.add(start, index_type(offset)) for offset in range(_TILE_SIZE))
            return [builder.select(builder.icmp_signed("<", i, last), i, last) for i in indices]

        with loop_over_tiles(height) as (top, _), loop_over_tiles(width) as (left, _):
            entries = list(product(get_tile_indices(top, height), get_tile_indices(left, width)))
            accumulators = [cgutils.alloca_once_value(builder, _VECTOR(None)) for _ in entries]
            with cgutils.for_range(builder, depth) as loop:
                for (i, j), accumulator in zip(entries, accumulators, strict=True):
                    a_ik = builder.load(get_pointer(a, a_axes, i=i, k=loop.index), align=4)
                    b_kj = builder.load(get_pointer(b, b_axes, j=j, k=loop.index), align=4)
                    total = builder.call(multiply_add, [a_ik, b_kj, builder.load(accumulator)])
                    builder.store(total, accumulator)
            for (i, j), accumulator in zip(entries, accumulators, strict=True):
                builder.store(builder.load(accumulator), get_pointer(out, "ij", i=i, j=j), align=4)

    return intrinsic(lambda _, out, a, b, sizes: (types.void(out, a, b, sizes), generate_code))
