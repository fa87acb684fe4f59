"""What the user states about a series of maps. All of it is published, so none of it may come from private data."""

import datetime as dt
import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from pgent_lib.core.errors import PgentError
from pgent_lib.core.section import Box, Section
from pgent_lib.privacy.settings import Epsilon

Period = Literal["slot", "day", "week", "all"]
Range = Annotated[
    tuple[float, float], BeforeValidator(lambda value: value.split(",") if isinstance(value, str) else value)
]


class TreeShape(Section):
    """The parameters of the paper's private spatial decomposition."""

    depth: int = Field(default=5, ge=1, le=7, description="Levels at most, the root included.")
    alpha: float = Field(default=0.3, gt=0, lt=1, description="Share of the remaining epsilon that a node spends.")
    beta: float = Field(
        default=0.5, gt=0, lt=1, description="Share of that spent on the count; the rest goes to the sum."
    )
    max_fan_out: int = Field(default=2, ge=2, le=4, description="Children along each axis, at most.")
    min_people: float = Field(default=3, ge=0, description="A node with a lower noisy count is not split.")


class Series(Section):
    """One map for each period. A map is known by its name, period and first slot, and is released once."""

    name: str = Field("sensor", min_length=1, max_length=100, description="Tells the series from others.")
    kind: Literal["sensor", "crowd", "topic"] = Field("sensor", description="Readings, people, or mentions of a topic.")
    topic: str | None = Field(None, description="The word or phrase of a topic map.")
    bbox: Box = Field(description="West, south, east and north edges, in degrees.")
    range: Range = Field((0, 1), description="Lowest and highest value. Readings are clamped to it.")
    epsilon: Epsilon = Field(ge=0.001, description="Privacy loss for each person and map.")
    period: Period = Field("slot", description="The time that one map covers.")
    first_day: dt.date | None = Field(None, description="The first local date to map.")
    last_day: dt.date | None = Field(None, description="The last local date to map.")
    method: Literal["grid", "tree"] = Field("grid", description="A flat grid of two sums, or the paper's tree.")
    cells: int | None = Field(None, ge=1, description="Side of the grid. Unset: from a noisy head count.")
    tree: TreeShape = Field(default_factory=TreeShape)

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        low, high = self.range
        if not 0 < high - low < math.inf:
            raise ValueError("the range must be LOW,HIGH with LOW below HIGH")
        if self.first_day and self.last_day and self.first_day > self.last_day:
            raise ValueError("the first day lies after the last day")
        if (self.kind == "topic") != (self.topic is not None):
            raise ValueError("a topic map needs a topic, and no other kind takes one")
        if self.method == "tree" and (self.kind == "crowd" or self.cells):
            raise ValueError("the tree needs values and picks its own cells; use the grid method")
        if (self.cells or 0) > self.max_side:
            raise ValueError(f"a {self.kind} map has at most {self.max_side} cells a side")
        return self

    @property
    def max_side(self) -> int:
        """To smooth values, the recipient solves a dense system with a row for each inhabited cell."""
        return 128 if self.kind == "crowd" else 48

    @property
    def dates_stated(self) -> bool:
        return self.first_day is not None and self.last_day is not None


def parse_series(values: Mapping[str, Any]) -> Series:
    """A series from what a user typed. None leaves a field at its default."""
    try:
        return Series.model_validate({key: value for key, value in values.items() if value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
    field = " ".join(part for part in fault["loc"] if isinstance(part, str)) or "options"
    reason = "a value is missing" if fault["type"] == "missing" else fault["msg"].removeprefix("Value error, ")
    raise PgentError(f"Bad {field} for the heatmap: {reason}.")
