"""Detect a lost or rolled-back ledger, by the revision of it that the warehouse and the released files record."""

from collections.abc import Iterator

from pgent_assets.home.database import DamagedError
from pgent_assets.home.store import Store
from pgent_lib.catalog.table import Database
from pgent_lib.core.errors import PgentError

RELEASED: tuple[Database, ...] = ("restricted", "public")


def remember(store: Store) -> None:
    store.set_meta("warehouse", "ledger_id", store.meta("ledger", "id"))
    store.set_meta("warehouse", "revision", store.revision("ledger"))


def public_releases(store: Store) -> int:
    """The number of public releases. The public file records it, since a revision would count withdrawals too."""
    if store.format_of("ledger") == 1:
        return 0
    return store.value("SELECT count(*) FROM ledger.disclosures WHERE file = 'public'")


def check_ledger(store: Store) -> None:
    """Refuse a ledger that is missing, older or another home's."""
    for database, ledger_id, is_ahead in _memories(store):
        if ledger_id != store.meta("ledger", "id") or is_ahead:
            raise PgentError(
                f"{store.home.file('ledger')} is missing, or is not the latest ledger that {database}.duckdb knows. "
                "Without it, people would be released and charged again, and forgotten ones would return. "
                "Restore the latest ledger."
            )


def _memories(store: Store) -> Iterator[tuple[Database, str, bool]]:
    """Each file that knows a ledger, with its id and whether the file is ahead of this one."""

    def memory_of(database: Database) -> tuple[Database, str, bool]:
        is_ahead = store.revision(database) > store.revision("ledger")
        is_ahead |= int(store.meta(database, "releases") or 0) > public_releases(store)
        return database, store.meta(database, "ledger_id") or "", is_ahead

    if store.meta("warehouse", "ledger_id"):
        yield memory_of("warehouse")
    elif store.meta("warehouse", "purged_authors") and not store.value("SELECT count(*) FROM ledger.tombstones"):
        yield "warehouse", "", True  # all that format 1 remembered: someone was forgotten
    for database in RELEASED:
        if not store.home.file(database).exists():
            continue
        try:
            with store.attached(database, store.home.file(database)):
                memory = memory_of(database)
        except DamagedError:
            if store.home.file("ledger").exists():
                continue  # it is built again
            memory = database, "", True
        yield memory
