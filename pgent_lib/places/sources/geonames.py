"""A GeoNames dump, such as KE.zip or cities500.txt: nineteen columns between tabs, with no header."""

import re
from collections.abc import Iterator
from typing import BinaryIO

import polars as pl
import pyarrow as pa
from pyarrow import csv

from pgent_lib.core.errors import PgentError
from pgent_lib.places.sources.rows import unreadable
from pgent_lib.places.towns import CREDIT

# An id, three names and a position come before a feature's class and code. A spreadsheet may have changed the tabs.
_FIRST_LINE = re.compile(
    rb'(?:\xef\xbb\xbf)?\s*"?\d+(?:\.0)?"?([\t,;])[^\r\n]*\d"?\1"?[AHLPRSTUV]"?\1"?[A-Z][A-Z\d]{1,4}"?\1'
)
_COLUMNS = {"name": 1, "other_names": 3, "lat": 4, "lon": 5, "class": 6, "code": 7, "population": 14}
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


def separator_of(head: bytes) -> str | None:
    """None unless these are the first bytes of a dump."""
    match = _FIRST_LINE.match(head)
    return match[1].decode() if match else None


def read_geonames(stream: BinaryIO, separator: str) -> Iterator[pl.DataFrame]:
    wanted = [f"f{position}" for position in _COLUMNS.values()]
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
            yield _places(pl.DataFrame(batch.rename_columns(list(_COLUMNS))))
    except pa.ArrowException:
        raise PgentError("this GeoNames dump is damaged or cut off. Download it again.") from None
    yield unreadable(broken)


def kind_of(feature_class: pl.Expr, code: pl.Expr) -> pl.Expr:
    return pl.coalesce(
        code.replace_strict(_KIND_OF_CODE, default=None), feature_class.replace_strict(_KIND_OF_CLASS, default="venue")
    )


def _places(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.select(pl.all().str.replace(r'^"(.*)"$', "$1"))  # as a spreadsheet quotes cells
    others = pl.col("other_names").str.split(",")
    people = pl.col("population").cast(pl.Int64, strict=False)
    return rows.select(
        "name",
        pl.col("lat", "lon").str.replace(",", ".").cast(pl.Float64, strict=False),
        others,
        kind=kind_of(pl.col("class"), pl.col("code")),
        major=(others.list.len() >= _WELL_KNOWN_NAMES) | (people >= _WELL_KNOWN_PEOPLE),
        source=pl.lit(CREDIT),
    )
