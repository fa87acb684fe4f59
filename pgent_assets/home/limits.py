"""The privacy settings in force. The ledger holds them, so that a lost or reverted `pgent.toml` loosens nothing."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from pgent_assets.home import region, settings_file
from pgent_assets.home.recovery import recover
from pgent_assets.home.store import Store
from pgent_lib.settings import PrivacySettings, Settings

# For each limit, the stricter of two values.
_STRICTER: Mapping[str, Callable[[Any, Any], Any]] = {
    "release": min,
    "epsilon": min,
    "public_budget": min,
    "weekly_budget": min,
    "lifetime_budget": lambda *budgets: min(budgets, key=lambda budget: math.inf if budget is None else budget),
    "draws_per_author": min,
    "min_place_authors": max,
}


def in_force(store: Store) -> Settings:
    """The settings with each privacy limit at the stricter of the file's and the ledger's value."""
    recorded = _recorded(store)
    if recorded is None:
        return store.settings
    from_file = store.settings.privacy
    stated = {"release", *settings_file.stated(store.home).get("privacy", {})}
    stricter = {
        key: _STRICTER[key](value, getattr(recorded, key)) if key in _STRICTER else value
        for key, value in from_file
        if key in stated
    }
    return store.settings.model_copy(update={"privacy": recorded.model_copy(update=stricter)})


def enforce(store: Store) -> None:
    """Make the file and the ledger agree on what is in force."""
    settings = in_force(store)
    if held := [key for key in _STRICTER if getattr(settings.privacy, key) != getattr(store.settings.privacy, key)]:
        values = ", ".join(f"privacy.{key} = {str(getattr(settings.privacy, key)).lower()}" for key in held)
        store.tell(f"pgent.toml was put back to the ledger's limits: {values}. Only --set raises them.")
    if _recorded(store) not in (None, settings.privacy):
        with store.ledger_transaction():
            record(store, settings.privacy)
    store.change_settings(settings)


def set_settings(store: Store, changes: Mapping[str, Any]) -> None:
    """Apply `--set`, or a job's configuration. Nothing else raises a limit."""
    before = store.settings
    settings = settings_file.changed(before, changes)
    if gives_region := "mentions.region" in changes and settings.mentions.region:
        settings = region.with_usual_labels(settings)
    store.change_settings(settings)
    if gives_region:
        region.take_as_given(store)
    if store.saves_settings and store.settings.privacy != before.privacy:
        with store.ledger_transaction():
            record(store, store.settings.privacy)
        recover(store)


def record(store: Store, privacy: PrivacySettings) -> None:
    """Store the privacy settings in the ledger. Call it in a ledger transaction."""
    store.set_meta("ledger", "privacy_settings", privacy.model_dump_json())


def _recorded(store: Store) -> PrivacySettings | None:
    text = store.meta("ledger", "privacy_settings")
    return PrivacySettings.model_validate_json(text) if text else None
