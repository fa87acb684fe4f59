"""A short, stable hash for fingerprints and versions."""

import hashlib


def fingerprint_of(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=8).hexdigest()
