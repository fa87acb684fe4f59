"""The state of the input: what is unread, and which city it is about. Cheap to import."""

from collections.abc import Iterable
from pathlib import Path

from pgent_assets.home.store import Store
from pgent_lib.catalog.posts import IS_GEOTAG, in_box
from pgent_lib.core.errors import PgentError
from pgent_lib.core.hashing import fingerprint_of
from pgent_lib.places.settings import CitySettings


def file_version(store: Store, file: Path) -> str:
    status = file.stat()
    return fingerprint_of(status.st_size, status.st_mtime_ns, store.settings.reading.model_dump())


def unread(store: Store, files: Iterable[Path]) -> list[Path]:
    """The given files and those in the inbox, unless they were read as they are now."""
    read = dict(store.rows("SELECT file, version FROM ingested_files"))
    candidates = dict.fromkeys(file.resolve() for file in (*files, *store.home.inbox_files()))
    return [file for file in candidates if read.get(str(file)) != file_version(store, file)]


def city_of_posts(store: Store) -> CitySettings:
    """The city as the latest ingest saw it: the settings, with their gaps filled from the geotags."""
    return CitySettings.model_validate_json(store.meta("warehouse", "city") or "{}")


def settle_city(store: Store) -> None:
    """The first run saves the area and time zone, so that later posts cannot move them."""
    city = city_of_posts(store)
    store.change_settings(store.settings.model_copy(update={"city": city}))
    store.set_meta("warehouse", "city_settings", city.model_dump_json())


def tombstones(store: Store) -> str:
    return str(store.value("SELECT count(*) FROM ledger.tombstones"))


def posts_are_current(store: Store) -> bool:
    """Whether `posts` and its partitions follow the city's settings and all withdrawals."""
    return (
        store.settings.city.model_dump_json() in (store.meta("warehouse", key) for key in ("city", "city_settings"))
        and store.meta("warehouse", "applied_tombstones") == tombstones(store)
        and store.home.span.exists()
    )


def geotags_inside(store: Store) -> int:
    sql = f"SELECT count(*) FROM posts WHERE {IS_GEOTAG} AND {in_box()}"
    return store.value(sql, box=list(city_of_posts(store).area))


def require_geotags(store: Store) -> None:
    ((posts, geotags),) = store.rows("SELECT sum(posts), sum(geotags) FROM slot_inputs")
    if not posts:
        raise PgentError(f"{store.home.path} holds no posts. Name the files to read: `pgent run FILE...`.")
    if not geotags:
        raise PgentError(
            "None of the posts has an exact geotag, and places are learned from those that do. Add an export that has "
            "coordinates, or name their columns with reading.lat_column and reading.lon_column."
        )
    if not geotags_inside(store):
        raise PgentError(
            "No geotag lies inside city.bbox. Give it as --bbox WEST,SOUTH,EAST,NORTH, or take it from the geotags "
            "with --set city.bbox=, and check that latitude and longitude are not swapped."
        )
