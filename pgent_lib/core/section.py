"""The base of every group of settings, and the value types that several share."""

from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict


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


def _ordered_box(box: tuple[float, float, float, float]) -> tuple[float, float, float, float]:
    west, south, east, north = box
    if not (-180 <= west < east <= 180 and -90 <= south < north <= 90):
        raise ValueError("expected west,south,east,north in degrees, with west < east and south < north")
    return box


Zone = Annotated[str, AfterValidator(_known_zone)]
Box = Annotated[
    tuple[float, float, float, float],
    BeforeValidator(lambda value: value.split(",") if isinstance(value, str) else value),
    AfterValidator(_ordered_box),
]
