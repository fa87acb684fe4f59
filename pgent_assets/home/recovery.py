"""Bring every other file into line with the ledger. It is idempotent, so it also recovers from a killed command."""

from pgent_assets.home import erasure, publishing, rollback_check, tombstones
from pgent_assets.home.store import Store


def recover(store: Store) -> None:
    tombstones.define_seal(store)
    if store.home.file("ledger").exists():
        rollback_check.remember(store)
        publishing.publish(store)
        if store.meta("ledger", "must_purge"):
            erasure.delete_outputs(store)
            store.purge("ledger")
        erasure.erase_from_settings(store)
        erasure.erase_from_warehouse(store)
        erasure.erase_from_settings(store)
    store.purge("warehouse")
    store.home.unfinished.unlink(missing_ok=True)
