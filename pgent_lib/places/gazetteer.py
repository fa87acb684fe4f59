"""Read a gazetteer file of any format as rows of `places` and `scenery`.

The readers are in osm.py, gis.py and place_tables.py. Each yields frames with some of the columns of `places`.
"""

import codecs
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path, PurePath
from typing import NamedTuple

import numpy as np
import polars as pl
import shapely

from pgent_lib.catalog.places import PLACES
from pgent_lib.core.boxes import Edges, holds, spelled
from pgent_lib.core.errors import PgentError
from pgent_lib.places.axis_order import is_swapped
from pgent_lib.places.city import name_of
from pgent_lib.places.osm import read_osm, read_overpass
from pgent_lib.places.place_tables import NO_NAME, NO_POSITION, geonames_separator, left_out, read_geonames, read_table
from pgent_lib.reading.cells import is_geoparquet
from pgent_lib.reading.datums import in_wgs84
from pgent_lib.reading.files import GIS_SUFFIXES, GTFS_STOPS, JSON_SUFFIXES, OSM_SUFFIXES, is_data_file
from pgent_lib.reading.rejects import read_sources, with_file_name
from pgent_lib.reading.sources import Source, refuse_lfs_pointer
from pgent_lib.settings import CitySettings, ReadingSettings, Settings

SCHEMA = PLACES.schema(without=("file",))
_LAT, _LON = pl.col("lat"), pl.col("lon")

_OVERPASS = re.compile(rb'\s*\{[^\[]*"elements"\s*:\s*\[|(?P<xml>\s*(<[?!][^>]*>\s*)*<osm\b)')
_GEOJSON = re.compile(rb'"type"\s*:\s*"(Feature|FeatureCollection|Topology)"')
_HEAD_BYTES = 4096
LONGEST_NAME = 255  # characters, as in OpenStreetMap
_SWAPPED = (
    "latitude and longitude look swapped. Exchange the two columns' names or, for a point in one cell, check "
    "reading.point_order."
)
_ALWAYS_WGS84 = "OpenStreetMap|GeoNames|Overture"  # in a row's credit
_DATUM_OPTION = "`pgent places add FILE --datum NAME`: "
_LEAST_XML_EXTRACT_BYTES = 200_000_000


class PlaceBatch(NamedTuple):
    places: pl.DataFrame
    scenery: pl.DataFrame
    left_out: Counter[str]  # by cause, such as "rows with no name"
    notes: set[str]


def read_places(
    path: str | Path,
    box: Edges | None = None,
    name_column: str | None = None,
    settings: Settings | None = None,
    *,
    encoding: str | None = None,
    datum: str | None = None,
) -> pl.DataFrame:
    """The named places of a gazetteer file, or those that reach into a box. It warns of what it leaves out."""
    settings = settings or Settings()
    batches = list(
        place_batches(Path(path), settings.reading, box, name_column, settings.city, encoding=encoding, datum=datum)
    )
    for note in set().union(*(batch.notes for batch in batches)):
        warnings.warn(f"{Path(path).name}: {note}", stacklevel=2)
    if lost := sum((batch.left_out for batch in batches), Counter[str]()):
        warnings.warn(f"Left out of {Path(path).name}: {listed_losses(lost)}.", stacklevel=2)
    return pl.concat(batch.places for batch in batches)


def listed_losses(lost: Counter[str]) -> str:
    return "; ".join(f"{cause} ({count:,})" for cause, count in sorted(lost.items()))


def place_batches(
    path: Path,
    settings: ReadingSettings,
    box: Edges | None,
    name_column: str | None,
    city: CitySettings | None = None,
    *,
    encoding: str | None = None,
    datum: str | None = None,
) -> Iterator[PlaceBatch]:
    """Read a file in batches, clipped to the box. A file that gives no place is refused at its end.

    Without a box, the city's name and time zone may tell the order of the coordinates. The encoding and the datum are
    the file's own: those in the settings are the posts', and would garble or move its places unnoticed.
    """
    try:
        settings = ReadingSettings.model_validate(settings.model_dump() | {"encoding": encoding, "datum": datum})
    except ValueError:
        raise PgentError(
            "A gazetteer's encoding is a name such as cp1252, and its datum wgs84, gcj02 or bd09."
        ) from None
    city, places, is_checked = (city or CitySettings()).model_copy(update={"bbox": box}), 0, False
    for rows in filter(len, _read_rows(path, settings, box, city, name_column)):
        rows = _clean(rows, path)
        if not is_checked and (is_checked := rows["lat"].count() > 0) and _looks_swapped(rows, settings, city):
            raise PgentError(f"{path} adds no places: {_SWAPPED} If they are right, give --bbox W,S,E,N.")
        notes = set[str]()
        batch = _split(_in_wgs84(rows, datum, notes), box)._replace(notes=notes)
        places += len(batch.places)
        yield batch
    if not places:
        raise NoPlacesError(f"{path} adds no places: {_why_none(path, settings, city, name_column)}")


class NoPlacesError(PgentError):
    """The file could be read, but has no names in the city."""


def _looks_swapped(rows: pl.DataFrame, settings: ReadingSettings, city: CitySettings) -> bool:
    if city.bbox:
        return 2 * len(rows.filter(holds(city.bbox, _LON, _LAT), ~holds(city.bbox, _LAT, _LON))) > len(rows)
    is_stated = settings.lat_column or settings.point_order != "auto"
    return not is_stated and bool(is_swapped(rows, city))


def _clean(rows: pl.DataFrame, path: Path) -> pl.DataFrame:
    def spaced(name: pl.Expr) -> pl.Expr:
        return name.str.normalize("NFC").str.replace_all(r"[\s\p{Cc}]+", " ").str.strip_chars().replace("", None)

    schema = pl.Schema([*SCHEMA.items(), ("left_out", pl.String())])
    rows = rows.with_columns(pl.lit(None).alias(name) for name in schema if name not in rows).cast(schema)
    others = pl.col("other_names").list.eval(spaced(pl.element()))
    others = others.list.filter(pl.element().str.len_chars() <= LONGEST_NAME)
    return (
        rows.with_columns(spaced(pl.col("name")), is_scenery=pl.col("name").is_null() & pl.col("shape").is_not_null())
        .with_columns(other_names=others.list.set_difference(pl.concat_list("name")).list.sort())
        .with_columns(
            other_names=pl.when(pl.col("other_names").list.len() > 0).then("other_names"),
            major=pl.col("major").fill_null(False),
            source=pl.col("source").fill_null(path.name),
        )
    )


def _in_wgs84(rows: pl.DataFrame, datum: str | None, notes: set[str]) -> pl.DataFrame:
    def converted(points: pl.DataFrame) -> pl.DataFrame:
        return in_wgs84(points, datum, notes, _DATUM_OPTION)

    def moved(corners: np.ndarray) -> np.ndarray:
        return converted(pl.DataFrame(corners, ["lon", "lat"], orient="row")).to_numpy()

    at = (~rows["source"].str.contains(_ALWAYS_WGS84)).arg_true()
    if at.is_empty():
        return rows
    rows = rows.with_columns(rows[axis.name].clone().scatter(at, axis) for axis in converted(rows["lat", "lon"][at]))
    if datum and rows["shape"].count():
        shapes = shapely.from_wkb(rows["shape"].to_numpy())
        shapes[at] = shapely.transform(shapes[at], moved)
        rows = rows.with_columns(shape=pl.Series(shapely.to_wkb(shapes).tolist(), dtype=pl.Binary))
    return rows


def _split(rows: pl.DataFrame, box: Edges | None) -> PlaceBatch:
    """Clip points to the box, and split places from scenery. The readers have clipped lines and outlines already."""
    is_located = (_LAT.is_between(-90, 90) & _LON.is_between(-180, 180)).fill_null(False)
    rows = rows.filter(~is_located | pl.col("shape").is_not_null() | holds(box, _LAT, _LON)) if box else rows
    causes = {
        NO_POSITION: ~is_located,
        NO_NAME: pl.col("name").is_null() & ~pl.col("is_scenery"),
        f"rows with a name of over {LONGEST_NAME} characters": pl.col("name").str.len_chars() > LONGEST_NAME,
    }
    rows = rows.with_columns(pl.coalesce("left_out", *(pl.when(it).then(pl.lit(why)) for why, it in causes.items())))
    kept, lost = rows.filter(pl.col("left_out").is_null()), rows["left_out"].drop_nulls().value_counts().rows()
    places, scenery = kept.remove("is_scenery"), kept.filter("is_scenery")
    return PlaceBatch(places.select(SCHEMA.names()), scenery.select(SCHEMA.names()), Counter(dict(lost)), set())


def _why_none(path: Path, settings: ReadingSettings, city: CitySettings, name_column: str | None) -> str:
    """Explain why a file gave no places."""
    box = city.bbox
    with closing(_read_rows(path, settings, None, city, name_column)) as frames:
        named = (_split(_clean(rows, path), None).places for rows in (frames if box else ()))
        sample = next(filter(len, named), None)
    if sample is None or box is None:
        return (
            f"it has no names of up to {LONGEST_NAME} characters with a position. A gazetteer needs a name for each "
            "point, line or outline. If a column holds them, say which: `pgent places add FILE --name-column NAME`."
        )
    if _looks_swapped(sample, settings, city):
        return _SWAPPED
    lat, lon = sample.sort("lat", "lon").select("lat", "lon").row(len(sample) // 2)
    there, here = name_of((lon, lat, lon, lat)), name_of(box)
    return (
        f"none of its names lies in the city ({f'{here}, ' if here else ''}box {spelled(box)}). "
        f"They lie {f'near {there}' if there else f'around latitude {lat:.1f}, longitude {lon:.1f}'}. "
        "Check the file, or correct the city with --city NAME or --bbox W,S,E,N."
    )


def _read_rows(
    path: Path, settings: ReadingSettings, box: Edges | None, city: CitySettings, name_column: str | None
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
                yield from read_table(source, settings, city, name_column)

    with with_file_name(path):
        with path.open("rb") as stream:
            refuse_lfs_pointer(head := stream.read(_HEAD_BYTES))
            listed = zipfile.ZipFile(stream).namelist() if path.suffix.lower() == ".zip" else []
        name, members = path.name.lower(), [PurePath(member).name for member in listed]
        is_small_xml = name.endswith(".osm") and path.stat().st_size < _LEAST_XML_EXTRACT_BYTES
        has_shapes = _GEOJSON.search(head) if name.endswith(JSON_SUFFIXES) else is_geoparquet(path)
        if name.endswith(OSM_SUFFIXES) and not is_small_xml:
            yield from read_osm(path, box)
        elif has_shapes or (GTFS_STOPS not in members and any(map(_is_gis, (name, *members)))):
            from pgent_lib.places.gis import read_gis  # GDAL takes 0.3 s to load

            yield from read_gis(path, box, name_column)
            tables = [file for file in listed if is_data_file(PurePath(file)) and not _is_gis(file, *JSON_SUFFIXES)]
            yield left_out(len(tables), "tables in the zip beside its GIS files")
        else:
            yield from read_sources(path, "names", settings, read_source)


def _is_gis(name: str, *more: str) -> bool:
    return name.lower().endswith((*GIS_SUFFIXES, *more))
