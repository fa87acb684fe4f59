"""Erase withdrawn people and posts, and all results derived from them, from the warehouse, settings and outputs."""

from pgent_assets.home import settings_file, tombstones
from pgent_assets.home.store import Store
from pgent_lib.catalog import tables_in
from pgent_lib.catalog.posts import LAT, SCRUB
from pgent_lib.core.drafts import PREFIX, delete_draft, drafts_of


def erase_from_settings(store: Store) -> None:
    """Remove forgotten authors from the lists `not_places.bots` and `not_places.people`."""
    for key in ("bots", "people"):
        named = list(getattr(store.settings.not_places, key))
        forgotten = tombstones.forgotten_ids("(SELECT unnest($named::VARCHAR[]) AS user_id)")
        if gone := named and {user_id for (user_id,) in store.rows(forgotten, named=named)}:
            kept = [user_id for user_id in named if user_id not in gone]
            store.change_settings(settings_file.changed(store.settings, {f"not_places.{key}": kept}))


def erase_from_warehouse(store: Store) -> None:
    """Delete the rows that tombstones cover. The caller then purges the file's bytes."""
    buried = tombstones.count(store)
    if int(store.meta("warehouse", "erased_for") or 0) == buried:
        return
    store.execute(
        f"""CREATE OR REPLACE TEMP TABLE gone AS
            SELECT user_id FROM ({tombstones.forgotten("posts")}) UNION {tombstones.forgotten_ids("readings")};
        CREATE OR REPLACE TEMP TABLE withdrawn AS
            SELECT post_id, user_id, slot, {LAT} IS NOT NULL AS is_geotag,
                user_id IN (FROM gone) OR post_id IN ({tombstones.deleted("posts")}) AS erased
            FROM posts WHERE erased OR NOT geo_scrubbed AND post_id IN ({tombstones.scrubbed("posts")})"""
    )
    with store.transaction():
        if store.value("SELECT (SELECT count(*) FROM gone) + (SELECT count(*) FROM withdrawn)"):
            _erase_derived(store)
            store.execute(
                f"""DELETE FROM readings WHERE user_id IN (FROM gone);
                DELETE FROM posts WHERE post_id IN (SELECT post_id FROM withdrawn WHERE erased);
                UPDATE posts SET {SCRUB} WHERE post_id IN (SELECT post_id FROM withdrawn)"""
            )
            store.set_meta("warehouse", "must_purge", "true")
            delete_outputs(store)
        store.set_meta("warehouse", "erased_for", buried)
    store.execute("DROP TABLE gone; DROP TABLE withdrawn")


def _erase_derived(store: Store) -> None:
    """A geotag can become a seed, a keyword or someone else's geocode, so all results from its slot on are dropped.

    Any other post bears only on its author's posts, from its slot on.
    """
    store.execute(
        """CREATE OR REPLACE TEMP TABLE reached AS SELECT DISTINCT slot FROM posts
        JOIN (SELECT user_id, min(slot) AS first FROM withdrawn GROUP BY user_id) USING (user_id) WHERE slot >= first"""
    )
    first = store.value("SELECT min(slot) FROM withdrawn WHERE is_geotag")
    for table in tables_in("warehouse"):
        if table.is_view or not table.is_derived:
            continue
        if "slot" in table.names:
            store.execute(f"DELETE FROM {table} WHERE slot >= $first::TIMESTAMP OR slot IN (FROM reached)", first=first)
        else:
            store.execute(f"DELETE FROM {table}")
            store.execute('DELETE FROM meta WHERE "key" = $key', key=f"{table.name}_fingerprint")
    store.execute("DELETE FROM areas WHERE place_id IS NOT NULL")  # the gazetteer's units that somebody named
    store.execute("DROP TABLE reached")


def delete_outputs(store: Store) -> None:
    """Delete our reports and exports in the home, and drafts anywhere. Files saved elsewhere stay on the list."""
    home = store.home
    outputs = [home.report, *home.read_outputs()]
    inside = [file for file in outputs if file.is_relative_to(home.path)]
    for draft in {*home.path.rglob(f"{PREFIX}*"), *(draft for file in outputs for draft in drafts_of(file))}:
        delete_draft(draft)
    for file in inside:
        file.unlink(missing_ok=True)
    if home.outputs.exists():
        home.save_outputs([file for file in outputs if file not in inside and file.exists()])
