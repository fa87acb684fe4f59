"""Withdrawals in the ledger. A tombstone holds a keyed hash, its seal, which matches a person without naming them.

A seal has a tag: `id` matches an author's id exactly, `alias` an id that is a handle, `handle` the handle beside any
id, and `post` a post's id.
"""

from typing import Any

from pgent_assets.home.database import Connection
from pgent_lib.catalog.table import quoted


def define_names(connection: Connection) -> None:
    """Define the SQL functions that compare people's names."""
    connection.execute(
        """CREATE TEMP MACRO plain(name) AS lower(ltrim(name, '@'));
        CREATE TEMP MACRO is_handle(name) AS regexp_matches(name, '[^0-9]')"""
    )


def define_seal(connection: Connection) -> None:
    key = quoted(connection.meta("ledger", "key") or "")
    connection.execute(f"CREATE OR REPLACE TEMP MACRO sealed(tag, name) AS sha256({key} || tag || ':' || name)")


def count(connection: Connection, kind: str | None = None) -> int:
    return connection.value("SELECT count(*) FROM ledger.tombstones WHERE kind = coalesce($kind, kind)", kind=kind)


def for_notices(notices: str) -> str:
    """SQL for the tombstones of notices (kind, user_id, post_id). A `scrub_geo` with no author covers one post."""
    return f"""SELECT kind, if(of_author, sealed('id', user_id), sealed('post', post_id)),
        if(kind = 'scrub_geo' AND of_author, post_id, NULL)
    FROM (SELECT *, kind != 'delete' AND user_id IS NOT NULL AS of_author FROM ({notices}))
    WHERE of_author OR post_id IS NOT NULL"""


def for_authors(authors: str) -> str:
    """SQL for the tombstones of authors (user_id, user_name). Some exports know them by handle alone."""
    return f"""SELECT 'forget', seal, NULL FROM (
        SELECT unnest([sealed('id', user_id), if(is_handle(user_name), sealed('alias', plain(user_name)), NULL)])
        FROM ({authors})
    ) AS seals(seal) WHERE seal IS NOT NULL"""


def for_names(names: str) -> str:
    """SQL for the tombstones of each `name`, which may be an id or a handle."""
    return f"""SELECT 'forget', sealed(tag, if(tag = 'id', name, plain(name))), NULL
    FROM ({names}), (SELECT unnest(['id', 'alias', 'handle']) AS tag) WHERE tag = 'id' OR is_handle(name)"""


def forgotten(authors: str) -> str:
    """SQL for the user_id and user_name of the forgotten people among these rows."""
    return f"""FROM (SELECT DISTINCT user_id, user_name FROM {authors})
    WHERE sealed('id', user_id) IN {_seals("forget")} OR sealed('alias', plain(user_id)) IN {_seals("forget")}
        OR sealed('handle', plain(user_name)) IN {_seals("forget")}"""


def forgotten_ids(people: str) -> str:
    """SQL for the forgotten ids among rows that have no handle."""
    return f"SELECT user_id FROM ({forgotten(f'(SELECT user_id, NULL::VARCHAR AS user_name FROM {people})')})"


def deleted(posts: str, post_id: str = "post_id") -> str:
    return f"SELECT post_id FROM {posts} WHERE sealed('post', {post_id}) IN {_seals('delete')}"


def scrubbed(posts: str) -> str:
    # Ids grow with time, so a longer one is a later one.
    return f"""SELECT post_id FROM {posts} WHERE sealed('post', post_id) IN {_seals("scrub_geo")}
    UNION SELECT post_id FROM {posts}
    JOIN (
        SELECT user_id, up_to FROM (SELECT DISTINCT user_id FROM {posts})
        JOIN ledger.tombstones ON kind = 'scrub_geo' AND seal = sealed('id', user_id)
    ) USING (user_id) WHERE up_to IS NULL OR (length(post_id), post_id) <= (length(up_to), up_to)"""


def _seals(kind: str) -> str:
    return f"(SELECT seal FROM ledger.tombstones WHERE kind = '{kind}')"


def unrecorded(tombstones: str) -> str:
    """SQL for the new tombstones. A forgotten author gets no more, since one that names a post would expose them."""
    return f"""FROM ({tombstones}) AS new(kind, seal, up_to) WHERE kind = 'forget' OR seal NOT IN {_seals("forget")}
    EXCEPT FROM ledger.tombstones"""


def add(connection: Connection, tombstones: str, **arguments: Any) -> None:
    """Record tombstones and take what they cover out of the ledger. Call it in a ledger transaction."""
    connection.execute(f"INSERT INTO ledger.tombstones {unrecorded(tombstones)}", **arguments)
    both_ids = "(SELECT unnest([user_id, alias]) user_id, rowid pair FROM ledger.aliases WHERE NOT is_handle(alias))"
    pairs = f"SELECT pair FROM {both_ids} WHERE user_id IN ({forgotten_ids(both_ids)})"
    their_ids = f"SELECT user_id, NULL::VARCHAR AS user_name FROM {both_ids} WHERE pair IN ({pairs})"
    connection.execute(f"INSERT INTO ledger.tombstones {unrecorded(for_authors(their_ids))}")
    known = "(SELECT user_id, alias AS user_name FROM ledger.aliases UNION SELECT user_id, user_name FROM posts)"
    their_names = f"FROM {known} WHERE user_id IN (SELECT user_id FROM ({forgotten(known)}))"
    connection.execute(f"INSERT INTO ledger.tombstones {unrecorded(for_authors(their_names))}")
    connection.execute(f"CREATE OR REPLACE TEMP TABLE gone AS {forgotten_ids('ledger.charges')}")
    theirs, posts = "user_id IN (FROM gone)", "ledger.released_posts"
    changed = sum(
        map(
            connection.change,
            (
                f"DELETE FROM {posts} WHERE {theirs} OR post_id IN ({deleted(posts)} UNION ({scrubbed(posts)}))",
                f"DELETE FROM ledger.draws WHERE {theirs}",
                f"DELETE FROM ledger.aliases WHERE user_id IN ({forgotten_ids('ledger.aliases')})",
                f"UPDATE ledger.charges SET user_id = sealed('charges', user_id) WHERE {theirs}",
                f"UPDATE ledger.tombstones SET up_to = NULL WHERE up_to IS NOT NULL AND seal IN {_seals('forget')}",
            ),
        )
    )
    connection.execute("DROP TABLE gone")
    if changed:
        connection.set_meta("ledger", "must_purge", "true")
