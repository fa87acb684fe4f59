"""A disk cache for compiled Numba kernels, keyed by all the code and constants that each one uses.

Numba's own cache checks only the kernel's file, so it would miss an edit to a helper in another file.
"""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from filelock import FileLock
from numba.core import caching
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.core.types import BaseTuple

from pgent_lib.core.cache_folder import cache_folder
from pgent_lib.core.hashing import fingerprint_of


class KernelCache(caching.NullCache):
    """Stores one kernel in the cache folder. If that cannot be written, each process compiles it again."""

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

    @property
    def _file(self) -> caching.IndexDataCacheFile:
        return caching.IndexDataCacheFile(str(self.cache_path), self._name, None)

    @property
    def cache_path(self) -> Path:
        return cache_folder()

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # Numba's own cache also loads all that compiling needs, which takes 0.2 s
        with suppress(OSError):
            if saved := self._file.load(_key(signature, context.codegen())):
                return caching.compiler.CompileResult._rebuild(context, *saved)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not compiled.library.has_dynamic_globals:  # addresses in this process
            with suppress(OSError):
                self.cache_path.mkdir(parents=True, exist_ok=True)
                self._file.save(_key(signature, compiled.codegen), compiled._reduce())


def _key(signature: Any, codegen: Any) -> tuple:
    return signature, _fields(signature), codegen.magic_tuple()


def _fields(kinds: Any) -> tuple:
    """List the field names of named tuples. Numba's own key ignores their order."""
    return tuple((getattr(kind, "fields", None), _fields(kind)) for kind in kinds if isinstance(kind, BaseTuple))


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
