"""What the user states about a series of maps. All of it is published, so none of it may come from private data."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from pgent_lib.core.section import Box, Section, split_at
from pgent_lib.counts.periods import Period
from pgent_lib.counts.query import Name, Scope
from pgent_lib.settings import Epsilon

MAX_SMOOTHED_SIDE = 48  # to smooth values, the recipient solves a dense system with a row for each inhabited cell
Range = Annotated[tuple[float, float], split_at(",")]


class TreeShape(Section):
    """The parameters of the paper's private spatial decomposition."""

    depth: int = Field(default=5, ge=1, le=7, description="Levels at most, the root included.")
    alpha: float = Field(default=0.3, gt=0, lt=1, description="Share of the remaining epsilon that a node spends.")
    beta: float = Field(
        default=0.5, gt=0, lt=1, description="Share of that spent on the count; the rest goes to the sum."
    )
    max_fan_out: int = Field(default=2, ge=2, le=4, description="Children along each axis, at most.")
    min_people: float = Field(default=3, ge=0, description="A node with a lower noisy count is not split.")


class Series(Scope):
    """One map of readings for each period. A map is known by its name, period and first slot, and is released once."""

    name: Name = "sensor"
    period: Period = "slot"
    bbox: Box
    range: Range
    epsilon: Epsilon = Field(ge=0.001)
    method: Literal["grid", "tree"] = "grid"
    cells: int | None = Field(None, ge=1, le=MAX_SMOOTHED_SIDE)
    tree: TreeShape = Field(default_factory=TreeShape)

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        low, high = self.range
        if not 0 < high - low < math.inf:
            raise ValueError("the range must be LOW,HIGH with LOW below HIGH")
        if self.topic:
            raise ValueError("a map of readings takes no topic")
        if self.method == "tree" and self.cells:
            raise ValueError("the tree picks its own cells; use the grid method")
        return self

    @property
    def dates_stated(self) -> bool:
        return self.first_day is not None and self.last_day is not None


class CrowdSeries(Scope):
    """One map of authors for each period or, with a topic, of the share who mention it. They are counts on a grid."""

    name: Name | None = None
    bbox: Box | None = None
    epsilon: Epsilon = Field(1, ge=0.001)
    cells: int | None = Field(None, ge=1, le=128)

    @model_validator(mode="after")
    def _can_be_smoothed(self) -> Self:
        if self.topic and (self.cells or 0) > MAX_SMOOTHED_SIDE:
            raise ValueError(f"a topic map has at most {MAX_SMOOTHED_SIDE} cells a side")
        return self
