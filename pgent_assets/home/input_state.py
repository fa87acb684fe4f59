"""The state of a home's input: which files are unread, and which city the posts are about."""

import json
import os
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from pgent_assets.home import region, settings_file, swapped_places, tombstones
from pgent_assets.home.store import Store
from pgent_lib.catalog.posts import IS_GEOTAG, LACKS_AUTHOR
from pgent_lib.core.boxes import Edges, centre, holds, spelled
from pgent_lib.core.errors import PgentError
from pgent_lib.core.hashing import fingerprint_of
from pgent_lib.core.session import in_box
from pgent_lib.places.city_lookup import city_of_places, find_city, find_first_city, require_box
from pgent_lib.reading.files import find_files
from pgent_lib.settings import CitySettings

if TYPE_CHECKING:
    import polars as pl

HOW_TO_GET_PLACES = (
    "Download the city's names from OpenStreetMap with `pgent places fetch --city NAME`, or add an OpenStreetMap "
    "extract, a GeoNames dump or your own table of names with `pgent places add FILE`."
)
HOW_TO_ADD_A_CITY = "Add one with `pgent run --city NAME`, and its gazetteer with --places FILE."
# A recorded `file`, which has moved with the home if it was in the inbox.
AT_HOME = "if(starts_with(file, $then), $now || file[length($then) + 1:], file)"
_OF_SENSORS = {"decimal_mark", "unit", "contributor_column", "value_column"}
_FILLED = ("bbox", "timezone")


def unread(store: Store, inputs: Collection[Path]) -> dict[Path, str]:
    """The named and inbox files that are new or changed since they were read, with their versions.

    The latest copy of a post wins, so the inbox's are in the order of their first coming, and the inputs' follow.
    A reading setting that is changed with no file named is meant for the files that were read under its old value.
    """
    read = dict(store.rows(f"SELECT {AT_HOME}, version FROM ingested_files ORDER BY rowid", **inboxes(store)))
    turns = {file: turn for turn, file in enumerate(read)}
    inbox = [file.resolve() for file in store.home.inbox_files()]
    inbox.sort(key=lambda file: (turns.get(str(file), len(turns)), file.stat().st_mtime_ns))
    named = dict.fromkeys(Path(os.path.realpath(file)) for file in (find_files(inputs) if inputs else ()))
    reading, latest = reading_of(store), store.meta("warehouse", "reading")
    earlier = {} if inputs or latest == reading else read_otherwise(store)
    again = [file for file in earlier if earlier[file] == latest]
    versions = {file: _version(file, reading) for file in (*again, *inbox, *named)}
    return {file: version for file, version in versions.items() if read.get(str(file)) != version}


def reading_of(store: Store) -> str:
    """The settings that could change what a file of posts gives, as JSON."""
    return store.settings.reading.model_dump_json(exclude=_OF_SENSORS)


def read_otherwise(store: Store) -> dict[Path, str]:
    """The files that were read under other settings and have not changed since, with those settings."""
    query = f"SELECT {AT_HOME}, version, reading FROM ingested_files WHERE reading != $reading ORDER BY rowid"
    rows = store.rows(query, reading=reading_of(store), **inboxes(store))
    return {Path(f): old for f, version, old in rows if Path(f).is_file() and _version(Path(f), old) == version}


def _version(file: Path, reading: str) -> str:
    status = file.stat()
    return fingerprint_of(status.st_size, status.st_mtime_ns, reading)


def inboxes(store: Store) -> dict[str, str]:
    """The parameters of AT_HOME: where the inbox was at the latest ingest, and where it is."""
    now = f"{store.home.inbox.resolve()}{os.sep}"
    return {"then": store.meta("warehouse", "inbox") or now, "now": now}


def city_of_posts(store: Store) -> CitySettings:
    """The city as the latest ingest saw it: the settings, with their gaps filled."""
    return CitySettings.model_validate_json(store.meta("warehouse", "city") or "{}")


def city_name(store: Store) -> str | None:
    box = city_of_posts(store).bbox or store.settings.city.bbox
    named_box, name = json.loads(store.meta("warehouse", "city_name") or "[null, null]")
    if not box or named_box == list(box):
        return name if box else None
    from pgent_lib.places.city import name_of

    return name_of(box)


def stated_city(store: Store) -> CitySettings:
    """The parts of the city that later posts cannot change: the user's or, after a release, all."""
    return store.settings.city if store.meta("ledger", "timezone") else users_city(store)


def users_city(store: Store) -> CitySettings:
    """The settings without the box and zone that we filled in."""
    city, filled = store.settings.city, CitySettings(**store.home.read_inferred())
    return city.model_copy(update={key: None for key in _FILLED if getattr(filled, key) == getattr(city, key)})


def inferred_city(store: Store, arrivals: str | None = None) -> CitySettings:
    """The city that the posts now point to, with those of a staging table in the place of their older copies.

    Later posts can move the box within its own area, so that any split of the files ends in the same box. It leaves
    for another city only while hardly anyone is in it, as after a traveller's post or swapped coordinates.
    Only a gazetteer adds a city to a region's home. Without a city there is no box, and the zone is the region's.
    """
    posts = "posts"
    if arrivals:
        posts = f"(FROM posts ANTI JOIN {arrivals} USING (post_id) UNION ALL BY NAME FROM {arrivals})"
    stated, earlier = stated_city(store), store.settings.city.bbox
    usual = find_city(store, posts, stated, earlier) if earlier or stated.name else stated
    if stated.name or (earlier and usual.bbox and holds(usual.bbox, *centre(earlier))):
        return usual
    if region.is_open(store):
        city = find_first_city(store, posts, stated, awaits_gazetteer=store.awaits_gazetteer)
    else:
        city = city_of_places(store, stated)
    if earlier and not city.bbox:
        return usual
    if city.timezone or not store.settings.is_regional:
        return city
    from pgent_lib.places.regions import zone_of_region

    return city.model_copy(update={"timezone": zone_of_region(store.settings.mentions.region)})


def save_city(store: Store, city: CitySettings) -> None:
    """Write a completed city to the settings, and remember which parts the user did not state."""
    stated = users_city(store)
    if store.saves_settings or not store.home.read_inferred():
        store.home.save_inferred({key: getattr(city, key) for key in _FILLED if getattr(stated, key) is None})
    store.change_settings(store.settings.model_copy(update={"city": city}))
    if city.bbox and store.settings.mentions.region and region.is_open(store):
        region.save(store, [])  # the city's state says more than the world


def move_city(store: Store, old_box: Edges | None, stated: Collection[str]) -> None:
    """Complete the city after the user has stated some of its settings. Another place does not inherit the zone."""
    if store.saves_settings:
        store.home.save_inferred({key: own for key, own in store.home.read_inferred().items() if key not in stated})
    if {"name", "bbox"}.isdisjoint(stated):
        return
    city = inferred_city(store)
    if old_box and "timezone" not in stated and not (city.bbox and holds(city.bbox, *centre(old_box))):
        store.change_settings(settings_file.changed(store.settings, {"city.timezone": ""}))
        city = inferred_city(store)
    save_city(store, city)


def settle_city(store: Store) -> None:
    """Save the city as the latest ingest saw it. Call it when the posts are current."""
    city = city_of_posts(store)
    if city != store.settings.city:
        save_city(store, city)
    store.set_meta("warehouse", "city_settings", city_settings(store))
    store.set_meta("warehouse", "city_name", json.dumps([city.bbox, city_name(store)]))


def reconsider_city(store: Store, *, always: bool = False) -> None:
    """If the posts did not tell the city, the next ingest asks again: a new gazetteer may."""
    if always or not city_of_posts(store).bbox:
        store.set_meta("warehouse", "city_settings", "")


def city_settings(store: Store) -> str:
    """The settings from which an ingest takes the box and the time zone."""
    settings = store.settings
    return settings.city.model_dump_json() + (json.dumps(settings.mentions.region) if settings.is_regional else "")


def needs_region(store: Store) -> bool:
    """Whether nothing points to a city, so that the posts' words must say what they are about."""
    has_city = city_of_posts(store).bbox or store.settings.city.name or store.rows("FROM places LIMIT 1")
    return not has_city and region.is_open(store) and bool(store.rows("FROM slot_inputs LIMIT 1"))


def posts_are_current(store: Store) -> bool:
    """Whether `posts` and its partitions follow the city's settings and all withdrawals."""
    return (
        city_settings(store) == store.meta("warehouse", "city_settings")
        and store.meta("warehouse", "applied_tombstones") == str(tombstones.count(store))
        and store.home.span.exists()
    )


def posts_without_author(store: Store) -> int:
    return store.value(f"SELECT count(*) FROM posts WHERE {LACKS_AUTHOR}")


def geotags_inside(store: Store) -> int:
    return _count_inside(store, f"posts WHERE {IS_GEOTAG} AND {in_box()}", city_of_posts(store).bbox)


def places_inside(store: Store, city: CitySettings) -> int:
    return _count_inside(store, f"places WHERE {in_box('lat', 'lon')}", city.bbox)


def city_places(store: Store) -> "pl.DataFrame":
    """The gazetteer as the stages read it. Every batch of a run shares one copy, since it can be large."""
    key = store.meta("warehouse", "places_digest"), store.settings.city.bbox or city_of_posts(store).area
    query = f"SELECT * EXCLUDE (source, file) FROM places WHERE {in_box('lat', 'lon')}"
    return store.cached_frame("places", key, lambda: store.frame(query, box=list(key[1])))


def mention_places(store: Store) -> "pl.DataFrame | None":
    """The user's gazetteer as the geoparser reads it. A region's home has no box to clip it to."""
    if not store.rows("FROM places LIMIT 1"):
        return None
    if not store.settings.is_regional:
        return city_places(store)
    query = "SELECT * EXCLUDE (source, file) FROM places"
    return store.cached_frame("places", store.meta("warehouse", "places_digest"), lambda: store.frame(query))


def _count_inside(store: Store, rows: str, box: Edges | None) -> int:
    return store.value(f"SELECT count(*) FROM {rows}", box=list(box)) if box else 0


def require_city(store: Store, by: str, *, with_evidence: bool = True) -> None:
    """Refuse what rests on where posts were written, in a region's home or in a city where none could be placed."""
    if store.settings.is_regional:
        raise PgentError(f"{by} needs a city, and this home is about a region. {HOW_TO_ADD_A_CITY}")
    if with_evidence and (lack := lack_of_evidence(store)):
        raise PgentError(f"{lack} Counts with --of mentioned need neither.")


def require_evidence(store: Store) -> None:
    """Refuse a run that could find nothing. Mentions need neither geotags nor a gazetteer."""
    if not store.rows("FROM slot_inputs LIMIT 1"):
        raise PgentError(f"{store.home.path} holds no posts. Name the files to read: `pgent run FILE...`.")
    if store.settings.is_regional:
        return
    box, stated = require_box(store, city_of_posts(store)), stated_city(store)
    swapped_places.check_against_box(store, box)
    if not (stated.bbox or stated.name or geotags_inside(store)):
        swapped_places.check_against_mentions(store)
    if not store.settings.mentions.are_wanted and (lack := lack_of_evidence(store)):
        raise PgentError(f"{lack} For the places that posts name, which need neither, add --region NAME.")


def lack_of_evidence(store: Store) -> str | None:
    """Why no post can be placed in the city, if that is so."""
    if not (store.value("SELECT sum(geotags) FROM slot_inputs") or store.rows("FROM places LIMIT 1")):
        return (
            "None of the posts has a geotag, and there is no gazetteer, so nothing tells where any was written. "
            f"{HOW_TO_GET_PLACES} If the posts do have coordinates, name their columns with reading.lat_column and "
            "reading.lon_column."
        )
    box = require_box(store, city_of_posts(store))
    if geotags_inside(store) or places_inside(store, city_of_posts(store)):
        return None
    return (
        f"No geotag lies inside the city's box, {spelled(box)}, and no place of a gazetteer does. Correct it with "
        "--city NAME or --bbox WEST,SOUTH,EAST,NORTH, or take it from the posts with --set city.bbox=, and check "
        f"that latitude and longitude are not swapped. If the box is right: {HOW_TO_GET_PLACES}"
    )
