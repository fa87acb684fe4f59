"""What a report shows. A public report has no `findings`."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import polars as pl

from pgent_lib.catalog.places import PLACES, SCENERY
from pgent_lib.core.boxes import Edges


class Notice(NamedTuple):
    """Something that was never run, is stale or is empty."""

    text: str
    command: str | None = None  # what mends it


@dataclass(frozen=True)
class Ground:
    """What the city is drawn from, beside the built-in towns."""

    places: pl.DataFrame = field(default_factory=lambda: PLACES.schema().to_frame())
    scenery: pl.DataFrame = field(default_factory=lambda: SCENERY.schema().to_frame())
    districts: pl.DataFrame | None = None  # area, shape
    landmarks: pl.DataFrame | None = None  # name, lat, lon: the places with most posts, first


@dataclass(frozen=True)
class Series:
    """Figures by area and period: counts, or heatmaps."""

    layer: Literal["counts", "heatmaps"]
    title: str
    unit: str
    period: str
    areas: pl.DataFrame  # area, shape
    # area, start, until and value. With noise, measured and its variance. Counts add low, high and standsOut.
    # A value of readings is their sum, with an excessVariance, and `measured` counts their contributors.
    rows: pl.DataFrame
    named: bool = False  # whether the areas are districts, and not cells
    terms: str | None = None  # of a release
    range: tuple[float, float] | None = None  # of readings
    pooled: bool = True  # whether its periods have the same areas, and so a mean

    @property
    def undated(self) -> bool:
        """A map of all time, with no first date stated, starts in 1970."""
        return self.rows["start"].dt.year().max() == 1970


@dataclass(frozen=True)
class Evaluation:
    """Its frames are empty if none was run."""

    scores: pl.DataFrame
    curves: pl.DataFrame
    calibration: pl.DataFrame
    experiments: pl.DataFrame


@dataclass(frozen=True)
class Findings:
    """The private results."""

    totals: dict[str, int]  # posts, authors, geotags, to_place, confident
    states: dict[str, str]  # `done`, `stale` or `missing`, for geocodes, seeds, events, counts and evaluation
    method: str
    min_confidence: float
    timeline: pl.DataFrame  # slot, posts
    geotags: pl.DataFrame  # slot, lat, lon
    geocodes: pl.DataFrame  # slot, lat, lon, confidence
    events: pl.DataFrame  # highest score first
    seeds: pl.DataFrame  # week, lat, lon
    evaluation: Evaluation
    spending: list[tuple[str, int]]  # epsilon in a week, and how many times a person was charged that
    weekly_budget: float
    rejected: list[tuple[str, int]]  # reason, rows


@dataclass(frozen=True)
class Content:
    city: str | None
    box: Edges | None
    timezone: str
    synthetic: bool
    slots: range  # by number
    ground: Ground
    series: list[Series]
    terms: list[str]  # the public file's own statements
    notices: list[Notice]
    findings: Findings | None = None


class Tiles(NamedTuple):
    """An online map that the reader may switch on."""

    url: str  # with {z}, {x} and {y}
    credit: str | None = None
