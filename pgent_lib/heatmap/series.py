"""What the user states about a series of maps. All of it is published, so none of it may come from private data."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from pgent_lib.core.section import Box, Section, split_at
from pgent_lib.counts.question import Name, Scope
from pgent_lib.privacy.settings import Epsilon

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
    """One map for each period. A map is known by its name, period and first slot, and is released once."""

    name: Name = "sensor"
    kind: Literal["sensor", "crowd", "topic"] = "sensor"
    bbox: Box
    box_stated: bool = Field(True, exclude=True)
    range: Range = (0, 1)
    epsilon: Epsilon = Field(ge=0.001)
    method: Literal["grid", "tree"] = "grid"
    cells: int | None = Field(None, ge=1)
    tree: TreeShape = Field(default_factory=TreeShape)

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        low, high = self.range
        if not 0 < high - low < math.inf:
            raise ValueError("the range must be LOW,HIGH with LOW below HIGH")
        if (self.kind == "topic") != bool(self.topic):
            raise ValueError("a topic map needs a topic, and no other kind takes one")
        if self.method == "tree" and (self.kind != "sensor" or self.cells):
            raise ValueError("the tree is for readings, and picks its own cells; use the grid method")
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
