"""Build the restricted and the public file, on a connection that can see only the ledger."""

import hashlib
from pathlib import Path

import duckdb

from pgent_assets.home import rollback_check
from pgent_assets.home.database import Connection, DamagedError
from pgent_assets.home.paths import log_of
from pgent_assets.home.store import Store
from pgent_lib.catalog import FORMAT_VERSIONS, tables_in
from pgent_lib.catalog.release import GUARANTEES
from pgent_lib.catalog.table import Database
from pgent_lib.privacy.terms import Disclosure, Terms

# What the user must be told when a public file of each older format is replaced.
_UPGRADES = {
    1: "Upgraded the public file: its rows for posts are now in restricted.duckdb, and it names no post and no person. "
    "Every copy of the old public.duckdb, and every export from it, holds post ids that lead to their authors. "
    "Do not publish those, and withdraw any that you can.",
    2: "Upgraded the public file: the counts that version 0.2.0 released can show single geotags, so they are now in "
    "withdrawn_area_counts in restricted.duckdb. Withdraw every copy, export, figure and page of them that you can, "
    "and release them anew with `pgent release counts`.",
}


def terms_of(ledger: Connection) -> Terms:
    fields = ", ".join(Disclosure._fields).replace("released_at", "released_at::TIMESTAMP")
    releases = [Disclosure(*row) for row in ledger.rows(f"SELECT {fields} FROM ledger.disclosures ORDER BY rowid")]
    public, weekly, draws = (float(ledger.meta("ledger", limit) or 0) for limit in Terms._fields[1:])
    return Terms(releases, public, weekly, int(draws))


def publish(store: Store) -> None:
    """Build each file afresh if it is behind the ledger, lost or changed. An edited file would keep old bytes."""
    if store.meta("ledger", "timezone") is None and not store.home.file("public").exists():
        return  # nothing was ever released
    for database in rollback_check.RELEASED:
        path = store.home.file(database)
        log_of(path).unlink(missing_ok=True)  # a reader's own changes, which could bring withdrawn rows back
        if not _is_current(store, database):
            facts, terms = _facts(store, database), terms_of(store)
            statements = terms.of_public_file() if database == "public" else terms.of_restricted_file()
            store.detach("ledger")
            try:
                _build(store, database, facts, statements)
            finally:
                store.open_file("ledger", read_only=True)
        store.set_meta("warehouse", f"{database}_digest", _digest(path))


def _facts(store: Store, database: Database) -> dict[str, str]:
    """The file's table `meta`. A withdrawal changes none of the public file's, which has no revision of the ledger."""
    facts = {fact: store.meta("ledger", fact) or "" for fact in ("timezone", "weekly_budget", "synthetic")}
    facts |= {"format_version": str(FORMAT_VERSIONS[database]), "ledger_id": store.meta("ledger", "id") or ""}
    if database == "restricted":
        return facts | {fact: store.meta("ledger", fact) or "" for fact in ("draws_per_author", "revision")}
    facts |= {fact: store.meta("ledger", fact) or "" for fact in ("public_budget", "city")}
    facts["releases"] = str(rollback_check.public_releases(store))
    return facts | {"public_epsilon": f"{terms_of(store).public_epsilon:g}"}


def _is_current(store: Store, database: Database) -> bool:
    path = store.home.file(database)
    try:
        with store.attached(database, path):
            version, facts = store.format_of(database), dict(store.rows(f"FROM {database}.meta"))
    except (DamagedError, OSError):
        return False
    has_withdrawn = version == 2 and store.rows("FROM ledger.withdrawn_count_releases LIMIT 1")
    if database == "public" and (version == 1 or has_withdrawn):
        store.tell(_UPGRADES[version])
    return facts == _facts(store, database) and store.meta("warehouse", f"{database}_digest") in (None, _digest(path))


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _build(store: Store, database: Database, facts: dict[str, str], statements: list[str]) -> None:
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
                builder.execute(f"INSERT INTO {GUARANTEES[database]} SELECT unnest($statements)", statements=statements)
                for fact, value in facts.items():
                    builder.set_meta(database, fact, value)
    path.chmod(0o644 if database == "public" else 0o600)


def _hide_people(builder: Connection) -> None:
    """Leave in view only a copy of the ledger's tables that name no post and no person, without its key."""
    shown = [table for table in tables_in("ledger") if not table.is_personal and table.name != "tombstones"]
    builder.execute("; ".join(f"CREATE TABLE memory.{table.name} AS FROM {table}" for table in shown))
    builder.execute("""DETACH ledger; ATTACH ':memory:' AS ledger; DELETE FROM memory.meta WHERE "key" = 'key'""")
    builder.execute("; ".join(f"CREATE VIEW {table} AS FROM memory.{table.name}" for table in shown))
