"""Staged files that do not fit this home. Each function gives the cause, by file."""

from pgent_assets.home.store import Store
from pgent_lib.arrivals.mistakes import EVIDENT
from pgent_lib.core.session import in_box
from pgent_lib.places.settings import CitySettings


def renamed_authors(store: Store) -> dict[int, str]:
    """A new id would give the same person a second budget, unless something shows whose it is."""
    files = store.rows(
        """SELECT file, count(*) FROM arrivals JOIN parts USING (part)
        JOIN ledger.released_posts AS released USING (post_id)
        WHERE NOT list_contains([arrivals.user_id, former_user_id], released.user_id)
            AND plain(user_name) IS DISTINCT FROM plain(released.user_id)
            AND post_id NOT IN (SELECT post_id FROM posts)
            AND (arrivals.user_id, plain(released.user_id)) NOT IN (SELECT (user_id, alias) FROM ledger.aliases)
            AND (released.user_id, plain(arrivals.user_id)) NOT IN (SELECT (user_id, alias) FROM ledger.aliases)
        GROUP BY file"""
    )
    return {
        file: f"{posts:,} of its posts were released under another author id. If one export names authors by handle "
        "and another by number, choose the same kind with reading.user_id_column. Otherwise give every post its own id."
        for file, posts in files
    }


def of_another_city(store: Store, city: CitySettings) -> dict[int, str]:
    if not (city.bbox and store.settings.city.bbox and store.rows("FROM slot_inputs LIMIT 1")):
        return {}
    files = store.rows(
        f"""SELECT file, count(lat) AS geotags FROM arrivals JOIN parts USING (part) GROUP BY file
        HAVING least(geotags, count(*) - geotags) >= {EVIDENT} AND NOT bool_or({in_box()})""",
        box=list(city.bbox),
    )
    return {
        file: f"none of its {geotags:,} geotags lies in this home's city, so its other posts would be misplaced. "
        "Give another city its own --home. If the file does belong here, read it with `pgent ingest`."
        for file, geotags in files
    }
