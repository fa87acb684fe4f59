"""Posts on their way in: staged file by file, then merged into `posts` so that each stands once."""

from pathlib import Path

import pyarrow as pa

from pgent_assets.home.store import Store
from pgent_lib.catalog.posts import READ
from pgent_lib.core.errors import PgentError
from pgent_lib.reading.posts import read_posts

ID_IN_USE = "its id belongs to another post, with another author or time"
_BEST = {
    "text": "arg_max(text, (length(text), text))",
    "is_repost": "bool_or(is_repost)",
    "geo_scrubbed": "bool_or(geo_scrubbed)",
}
_STAGING = ("arrivals", "arrived_rejects", "arrived_notices")


def begin(store: Store) -> None:
    store.execute(
        """CREATE OR REPLACE TEMP TABLE arrivals AS
            SELECT 0 AS source, * EXCLUDE (slot) FROM posts LIMIT 0;
        ALTER TABLE arrivals ALTER geo_scrubbed SET DEFAULT false;
        CREATE OR REPLACE TEMP TABLE arrived_rejects AS SELECT 0 AS source, * FROM rejected_rows LIMIT 0;
        CREATE OR REPLACE TEMP TABLE arrived_notices AS
            SELECT 0 AS source, '' AS kind, '' AS user_id, '' AS post_id LIMIT 0"""
    )


def end(store: Store) -> None:
    store.execute("; ".join(f"DROP TABLE {table}" for table in _STAGING))
    pa.default_memory_pool().release_unused()  # the readers' buffers


def stage(store: Store, file: Path, source: int) -> None:
    """Not in a transaction, which would keep every batch in memory. The caller drops a file that is refused midway."""
    for batch in read_posts(file, store.settings.reading):
        for table, rows in zip(_STAGING, (batch.posts, batch.rejected, batch.notices), strict=True):
            if len(rows):
                store.execute(f"INSERT INTO {table} BY NAME SELECT {source} AS source, * FROM batch", batch=rows)


def drop(store: Store, source: int) -> None:
    store.execute("; ".join(f"DELETE FROM {table} WHERE source = {source}" for table in _STAGING))


def merge_copies(store: Store, files: list[Path]) -> int:
    """Leave one arrival for each post, and take its stored copy out of `posts`. Returns the number of copies.

    The fullest text wins, and otherwise the latest copy, so that a corrected export corrects. Copies agree on the time,
    or on the author and on the time up to a misread zone or date. Anything else is another post with the same id.
    """
    store.execute(
        """CREATE OR REPLACE TEMP TABLE copies AS
        WITH repeated AS (
            SELECT post_id FROM (
                SELECT post_id FROM arrivals UNION ALL SELECT post_id FROM posts SEMI JOIN arrivals USING (post_id)
            ) GROUP BY post_id HAVING count(*) > 1
        )
        SELECT *, abs(epoch(created_at) - epoch(first(created_at) OVER post)) AS seconds_apart,
            seconds_apart < 60 OR (user_id = first(user_id) OVER post AND round(seconds_apart) % 900 = 0) AS same
        FROM (
            SELECT -1 AS turn, * EXCLUDE (slot) FROM posts SEMI JOIN repeated USING (post_id)
            UNION ALL BY NAME SELECT arrivals.rowid AS turn, * FROM arrivals SEMI JOIN repeated USING (post_id)
        ) WINDOW post AS (PARTITION BY post_id ORDER BY turn)"""
    )
    if copies := store.value("SELECT count(*) FROM copies"):
        _reject_other_posts(store, files)
        store.execute(
            f"""DELETE FROM posts WHERE post_id IN (SELECT post_id FROM copies);
            DELETE FROM arrivals WHERE post_id IN (SELECT post_id FROM copies);
            INSERT INTO arrivals BY NAME
            SELECT {", ".join(f"{_BEST.get(c, f'arg_max({c}, turn)')} AS {c}" for c in (*READ, "geo_scrubbed"))}
            FROM copies WHERE same GROUP BY post_id"""
        )
    store.execute("DROP TABLE copies")
    return copies


def _reject_other_posts(store: Store, files: list[Path]) -> None:
    for source, clashes in store.rows("SELECT source, count(*) FROM copies WHERE NOT same GROUP BY source"):
        if 2 * clashes > store.value("SELECT count(*) FROM arrivals WHERE source = $source", source=source):
            raise PgentError(
                f"{files[source]}: {clashes:,} posts have ids that belong to other posts, so nothing was loaded. "
                "Give every post its own id, or name the right column with reading.post_id_column."
            )
        store.execute(
            "INSERT INTO arrived_rejects SELECT $source, $file, NULL, $reason FROM range($clashes)",
            source=source,
            file=str(files[source]),
            reason=ID_IN_USE,
            clashes=clashes,
        )
