"""Find the input files that a list of files, folders and globs means. Importing this loads no numerical library."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath

from pgent_lib.core.errors import PgentError

_DATA = re.compile(
    r"\.((nd|geo)?json[ls]?|csv|tsv|tab|txt|(geo)?parquet|xlsx?|ods|gz|bz2|zst|xz|zip|tar|tgz)(\.\d+)?$"
    r"|^tweets?(-part\d+)?\.js$"
)
_NOT_DATA = re.compile(r"(readme|licen[cs]e)\b|~\$")
_HIDDEN = (".", "__MACOSX")


OSM_SUFFIXES = (".pbf", ".osm", ".osm.gz", ".osm.bz2")
_SEQUENCE_SUFFIXES = tuple(f".geojson{end}{packed}" for end in ("l", "s", "seq") for packed in ("", ".gz"))
GIS_SUFFIXES = (".geojson", ".geojson.gz", *_SEQUENCE_SUFFIXES, ".topojson", ".gpkg", ".shp", ".fgb", ".kml", ".kmz")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")  # which may hold GeoJSON
GTFS_STOPS = "stops.txt"
_SHAPEFILE_PARTS = (".dbf", ".shx", ".prj", ".cpg", ".sbn", ".sbx", ".qix", ".qmd", ".shp.xml")

_MOST_NOTES = 10


def find_inputs(patterns: Iterable[str | Path]) -> list[Path]:
    """Expand the globs. Raises unless each pattern gives a file, or a folder with a data file in it."""
    found: list[Path] = []
    for pattern in patterns:
        path = Path(pattern).expanduser()
        matches = [path] if path.exists() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
        inputs = [match for match in matches if any(_files_at(match))]
        if not inputs and path.is_dir():
            raise PgentError(f"The folder {pattern} holds no JSON, CSV, Parquet or Excel file. Name the files to read.")
        if not inputs:
            raise PgentError(f"No file matches {pattern}. Check the path.")
        found += inputs
    return found


def find_files(patterns: Iterable[str | Path]) -> list[Path]:
    """List each file once, sorted. A folder gives the data files at any depth below it."""
    found = {os.path.realpath(file): file for path in find_inputs(patterns) for file in _files_at(path)}
    if not found:
        raise PgentError("No file was given. Name a file, a folder or a glob.")
    return sorted(found.values())


def is_data_file(path: PurePath) -> bool:
    """Whether to read a file that the user did not name. `path` is relative to its folder or archive."""
    name = path.name.lower()
    return bool(_DATA.search(name)) and not any(p.startswith(_HIDDEN) for p in path.parts) and not _NOT_DATA.match(name)


def _files_at(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    for folder, folders, names in os.walk(path):
        is_home = "pgent.toml" in names and Path(folder) != path  # its files are results
        folders[:] = [] if is_home else [name for name in folders if not name.startswith(_HIDDEN)]
        files = (Path(folder, name) for name in names if not is_home and is_data_file(PurePath(name)))
        yield from filter(Path.is_file, files)


def find_gazetteers(patterns: Iterable[str | Path]) -> list[Path]:
    """List each gazetteer once. A GTFS feed's folder gives its stops, and any part of a Shapefile gives its .shp."""
    found: list[Path] = []
    for pattern in patterns:
        path = Path(pattern).expanduser()
        found += _gazetteers_in(path) if path.is_dir() else map(_main_file, find_files([pattern]))
    return list(dict.fromkeys(file.resolve() for file in found))


def with_sidecars(file: Path) -> list[Path]:
    """The file and, for a Shapefile, the other files that are read with it."""
    parts = [file.with_suffix(suffix) for suffix in _SHAPEFILE_PARTS[:4]] if file.suffix == ".shp" else []
    return [file, *filter(Path.exists, parts)]


def _gazetteers_in(folder: Path) -> list[Path]:
    if (folder / GTFS_STOPS).is_file():
        return [folder / GTFS_STOPS]
    files = [
        file
        for file in sorted(folder.iterdir())
        if file.is_file()
        and not file.name.startswith(".")
        and (file.name.lower().endswith((*OSM_SUFFIXES, *GIS_SUFFIXES)) or is_data_file(file.relative_to(folder)))
    ]
    if not files:
        raise PgentError(f"The folder {folder} holds no gazetteer. Name the files to read.")
    return files


def _main_file(file: Path) -> Path:
    for suffix in _SHAPEFILE_PARTS:
        if file.name.lower().endswith(suffix):
            if not (shapes := file.with_name(f"{file.name[: -len(suffix)]}.shp")).exists():
                raise PgentError(f"{file} is part of a Shapefile. Put {shapes.name} beside it.")
            return shapes
    return file


def summarize_notes(notes: Iterable[tuple[str, str]]) -> list[str]:
    """Turn pairs of file and note into lines for the user, with each note once."""
    files: dict[str, list[str]] = {}
    for file, note in notes:
        files.setdefault(note, []).append(file)
    lines = [
        f"{PurePath(first).name}{f' and {len(others):,} more' if others else ''}: {note}"
        for note, (first, *others) in files.items()
    ]
    more = len(lines) - _MOST_NOTES
    return lines[:_MOST_NOTES] + [f"There are {more:,} more such notes."] * (more > 0)
