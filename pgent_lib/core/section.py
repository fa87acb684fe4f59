"""The base class of every group of settings, and the value types that several groups share."""

from collections.abc import Mapping
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from pgent_lib.core.boxes import Edges
from pgent_lib.core.errors import PgentError

_WIDEST_CROSSING_DEGREES = 90  # a wider box with west > east has its edges exchanged, or has lost its minus signs


class Section(BaseModel):
    """Immutable, and strict about unknown keys. Each field's description becomes its comment in `pgent.toml`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def parse(cls, values: Mapping[str, Any], purpose: str) -> Self:
        """Validate the options that a user typed. None leaves a field at its default."""
        try:
            return cls.model_validate({key: value for key, value in values.items() if value is not None})
        except ValidationError as error:
            fault = error.errors()[0]
        field = " ".join(part for part in fault["loc"] if isinstance(part, str)) or "options"
        reason = "a value is missing" if fault["type"] == "missing" else fault["msg"].removeprefix("Value error, ")
        raise PgentError(f"Bad {field} for {purpose}: {reason}.")


def split_at(separator: str) -> BeforeValidator:
    """Accept a list as one string with separators, as the command line gives it."""
    return BeforeValidator(lambda value: value.split(separator) if isinstance(value, str) else value)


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
Box = Annotated[Edges, split_at(","), AfterValidator(_ordered_box)]
