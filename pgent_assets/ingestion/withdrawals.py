"""Record withdrawals, from notices and from `pgent forget`, and apply earlier ones to staged rows."""

from pathlib import Path
from typing import Any

from pgent_assets.home import tombstones
from pgent_assets.home.recovery import recover
from pgent_assets.home.store import Store
from pgent_lib.catalog.posts import SCRUB
from pgent_lib.core.errors import PgentError

# Everyone whom the home knows, by id and by handle.
_PEOPLE = """(
    SELECT user_id, user_name FROM posts UNION SELECT user_id, alias FROM ledger.aliases
    UNION SELECT user_id, NULL FROM readings UNION SELECT user_id, NULL FROM ledger.charges
)"""
_SHARED_NAMES = """SELECT plain(user_name) FROM posts WHERE plain(user_name) != plain(user_id)
    GROUP BY 1 HAVING count(DISTINCT user_id) > 1"""  # they are no handles, or have changed hands


def record(store: Store, notices: str) -> None:
    """Record the withdrawals in a query for kind, user_id and post_id, and apply them to all the home's files."""
    _withdraw(store, tombstones.for_notices(notices))


def forget(store: Store, names: list[str]) -> list[bool]:
    """Erase the people whom ids or handles name. Returns, for each name, whether the home knew it."""
    ids = [id_of(store, name) for name in names]
    authors = f"FROM {_PEOPLE} WHERE user_id IN (SELECT unnest($ids::VARCHAR[]))"
    # A person with no id but their handle must also be known beside a number, in an export that comes later.
    handles = f"""SELECT unnest($unknown::VARCHAR[]) AS name UNION SELECT user_id FROM ({authors})
        WHERE plain(user_id) NOT IN ({_SHARED_NAMES})
        GROUP BY user_id HAVING bool_and(user_name IS NULL OR plain(user_name) = plain(user_id))"""
    unknown = [name for name, user_id in zip(names, ids, strict=True) if user_id is None]
    new = f"{tombstones.for_authors(authors)} UNION {tombstones.for_names(handles)}"
    _withdraw(store, new, ids=ids, unknown=unknown)
    return [user_id is not None for user_id in ids]


def is_forgotten(store: Store, name: str) -> bool:
    named = tombstones.forgotten("(SELECT $name AS user_id, $name AS user_name)")
    return bool(store.value(f"SELECT count(*) FROM ({named})", name=name))


def inbox_files_with_forgotten(store: Store) -> list[Path]:
    """The inbox files that hold a forgotten author. They are read again, since an index would need erasing too."""
    from pgent_lib.reading.post_reader import PostReader  # loads Polars, which `pgent status` does without

    files, reader = store.home.inbox_files(), PostReader(store.settings.reading, store.settings.city.timezone)
    holding: set[int] = set()
    for batch in reader.read(files):
        theirs = f"SELECT DISTINCT part FROM batch SEMI JOIN ({tombstones.forgotten('batch')}) USING (user_id)"
        holding.update(reader.parts[part].file for (part,) in store.rows(theirs, batch=batch.posts))
    return [files[number] for number in sorted(holding)]


def apply_to_staged(store: Store) -> None:
    """Remove what was withdrawn from the staged posts, before they reach the warehouse."""
    from pgent_lib.staging.staged_posts import by_authors  # loads Polars

    table = "staged_posts"
    if tombstones.count(store, "forget"):
        formerly = tombstones.forgotten_ids(f"(SELECT former_user_id AS user_id FROM {table})")
        gone = f"""SELECT user_id FROM ({tombstones.forgotten(table)})
            UNION SELECT user_id FROM {table} WHERE former_user_id IN ({formerly})"""
        # These rows may be the first to tell a forgotten handle's id, or an id's handle.
        _withdraw(store, tombstones.for_authors(f"SELECT user_id, user_name FROM {table} WHERE user_id IN ({gone})"))
        store.execute(f"DELETE FROM {table} WHERE {by_authors(gone)}")
    if tombstones.count(store, "delete"):
        for post_id in ("post_id", "former_post_id"):
            store.execute(f"DELETE FROM {table} WHERE post_id IN ({tombstones.deleted(table, post_id)})")
    if tombstones.count(store, "scrub_geo"):
        store.execute(f"UPDATE {table} SET {SCRUB} WHERE post_id IN ({tombstones.scrubbed(table)})")


def id_of(store: Store, name: str) -> str | None:
    """The id of the author with this id or handle, or None."""
    beside_an_id = "plain(user_name) = plain($name) AND plain(user_id) != plain($name)"
    for named in ("user_id = $name", beside_an_id, "plain(user_id) = plain($name)"):
        owners = store.rows(f"SELECT DISTINCT user_id FROM {_PEOPLE} WHERE {named}", name=name)
        if len(owners) > 1 and named == beside_an_id:
            raise PgentError(f"{len(owners)} authors have used one of those handles. Give the user_id from posts.")
        if owners:
            return owners[0][0]
    return None


def _withdraw(store: Store, new: str, **arguments: Any) -> None:
    if store.value(f"SELECT count(*) FROM ({tombstones.unrecorded(new)})", **arguments):
        with store.ledger_transaction():
            tombstones.define_seal(store)  # a new ledger has a new key
            tombstones.add(store, new, **arguments)
        recover(store)
