"""Building the restricted and the public file, on a connection that can see only the ledger."""

import hashlib
from pathlib import Path

import duckdb

from pgent_assets.home import witnesses
from pgent_assets.home.database import Connection, DamagedError
from pgent_assets.home.paths import log_of
from pgent_assets.home.store import Store
from pgent_lib.catalog import FORMAT_VERSIONS, tables_in
from pgent_lib.catalog.table import Database

_PUBLIC_FACTS = "timezone", "weekly_budget", "synthetic"
_FACTS = {"public": _PUBLIC_FACTS, "restricted": (*_PUBLIC_FACTS, "draws_per_author")}
_OLD_PUBLIC_FILE = (
    "Upgraded the public file: its rows for posts are now in restricted.duckdb, and it names no post and no person. "
    "Every copy of the old public.duckdb, and every export from it, holds post ids that lead to their authors. "
    "Do not publish those, and withdraw any that you can."
)


def publish(store: Store) -> None:
    """Build each file afresh if it is behind the ledger, lost or changed. An edited file would keep old bytes."""
    if store.meta("ledger", "timezone") is None and not store.home.file("public").exists():
        return  # nothing was ever released
    for database in witnesses.RELEASED:
        path = store.home.file(database)
        log_of(path).unlink(missing_ok=True)  # a reader's own changes, which could bring withdrawn rows back
        if not _is_current(store, database):
            store.detach("ledger")
            try:
                _build(store, database)
            finally:
                store.open_file("ledger", read_only=True)
        store.set_meta("warehouse", f"{database}_digest", _digest(path))


def _is_current(store: Store, database: Database) -> bool:
    path = store.home.file(database)
    try:
        with store.attached(database, path):
            version, revision = store.format_of(database), store.revision(database)
    except (DamagedError, OSError):
        return False
    if version == 1:
        store.tell(_OLD_PUBLIC_FILE)
    as_built = store.meta("warehouse", f"{database}_digest") in (None, _digest(path))
    return version == FORMAT_VERSIONS[database] and revision == store.revision("ledger") and as_built


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _build(store: Store, database: Database) -> None:
    path = store.home.file(database)
    with duckdb.connect() as connection:
        builder = Connection(connection)
        builder.confine(store.home.spill / database, store.settings.compute.duckdb_memory_mb)
        builder.attach("ledger", store.home.file("ledger"), read_only=True)
        if database == "public":
            _hide_people(builder)
        with builder.building(path, database):
            builder.execute("SET enable_external_access = false")
            builder.create_tables(database)
            with builder.transaction():
                for table in tables_in(database):
                    if table.source and not table.is_view:
                        builder.execute(f"INSERT INTO {table} BY NAME {table.source}")
                witnesses.remember(builder, database)
                for fact in _FACTS[database]:
                    builder.set_meta(database, fact, builder.meta("ledger", fact) or "")
    path.chmod(0o644 if database == "public" else 0o600)


def _hide_people(builder: Connection) -> None:
    """Leave in view only a copy of the ledger's tables that name no post and no person, without its key."""
    shown = [table for table in tables_in("ledger") if not table.is_personal and table.name != "tombstones"]
    builder.execute("; ".join(f"CREATE TABLE memory.{table.name} AS FROM {table}" for table in shown))
    builder.execute("""DETACH ledger; ATTACH ':memory:' AS ledger; DELETE FROM memory.meta WHERE "key" = 'key'""")
    builder.execute("; ".join(f"CREATE VIEW {table} AS FROM memory.{table.name}" for table in shown))
