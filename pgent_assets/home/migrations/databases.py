"""The steps of the warehouse and the ledger."""

import json
import secrets
from collections.abc import Callable, Mapping

from pgent_assets.home import tombstones
from pgent_assets.home.migrations.outputs import list_old_outputs
from pgent_assets.home.store import Store
from pgent_lib.catalog import tables_in, terms
from pgent_lib.catalog.release import IS_RELEASABLE
from pgent_lib.catalog.table import Database
from pgent_lib.privacy.settings import PrivacySettings


def _warehouse_to_2(store: Store) -> None:
    list_old_outputs(store.home)
    _conform(store, "warehouse")
    store.set_meta("warehouse", "applied_tombstones", "unknown")  # the next ingest digests the posts anew
    if store.home.file("ledger").exists():
        store.set_meta("warehouse", "must_purge", "true")  # of deleted posts, whose bytes format 1 kept


def _ledger_to_2(store: Store) -> None:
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
            min(slot), max(slot), count(*), cost
        FROM ledger.releases WHERE edition > 0 GROUP BY edition, cost
        UNION ALL
        SELECT NULL, format('Maps named "{}" by {}', name, period), 'public',
            if(kind = 'sensor', $contributor, $author), min(slot),
            max(until) - INTERVAL 4 HOUR, count(*), round(epsilon * 1e6)
        FROM ledger.heatmaps GROUP BY name, period, kind, epsilon""",
        posts=terms.POSTS,
        author=terms.AUTHOR,
        contributor=terms.CONTRIBUTOR,
    )
    tombstones.define_seal(store)
    # Format 1 kept ids and handles alike as `user_id`.
    tombstones.add(store, tombstones.for_names("SELECT user_id AS name FROM notices WHERE kind = 'forget'"))
    tombstones.add(store, tombstones.for_notices("FROM notices"))
    store.execute("DROP TABLE notices")
    store.set_meta("ledger", "must_purge", "true")
    store.set_meta("ledger", "draws_per_author", PrivacySettings().draws_per_author)


STEPS: Mapping[Database, tuple[Callable[[Store], None], ...]] = {
    "warehouse": (_warehouse_to_2,),
    "ledger": (_ledger_to_2,),
}


def upgrade(store: Store, database: Database) -> None:
    """The warehouse must come before the ledger."""
    store.home.unfinished.touch()
    store.open_file(database, read_only=False)
    while (version := store.format_of(database)) <= len(STEPS[database]):
        with store.transaction():
            STEPS[database][version - 1](store)
            store.set_meta(database, "format_version", version + 1)


def _conform(store: Store, database: Database, **selections: str) -> None:
    """Give the file the catalog's tables, with the rows that they had. A user's own tables stay as they are."""
    stored = "SELECT table_name FROM duckdb_tables() WHERE database_name = $database"
    existing = {name for (name,) in store.rows(stored, database=database)}
    store.execute(f"USE {database}")
    for table in tables_in(database):
        if table.is_view:
            store.execute(f"DROP VIEW IF EXISTS {table}; {table.ddl()}")
        elif table.name not in existing:
            store.execute(table.ddl())
        else:
            store.execute(f"ALTER TABLE {table} RENAME TO before_upgrade; {table.ddl()}")
            if store.value("SELECT count(*) FROM before_upgrade"):
                store.execute(
                    f"INSERT INTO {table} BY NAME SELECT {selections.get(table.name, '*')} FROM before_upgrade"
                )
            store.execute("DROP TABLE before_upgrade")
    store.execute("USE warehouse")
