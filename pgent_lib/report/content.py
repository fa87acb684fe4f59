"""The data that a report shows. A public report has no `findings`."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import polars as pl

from pgent_lib.catalog.counts import AREAS
from pgent_lib.catalog.places import PLACES, SCENERY
from pgent_lib.core.boxes import Edges, unwrapped, widened
from pgent_lib.core.errors import PgentError
from pgent_lib.evaluation.metrics import Evaluation
from pgent_lib.figures import BY_WHAT
from pgent_lib.figures.geography import is_wide

_AROUND_DEGREES = 2
_TILE_URL = re.compile(r"https?://[\w.-]+(:\d+)?/(?=.*\{z\})(?=.*\{x\})(?=.*\{y\})([^\s{}]|\{[zxyr]\})+", re.ASCII)


class Notice(NamedTuple):
    """A warning at the top of the page."""

    text: str
    command: str | None = None  # what mends it, without `pgent`


@dataclass(frozen=True)
class Basemap:
    """The data from which the basemap is drawn, beside the built-in towns."""

    places: pl.DataFrame = field(default_factory=lambda: PLACES.schema().to_frame())
    scenery: pl.DataFrame = field(default_factory=lambda: SCENERY.schema().to_frame())
    districts: pl.DataFrame = field(default_factory=lambda: AREAS.schema().to_frame())


@dataclass(frozen=True)
class Series:
    """Figures by area and period: counts, or heatmaps."""

    layer: Literal["counts", "heatmaps"]
    name: str
    title: str  # what is counted
    measures: dict[str, str]  # what the map can shade, each with its legend. The first is the default
    period: str
    areas: pl.DataFrame  # area, shape
    # area (null for the rest), label, start, until, partial and value. With noise, measured and its variance.
    # Counts add the columns of `series.COUNTS`.
    # A value of readings is their sum, with an excessVariance, and `measured` counts their contributors.
    rows: pl.DataFrame
    named: bool = False  # whether the areas are districts, and not cells
    terms: str | None = None  # of a release
    label_column: str | None = None
    shows_geotags: bool = False  # whether an earlier version released it, under terms that left them public
    range: tuple[float, float] | None = None  # of readings
    pooled: bool = True  # whether its periods have the same areas, and so a mean
    of: str = "written"  # which of a post's places it counts
    frame: Edges | None = None  # of its data, unless its areas are one city's
    region: str | None = None  # that a release's names were read for

    @property
    def caption(self) -> str:
        return f"{'Released' if self.terms else 'Private'}: {self.name}"

    @property
    def heading(self) -> str:
        return self.title if self.range else f"{self.title}, {BY_WHAT[self.of]}"

    @property
    def is_subset(self) -> bool:
        """Whether it counts by a topic or labels."""
        return "share" in self.measures

    @property
    def undated(self) -> bool:
        """A map of all time, with no first date stated, starts in 1970."""
        return self.rows["start"].dt.year().max() == 1970


class Named(NamedTuple):
    """The places that texts name, or those that profiles do."""

    of: str  # `mentioned` or `profile`
    places: pl.DataFrame  # as `described` gives them, with their telling `words`
    rows: pl.DataFrame  # of `named.authors_by_slot`
    frame: Edges
    totals: dict[str, int]  # posts, authors and places


@dataclass(frozen=True)
class Findings:
    """The private results."""

    totals: dict[str, int]  # posts, authors, geotags, to_place, confident, released_slots, released_posts, noisy_places
    states: dict[str, str]  # `done`, `stale` or `missing`, for mentions, geocodes, seeds, events, counts and evaluation
    method: str
    min_confidence: float
    timeline: pl.DataFrame  # slot, posts
    geotags: pl.DataFrame  # slot, lat, lon and name: the place that the post names, if any
    geocodes: pl.DataFrame  # the same, and confidence
    events: pl.DataFrame  # highest score first
    seeds: pl.DataFrame  # week, lat, lon
    evaluation: Evaluation  # empty if none was run
    evaluation_warning: str | None  # why there are no figures, or why they are rough
    budget: list[str]  # what is spent, in words
    rejected: list[tuple[str, int]]  # reason, rows

    @property
    def confident(self) -> pl.DataFrame:
        return self.geocodes.filter(pl.col("confidence") >= self.min_confidence)


@dataclass(frozen=True)
class Content:
    city: str | None
    box: Edges | None
    timezone: str
    synthetic: bool
    slots: range  # by number
    basemap: Basemap
    series: list[Series]
    terms: list[str]  # the public file's own statements
    notices: list[Notice]
    findings: Findings | None = None
    home_option: str = ""  # what a command needs to find this home
    named: list[Named] = field(default_factory=list)  # private
    is_regional: bool = False  # then there is no city, and `box` is the first view

    @property
    def wide_frames(self) -> list[Edges]:
        """The views that need the built-in coasts and borders."""
        frames = [self.box and unwrapped(self.box), *(own.frame for own in self.named), *(s.frame for s in self.series)]
        wide = [frame for frame in frames if frame and is_wide(frame)]
        # Even a city's posts name some places that are far away.
        return wide or [unwrapped(widened(own.frame, _AROUND_DEGREES)) for own in self.named]

    @property
    def lists_standouts(self) -> bool:
        counts = [series for series in self.series if series.layer == "counts"]
        return any(series.rows["score"].count() or not self.is_regional for series in counts)

    @property
    def opens_on_named(self) -> bool:
        return self.is_regional and bool(self.named) and not self.opens_on_areas

    @property
    def shows_geotags(self) -> bool:
        return any(series.shows_geotags for series in self.series)

    @property
    def opens_on_areas(self) -> bool:
        """Whether the map opens on areas, not marks. Marks show all posts, so would mislead over a topic's map."""
        has_marks = self.named if self.is_regional else self.findings and self.findings.totals["posts"]
        return bool(self.series) and (self.series[0].is_subset or not has_marks)


@dataclass(frozen=True)
class Tiles:
    """An online map that the reader may switch on."""

    url: str
    credit: str | None = None

    def __post_init__(self) -> None:
        if not _TILE_URL.fullmatch(self.url):
            raise PgentError(
                "--tiles takes the address of one server's map tiles, such as "
                "https://tiles.example.org/{z}/{x}/{y}.png."
            )

    @property
    def server(self) -> str:
        """The one origin that the page may load images from."""
        return "/".join(self.url.split("/")[:3])
