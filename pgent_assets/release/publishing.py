"""Building the public file, and exporting from it."""

from pgent_assets.home.store import Store
from pgent_lib.catalog import tables_in
from pgent_lib.catalog.release import SURVIVING


def publish(store: Store) -> None:
    """Build the public file afresh if the ledger has moved on. A dropped table's bytes would stay in an edited file."""
    path = store.home.file("public")
    if not store.home.file("ledger").exists() or _published_revision(store) == store.revision("ledger"):
        return
    with store.building(path, "public"):
        store.create_tables("public")
        with store.transaction():
            store.execute(f"CREATE TEMP TABLE surviving AS {SURVIVING}")
            for table in tables_in("public"):
                if table.source and not table.is_view:
                    store.execute(f"INSERT INTO {table} BY NAME {table.source}")
            store.execute("DROP TABLE surviving")
            store.set_meta("public", "ledger_id", store.meta("ledger", "id"))
            store.set_meta("public", "revision", store.revision("ledger"))
            store.set_meta("public", "weekly_budget", store.meta("ledger", "weekly_budget") or 0)
            store.set_meta("public", "timezone", store.settings.city.zone)
    path.chmod(0o644)


def _published_revision(store: Store) -> int | None:
    if not store.home.file("public").exists():
        return None
    with store.attached("public", store.home.file("public")):
        return store.revision("public")
