"""What the ranker's compiled loops share."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from pgent_lib.core.kernels import helper_with, kernel_with

# Kernels allocate nothing, so they can do without reference counts, on which threads would contend.
kernel = kernel_with(fastmath=True, _nrt=False)
part = helper_with(fastmath=True)

ZERO, ONE = np.float32(0), np.float32(1)
_OUTER, _SLOPE = np.float32(580**2), np.float32(1 / (580**2 - 420**2))


@part
def nearness(dx: np.float32, dy: np.float32) -> np.float32:
    """Whether two points are within 500 m, with a soft edge: 1 up to 420 m, 0 from 580 m."""
    return min(max((_OUTER - dx * dx - dy * dy) * _SLOPE, ZERO), ONE)


@part
def padded(table: np.ndarray, count: int) -> int:
    """Append columns of zeros up to a multiple of 8, so that loops over the table need no slow scalar tail."""
    for row in range(len(table)):
        for extra in range(8):
            table[row, count + extra] = 0
    return (count + 7) & ~7


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the cache. The archive is far larger than the cache, and is read at random."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        item = builder.gep(context.make_array(signature.args[0])(context, builder, arguments[0]).data, [arguments[1]])
        address, flags = builder.bitcast(item, ir.IntType(8).as_pointer()), [ir.IntType(32)(flag) for flag in (0, 3, 1)]
        kind = ir.FunctionType(ir.VoidType(), [address.type, *(flag.type for flag in flags)])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind), [address, *flags])

    return types.void(array, types.intp), build


prefetch: Any = intrinsic(_prefetch)
