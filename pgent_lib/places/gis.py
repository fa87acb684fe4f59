"""Read GIS files: as layers of shapes in degrees, and as places.

A layer's attributes may be Overture's, OpenStreetMap's tags, or anybody's own.
"""

import codecs
import gzip
import json
import re
import tempfile
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from pgent_lib.core.boxes import Edges
from pgent_lib.core.errors import PgentError
from pgent_lib.core.geometry import METRES_PER_DEGREE
from pgent_lib.places.kinds import categories_as_kinds
from pgent_lib.places.osm import CREDIT, MAIN_ROADS, NAME_KEY, feature_of, features_as_rows, touching, with_shapes
from pgent_lib.places.place_tables import (
    CREDIT_COLUMNS,
    KIND_COLUMNS,
    NO_NAME,
    NO_POSITION,
    OTHER_NAME_COLUMNS,
    as_lists,
    find_column,
    guess_name_column,
    left_out,
    listed_names,
)
from pgent_lib.reading.cells import geoparquet_batches, is_geoparquet
from pgent_lib.reading.files import GIS_SUFFIXES, JSON_SUFFIXES
from pgent_lib.reading.rejects import with_file_name
from pgent_lib.reading.sources import BLOCK_BYTES, READ_ERRORS, refuse_lfs_pointer

_SUFFIXES = (*GIS_SUFFIXES, *JSON_SUFFIXES)
_DEGREES = "OGC:CRS84"
_BATCH_ROWS = 65_536
_AROUND_RECORDS = codecs.BOM_UTF8 + b"\x1e \t\r\n"  # RFC 8142 starts each with a record separator
_SEQUENCE = re.compile(rb"\x1e|\}[ \t\r]*\n\s*[^\s,\]}]")  # neither occurs within one JSON text


_OSM_IDS = {"@id", "osm_id", "osmid"}
_OSM_KEYS = {"amenity", "highway", "natural", "waterway", "leisure", "tourism", "railway", "landuse"}
_LEAST_DISTRICT_M2 = 100_000  # outlines of no stated kind are districts if most are this large

_OVERTURE_CREDIT = "Overture Maps Foundation"
# Only the theme of places has `confidence`. The others are made from OpenStreetMap, under its licence.
_WITH_OSM = f"© OpenStreetMap contributors (ODbL), {_OVERTURE_CREDIT}"
_OVERTURE_COLUMNS = {"sources", "categories", "subtype", "taxonomy"}
_CATEGORIES = ("categories", "taxonomy", "basic_category", "class", "subtype")


class Layer(NamedTuple):
    name: str
    attributes: pl.DataFrame
    shapes: np.ndarray  # one for each row: flat, never empty, x the longitude. Rings may be invalid.
    shapeless: int  # rows left out, since they have no geometry that can be read


def read_layers(path: str | Path) -> list[Layer]:
    """The layers of a GeoJSON, GeoPackage, GeoParquet, FlatGeobuf, KML or Shapefile, zipped or not. Most have one."""
    with with_file_name(path):
        batches = [list(parts) for _, parts in groupby(layer_batches(Path(path)), lambda batch: batch.name)]
        if not batches:
            raise PgentError("it holds no points, lines or polygons.")
    return [
        Layer(names[0], pl.concat(attributes), np.concatenate(shapes), sum(shapeless))
        for names, attributes, shapes, shapeless in (zip(*parts, strict=True) for parts in batches)
    ]


def layer_batches(path: Path) -> Iterator[Layer]:
    """Yield the layers in batches, for a file of any size. A refusal does not name the file."""
    if not path.is_file():
        raise PgentError("there is no such file. Check the path.")
    with _clear_failures():
        with path.open("rb") as stream:
            refuse_lfs_pointer(stream.peek())
        for name, table, shapes, crs in geoparquet_batches(path, _BATCH_ROWS) if is_geoparquet(path) else _gdal(path):
            _require_text(table)
            present = ~(shapely.is_missing(shapes) | shapely.is_empty(shapes))
            if present.any():
                attributes = pl.DataFrame(table) if table.num_columns else pl.DataFrame(height=len(shapes))
                # GDAL marks objects, and columns of mixed kinds, as JSON. They are text.
                attributes = attributes.with_columns(c.ext.storage() for c in attributes if c.dtype.is_extension())
                in_degrees = _in_degrees(shapely.force_2d(shapes[present]), crs)
                yield Layer(name, attributes.filter(present), in_degrees, len(shapes) - len(in_degrees))


def _gdal(path: Path) -> Iterator[tuple[str, pa.Table, np.ndarray, Any]]:
    for dataset in _datasets(path.resolve()):
        for name, geometry_type in pyogrio.list_layers(dataset):
            if geometry_type is None:
                continue
            with pyogrio.open_arrow(dataset, name, batch_size=_BATCH_ROWS, use_pyarrow=True) as (meta, reader):
                column = meta["geometry_name"] or "wkb_geometry"
                for batch in reader:
                    shapes = shapely.from_wkb(batch[column].to_numpy(zero_copy_only=False), on_invalid="fix")
                    yield name, pa.table(batch).drop_columns(column), shapes, meta["crs"]


def _datasets(path: Path) -> Iterator[str]:
    """Yield GDAL's names for the file, or for the GIS files in a zip."""
    if path.name.lower().endswith(_SUFFIXES):
        is_packed = path.suffix.lower() == ".gz"
        opener = partial(gzip.open, path) if is_packed else partial(path.open, "rb")
        yield from _as_collection(f"/vsigzip/{path}" if is_packed else str(path), opener)
        return
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            files = [PurePosixPath(name) for name in sorted(archive.namelist())]
            members = [file for file in files if file.suffix.lower() in _SUFFIXES and not file.name.startswith(".")]
            for member in members:
                yield from _as_collection(f"/vsizip/{path}/{member}", partial(archive.open, str(member)))
        if members:
            return
    raise PgentError("it is not a GeoJSON, GeoPackage, GeoParquet, FlatGeobuf, KML or Shapefile (.shp, or zipped).")


def _as_collection(dataset: str, opener: Callable[[], Any]) -> Iterator[str]:
    """Yield the dataset or, for a GeoJSON sequence, a copy as a collection: GDAL skips a sequence's damaged lines."""
    with opener() as stream:
        is_sequence = "json" in dataset.lower().removesuffix(".gz").rpartition(".")[2] and _SEQUENCE.search(
            stream.read(BLOCK_BYTES)
        )
    if not is_sequence:
        yield dataset
        return
    with tempfile.TemporaryDirectory() as folder, opener() as lines:
        features = filter(None, (line.strip(_AROUND_RECORDS) for line in lines))
        with (whole := Path(folder, "features.geojson")).open("wb") as file:
            file.write(b'{"type": "FeatureCollection", "features": [' + next(features, b""))
            file.writelines(b",\n" + feature for feature in features)
            file.write(b"]}")
        yield str(whole)


def _require_text(table: pa.Table) -> None:
    """Refuse text that is not UTF-8, which GDAL passes on as if it were."""
    try:
        table.validate(full=True)
    except pa.ArrowInvalid:
        raise PgentError(
            "its text is not UTF-8. Save it again as UTF-8 or, for a Shapefile, name its encoding (such as 1252) in a "
            ".cpg file beside the .shp."
        ) from None


def _in_degrees(shapes: np.ndarray, crs: Any) -> np.ndarray:
    system = CRS.from_user_input(crs or _DEGREES)
    if not (system.is_engineering or system.equals(_DEGREES, ignore_axis_order=True)):
        transformer = Transformer.from_crs(system, _DEGREES, always_xy=True)
        shapes = shapely.transform(shapes, transformer.transform, interleaved=False)
    west, south, east, north = shapely.total_bounds(shapes)
    if not (west >= -360 and east <= 360 and south >= -90.001 and north <= 90.001):
        raise PgentError(
            "its coordinates are not longitudes and latitudes, and it does not say rightly what they are. "
            "Keep a Shapefile's .prj beside it, or save the file again with its projection."
        )
    return shapes


@contextmanager
def _clear_failures() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # GDAL's, about features that it repairs
            yield
    except ProjError:
        raise PgentError("its projection is unknown. Save it again in EPSG:4326.") from None
    except (DataSourceError, DataLayerError, zipfile.BadZipFile, pa.ArrowException, *READ_ERRORS, UnicodeError):
        raise PgentError(
            "it is damaged, cut off or not what its name says. A Shapefile needs its .shx and .dbf beside the .shp."
        ) from None


def read_gis(path: Path, box: Edges | None, name_column: str | None) -> Iterator[pl.DataFrame]:
    chosen: dict[str, str | None] = {}  # each layer's column of names
    offered: dict[str, None] = {}
    for layer, attributes, shapes, shapeless in map(_unmerged, layer_batches(path)):
        yield left_out(shapeless, NO_POSITION)
        within = touching(shapes, box)
        has_tags = len(_OSM_KEYS.intersection(attributes.columns)) > _OSM_IDS.isdisjoint(attributes.columns)
        text = attributes.select(pl.col(pl.String)).to_dict()
        found = find_column(attributes.columns, [name_column]) if name_column else guess_name_column(text)
        is_overture = "names" in attributes and not _OVERTURE_COLUMNS.isdisjoint(attributes.columns)
        if is_overture and not name_column:
            chosen[layer], described = "names", _overture_rows(attributes.filter(within))
        elif has_tags and not name_column:
            chosen[layer] = "name"
            yield from _osm_rows(attributes.filter(within), shapes[within])
            continue
        elif column := chosen.setdefault(layer, found):
            described = _plain_rows(attributes.filter(within), column)
        else:
            offered |= dict.fromkeys(text)
            yield left_out(int(within.sum()), f"rows of the layer {layer}, which has no column of names")
            continue
        if within.any():
            described = described.with_columns(pl.col("kind").fill_null(_kinds_by_shape(shapes).filter(within)))
            yield with_shapes(described.filter(named := described["name"].is_not_null()), shapes[within][named])
            yield left_out(described["name"].null_count(), NO_NAME)
    if offered and not any(chosen.values()):
        raise PgentError(
            "it has no names in a column that we know. If one of these holds them, say which with "
            f"`pgent places add FILE --name-column NAME`: {', '.join(offered)}."
        )


def _unmerged(layer: Layer) -> Layer:
    """Give each name its own row. Where OSMnx has merged several ways into one edge, their tags are lists."""
    attributes, ends = layer.attributes, {"highway": pl.element().first(), "ref": pl.element().str.join(";")}
    for key in ends.keys() & attributes.columns:
        attributes = attributes.with_columns(as_lists(attributes[key]).list.agg(ends[key]).alias(key))
    if "name" not in attributes:
        return layer._replace(attributes=attributes)
    names = as_lists(attributes["name"]).to_frame("name").with_row_index().explode("name", empty_as_null=True)
    rows = names["index"].to_numpy()
    return layer._replace(attributes=attributes[rows].with_columns(names["name"]), shapes=layer.shapes[rows])


def _osm_rows(attributes: pl.DataFrame, shapes: np.ndarray) -> Iterator[pl.DataFrame]:
    """Places from OpenStreetMap's tags, as overpass turbo, OSMnx and HOT's export tool write them."""
    records = attributes.select(pl.col(pl.String), _=pl.repeat("", len(attributes))).iter_rows(named=True)
    features = (feature_of({key: value for key, value in record.items() if value}) for record in records)
    pairs = zip(features, shapes, strict=True)
    kept = ((feature, shape) for feature, shape in pairs if feature)
    credits = attributes["credit"].drop_nulls() if "credit" in attributes else pl.Series()
    for frame in features_as_rows(kept, None):
        yield frame.with_columns(source=pl.lit(credits[0])) if len(credits) else frame


def _plain_rows(attributes: pl.DataFrame, name_column: str) -> pl.DataFrame:
    def cells(names: str) -> pl.Series:
        column = find_column(attributes.columns, names.split())
        return attributes[column] if column else pl.repeat(None, len(attributes), dtype=pl.String, eager=True)

    text = attributes.select(pl.col(pl.String))
    translations = [text[column] for column in text.columns if NAME_KEY.fullmatch(column)]
    category = cells(KIND_COLUMNS).cast(pl.String, strict=False)
    return pl.select(
        name=attributes[name_column].cast(pl.String),
        kind=categories_as_kinds(category),
        other_names=pl.concat_list(*map(listed_names, (cells(OTHER_NAME_COLUMNS), *translations))),
        major=category.is_in([*MAIN_ROADS, "river"]),
        source=pl.lit(CREDIT) if find_column(attributes.columns, ["osm_id"]) else cells(CREDIT_COLUMNS),
    )


def _kinds_by_shape(shapes: np.ndarray) -> pl.Series:
    dimensions = shapely.get_dimensions(shapes)
    outlines = shapes[dimensions == 2]
    square_metres = shapely.area(outlines) * METRES_PER_DEGREE**2
    square_metres *= np.cos(np.radians(shapely.bounds(outlines)[:, 1]))
    are_districts = 2 * (square_metres >= _LEAST_DISTRICT_M2).sum() > len(outlines)
    return pl.Series(["venue", "street", "neighbourhood" if are_districts else "venue"]).gather(dimensions)


def _overture_rows(attributes: pl.DataFrame) -> pl.DataFrame:
    """Places from Overture's attributes, which GeoJSON holds as JSON text."""

    def primary(column: str) -> pl.Series:
        return pl.Series([_record(cell).get("primary") for cell in attributes[column].to_list()], dtype=pl.String)

    try:
        others = [_other_names(_record(cell)) for cell in attributes["names"].to_list()]
        categories = {column: primary(column) for column in _CATEGORIES if column in attributes}
        return pl.select(
            name=primary("names"),
            other_names=pl.Series(others, dtype=pl.List(pl.String)),
            kind=pl.coalesce(*map(categories_as_kinds, categories.values()), pl.lit(None, pl.String)),
            major=categories["class"].is_in([*MAIN_ROADS, "river"]) if "class" in categories else False,
            source=pl.lit(_OVERTURE_CREDIT if "confidence" in attributes else _WITH_OSM),
        )
    except (ValueError, LookupError, TypeError, AttributeError):
        raise PgentError("its names or categories are not as Overture writes them. Download it again.") from None


def _record(cell: Any) -> dict[str, Any]:
    if isinstance(cell, str):
        return json.loads(cell) if cell.startswith('{ "') or cell.startswith('{"') else {"primary": cell}
    return cell or {}


def _other_names(names: dict[str, Any]) -> list[str]:
    """Overture's other names. `common` maps languages to names, and some writers store it as a list of pairs."""
    common = names.get("common") or {}
    pairs = common.items() if isinstance(common, dict) else common
    translations = [pair["value"] if isinstance(pair, dict) else pair[1] for pair in pairs]
    return [*translations, *(rule["value"] for rule in names.get("rules") or ())]
