"""Keep `places` up to date with the gazetteer's files and the city's box. Importing this loads no numerical library."""

import shutil
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pgent_assets.home import clips
from pgent_assets.home.input_state import inferred_city, reconsider_city, stated_city
from pgent_assets.home.store import Store
from pgent_lib.catalog.places import GAZETTEER_FILES, PLACES, SCENERY
from pgent_lib.catalog.posts import IS_GEOTAG
from pgent_lib.core.boxes import Edges, covers
from pgent_lib.core.drafts import replacing
from pgent_lib.core.errors import PgentError
from pgent_lib.core.hashing import content_of, fingerprint_of
from pgent_lib.places.city_lookup import require_box
from pgent_lib.reading.files import with_sidecars

# Every other reading setting could change a gazetteer's rows, and so has its files read again.
_NOT_FOR_PLACES = {"timezone", "date_order", "decimal_mark", "unit", "datum", "encoding"} | {
    f"{field}_column"
    for field in ("time", "date", "text", "post_id", "user_id", "user_name", "repost", "contributor", "value")
}


class FileOptions(NamedTuple):
    """What the user has said about one file. It stays with that file, and reaches no other."""

    name_column: str | None = None
    encoding: str | None = None
    datum: str | None = None


NO_OPTIONS, _OPTIONS = FileOptions(), ", ".join(FileOptions._fields)


def has_unread_places(store: Store, files: Sequence[Path], options: FileOptions = NO_OPTIONS) -> bool:
    return bool(_new(store, files, options) or _outdated(store))


def load_places(store: Store, files: Sequence[Path], options: FileOptions = NO_OPTIONS) -> None:
    """Add the files, and read earlier ones again if the box or the settings have changed. A refusal is raised last."""
    from pgent_lib.places.gazetteer import NoPlacesError

    refusals = []
    new = _new(store, files, options)
    due = _outdated(store) | new
    boxes = {store.home.path / file: clip for file, clip in store.rows("SELECT file, clipped_to FROM place_files")}
    # A file that the city was taken from is read whole, or it could never correct the city.
    founders = [file for file in due if not boxes or boxes.get(file, True) is None] if _city_is_open(store) else []
    for done, (file, own) in enumerate(due.items()):
        store.on_progress("places", done, len(due))
        if file not in new:
            store.tell(f"Reading {file} again, since the box or the reading settings have changed.")
        try:
            _read(store, file, own, None if file in founders else store.settings.city.bbox)
            if file in founders:
                reconsider_city(store, always=True)
        except PgentError as refusal:
            if isinstance(refusal, NoPlacesError) and file not in new and not _holds_city(store, boxes[file]):
                remove_places(store, [file])
                store.tell(f"{file} is taken out of the gazetteer, since it has no place in the home's new box.")
            else:
                refusals.append(str(refusal))
    store.on_progress("places", len(due), len(due))
    if refusals:
        raise PgentError("\n".join(refusals))


def fetch_places(store: Store, server: str | None) -> Path:
    """Download the city's names into the home, as an input file that outlives the warehouse."""
    from pgent_lib.places.overpass import Overpass

    store.awaits_gazetteer = True
    box = require_box(store, inferred_city(store))
    file, tiles = store.home.fetched, store.home.path / ".overpass"
    with replacing(file) as draft:
        Overpass(tiles, server, store.tell, partial(store.on_progress, "download")).fetch(box, draft)
    shutil.rmtree(tiles)
    return file


def remove_places(store: Store, files: Sequence[Path]) -> None:
    known = {store.home.path / file for (file,) in store.rows("SELECT file FROM place_files")}
    if unknown := [file for file in files if file not in known]:
        raise PgentError(f"{unknown[0]} is not in the gazetteer. `pgent places list` shows the files that are.")
    with store.transaction():
        for file in files:
            _delete(store, file)
        _digest(store)


def _new(store: Store, files: Sequence[Path], given: FileOptions) -> dict[Path, FileOptions]:
    """The files whose content has not been read, under any name, for the whole city. Each has its options."""
    recorded = store.rows("SELECT version, clipped_to FROM place_files")
    read = {version for version, clip in recorded if _holds_city(store, clip)}
    options = {file: _with_earlier(store, file, given) for file in files}
    by_version = {_version(store, file, options[file]): file for file in reversed(files)}
    return {file: options[file] for version, file in reversed(by_version.items()) if version not in read}


def _with_earlier(store: Store, file: Path, given: FileOptions) -> FileOptions:
    """Fill in the options that the file was added with, unless its content has changed since."""
    query = f"SELECT version, {_OPTIONS} FROM place_files WHERE file = $file"
    for version, *earlier in store.rows(query, file=_stored_name(store, file)):
        if any(earlier) and version.startswith(_content_version(file, FileOptions(*earlier))):
            return FileOptions(*(new or old for new, old in zip(given, earlier, strict=True)))
    return given


def _outdated(store: Store) -> dict[Path, FileOptions]:
    """Earlier files, with their options, that were read with other settings or for another box."""
    box, settings = store.settings.city.bbox, _settings_version(store)
    due = {
        store.home.path / file: FileOptions(*options)
        for file, clip, version, *options in store.rows(
            f"SELECT file, clipped_to, version, {_OPTIONS} FROM place_files"
        )
        if not version.endswith(settings) or (box and not _holds_city(store, clip))
    }
    return {file: options for file, options in due.items() if file.exists()}


def _city_is_open(store: Store) -> bool:
    """Whether only the gazetteer tells the city."""
    stated = stated_city(store)
    telling = f"FROM posts WHERE {IS_GEOTAG} OR tag_name NOT NULL OR tag_west NOT NULL LIMIT 1"
    return not (stated.bbox or stated.name or store.rows(telling))


def _holds_city(store: Store, clip: list[float] | None) -> bool:
    box = store.settings.city.bbox
    return clip is None or (box is not None and covers((clip[0], clip[1], clip[2], clip[3]), box))


def _read(store: Store, file: Path, options: FileOptions, box: Edges | None) -> None:
    """Replace a file's rows with those that it has now. A refused file changes nothing."""
    import polars as pl

    from pgent_lib.places.gazetteer import listed_losses, place_batches
    from pgent_lib.places.overpass import fetched_box
    from pgent_lib.places.place_tables import NO_POSITION

    version, lost, notes = _version(store, file, options), Counter[str](), set[str]()
    with store.transaction():
        _delete(store, file)
        for (copy,) in store.rows("SELECT file FROM place_files WHERE version = $version", version=version):
            _delete(store, store.home.path / copy)
        for batch in place_batches(file, store.settings.reading, box, city=stated_city(store), **options._asdict()):
            for table, rows in ((PLACES, batch.places), (SCENERY, batch.scenery)):
                store.insert(table, rows.with_columns(file=pl.lit(_stored_name(store, file))))
            lost += batch.left_out
            notes |= batch.notes
        store.execute(
            f"INSERT INTO {GAZETTEER_FILES} VALUES ({', '.join(f'${name}' for name in GAZETTEER_FILES.names)})",
            file=_stored_name(store, file),
            version=version,
            unreadable=lost.pop(NO_POSITION, 0),
            left_out=listed_losses(lost) or None,
            note=" ".join(sorted(notes)) or None,
            **options._asdict(),
        )
        # A download of version 0.2.0 does not say its box.
        fetched_for = fetched_box(file) or (store.settings.city.bbox if file == store.home.fetched else None)
        _record_clips(store, file, box, fetched_for)
        _digest(store)


def _delete(store: Store, file: Path) -> None:
    for table in (PLACES, SCENERY, GAZETTEER_FILES):
        store.execute(f"DELETE FROM {table} WHERE file = $file", file=_stored_name(store, file))
    _record_clips(store, file, None, None)


def _record_clips(store: Store, file: Path, read_for: Edges | None, fetched_for: Edges | None) -> None:
    clips.record(store, "places", _stored_name(store, file), read_for)
    clips.record(store, "download", _stored_name(store, file), fetched_for)


def _stored_name(store: Store, file: Path) -> str:
    """The file's path, relative if it lies in the home, which may be moved."""
    return str(file.relative_to(store.home.path) if file.is_relative_to(store.home.path) else file)


def _digest(store: Store) -> None:
    digest = store.value("SELECT sum(hash(name, kind, lat, lon, other_names, shape, major)) FROM places")
    store.set_meta("warehouse", "places_digest", fingerprint_of(digest))
    reconsider_city(store)


def _version(store: Store, file: Path, options: FileOptions) -> str:
    return _content_version(file, options) + _settings_version(store)


def _content_version(file: Path, options: FileOptions) -> str:
    return fingerprint_of([content_of(part) for part in with_sidecars(file)], *options)


def _settings_version(store: Store) -> str:
    return "-" + fingerprint_of(store.settings.reading.model_dump(exclude=_NOT_FOR_PLACES, exclude_defaults=True))
