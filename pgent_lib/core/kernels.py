"""Numba decorators for compiled loops (kernels), their disk cache, and helpers for the flat arrays that they use."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar

import numpy as np
import polars as pl
import pyarrow as pa
from filelock import FileLock
from llvmlite import ir
from numba import njit, types
from numba.core import caching
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.core.types import BaseTuple
from numba.extending import intrinsic

from pgent_lib.core.cache_folder import cache_folder
from pgent_lib.core.hashing import fingerprint_of

Result = TypeVar("Result")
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


def thread_count() -> int:
    """How many threads should call kernels at once. It follows POLARS_MAX_THREADS."""
    return min(pl.thread_pool_size(), 8)


def in_threads(work: Callable[[Any], Result], items: Sequence) -> list[Result]:
    """A lone item stays in this thread, since Polars compiles its patterns anew in each."""
    if len(items) < 2:
        return list(map(work, items))
    with ThreadPoolExecutor(thread_count()) as pool:
        return list(pool.map(work, items))


def series_of(array: pa.Array) -> pl.Series:
    """Copy an array that is built on NumPy's memory. Freeing that takes the GIL, which deadlocks Polars' pickling."""
    return pl.Series(pa.concat_arrays([array]))


def record(**fields: str) -> np.dtype:
    """Build a structured dtype, as in `record(f4="x y", i4="slot")`."""
    return np.dtype([(name, kind) for kind, names in fields.items() for name in names.split()], align=True)


@helper
def first_from(values: np.ndarray, low: int, high: int, wanted: float) -> int:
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


class KernelCache(caching.NullCache):
    """Stores one kernel in the cache folder, keyed by all the code and constants that it uses.

    Numba's own cache checks only the kernel's file, so it would miss an edit to a helper in another file. If the folder
    cannot be written, each process compiles the kernel again.
    """

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher, self._compile = dispatcher, dispatcher.compile
        dispatcher._cache, dispatcher.compile = self, self._compile_locked

    def _compile_locked(self, signature: Any) -> Any:
        """Compile under a file lock, so that a second process waits for the result and loads it."""
        with global_compiler_lock, ExitStack() as lock:
            with suppress(OSError):
                lock.enter_context(FileLock(self.cache_path / f"{self._name}.lock", is_singleton=True))
            return self._compile(signature)

    @cached_property
    def _name(self) -> str:
        """The cache key. It is computed at the first call, when all of the module's helpers are defined."""
        return f"{self._dispatcher.__name__}-{fingerprint_of(*_ingredients(self._dispatcher, set()))}"

    def _file(self, signature: Any) -> caching.IndexDataCacheFile:
        name = f"{self._name}-{fingerprint_of(_named_tuples(signature))}"
        return caching.IndexDataCacheFile(str(self.cache_path), name, None)

    @property
    def cache_path(self) -> Path:
        return cache_folder()

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # Numba's own cache also loads all that compiling needs, which takes 0.2 s
        with suppress(OSError):
            if saved := self._file(signature).load((signature, context.codegen().magic_tuple())):
                return caching.compiler.CompileResult._rebuild(context, *saved)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not compiled.library.has_dynamic_globals:  # addresses in this process
            with suppress(OSError):
                self.cache_path.mkdir(parents=True, exist_ok=True)
                self._file(signature).save((signature, compiled.codegen.magic_tuple()), compiled._reduce())


def _named_tuples(kinds: Any) -> list:
    """Describe a signature's named tuples. Numba ignores their fields' order, and cannot load one that has moved."""
    return [
        (getattr(kind, "instance_class", None), getattr(kind, "fields", None), _named_tuples(kind))
        for kind in kinds
        if isinstance(kind, BaseTuple)
    ]


def _ingredients(value: Any, seen: set[FunctionType]) -> Iterator[object]:
    """Yield the bytecode and constants that Numba reads, recursively from a kernel."""
    if hasattr(value, "py_func"):
        yield sorted((option, repr(setting)) for option, setting in value.targetoptions.items())
        value = value.py_func
    value = getattr(value, "_defn", value)  # an intrinsic
    if isinstance(value, FunctionType):
        if value not in seen:
            seen.add(value)
            yield value.__module__, value.__qualname__
            names = sorted(set(_names(value.__code__)))
            used = [value.__globals__[name] for name in names if name in value.__globals__]
            ours = [module for module in used if isinstance(module, ModuleType) and not _is_library(module)]
            used += [getattr(module, name) for module in ours for name in names if hasattr(module, name)]
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            yield from _ingredients((value.__code__, value.__defaults__, *cells, *used), seen)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names
        yield from _ingredients(value.co_consts, seen)
    elif isinstance(value, tuple):
        for item in value:
            yield from _ingredients(item, seen)
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.tobytes()
    elif isinstance(value, int | float | str | bytes | np.generic | np.dtype):
        yield value
    elif isinstance(value, type):
        yield value.__name__, getattr(value, "_fields", None)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


def _is_library(module: ModuleType) -> bool:
    return module.__name__.partition(".")[0] in ("numpy", "numba", "llvmlite", "math")
