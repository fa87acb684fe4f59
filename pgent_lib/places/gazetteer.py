"""Read a gazetteer file of any format as rows of `places` and `scenery`.

The readers are in osm.py, gis.py and place_tables.py. Each yields frames with some of the columns of `places`.
"""

import codecs
import re
import zipfile
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path, PurePath
from typing import NamedTuple

import polars as pl

from pgent_lib.catalog.places import PLACES
from pgent_lib.core.boxes import Edges, holds, spelled
from pgent_lib.core.errors import PgentError
from pgent_lib.places.city import name_of
from pgent_lib.places.osm import read_osm, read_overpass
from pgent_lib.places.place_tables import geonames_separator, read_geonames, read_table
from pgent_lib.reading.cells import is_geoparquet
from pgent_lib.reading.files import GIS_SUFFIXES, GTFS_STOPS, OSM_SUFFIXES
from pgent_lib.reading.rejects import read_sources, with_file_name
from pgent_lib.reading.sources import Source, refuse_lfs_pointer
from pgent_lib.settings import ReadingSettings

SCHEMA = PLACES.schema(without=("file",))
_LAT, _LON = pl.col("lat"), pl.col("lon")

_OVERPASS = re.compile(rb'\s*\{[^\[]*"elements"\s*:\s*\[|(?P<xml>\s*(<[?!][^>]*>\s*)*<osm\b)')
_GEOJSON = re.compile(rb'"type"\s*:\s*"(Feature|FeatureCollection|Topology)"')
_HEAD_BYTES = 4096
_LEAST_XML_EXTRACT_BYTES = 200_000_000


class PlaceBatch(NamedTuple):
    places: pl.DataFrame
    scenery: pl.DataFrame
    unreadable: int  # rows with no position that could be read


def read_places(path: str | Path, box: Edges | None = None, name_column: str | None = None) -> pl.DataFrame:
    """The named places of a gazetteer file, or those that reach into a box."""
    return pl.concat(batch.places for batch in place_batches(Path(path), ReadingSettings(), box, name_column))


def place_batches(
    path: Path, settings: ReadingSettings, box: Edges | None, name_column: str | None
) -> Iterator[PlaceBatch]:
    """Read a file in batches, clipped to the box. A file that gives no place is refused at its end."""
    places = 0
    for rows in filter(len, _read_rows(path, settings, box, name_column)):
        batch = _split(_clean(rows, path), box)
        places += len(batch.places)
        yield batch
    if not places:
        raise NoPlacesError(f"{path} adds no places: {_why_none(path, settings, box, name_column)}")


class NoPlacesError(PgentError):
    """The file could be read, but has no names in the city."""


def _clean(rows: pl.DataFrame, path: Path) -> pl.DataFrame:
    def spaced(name: pl.Expr) -> pl.Expr:
        return name.str.normalize("NFC").str.replace_all(r"[\s\p{Cc}]+", " ").str.strip_chars().replace("", None)

    rows = rows.with_columns(pl.lit(None).alias(name) for name in SCHEMA if name not in rows).cast(SCHEMA)
    others = pl.col("other_names").list.eval(spaced(pl.element()).drop_nulls())
    return (
        rows.with_columns(spaced(pl.col("name")), is_scenery=pl.col("name").is_null() & pl.col("shape").is_not_null())
        .with_columns(other_names=others.list.set_difference(pl.concat_list("name")).list.sort())
        .with_columns(
            other_names=pl.when(pl.col("other_names").list.len() > 0).then("other_names"),
            major=pl.col("major").fill_null(False),
            source=pl.col("source").fill_null(path.name),
        )
    )


def _split(rows: pl.DataFrame, box: Edges | None) -> PlaceBatch:
    """Clip points to the box, and split places from scenery. The readers have clipped lines and outlines already."""
    located = rows.filter(_LAT.is_between(-90, 90), _LON.is_between(-180, 180))
    kept = located.filter(pl.col("shape").is_not_null() | holds(box, _LAT, _LON)) if box else located
    places, scenery = kept.drop_nulls("name"), kept.filter("is_scenery")
    return PlaceBatch(places.select(SCHEMA.names()), scenery.select(SCHEMA.names()), len(rows) - len(located))


def _why_none(path: Path, settings: ReadingSettings, box: Edges | None, name_column: str | None) -> str:
    """Explain why a file gave no places."""
    with closing(_read_rows(path, settings, None, name_column)) as frames:
        named = (_split(_clean(rows, path), None).places for rows in (frames if box else ()))
        sample = next(filter(len, named), None)
    if sample is None or box is None:
        return (
            "it has no names with a position. A gazetteer needs a name for each point, line or outline. "
            "If a column holds them, say which: `pgent places add FILE --name-column NAME`."
        )
    if 2 * len(sample.filter(holds(box, _LON, _LAT))) > len(sample):
        return "latitude and longitude look swapped. Exchange the two columns' names."
    lat, lon = sample.sort("lat", "lon").select("lat", "lon").row(len(sample) // 2)
    there, here = name_of((lon, lat, lon, lat)), name_of(box)
    return (
        f"none of its names lies in the city ({f'{here}, ' if here else ''}box {spelled(box)}). "
        f"They lie {f'near {there}' if there else f'around latitude {lat:.1f}, longitude {lon:.1f}'}. "
        "Check the file, or correct the city with --city NAME or --bbox W,S,E,N."
    )


def _read_rows(
    path: Path, settings: ReadingSettings, box: Edges | None, name_column: str | None
) -> Generator[pl.DataFrame, None, None]:
    """Choose the reader, by the file's name or its first bytes."""

    def read_source(source: Source) -> Iterator[pl.DataFrame]:
        if GTFS_STOPS in members and PurePath(source.name).name != GTFS_STOPS:
            return
        with source.open() as stream:
            if separator := geonames_separator(source.head()):
                yield from read_geonames(stream, separator)
            elif overpass := _OVERPASS.match(source.head().removeprefix(codecs.BOM_UTF8)):
                yield from read_overpass(stream, bool(overpass["xml"]), box)
            else:
                yield from read_table(source, settings, name_column)

    with with_file_name(path):
        with path.open("rb") as stream:
            refuse_lfs_pointer(head := stream.read(_HEAD_BYTES))
            listed = zipfile.ZipFile(stream).namelist() if path.suffix.lower() == ".zip" else []
        name, members = path.name.lower(), [PurePath(member).name for member in listed]
        is_small_xml = name.endswith(".osm") and path.stat().st_size < _LEAST_XML_EXTRACT_BYTES
        has_shapes = _GEOJSON.search(head) if name.endswith(".json") else is_geoparquet(path)
        if name.endswith(OSM_SUFFIXES) and not is_small_xml:
            yield from read_osm(path, box)
        elif has_shapes or any(file.lower().endswith(GIS_SUFFIXES) for file in (name, *members)):
            from pgent_lib.places.gis import read_gis  # GDAL takes 0.3 s to load

            yield from read_gis(path, box, name_column)
        else:
            yield from read_sources(path, "names", settings, read_source)
