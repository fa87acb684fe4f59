"""Read places from a table of names and points or from a GeoNames dump, and guess any table's column of names.

A table may have any format that posts come in, and GTFS stops are one. A dump has nineteen columns between tabs, and no
header.
"""

import ast
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import BinaryIO

import polars as pl
import pyarrow as pa
from pyarrow import csv

from pgent_lib.core.errors import PgentError
from pgent_lib.places.axis_order import is_swapped
from pgent_lib.places.kinds import categories_as_kinds
from pgent_lib.places.towns import CREDIT
from pgent_lib.reading.cells import read_cells
from pgent_lib.reading.columns import READINGS
from pgent_lib.reading.coordinates import CoordinateParser
from pgent_lib.reading.rejects import RowCounter
from pgent_lib.reading.sources import Source
from pgent_lib.reading.values import as_text
from pgent_lib.settings import CitySettings, ReadingSettings

# Best first. Case, spaces and punctuation do not count.
NAME_COLUMNS = (
    "name place_name venue_name poi_name nom nombre nome naam navn nazwa nama название 名称 名前 이름 title label"
)
_NAME_LIKE = re.compile(r"(?i)name|naam|navn|^n_|(^|_)(nom|nazwa|namn|nimi|nama|label)|nom(bre)?$|名|назв|اسم")
_WORD = r"\pL{3}|[\p{Han}\p{Hangul}]"
_DISTINCT = 0.8  # a column of areas' names tells at least this many apart, for each that the best column does
KIND_COLUMNS = "kind category fclass type class feature_type place_type amenity"
OTHER_NAME_COLUMNS = "other_names alternate_names alternatenames alt_names alt_name aliases alias"
CREDIT_COLUMNS = "credit attribution source"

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
_ENCODING_OPTION = "`pgent places add FILE --encoding NAME`"
_STATION, _NO_STOP = r"^1([.,]0)?$", r"^[34]([.,]0)?$"  # in GTFS, whose 3 and 4 are spots on a station's pathways
_LIST = r"""^\[\s*["'].*["']\s*\]$"""  # as Python and JSON write a list of texts
_QUOTED = re.compile(r"""(["'])(?:(?!\1)[^\\]|\\.)*\1""")
NO_POSITION, NO_NAME = "rows with no readable position", "rows with no name"

# An id, three names and a position come before a feature's class and code. A spreadsheet may have changed the tabs.
_FIRST_LINE = re.compile(
    rb'(?:\xef\xbb\xbf)?\s*"?\d+(?:\.0)?"?([\t,;])[^\r\n]*\d"?\1"?[AHLPRSTUV]"?\1"?[A-Z][A-Z\d]{1,4}"?\1'
)
_GEONAMES_COLUMNS = {"name": 1, "other_names": 3, "lat": 4, "lon": 5, "class": 6, "code": 7, "population": 14}
_KIND_OF_CLASS = {"A": "region", "H": "water", "L": "neighbourhood", "P": "town", "R": "street", "S": "venue"}
_KIND_OF_CLASS |= {"T": "park", "V": "park"}
_CODES = {
    "neighbourhood": "PPLX PPLL ADM4 ADM5 ISL",
    "town": "ADM3",
    "region": "RGN RGNE CONT",
    "hotel": "HTL RSRT GHSE",
    "school": "SCH SCHA SCHC SCHT SCHM SCHN SCHL UNIV",
    "hospital": "HSP HSPC HSPD CTRM",
    "worship": "CH MSQE TMPL MSTY SYG PGDA SHRN CVNT",
    "building": "BLDG BLDO TOWR HSE PO",
    "shop": "MALL MKT RET",
    "stop": "BUSTP RSTP",
    "station": "RSTN MTRO BUSTN FYT",
    "airport": "AIRP AIRF AIRT",
    "park": "PRK GDN CMTY RESF RESN RESW RES",
    "beach": "BCH BCHS",
    "street": "SQR BDG",
}
_KIND_OF_CODE = {code: kind for kind, codes in _CODES.items() for code in codes.split()}
_WELL_KNOWN_NAMES, _WELL_KNOWN_PEOPLE = 5, 100_000


def read_table(
    source: Source, settings: ReadingSettings, city: CitySettings, name_column: str | None
) -> Iterator[pl.DataFrame]:
    names = _NAMES | ({"name": name_column.replace(" ", "_")} if name_column else {})
    spec = replace(
        READINGS,
        noun="places",
        names=names,
        required=("lat", "lon"),
        text_field="name",
        encoding_option=_ENCODING_OPTION,
    )
    points, counter = CoordinateParser(settings, independent_rows=True), RowCounter(source.name)
    for every in read_cells(source, spec, settings):
        cells = every.remove(every["stop_id"].is_not_null() & as_text(every["stop_type"]).str.contains(_NO_STOP))
        if points.lat_first is None and cells["point"].count():
            points.lat_first = _is_lat_first(cells, settings, city)
        where, faults = points.parse(cells)
        lat, lon = where["lat", "lon"]
        is_stop, is_station = cells["stop_id"].is_not_null(), as_text(cells["stop_type"]).str.contains(_STATION)
        others = cells["other_names"]
        if is_geonames := cells["feature_code"].count() > 0:
            others = as_text(others).str.split(",")
        rows = pl.select(
            name=as_lists(cells["name"] if cells["name"].dtype.is_nested() else as_text(cells["name"])),
            kind=pl.when(is_stop & is_station)
            .then(pl.lit("station"))
            .when(is_stop)
            .then(pl.lit("stop"))
            .when(is_geonames)
            .then(_geonames_kind(*(pl.lit(as_text(cells[field])) for field in ("feature_class", "feature_code"))))
            .otherwise(categories_as_kinds(cells["category"]).fill_null("venue")),
            lat=lat,
            lon=lon,
            other_names=pl.concat_list(listed_names(others), as_text(cells["english_name"])),
            source=pl.lit(CREDIT) if is_geonames else as_text(cells["credit"]),
        )
        kept, rejected = counter.split(rows, cells, faults | {"the position is missing or 0, 0": lat.is_null()})
        yield from (kept.explode("name", empty_as_null=True), left_out(len(rejected), NO_POSITION))
    points.check()
    counter.check()


def _is_lat_first(cells: pl.DataFrame, settings: ReadingSettings, city: CitySettings) -> bool | None:
    """The order of the pairs of numbers whose form does not tell it, or None if there are none."""
    where, _ = CoordinateParser(settings, independent_rows=True).parse(cells)
    bare = where.with_columns(name=as_text(cells["name"])).filter("is_order_assumed").drop_nulls(["lat", "lon"])
    lat_first = is_swapped(bare, city)
    if lat_first is None and len(bare):
        raise PgentError(
            "its points are pairs of numbers in one cell, and neither the city nor their names tell which is the "
            "latitude. Call their column lat_lon or lon_lat, or use --set reading.point_order=lat_lon or lon_lat."
        )
    return lat_first


def geonames_separator(head: bytes) -> str | None:
    """The separator of a GeoNames dump with these first bytes, or None if it is not one."""
    match = _FIRST_LINE.match(head)
    return match[1].decode() if match else None


def read_geonames(stream: BinaryIO, separator: str) -> Iterator[pl.DataFrame]:
    wanted = [f"f{position}" for position in _GEONAMES_COLUMNS.values()]
    broken = 0

    def set_aside(row: csv.InvalidRow) -> str:
        nonlocal broken
        broken += bool(row.text.strip())
        return "skip"

    try:
        for batch in csv.open_csv(
            stream,
            csv.ReadOptions(autogenerate_column_names=True, block_size=1 << 23, use_threads=False),
            csv.ParseOptions(delimiter=separator, quote_char=separator != "\t" and '"', invalid_row_handler=set_aside),
            csv.ConvertOptions(include_columns=wanted, column_types=dict.fromkeys(wanted, pa.string())),
        ):
            yield _geonames_rows(pl.DataFrame(batch.rename_columns(list(_GEONAMES_COLUMNS))))
    except pa.ArrowException:
        raise PgentError("this GeoNames dump is damaged or cut off. Download it again.") from None
    yield left_out(broken, NO_POSITION)


def _geonames_kind(feature_class: pl.Expr, code: pl.Expr) -> pl.Expr:
    return pl.coalesce(
        code.replace_strict(_KIND_OF_CODE, default=None), feature_class.replace_strict(_KIND_OF_CLASS, default="venue")
    )


def _geonames_rows(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.select(pl.all().str.replace(r'^"(.*)"$', "$1"))  # as a spreadsheet quotes cells
    others = pl.col("other_names").str.split(",")
    people = pl.col("population").cast(pl.Int64, strict=False)
    return rows.select(
        "name",
        pl.col("lat", "lon").str.replace(",", ".").cast(pl.Float64, strict=False),
        others,
        kind=_geonames_kind(pl.col("class"), pl.col("code")),
        major=(others.list.len() >= _WELL_KNOWN_NAMES) | (people >= _WELL_KNOWN_PEOPLE),
        source=pl.lit(CREDIT),
    )


def left_out(count: int, reason: str) -> pl.DataFrame:
    """Empty rows that stand for what a reader had to leave out, so that it is counted."""
    return pl.select(left_out=pl.repeat(reason, count, dtype=pl.String))


def as_lists(cells: pl.Series) -> pl.Series:
    """Each cell as a list of texts. OSMnx and pandas write a list as its text, such as `['High St', 'Low St']`."""
    if cells.dtype.is_nested():
        return cells.cast(pl.List(pl.String))
    text = cells.cast(pl.String)
    written = text.set(~text.str.contains(_LIST).fill_null(False), None)
    parsed = written.map_elements(_items, pl.List(pl.String))
    return pl.select(pl.coalesce(parsed, pl.concat_list(text))).to_series()


def _items(written: str) -> list[str]:
    with suppress(SyntaxError, ValueError):  # a name that only looks like a list
        return [ast.literal_eval(item[0]).encode(errors="replace").decode() for item in _QUOTED.finditer(written)]
    return [written]


def listed_names(cells: pl.Series) -> pl.Series:
    """Parse a list, or names between semicolons or bars. A comma may be part of a name."""
    return as_lists(cells).list.join(";").str.extract_all("[^;|]+").fill_null([])


def guess_name_column(columns: Mapping[str, pl.Series], *, of_areas: bool = False) -> str | None:
    """Guess which of these columns of text holds the names, or return None if that is not clear.

    A gazetteer's names may repeat, as a street's do, so its header must suggest names, as `N_Barri` does. The names of
    areas must tell them apart, and may be codes.
    """
    variety = {name: text.drop_nulls().n_unique() for name, text in columns.items()}
    usable = [name for name, text in columns.items() if not (of_areas and text.str.contains("://").any())]
    wordy = [name for name in usable if 2 * columns[name].str.contains(_WORD).sum() > columns[name].count()]
    called = [name for name in usable if _NAME_LIKE.search(name)]
    if not of_areas:
        likeliest = max((name for name in wordy if name in called), key=variety.__getitem__, default=None)
        return find_column(wordy, NAME_COLUMNS.split()) or likeliest
    most = max((variety[name] for name in usable), default=0)
    distinct = {name for name in usable if variety[name] >= _DISTINCT * most}
    plain = {name for name in usable if name.lower() == "name"}
    for choices in (plain, distinct & {*called} & {*wordy}, distinct & {*wordy}, distinct & {*called}, distinct):
        if len(choices) == 1:
            return choices.pop()
    return None


def find_column(columns: list[str], names: list[str]) -> str | None:
    """The column with the first of these names that any has. Case, spaces and punctuation do not count."""

    def plain(name: str) -> str:
        return re.sub(r"[\W_]", "", name.casefold())

    found = {plain(column): column for column in reversed(columns)}
    return next((found[plain(name)] for name in names if plain(name) in found), None)
