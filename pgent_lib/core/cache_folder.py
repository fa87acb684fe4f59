"""The cache folder for compiled kernels and parsed lists. This module does not import Numba."""

import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path

from pgent_lib.core.drafts import replacing
from pgent_lib.core.errors import PgentError


def cache_folder() -> Path:
    return Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("pgent"))


def keep(path: Path, write: Callable[[Path], None]) -> None:
    """Write a cache file atomically. A cache that cannot be written is ignored."""
    with suppress(OSError, PgentError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            write(draft)


def cached_arrays(name: str, build: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """Return some named arrays, mapped from the cache file `name`. They are built if it is missing."""
    import numpy as np

    path = cache_folder() / f"{name}.npy"
    with ExitStack() as lock:
        with suppress(OSError):
            lock.enter_context(FileLock(path.with_suffix(".lock")))  # to wait for another process that is building them
        try:
            stored = np.load(path, mmap_mode="c").view(np.ndarray)
        except (OSError, ValueError, EOFError):
            arrays = build()
            fields = [(key, array.dtype, array.shape) for key, array in arrays.items()]
            stored = np.empty(1, np.dtype(fields, align=True))
            stored[0] = tuple(arrays.values())
            keep(path, lambda draft: np.save(draft, stored))
    return {key: stored[key][0] for key in stored.dtype.names}
