"""Tombstones: recording them in the ledger, and applying them to the warehouse."""

from pgent_assets.home.intake import tombstones
from pgent_assets.home.store import Store
from pgent_assets.release.publishing import publish
from pgent_lib.catalog import events, tables_in
from pgent_lib.catalog.ledger import FORGOTTEN, IS_ERASED, SCRUBS
from pgent_lib.catalog.posts import POSTS
from pgent_lib.catalog.table import POST_ID, USER_ID
from pgent_lib.core.errors import PgentError


def record(store: Store, notices: str, **arguments: object) -> None:
    """`notices` is a query for kind, user_id and post_id."""
    new = f"({notices}) EXCEPT FROM ledger.tombstones"
    if store.value(f"SELECT count(*) FROM ({new})", **arguments):
        with store.ledger_transaction():
            store.execute(f"INSERT INTO ledger.tombstones {new}", **arguments)
    if store.meta("warehouse", "applied_tombstones") != tombstones(store):
        with store.transaction():
            apply(store)
        purge_bytes(store)
        if store.home.file("public").exists():
            publish(store)


def screen(store: Store, table: str) -> None:
    """Take what was withdrawn out of staged posts or readings, before they reach the warehouse."""
    if "post_id" not in store.connection.sql(f"FROM {table}").columns:
        return store.execute(f"DELETE FROM {table} WHERE user_id IN ({FORGOTTEN})")
    store.execute(f"DELETE FROM {table} AS post WHERE {IS_ERASED}")
    scrubbed = f"SELECT post.post_id FROM {table} AS post SEMI JOIN {SCRUBS}"
    store.execute(f"UPDATE {table} SET lat = NULL, lon = NULL, geo_scrubbed = true WHERE post_id IN ({scrubbed})")


def forget(store: Store, name: str) -> int:
    """Record a tombstone for each id of the author that an id or a handle names. Returns their posts and readings.

    Some exports know authors by their handles alone, so those get tombstones too.
    """
    known = "SELECT user_id FROM posts UNION ALL SELECT user_id FROM readings"
    user_id = name
    if not store.value(f"SELECT count(*) FROM ({known}) WHERE user_id = $name", name=name):
        owners = store.rows(
            "SELECT DISTINCT user_id FROM posts WHERE lower($handle) IN (lower(user_name), lower(user_id))",
            handle=name.removeprefix("@"),
        )
        if len(owners) > 1:
            raise PgentError(f"{len(owners)} authors have used one of those handles. Give the user_id from posts.")
        user_id = owners[0][0] if owners else name
    handles = "SELECT DISTINCT user_name FROM posts WHERE user_id = $id AND regexp_matches(user_name, '[^0-9]')"
    ids = [user_id, *(handle for (handle,) in store.rows(handles, id=user_id))]
    record(store, "SELECT 'forget', unnest($ids), NULL", ids=ids)
    return store.value(f"SELECT count(*) FROM ({known}) WHERE user_id IN (SELECT unnest($ids))", ids=ids)


def apply(store: Store) -> None:
    """Remove withdrawn posts, their geocodes and the events that quote them. Changed digests make the rest stale."""
    if not store.value("SELECT count(*) FROM ledger.tombstones"):
        return
    store.execute(
        f"""CREATE OR REPLACE TEMP TABLE withdrawn AS SELECT post_id, slot, lat, {IS_ERASED} AS erased
        FROM posts AS post WHERE erased
        OR post_id IN (SELECT post.post_id FROM posts AS post SEMI JOIN {SCRUBS} WHERE NOT geo_scrubbed)"""
    )
    for table in tables_in("warehouse"):
        if table.is_view or table is POSTS:
            continue
        if POST_ID in table.columns:
            store.execute(f"DELETE FROM {table} WHERE post_id IN (SELECT post_id FROM withdrawn)")
        if USER_ID.name in (column.name for column in table.columns):
            store.execute(f"DELETE FROM {table} WHERE user_id IN ({FORGOTTEN})")
    for table in (events.CLUSTERS, events.BURST_KEYWORDS, events.EVENT_VECTORS):
        theirs = "slot IN (SELECT slot FROM withdrawn WHERE lat IS NOT NULL)"
        store.execute(f"DELETE FROM {table} WHERE {theirs}")
        store.execute(f"UPDATE progress SET fingerprint = '' WHERE asset = $asset AND {theirs}", asset=table.name)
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
