"""List the town tags and bots, and let the user overrule the list."""

from collections.abc import Iterator, Sequence

from pgent_assets.home import settings_file
from pgent_assets.home.store import Store
from pgent_assets.ingestion.withdrawals import id_of
from pgent_lib.catalog.events import point_of
from pgent_lib.catalog.posts import IS_GEOTAG, LAT, LON
from pgent_lib.core.errors import PgentError
from pgent_lib.filters.geotag_filter import points_at

_EXAMPLE_CHARACTERS = 70
# The latest text of each, by which a person can judge it.
_TOWNS = f"""
    SELECT printf('%.4f,%.4f', tag.lat, tag.lon), name, posts, authors, reason, example FROM not_places tag JOIN (
        SELECT {point_of(LAT, LON)} AS point, arg_max(text, created_at) AS example FROM posts
        WHERE {IS_GEOTAG} GROUP BY 1
    ) USING (point) ORDER BY posts DESC, point
"""
_BOTS = f"""
    SELECT user_id, handle, posts, NULL, reason, example FROM not_places JOIN (
        SELECT user_id, max(user_name) AS handle, arg_max(text, created_at) AS example FROM posts
        WHERE {IS_GEOTAG} GROUP BY 1
    ) USING (user_id) ORDER BY posts DESC, user_id
"""


def listing(store: Store, most: int | None) -> Iterator[str]:
    """Describe each town tag and bot. It shows posts and ids, so it is for the terminal alone."""
    for title, sql in (("Town tags", _TOWNS), ("Bots", _BOTS)):
        rows = store.rows(sql)
        yield f"{title}: {len(rows):,}."
        for key, name, posts, authors, reason, example in rows[:most]:
            who = f" by {authors:,} author{'s' * (authors > 1)}" if authors else ""
            yield _plain(f"  {key}{f' ({name})' if name else ''}: {posts:,} geotag{'s' * (posts > 1)}{who}; {reason}.")
            yield _plain(f"      {example[:_EXAMPLE_CHARACTERS]}")
        if most and len(rows) > most:
            yield f"  And {len(rows) - most:,} more, which --all shows."


def overrule(
    store: Store, *, venues: Sequence[str], town_tags: Sequence[str], people: Sequence[str], bots: Sequence[str]
) -> None:
    """Add to the settings' lists. A new ruling on a point or an author replaces the old one."""
    points = {"not_places.venues": venues, "not_places.town_tags": town_tags}
    old, new = store.settings.not_places, settings_file.changed(store.settings, points).not_places
    ruled = points_at(new.venues + new.town_tags)
    for (lat, lon), point in zip(new.venues + new.town_tags, ruled, strict=True):
        if not store.rows(f"FROM posts WHERE {IS_GEOTAG} AND {point_of(LAT, LON)} = $point LIMIT 1", point=point):
            raise PgentError(f"No geotag lies at {lat},{lon}. Give latitude, then longitude, to four decimals or more.")
    people, bots = ([_author(store, name) for name in names] for names in (people, bots))

    def others(positions: tuple[tuple[float, float], ...]) -> list[tuple[float, float]]:
        return [at for at, point in zip(positions, points_at(positions), strict=True) if point not in ruled]

    lists = {
        "venues": [*others(old.venues), *new.venues],
        "town_tags": [*others(old.town_tags), *new.town_tags],
        "people": sorted({*old.people, *people}.difference(bots)),
        "bots": sorted({*old.bots, *bots}.difference(people)),
    }
    store.change_settings(settings_file.changed(store.settings, {f"not_places.{key}": lists[key] for key in lists}))


def _author(store: Store, name: str) -> str:
    if (user_id := id_of(store, name.strip())) is None:
        raise PgentError(f"No author has the id or handle {name!r}. Take a user_id from the posts table.")
    return user_id


def _plain(line: str) -> str:
    """A post must not be able to move the cursor."""
    return "".join(character if character.isprintable() else " " for character in line)
