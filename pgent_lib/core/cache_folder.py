"""The cache folder for compiled kernels and parsed lists. This module does not import Numba."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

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
