"""Settings of the readers."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from pgent_lib.core.section import Section, Zone
from pgent_lib.reading.limits import EXPANSION_RATIO


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError("not a text encoding; use a name such as utf-8, cp1252 or utf-16") from None
    return name


class ReadingSettings(Section):
    """How input files are read. The format of each file is recognised from its content."""

    timezone: Zone | None = Field(
        None, description="IANA time zone of times that are written without one, if their file does not tell."
    )
    date_order: Literal["auto", "day_first", "month_first"] = Field(
        "auto", description='How to read 01/02/2024: "day_first", "month_first", or "auto" to let the file tell.'
    )
    decimal_mark: Literal["auto", "point", "comma"] = Field(
        "auto", description='How to read a sensor value of 1,234: "point", "comma", or "auto" to let its row tell.'
    )
    point_order: Literal["auto", "lat_lon", "lon_lat"] = Field(
        "auto", description='Order of the two numbers in point_column or `coordinates`: "lat_lon", "lon_lat" or "auto".'
    )
    unit: str | None = Field(None, description="Read only the sensor readings that have this in their unit column.")
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = Field(
        None, description="Text encoding of CSV and TSV files. Unset, it is UTF-8, which JSON always is."
    )
    quoting: Literal["auto", "doubled", "backslash", "none"] = Field(
        "auto",
        description='How a CSV or TSV writes a quote in a cell: "doubled", "backslash", "none" if it quotes no cell, '
        'or "auto" to let each row tell.',
    )
    max_expansion_ratio: int = Field(
        EXPANSION_RATIO,
        ge=1,
        description="A compressed file that grows to more than this many times its size is refused.",
    )
    post_id_column: str | None = Field(None, description="Column of post ids, if it has an unusual name.")
    user_id_column: str | None = Field(None, description="Column of author ids, likewise.")
    user_name_column: str | None = Field(None, description="Column of authors' handles, likewise.")
    time_column: str | None = Field(None, description="Column of times, likewise.")
    date_column: str | None = Field(None, description="Column of dates, if time_column holds only the time of day.")
    text_column: str | None = Field(None, description="Column of post text, likewise.")
    lat_column: str | None = Field(None, description="Column of latitudes in degrees, likewise.")
    lon_column: str | None = Field(None, description="Column of longitudes in degrees, likewise.")
    point_column: str | None = Field(None, description="Column that holds both in one cell, likewise.")
    repost_column: str | None = Field(None, description="Column that marks reposts, likewise.")
    contributor_column: str | None = Field(None, description="Column of a sensor reading's contributor, likewise.")
    value_column: str | None = Field(None, description="Column of a sensor reading's value, likewise.")

    def column_of(self, field: str) -> str | None:
        return self.__dict__.get(f"{field}_column")
