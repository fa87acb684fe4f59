"""The one short hash behind every fingerprint and version."""

import hashlib


def fingerprint_of(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=8).hexdigest()
