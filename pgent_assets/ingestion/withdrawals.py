"""Tombstones: recording them in the ledger, and applying them to the warehouse."""

from pgent_assets.catalog import events, tables_in
from pgent_assets.catalog.ledger import FORGOTTEN, IS_ERASED, IS_SCRUBBED
from pgent_assets.catalog.posts import POSTS
from pgent_assets.catalog.table import POST_ID, USER_ID
from pgent_assets.storage.store import Store


def record(store: Store, notices: str, **arguments: object) -> None:
    """`notices` is a query for kind, user_id and post_id."""
    new = f"({notices}) EXCEPT FROM ledger.tombstones"
    if store.value(f"SELECT count(*) FROM ({new})", **arguments):
        with store.ledger_transaction():
            store.execute(f"INSERT INTO ledger.tombstones {new}", **arguments)


def apply(store: Store) -> None:
    """Remove withdrawn posts, their geocodes and the events that quote them. Changed digests make the rest stale."""
    if not store.value("SELECT count(*) FROM ledger.tombstones"):
        return
    store.execute(
        f"""CREATE OR REPLACE TEMP TABLE withdrawn AS SELECT post_id, slot, lat, {IS_ERASED} AS erased
        FROM posts AS post WHERE erased OR (NOT geo_scrubbed AND {IS_SCRUBBED})"""
    )
    for table in tables_in("warehouse"):
        if table.is_view or table is POSTS:
            continue
        if POST_ID in table.columns:
            store.execute(f"DELETE FROM {table} WHERE post_id IN (SELECT post_id FROM withdrawn)")
        if USER_ID.name in (column.name for column in table.columns):
            store.execute(f"DELETE FROM {table} WHERE user_id IN ({FORGOTTEN})")
    for table in (events.CLUSTERS, events.BURST_KEYWORDS, events.EVENT_VECTORS):
        store.execute(f"DELETE FROM {table} WHERE slot IN (SELECT slot FROM withdrawn WHERE lat IS NOT NULL)")
    store.execute(
        """DELETE FROM posts WHERE post_id IN (SELECT post_id FROM withdrawn WHERE erased);
        UPDATE posts SET lat = NULL, lon = NULL, geo_scrubbed = true WHERE post_id IN (SELECT post_id FROM withdrawn);
        DROP TABLE withdrawn"""
    )


def purge_bytes(store: Store) -> None:
    """Deleted rows stay in a DuckDB file's bytes, so after a `forget` the warehouse is copied to a new file."""
    forgotten = store.value(f"SELECT count(*) FROM ({FORGOTTEN})")
    if forgotten == int(store.meta("warehouse", "purged_authors") or 0):
        return
    store.home.report.unlink(missing_ok=True)
    with store.building(store.home.file("warehouse"), "purged"):
        store.execute("COPY FROM DATABASE warehouse TO purged; CHECKPOINT warehouse; USE memory; DETACH warehouse")
    store.open_file("warehouse", read_only=False)
    store.set_meta("warehouse", "purged_authors", forgotten)
