"""The migrations of the warehouse and the ledger."""

import json
import secrets
from collections.abc import Callable, Mapping
from pathlib import Path

from pgent_assets.home import tombstones
from pgent_assets.home.paths import Home
from pgent_assets.home.store import Store
from pgent_lib.catalog import FORMAT_VERSIONS, tables_in
from pgent_lib.catalog.release import IS_RELEASABLE
from pgent_lib.catalog.table import Database
from pgent_lib.privacy import terms
from pgent_lib.settings import PrivacySettings

_PEEK_BYTES = 16_384
_MARKS = {
    ".html": [b"P-GENT report, format version 1", b"P-GENT private report"],
    ".csv": [b"post_id,slot,lat,lon,epsilon,edition"],
    ".geojson": [b'"post_id"', b'"epsilon"', b'"edition"'],
    ".parquet": [b"post_id", b"epsilon", b"edition"],
}


def _warehouse_from_1(store: Store) -> None:
    list_old_outputs(store.home)
    _conform(store, "warehouse")
    store.set_meta("warehouse", "applied_tombstones", "unknown")  # the next ingest digests the posts anew
    if store.home.file("ledger").exists():
        store.set_meta("warehouse", "must_purge", "true")  # of deleted posts, whose bytes format 1 kept


def _ledger_from_1(store: Store) -> None:
    store.execute("CREATE TEMP TABLE notices AS FROM ledger.tombstones; DELETE FROM ledger.tombstones")
    _conform(store, "ledger", charges="*, 1 AS weeks")
    store.set_meta("ledger", "key", secrets.token_hex())
    if privacy := store.meta("ledger", "privacy_settings"):
        store.set_meta("ledger", "privacy_settings", json.dumps(json.loads(privacy) | {"release": False}))
    store.execute(
        f"""INSERT INTO ledger.left_out
        SELECT slot, 0, count(DISTINCT user_id) FILTER (drawn.user_id IS NULL) FROM warehouse.posts
        SEMI JOIN ledger.menus USING (slot)
        LEFT JOIN (SELECT DISTINCT slot, user_id FROM ledger.draws) AS drawn USING (slot, user_id)
        WHERE {IS_RELEASABLE} GROUP BY slot;

        INSERT INTO ledger.aliases SELECT DISTINCT user_id, plain(user_name) FROM warehouse.posts
        SEMI JOIN ledger.charges USING (user_id) WHERE is_handle(user_name)"""
    )
    store.execute(
        """INSERT INTO ledger.disclosures
        SELECT NULL, $posts || if(edition > 1, ', drawn again', ''), 'public, now restricted', $author,
            min(slot), max(slot), count(*), cost, 'slot', NULL
        FROM ledger.releases WHERE edition > 0 GROUP BY edition, cost
        UNION ALL
        SELECT NULL, format('Maps named "{}" by {}', name, period), 'public',
            if(kind = 'sensor', $contributor, $author), min(slot),
            max(until) - INTERVAL 4 HOUR, count(*), round(epsilon * 1e6),
            if(kind = 'sensor', 'contributor', 'period'), NULL
        FROM ledger.heatmaps GROUP BY name, period, kind, epsilon""",
        posts=terms.POSTS,
        author=terms.PROTECTS["period"],
        contributor=terms.PROTECTS["contributor"],
    )
    tombstones.define_seal(store)
    # Format 1 kept ids and handles alike as `user_id`.
    tombstones.add(store, tombstones.for_names("SELECT user_id AS name FROM notices WHERE kind = 'forget'"))
    tombstones.add(store, tombstones.for_notices("FROM notices"))
    store.execute("DROP TABLE notices")
    store.set_meta("ledger", "must_purge", "true")
    store.set_meta("ledger", "draws_per_author", PrivacySettings().draws_per_author)


def _warehouse_from_2(store: Store) -> None:
    store.execute("ALTER TABLE warehouse.place_files RENAME TO gazetteer_files")
    store.execute("CREATE TEMP TABLE old_clips AS SELECT file, clipped_to FROM warehouse.gazetteer_files")
    _conform(
        store, "warehouse", gazetteer_files="* EXCLUDE (clipped_to)", counts="*, false AS partial, 'written' AS of"
    )
    store.execute(
        """INSERT INTO warehouse.clips
        SELECT 'places', file, clipped_to, 'archive' FROM old_clips WHERE clipped_to NOT NULL UNION ALL
        SELECT 'download', file, coalesce(clipped_to, $box) AS box, 'archive' FROM old_clips
        WHERE file = $fetched AND box NOT NULL""",
        box=json.loads(store.meta("warehouse", "city") or "{}").get("bbox"),
        fetched=store.home.fetched.name,
    )
    store.execute("DROP TABLE old_clips")
    store.execute("UPDATE warehouse.gazetteer_files SET encoding = $it", it=store.settings.reading.encoding)
    store.home.save_inferred(json.loads(store.meta("warehouse", "city_filled") or "{}"))


def _ledger_from_2(store: Store) -> None:
    """The counts of format 2 can show geotags, so they leave the public file. Their charges stay."""
    for table in ("area_counts", "count_releases", "area_shapes"):
        store.execute(f"ALTER TABLE ledger.{table} RENAME TO withdrawn_{table}")
    kinds = f"""* REPLACE (if(starts_with(subject, 'Counts'), 'public, now restricted', file) AS file), CASE
        WHEN starts_with(subject, '{terms.POSTS}') THEN 'slot'
        WHEN starts_with(protects, 'a contributor') THEN 'contributor' ELSE 'period' END AS guarantee"""
    _conform(store, "ledger", disclosures=kinds)


# For each older format, the step that takes a file from it to today's tables.
STEPS: Mapping[Database, tuple[Callable[[Store], None], ...]] = {
    "warehouse": (_warehouse_from_1, _warehouse_from_2),
    "ledger": (_ledger_from_1, _ledger_from_2),
}


def upgrade(store: Store, database: Database) -> None:
    """Migrate one file in one transaction. The warehouse must come before the ledger."""
    store.home.unfinished.touch()
    store.open_file(database, read_only=False)
    with store.transaction():
        STEPS[database][store.format_of(database) - 1](store)
        store.set_meta(database, "format_version", FORMAT_VERSIONS[database])


def _conform(store: Store, database: Database, **selections: str) -> None:
    """Give the file the catalog's tables, with the rows that they had. A user's own tables stay as they are."""
    stored = "SELECT table_name FROM duckdb_tables() WHERE database_name = $database"
    existing = {name for (name,) in store.rows(stored, database=database)}
    is_first_format = store.format_of(database) == 1  # whose tables differ in more than their columns' names
    store.execute(f"USE {database}")
    for table in tables_in(database):
        if table.is_view:
            store.execute(f"DROP VIEW IF EXISTS {table}; {table.ddl()}")
        elif table.name not in existing:
            store.execute(table.ddl())
        elif is_first_format or store.frame(f"FROM {table} LIMIT 0").columns != table.names:
            store.execute(f"ALTER TABLE {table} RENAME TO before_upgrade; {table.ddl()}")
            if store.value("SELECT count(*) FROM before_upgrade"):
                store.execute(
                    f"INSERT INTO {table} BY NAME SELECT {selections.get(table.name, '*')} FROM before_upgrade"
                )
            store.execute("DROP TABLE before_upgrade")
    store.execute("USE warehouse")


def list_old_outputs(home: Home) -> None:
    """Format 1 kept no list of its reports and exports, so find those in the home by their content."""
    files = (file for file in home.path.rglob("*") if file.suffix.lower() in _MARKS and file.is_file())
    ours = [file for file in files if not file.is_relative_to(home.inbox) and _has_marks(file)]
    if ours:
        home.save_outputs([*home.read_outputs(), *ours])


def _has_marks(file: Path) -> bool:
    with file.open("rb") as stream:
        if file.suffix.lower() == ".parquet":  # its columns are named at the end
            stream.seek(max(file.stat().st_size - _PEEK_BYTES, 0))
        sample = stream.read(_PEEK_BYTES)
    return all(mark in sample for mark in _MARKS[file.suffix.lower()])
