"""Which reader a gazetteer file needs. Each reader's libraries are imported only for its files."""

import codecs
import re
import zipfile
from collections.abc import Generator, Iterator
from functools import partial
from pathlib import Path, PurePath

import polars as pl
import pyarrow as pa

from pgent_lib.core.boxes import Edges
from pgent_lib.core.errors import PgentError
from pgent_lib.places.sources.files import GIS_SUFFIXES, GTFS_STOPS, OSM_SUFFIXES
from pgent_lib.places.sources.geonames import read_geonames, separator_of
from pgent_lib.places.sources.table import read_table
from pgent_lib.reading.geoparquet import is_geoparquet
from pgent_lib.reading.rejection import read_sources
from pgent_lib.reading.settings import ReadingSettings
from pgent_lib.reading.sources import Source, refuse_lfs_pointer

_OVERPASS = re.compile(rb'\s*\{[^\[]*"elements"\s*:\s*\[|(?P<xml>\s*(<[?!][^>]*>\s*)*<osm\b)')
_GEOJSON = re.compile(rb'"type"\s*:\s*"(Feature|FeatureCollection|Topology)"')
_HEAD_BYTES = 4096
_LEAST_XML_EXTRACT_BYTES = 200_000_000


def read_rows(
    path: Path, settings: ReadingSettings, box: Edges | None, name_column: str | None
) -> Generator[pl.DataFrame, None, None]:
    try:
        with path.open("rb") as stream:
            refuse_lfs_pointer(head := stream.read(_HEAD_BYTES))
        members = _members(path)
        if _is_extract(path):
            from pgent_lib.places.sources.osm import read_osm

            return (yield from read_osm(path, box))
        if any(file.name.lower().endswith(GIS_SUFFIXES) for file in (path, *members)) or _is_gis_inside(path, head):
            from pgent_lib.places.sources.gis import read_gis

            return (yield from read_gis(path, box, name_column))
    except PgentError as cause:
        raise PgentError(f"Cannot read {path}: {cause}") from None
    except (OSError, zipfile.BadZipFile, pa.ArrowException):
        raise PgentError(
            f"Cannot read {path}: it is missing, damaged or cut off. Check it, or copy it again."
        ) from None
    is_feed = any(file.name == GTFS_STOPS for file in members)
    yield from read_sources(path, "names", settings, partial(_read, box=box, name_column=name_column, is_feed=is_feed))


def _read(
    source: Source, settings: ReadingSettings, *, box: Edges | None, name_column: str | None, is_feed: bool
) -> Iterator[pl.DataFrame]:
    if is_feed and PurePath(source.name).name != GTFS_STOPS:
        return
    head = source.head()
    if separator := separator_of(head):
        with source.open() as stream:
            yield from read_geonames(stream, separator)
    elif overpass := _OVERPASS.match(head.removeprefix(codecs.BOM_UTF8)):
        from pgent_lib.places.sources.overpass import read_overpass

        with source.open() as stream:
            yield from read_overpass(stream, bool(overpass["xml"]), box)
    else:
        yield from read_table(source, settings, name_column)


def _is_extract(path: Path) -> bool:
    is_small_xml = path.suffix.lower() == ".osm" and path.stat().st_size < _LEAST_XML_EXTRACT_BYTES
    return path.name.lower().endswith(OSM_SUFFIXES) and not is_small_xml


def _members(path: Path) -> list[PurePath]:
    if path.suffix.lower() != ".zip":
        return []
    with zipfile.ZipFile(path) as archive:
        return list(map(PurePath, archive.namelist()))


def _is_gis_inside(path: Path, head: bytes) -> bool:
    """JSON and Parquet files may or may not hold geometries."""
    return bool(_GEOJSON.search(head)) if path.suffix.lower() == ".json" else is_geoparquet(path)
