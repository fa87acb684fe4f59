"""The steps of `pgent.toml`. They work in memory, so a file reads the same before and after it is saved again."""

from pathlib import Path
from typing import Any

import tomlkit

from pgent_lib.core.errors import PgentError
from pgent_lib.settings import PrivacySettings

VERSION_KEY = "format_version"
RELEASE_TURNED_OFF = (
    "Upgraded pgent.toml: privacy.release is now false, so `pgent run` spends and publishes nothing. Release with "
    "`pgent release counts` or `pgent release posts`, or turn it on again with --set privacy.release=true."
)


def _turn_release_off(document: tomlkit.TOMLDocument) -> tomlkit.TOMLDocument:
    """Format 1 says `release = true` whether or not anyone chose it."""
    document = tomlkit.parse(tomlkit.dumps(document).replace("P-GENT settings, format version 1.", "P-GENT settings."))
    privacy: Any = document.get("privacy")
    if isinstance(privacy, dict) and "release" in privacy:
        privacy["release"] = tomlkit.item(False).comment(PrivacySettings.model_fields["release"].description or "")
    return document


def _from_format_2(document: tomlkit.TOMLDocument) -> tomlkit.TOMLDocument:
    """Format 2 says `encoding = "utf-8"` whether or not anyone chose it, and now that would let damaged texts in."""
    reading: Any = document.get("reading")
    if isinstance(reading, dict) and reading.get("encoding") == "utf-8":
        del reading["encoding"]
    privacy: Any = document.get("privacy")
    if isinstance(privacy, tomlkit.items.Table) and "public_budget" not in privacy:
        field = PrivacySettings.model_fields["public_budget"]
        privacy["public_budget"] = tomlkit.item(field.default).comment(field.description or "")
    return document


STEPS = (_turn_release_off, _from_format_2)
FORMAT_VERSION = len(STEPS) + 1


def upgraded(document: tomlkit.TOMLDocument, path: Path) -> tomlkit.TOMLDocument:
    version = document.get(VERSION_KEY, 1)
    if version not in range(1, FORMAT_VERSION + 1):
        raise PgentError(f"{path} has format version {version}, which is newer than this P-GENT. Upgrade P-GENT.")
    for step in STEPS[version - 1 :]:
        document = step(document)
        document[VERSION_KEY] = version = version + 1
    return document


def had_release_on(stated: dict[str, Any]) -> bool:
    """Whether the user must be told `RELEASE_TURNED_OFF`."""
    return bool(stated) and VERSION_KEY not in stated and stated.get("privacy", {}).get("release", True)
