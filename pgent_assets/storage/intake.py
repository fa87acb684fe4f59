"""Whether there is anything to ingest. It is cheap to import, so a run with nothing to do stays quick."""

from collections.abc import Iterable
from pathlib import Path

from pgent_assets.freshness import fingerprint_of
from pgent_assets.storage.store import Store


def file_version(store: Store, file: Path) -> str:
    status = file.stat()
    return fingerprint_of(status.st_size, status.st_mtime_ns, store.settings.reading.model_dump())


def unread(store: Store, files: Iterable[Path]) -> list[Path]:
    """The given files and those in the inbox, unless they were read as they are now."""
    read = dict(store.rows("SELECT file, version FROM ingested_files"))
    candidates = dict.fromkeys(file.resolve() for file in (*files, *store.home.inbox_files()))
    return [file for file in candidates if read.get(str(file)) != file_version(store, file)]


def posts_version(store: Store) -> str:
    """All that shapes `posts` and its partitions, the files aside."""
    city = store.settings.city
    return fingerprint_of(city.timezone, city.max_gap_days, store.value("SELECT count(*) FROM ledger.tombstones"))


def posts_are_current(store: Store) -> bool:
    return store.meta("warehouse", "posts_version") == posts_version(store) and store.home.span.exists()
