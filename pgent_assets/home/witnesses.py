"""The warehouse and both released files remember the ledger's revision, so that losing it cannot go unnoticed."""

from collections.abc import Iterator

from pgent_assets.home.database import Connection, DamagedError
from pgent_assets.home.store import Store
from pgent_lib.catalog.table import Database
from pgent_lib.core.errors import PgentError

RELEASED: tuple[Database, ...] = ("restricted", "public")


def remember(connection: Connection, database: Database) -> None:
    connection.set_meta(database, "ledger_id", connection.meta("ledger", "id"))
    connection.set_meta(database, "revision", connection.meta("ledger", "revision") or 0)


def check_ledger(store: Store) -> None:
    """Refuse a ledger that is missing, older or another home's."""
    for database, ledger_id, revision in _memories(store):
        if ledger_id != store.meta("ledger", "id") or revision > store.revision("ledger"):
            raise PgentError(
                f"{store.home.file('ledger')} is missing, or is not the latest ledger that {database}.duckdb knows. "
                "Without it, people would be released and charged again, and forgotten ones would return. "
                "Restore the latest ledger."
            )


def _memories(store: Store) -> Iterator[tuple[Database, str, int]]:
    if ledger_id := store.meta("warehouse", "ledger_id"):
        yield "warehouse", ledger_id, store.revision("warehouse")
    elif store.meta("warehouse", "purged_authors") and not store.value("SELECT count(*) FROM ledger.tombstones"):
        yield "warehouse", "", 0  # all that format 1 remembered: someone was forgotten
    for database in RELEASED:
        if not store.home.file(database).exists():
            continue
        try:
            with store.attached(database, store.home.file(database)):
                memory = database, store.meta(database, "ledger_id") or "", store.revision(database)
        except DamagedError:
            if store.home.file("ledger").exists():
                continue  # it is built again
            memory = database, "", 0
        yield memory
