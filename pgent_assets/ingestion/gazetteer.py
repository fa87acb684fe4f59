"""Bringing `places` up to date with the gazetteer's files and the city's box."""

import hashlib
from pathlib import Path

import polars as pl

from pgent_assets.home.intake import reconsider_city
from pgent_assets.home.store import Store
from pgent_lib.catalog.places import PLACES, SCENERY, TABLES
from pgent_lib.core.boxes import covers
from pgent_lib.core.hashing import fingerprint_of


def unread(store: Store, files: list[Path], name_column: str | None = None) -> dict[Path, str | None]:
    """Each with its column of names: those whose content is new, and earlier ones that were clipped to another city."""
    box, versions, due = store.settings.city.bbox, set(), {}
    for file, version, column, clip in store.rows("SELECT file, version, name_column, clipped_to FROM place_files"):
        if not clip or (box and covers(tuple(clip), box)):
            versions.add(version)
        elif box and Path(file).exists():
            due[Path(file)] = column
    new = {_version(store, file, name_column): file.resolve() for file in reversed(files)}
    return due | {file: name_column for version, file in new.items() if version not in versions}


def add(store: Store, file: Path, name_column: str | None) -> None:
    """Its rows replace those of its earlier reading. A refused file changes nothing."""
    from pgent_lib.places.gazetteer import place_batches

    box = store.settings.city.bbox
    version = _version(store, file, name_column)
    with store.transaction():
        _delete(store, file)
        for rows in place_batches(file, store.settings.reading, box, name_column):
            rows = rows.with_columns(file=pl.lit(str(file)))
            store.insert(PLACES, rows.filter(pl.col("name").is_not_null()))
            store.insert(SCENERY, rows.filter(pl.col("name").is_null()))
        store.execute(
            "INSERT INTO place_files VALUES ($file, $version, $column, $box, 0)",
            file=str(file),
            version=version,
            column=name_column,
            box=box and list(box),
        )
        _digest(store)


def _delete(store: Store, file: Path) -> None:
    for table in TABLES:
        store.execute(f"DELETE FROM {table} WHERE file = $file", file=str(file))


def _digest(store: Store) -> None:
    digest = store.value("SELECT sum(hash(name, kind, lat, lon, other_names, shape, major)) FROM places")
    store.set_meta("warehouse", "places_digest", fingerprint_of(digest))
    reconsider_city(store)


def _version(store: Store, file: Path, name_column: str | None) -> str:
    with file.open("rb") as stream:
        content = hashlib.file_digest(stream, "sha1").hexdigest()
    return fingerprint_of(content, name_column, store.settings.reading.encoding)
