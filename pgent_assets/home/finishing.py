"""Making every other file follow the ledger. It can be repeated, so the next command finishes what a kill cut short."""

from pgent_assets.home import erasure, publishing, tombstones, witnesses
from pgent_assets.home.store import Store


def finish(store: Store) -> None:
    tombstones.define_seal(store)
    if store.home.file("ledger").exists():
        witnesses.remember(store)
        publishing.publish(store)
        if store.meta("ledger", "must_purge"):
            erasure.delete_outputs(store)
            store.purge("ledger")
        erasure.erase_from_settings(store)
        erasure.erase_from_warehouse(store)
        erasure.erase_from_settings(store)
    store.purge("warehouse")
    store.home.unfinished.unlink(missing_ok=True)
