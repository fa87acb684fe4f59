"""Geocodes, events and other points, as circles on the city's streets and areas."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.patches import Circle, Rectangle

from pgent_lib.catalog.places import PLACES, SCENERY
from pgent_lib.core.boxes import Edges, unwrapped, wrapped
from pgent_lib.core.geometry import METRES_PER_DEGREE
from pgent_lib.figures.ground import Ground, length_in_words, paths_of, round_length
from pgent_lib.figures.labels import MOST_INSISTED, Labels
from pgent_lib.figures.landmarks import drawable, towns_in
from pgent_lib.figures.page import QUIET, WIDTH, Caption, Page

MOST_IN_KEY = 20
_LARGEST_RADIUS, _CELL = 0.2, 0.08  # inches
_BEYOND_VIEW = 0.015  # of the amounts, on each side
_CIRCLE: dict[str, Any] = {"facecolor": "#d9480f99", "edgecolor": "#7a2505", "linewidth": 0.25}
_WATER, _PARK, _LINE = "#c9dfee", "#e2eedb", "#cfd2d8"
_COLOURS = {"water": _WATER, "coast": "#8fb6d3", "park": _PARK, "beach": "#f5eed6", "area": "#a9aebb"}


class Backdrop(NamedTuple):
    shapes: pl.DataFrame  # `kind`, and `shape` as WKB
    landmarks: pl.DataFrame  # `name`, `lat` and `lon`
    dots: pl.DataFrame  # `lat` and `lon` of places, which show where the city is built up
    credits: list[str]

    @classmethod
    def blank(cls) -> Self:
        places = PLACES.schema().to_frame()["name", "lat", "lon"]
        return cls(SCENERY.schema().to_frame(), places, places, [])


def pages(spots: pl.DataFrame, unit: str, caption: Caption, backdrop: Backdrop, *, merge: bool) -> Iterator[Page]:
    """`spots` has `lat`, `lon`, `amount` and `label`, the most important first. `merge` adds up those that touch."""
    ground = Ground.around(view(spots), WIDTH, 6.2, margin=0.08)
    x, y = ground.to_inches(spots["lon"].to_numpy(), spots["lat"].to_numpy())
    shown = spots.with_columns(x=x, y=y).filter((x >= 0) & (x <= ground.width) & (y >= 0) & (y <= ground.height))
    if beyond := 1 - float(shown["amount"].sum()) / float(spots["amount"].sum()):
        caption = caption._replace(notes=f"{caption.notes} {beyond:.1%} of the {unit} lie beyond the frame.")
    shown = shown.with_columns(
        circle=pl.struct(column=pl.col("x") // _CELL, row=pl.col("y") // _CELL) if merge else pl.int_range(pl.len())
    )
    circles, named = _circles(shown), _named(shown, spots) if merge else shown.with_columns(own="amount", here="amount")
    named = drawable(named.drop_nulls("label").select("circle", "own", "here", name="label")).join(
        circles, "circle", maintain_order="left"
    )
    if merge:
        side = length_in_words(_CELL * METRES_PER_DEGREE / ground.inches_per_degree[1])
        note = f"A circle adds up a square of {side}, and a name's number counts that name alone."
        caption = caption._replace(notes=f"{caption.notes} {note}")
    landmarks = _landmarks(backdrop.landmarks, ground.box)
    sources = f"Places: {'; '.join(backdrop.credits)}." if backdrop.credits else ""
    credits = ["Map: P-GENT.", sources, "Towns: GeoNames.", caption.credit]
    page = Page(caption._replace(credit=" ".join(filter(None, credits))), [*named["name"], *landmarks["name"]])

    panel = ground.panel(page, 0, page.y)
    page.y += ground.height + 0.12
    _draw_backdrop(panel, ground, backdrop.shapes)
    dots = ground.to_inches(backdrop.dots["lon"].to_numpy(), backdrop.dots["lat"].to_numpy())
    panel.scatter(*dots, 0.8, _LINE, linewidths=0, rasterized=True)
    most = circles["amount"][0]
    sizes = (2 * 72 * _radius(circles["amount"].to_numpy(), most)) ** 2
    panel.scatter(circles["x"], circles["y"], sizes, zorder=5, **_CIRCLE)
    ground.scale_bar(panel, 0.15)
    labels = Labels(page, panel, ground, key := list[str]())
    for name, own, here, amount, x, y in named["name", "own", "here", "amount", "x", "y"].rows():
        if len(key) < MOST_IN_KEY:
            entry = f"{name} ({own:,.0f}{f'; {here:,.0f} here' * (here < own / 2)})"
            labels.number(entry, x, y, "white", float(_radius(amount, most)), insist=len(key) < 2 * MOST_INSISTED)
    labels.name_landmarks(landmarks)
    _legend(page, unit, most)
    page.key(key, 6.5, most=3)
    yield page


def view(spots: pl.DataFrame) -> Edges:
    lon, lat, amount = wrapped(spots["lon"].to_numpy(), spots["lon"][0]), spots["lat"], spots["amount"]
    ends = [_BEYOND_VIEW, 1 - _BEYOND_VIEW]
    (west, east), (south, north) = (
        np.quantile(axis, ends, weights=amount, method="inverted_cdf") for axis in (lon, lat)
    )
    return west, south, east, north


def _circles(spots: pl.DataFrame) -> pl.DataFrame:
    """Largest first, each at the position of its largest spot."""
    by_circle = spots.sort("amount", "x", "y", descending=True).group_by("circle")
    return by_circle.agg(pl.first("x", "y"), pl.sum("amount")).sort("amount", "x", "y", descending=True)


def _named(shown: pl.DataFrame, spots: pl.DataFrame) -> pl.DataFrame:
    """Each name's own amount, and the circle that holds most of it, with the amount `here`. The busiest come first."""
    totals = spots.group_by("label").agg(own=pl.sum("amount"))
    parts = shown.group_by("label", "circle").agg(here=pl.sum("amount")).join(totals, "label")
    largest = parts.sort("here", "circle", descending=True).unique("label", keep="first")
    return largest.sort("own", "label", descending=True)


def _landmarks(own: pl.DataFrame, box: Edges) -> pl.DataFrame:
    west, south, east, north = unwrapped(box)
    inside = own.filter(pl.col("lat").is_between(south, north), wrapped(pl.col("lon"), west).is_between(west, east))
    both = pl.concat([towns_in(box), drawable(inside.sample(fraction=1, shuffle=True, seed=0))], how="vertical_relaxed")
    return both.unique("name", keep="first", maintain_order=True)


def _draw_backdrop(panel: Axes, ground: Ground, backdrop: pl.DataFrame) -> None:
    frame = shapely.box(0, 0, ground.width, ground.height)
    panel.add_artist(
        Rectangle((0, 0), ground.width, ground.height, fill=False, edgecolor=QUIET, linewidth=0.5, zorder=9)
    )
    for (kind,), own in backdrop.sort("kind").group_by("kind", maintain_order=True):
        shapes = ground.projected(shapely.from_wkb(own["shape"].to_numpy()))
        parts, colour = shapely.get_parts(shapes[shapely.intersects(frame, shapes)]), _COLOURS.get(kind, _LINE)
        polygons, lines = (parts[shapely.get_dimensions(parts) == dimension] for dimension in (2, 1))
        filling = {"facecolors": "none", "edgecolors": colour} if kind in ("area", "street") else {"facecolors": colour}
        panel.add_collection(PathCollection(paths_of(polygons), linewidths=0.4, **filling), autolim=False)
        segments = [shapely.get_coordinates(line) for line in lines]
        panel.add_collection(LineCollection(segments, colors=colour, linewidths=0.4), autolim=False)


def _radius(amount: np.ndarray | float, most: float) -> np.ndarray:
    """A circle's area goes with its amount, but none is too small to see."""
    return np.maximum(_LARGEST_RADIUS * np.sqrt(amount / max(most, 20)), 0.007)


def _legend(page: Page, unit: str, most: float) -> None:
    middle, x = page.y + _LARGEST_RADIUS, page.width_of(unit.capitalize(), 7.5) + 0.2
    page.text(0, middle, unit.capitalize(), 7.5, va="center")
    for amount in sorted({round_length(max(most / step, 1)) for step in (1, 5, 25)}):
        radius = float(_radius(amount, most))
        page.figure.add_artist(Circle((x + radius, middle), radius, transform=page.inches, **_CIRCLE))
        page.text(x + 2 * radius + 0.05, middle, f"{amount:,.0f}", 7, va="center")
        x += 2 * radius + 0.55
    page.y += 2 * _LARGEST_RADIUS + 0.1
