"""The base of every group of settings, and the value types that several share."""

from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

from pgent_lib.core.boxes import Edges

_WIDEST_CROSSING_DEGREES = 90  # a wider box with west > east has its edges exchanged, or has lost its minus signs


class Section(BaseModel):
    """Immutable, and strict about unknown keys. Each field's description becomes its comment in `pgent.toml`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def _known_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        spellings = {zone.lower(): zone for zone in available_timezones()}
        if name.lower() not in spellings:
            raise ValueError("not a time zone; use a name such as Australia/Melbourne") from None
        return spellings[name.lower()]


def _ordered_box(box: Edges) -> Edges:
    west, south, east, north = box
    ordered = west < east or 0 < east + 360 - west <= _WIDEST_CROSSING_DEGREES
    if not (ordered and max(abs(west), abs(east)) <= 180 and -90 <= south < north <= 90):
        raise ValueError(
            "expected west,south,east,north in degrees, with south < north and, unless it crosses the antimeridian, "
            "west < east"
        )
    return box


Zone = Annotated[str, AfterValidator(_known_zone)]
Box = Annotated[
    Edges,
    BeforeValidator(lambda value: value.split(",") if isinstance(value, str) else value),
    AfterValidator(_ordered_box),
]
