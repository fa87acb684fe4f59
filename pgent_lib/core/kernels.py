"""Numba decorators for compiled loops (kernels), and helpers for the flat arrays that they work on."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

from pgent_lib.core.kernel_cache import KernelCache

# Every wrapper that Numba need not build shortens the first run.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel_with(**options: Any) -> Callable[[Callable], Any]:
    """Make a decorator for kernels, which Python calls. They release the GIL and are cached on disk."""

    def compile_lazily(function: Callable) -> Any:
        dispatcher = njit(nogil=True, **_OPTIONS, **options)(function)
        KernelCache(dispatcher)
        return dispatcher

    return compile_lazily


def helper_with(**options: Any) -> Callable[[Callable], Any]:
    """Make a decorator for functions that only kernels call. These must not allocate or return an array."""
    return njit(no_cpython_wrapper=True, _nrt=False, **_OPTIONS, **options)  # type: ignore[call-overload]


kernel = kernel_with()
lean_kernel = kernel_with(_nrt=False)  # its caller makes its arrays, so it compiles in about half the time
helper = helper_with(forceinline=True)
# For the hottest loops. They allocate nothing, so they need no reference counts, on which threads would contend.
fast_kernel = kernel_with(fastmath=True, _nrt=False)
fast_helper = helper_with(fastmath=True)


def record(**fields: str) -> np.dtype:
    """Build a structured dtype, as in `record(f4="x y", i4="slot")`."""
    return np.dtype([(name, kind) for kind, names in fields.items() for name in names.split()], align=True)


@helper
def first_from(values: np.ndarray, low: int, high: int, wanted: int) -> int:
    """Binary search: the first index in low:high whose value is at least `wanted`, or `high`."""
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if values[middle] < wanted else (low, middle)
    return low


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the cache. It pays for large arrays that are read at random."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        item = builder.gep(context.make_array(signature.args[0])(context, builder, arguments[0]).data, [arguments[1]])
        address, flags = builder.bitcast(item, ir.IntType(8).as_pointer()), [ir.IntType(32)(flag) for flag in (0, 3, 1)]
        kind = ir.FunctionType(ir.VoidType(), [address.type, *(flag.type for flag in flags)])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind), [address, *flags])

    return types.void(array, types.intp), build


prefetch: Any = intrinsic(_prefetch)


def ranges(firsts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Flatten ranges: return i and n for every n in `range(firsts[i], stops[i])`."""
    sizes = stops - firsts
    index = np.arange(len(sizes), dtype=np.int32).repeat(sizes)
    return index, np.arange(len(index)) + (stops - np.cumsum(sizes))[index]
