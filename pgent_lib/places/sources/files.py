"""The gazetteer files that a user means by files, folders and globs. Cheap to import."""

from collections.abc import Iterable
from pathlib import Path

from pgent_lib.core.errors import PgentError
from pgent_lib.reading.files import find_files, is_data_file

OSM_SUFFIXES = (".pbf", ".osm", ".osm.gz", ".osm.bz2")
GIS_SUFFIXES = (".geojson", ".geojson.gz", ".geojsonl", ".topojson", ".gpkg", ".shp", ".fgb", ".kml", ".kmz")
GTFS_STOPS = "stops.txt"
_SHAPEFILE_PARTS = (".dbf", ".shx", ".prj", ".cpg", ".sbn", ".sbx", ".qix", ".qmd", ".shp.xml")


def find_gazetteers(patterns: Iterable[str | Path]) -> list[Path]:
    """Each once. A GTFS feed's folder gives its stops, and any part of a Shapefile gives the whole."""
    found: list[Path] = []
    for pattern in patterns:
        path = Path(pattern).expanduser()
        found += _in_folder(path) if path.is_dir() else map(_whole, find_files([pattern]))
    return list(dict.fromkeys(file.resolve() for file in found))


def parts_of(file: Path) -> list[Path]:
    """The files whose content is read with it."""
    parts = [file.with_suffix(suffix) for suffix in _SHAPEFILE_PARTS[:4]] if file.suffix == ".shp" else []
    return [file, *filter(Path.exists, parts)]


def _in_folder(folder: Path) -> list[Path]:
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


def _whole(file: Path) -> Path:
    for suffix in _SHAPEFILE_PARTS:
        if file.name.lower().endswith(suffix):
            if not (shapes := file.with_name(f"{file.name[: -len(suffix)]}.shp")).exists():
                raise PgentError(f"{file} is part of a Shapefile. Put {shapes.name} beside it.")
            return shapes
    return file
