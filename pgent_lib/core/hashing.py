"""A short, stable hash for fingerprints and versions."""

import hashlib
from functools import lru_cache
from pathlib import Path


def fingerprint_of(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=8).hexdigest()


def content_of(file: Path) -> str:
    """The hash of a file. It is cached, since a country's extract takes seconds and is needed several times."""
    return _content(file, file.stat().st_size, file.stat().st_mtime_ns)


@lru_cache(maxsize=256)
def _content(file: Path, *stamp: int) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha1").hexdigest()
