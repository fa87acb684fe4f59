"""Numba checks a cached kernel against its own file only, so a `git pull` could leave it with an old helper inside."""

from contextlib import suppress
from pathlib import Path


def drop_stale_kernels(package: Path) -> None:
    """Call it before the package's kernels are defined."""
    edited = max(source.stat().st_mtime for source in package.glob("*.py"))
    for index in package.glob("__pycache__/*.nbi"):
        with suppress(OSError):  # another process was quicker
            if index.stat().st_mtime < edited:
                index.unlink()
