"""Plot geocodes, events and other points as circles, on the city's streets and areas."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
import shapely
from matplotlib.patches import Circle

from pgent_lib.core.boxes import Edges, wrapped
from pgent_lib.core.errors import PgentError
from pgent_lib.core.slots import SLOT
from pgent_lib.counts.periods import dates
from pgent_lib.figures import Wording
from pgent_lib.figures.labels import MOST_INSISTED, Labels
from pgent_lib.figures.maps import LARGEST_RADIUS, Map, Projection, length_in_words, paths_of, radii, round_length
from pgent_lib.figures.page import QUIET, WIDTH, Page, can_draw, width_of

MOST_EVENTS, MOST_IN_KEY = 100, 20
_CELL = 0.08  # inches
_BEYOND_VIEW = 0.015  # of the amounts, on each side
CIRCLE: dict[str, Any] = {"facecolor": "#d9480f99", "edgecolor": "#7a2505", "linewidth": 0.25}
_WATER, _PARK, _LINE = "#c9dfee", "#e2eedb", "#cfd2d8"
_COLOURS = {"water": _WATER, "coast": "#8fb6d3", "park": _PARK, "beach": "#f5eed6", "area": "#a9aebb"}
_ONE = pl.lit(1.0)
_SURE = "Only confident geocodes are drawn, since unsure guesses pile up on the busiest places."
_GEOCODES = "Where posts were placed", "Posts probably written there", _ONE, _SURE
# For each table: the title, the legend, each row's amount and the note.
_FIGURES = {
    "geocodes": _GEOCODES,
    "confident_geocodes": _GEOCODES,
    "events": (
        "Events, by where their authors were",
        "Authors who were there",
        pl.col("authors"),
        f"At most {MOST_EVENTS}, numbered from the most unusual.",
    ),
    "sanitized_geocodes": (
        "Drawn places of posts",
        "Posts drawn as written there",
        _ONE,
        "Noise adds posts to every place on a menu.",
    ),
    "place_counts": (
        "Authors, by where they were",
        "Authors who were there",
        pl.col("authors"),
        "Released authors, summed over the slots.",
    ),
    "menus": ("Places on the menus", "Slots", _ONE, "How many slots' menus hold each place."),
}


class Backdrop(NamedTuple):
    shapes: pl.DataFrame  # `kind`, and `shape` as WKB
    landmarks: pl.DataFrame  # `name`, `lat` and `lon`
    dots: pl.DataFrame  # `lat` and `lon` of places, which show where the city is built up
    credits: list[str]


def page(table: str, rows: pl.DataFrame, wording: Wording, backdrop: Backdrop | None) -> Page:
    """Draw a table's points as circles. Each event has its own, and other points that touch are added up."""
    (title, legend, amount, note), is_events = _FIGURES[table], table == "events"
    label, slots = pl.col("place_name") if "place_name" in rows else pl.lit(None, pl.String), ["slot"]
    if is_events:
        rows, slots = rows.head(MOST_EVENTS), ["first_slot", "last_slot"]
        called = pl.coalesce("place_name", pl.col("keywords").list.head(3).list.join(" "))
        label = pl.format("{}, {}", called, pl.col("start").dt.to_string("%-d %b %Y"))
    points = rows.select("lat", "lon", amount=amount.cast(pl.Float64), label=label).drop_nulls("lat")
    if not is_events:  # noise can make a place's sum negative
        points = points.group_by("lat", "lon", "label").agg(pl.sum("amount")).filter(pl.col("amount") > 0)
    if points.is_empty():
        raise PgentError(f"None of those rows of {table} has a place that is sure enough to draw. Write a .csv.")
    first, last = rows.select(first=pl.min(slots[0]), last=pl.max(slots[-1])).row(0)
    sheet = Page(wording, title, dates(first, last + SLOT), view := _view(points))
    map_, notes = Map(sheet, Projection.around(view, WIDTH, 6.2, margin=0.08)), [note]
    map_.land()
    map_.borders()
    draw_backdrop(map_, backdrop)
    map_.scale_bar()

    x, y = map_.projection.to_inches(points["lon"], points["lat"])
    shown = points.with_columns(x=x, y=y).filter(shapely.intersects_xy(map_.frame, x, y))
    if beyond := 1 - float(shown["amount"].sum()) / float(points["amount"].sum()):
        notes.append(f"{beyond:.1%} of the {legend.split()[0].lower()} lie beyond the frame.")
    if is_events:
        circles, named = shown.sort("amount", descending=True), shown.with_columns(own="amount", here="amount")
    else:
        circles, named = _merge(shown, points)
        side = length_in_words(_CELL * map_.projection.metres_per_inch)
        notes.append(f"A circle adds up a square of {side}, and a name's number counts that name alone.")
    most, labels = circles["amount"][0], Labels(map_)
    map_.circles(circles["x", "y"].to_numpy(), radius_of(circles["amount"].to_numpy(), most), **CIRCLE)
    for name, own, here, total, x, y in named.drop_nulls("label")["label", "own", "here", "amount", "x", "y"].rows():
        if len(labels.key) < MOST_IN_KEY and can_draw(name):
            entry = f"{name} ({own:,.0f}{f'; {here:,.0f} here' * (here < own / 2)})"
            labels.number(
                entry, x, y, "white", float(radius_of(total, most)), insist=len(labels.key) < 2 * MOST_INSISTED
            )
    labels.name_towns(backdrop.landmarks.sample(fraction=1, shuffle=True, seed=0) if backdrop else None)
    circle_legend(sheet, legend, most)
    sheet.key()
    sheet.footer(notes, [*credits_of(map_, backdrop), wording.credit])
    return sheet


def credits_of(map_: Map, backdrop: Backdrop | None) -> list[str | None]:
    sources = f"Places: {'; '.join(backdrop.credits)}." if backdrop and backdrop.credits else None
    return ["Map: P-GENT.", sources, map_.projection.credit or "Towns: GeoNames."]


def _view(points: pl.DataFrame) -> Edges:
    lon, ends = wrapped(points["lon"].to_numpy(), points["lon"][0]), [_BEYOND_VIEW, 1 - _BEYOND_VIEW]
    (west, east), (south, north) = (
        np.quantile(axis, ends, weights=points["amount"], method="inverted_cdf") for axis in (lon, points["lat"])
    )
    return west, south, east, north


def _merge(shown: pl.DataFrame, points: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """One circle for each cell of a fine lattice, at its largest point, and a row for each name. Largest come first.

    A name's row has its `own` amount, the circle that holds most of that, and how much is `here`.
    """
    shown = shown.with_columns(cell=pl.struct(column=pl.col("x") // _CELL, row=pl.col("y") // _CELL))
    by_cell = shown.sort("amount", "x", "y", descending=True).group_by("cell")
    circles = by_cell.agg(pl.first("x", "y"), pl.sum("amount")).sort("amount", "x", "y", descending=True)
    parts = shown.group_by("label", "cell").agg(here=pl.sum("amount")).join(circles, "cell")
    named = parts.sort("here", "x", "y", descending=True).unique("label", keep="first")
    totals = points.group_by("label").agg(own=pl.sum("amount"))
    return circles, named.join(totals, "label").sort("own", "label", descending=True)


def draw_backdrop(map_: Map, backdrop: Backdrop | None) -> None:
    """The map's edge, and the gazetteer's shapes."""
    map_.draw(paths_of(np.array([map_.frame])), clip_on=False, zorder=2, **_lines(QUIET))
    if not backdrop:
        return
    for (kind,), own in backdrop.shapes.sort("kind").group_by("kind", maintain_order=True):
        parts, colour = shapely.get_parts(shapely.from_wkb(own["shape"].to_numpy())), _COLOURS.get(kind, _LINE)
        parts = parts[shapely.intersects(map_.frame, map_.projection.project(parts))]
        is_filled = (shapely.get_dimensions(parts) == 2) & (kind not in ("area", "street"))
        map_.draw(map_.projection.paths(parts[is_filled]), facecolors=colour, linewidths=0)
        map_.draw(map_.projection.paths(parts[~is_filled]), **_lines(colour))
    dots = map_.projection.to_inches(backdrop.dots["lon"], backdrop.dots["lat"])
    map_.axes.scatter(*dots, 0.8, _LINE, linewidths=0, rasterized=True)


def _lines(colour: str) -> dict[str, Any]:
    return {"facecolors": "none", "edgecolors": colour, "linewidths": 0.4}


def radius_of(amount: np.ndarray | float, most: float) -> np.ndarray:
    return radii(amount, max(most, 20))


def circle_legend(page: Page, title: str, most: float) -> None:
    middle, x = page.y + LARGEST_RADIUS, width_of(title, 7.5) + 0.2
    page.text(0, middle, title, 7.5, va="center")
    for amount in sorted({round_length(max(most / step, 1)) for step in (1, 5, 25)}):
        radius = float(radius_of(amount, most))
        page.figure.add_artist(Circle((x + radius, middle), radius, transform=page.inches, **CIRCLE))
        page.text(x + 2 * radius + 0.05, middle, f"{amount:,.0f}", 7, va="center")
        x += 2 * radius + 0.55
    page.y += 2 * LARGEST_RADIUS + 0.1
