"""Whether there is anything to ingest. It is cheap to import, so a run with nothing to do stays quick."""

from collections.abc import Iterable
from pathlib import Path

from pgent_assets.hashing import fingerprint_of
from pgent_assets.storage.store import Store
from pgent_lib.settings import CitySettings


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
    store.change_settings(store.settings.model_copy(update={"city": city_of_posts(store)}))


def tombstones(store: Store) -> str:
    return str(store.value("SELECT count(*) FROM ledger.tombstones"))


def posts_are_current(store: Store) -> bool:
    """Whether `posts` and its partitions follow the city's settings and all withdrawals."""
    city = city_of_posts(store)
    return (
        all(value in (None, getattr(city, name)) for name, value in store.settings.city)
        and store.meta("warehouse", "applied_tombstones") == tombstones(store)
        and store.home.span.exists()
    )
