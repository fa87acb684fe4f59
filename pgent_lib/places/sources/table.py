"""A table of names and points, in any form that posts come in. GTFS stops are one."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from pgent_lib.places.sources import geonames
from pgent_lib.places.sources.rows import (
    CREDIT_COLUMNS,
    KIND_COLUMNS,
    NAME_COLUMNS,
    OTHER_NAME_COLUMNS,
    categories_as_kinds,
    listed_names,
    unreadable,
)
from pgent_lib.reading.cells import read_cells
from pgent_lib.reading.columns import READINGS
from pgent_lib.reading.rejection import Tally
from pgent_lib.reading.settings import ReadingSettings
from pgent_lib.reading.sources import Source
from pgent_lib.reading.values.parsed import as_text
from pgent_lib.reading.values.places import Places

_NAMES = {
    "name": f"{NAME_COLUMNS} stop_name",
    "category": KIND_COLUMNS,
    "other_names": OTHER_NAME_COLUMNS,
    "english_name": "name_en english_name",
    "credit": CREDIT_COLUMNS,
    # GeoNames' own columns, once someone has given a dump its header.
    "feature_class": "feature_class",
    "feature_code": "feature_code",
    "stop_id": "stop_id",
    "stop_type": "location_type",
    "lat": f"{READINGS.names['lat']} stop_lat latitud latitudine breite широта 纬度 緯度 위도 y",
    "lon": f"{READINGS.names['lon']} stop_lon longitud longitudine länge долгота 经度 経度 經度 경도 x",
    **{field: READINGS.names[field] for field in ("lon_lat", "lat_lon", "point")},
}
_STATION = r"^1([.,]0)?$"  # in GTFS


def read_table(source: Source, settings: ReadingSettings, name_column: str | None) -> Iterator[pl.DataFrame]:
    names = _NAMES | ({"name": name_column.replace(" ", "_")} if name_column else {})
    subject = replace(READINGS, noun="places", names=names, required=("lat", "lon"), prose="name")
    points, tally = Places(settings), Tally(source.name)
    for cells in read_cells(source, subject, settings):
        where, faults = points.parse(cells)
        lat, lon = where["lat", "lon"]
        is_stop, is_station = cells["stop_id"].is_not_null(), as_text(cells["stop_type"]).str.contains(_STATION)
        others = cells["other_names"]
        if is_geonames := cells["feature_code"].count() > 0:
            others = as_text(others).str.split(",")
        rows = pl.select(
            name=as_text(cells["name"]),
            kind=pl.when(is_stop & is_station)
            .then(pl.lit("station"))
            .when(is_stop)
            .then(pl.lit("stop"))
            .when(is_geonames)
            .then(geonames.kind_of(*(pl.lit(as_text(cells[field])) for field in ("feature_class", "feature_code"))))
            .otherwise(categories_as_kinds(cells["category"]).fill_null("venue")),
            lat=lat,
            lon=lon,
            other_names=pl.concat_list(listed_names(others), as_text(cells["english_name"])),
            source=pl.lit(geonames.CREDIT) if is_geonames else as_text(cells["credit"]),
        )
        kept, rejected = tally.split(rows, cells, faults | {"the position is missing or 0, 0": lat.is_null()})
        yield from (kept, unreadable(len(rejected)))
    points.check()
    tally.check()
