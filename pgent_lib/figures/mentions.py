"""Plot the places that texts name, and apart from them those that profiles name, each at its own scale."""

import numpy as np
import polars as pl
import shapely
from matplotlib import colormaps
from matplotlib.colors import to_rgba

from pgent_lib.catalog.mentions import SURE
from pgent_lib.core.errors import PgentError
from pgent_lib.core.slots import SLOT
from pgent_lib.counts.periods import dates
from pgent_lib.figures import BY_WHAT, DID, Wording
from pgent_lib.figures.labels import MOST_INSISTED, Labels
from pgent_lib.figures.maps import BORDER, LAND, Map, Projection, Scale, paths_of, round_length
from pgent_lib.figures.named_places import FAINTEST, FIELDS, described, frame_of, shapes_of
from pgent_lib.figures.page import WIDTH, Page, can_draw
from pgent_lib.figures.points import CIRCLE, Backdrop, circle_legend, credits_of, draw_backdrop, radius_of

# The outlines, from the bottom up, each with its legend and its range of a colour map.
_OUTLINES = {
    "country": ("Countries", "YlOrBr", 0.08, 0.3),
    "region": ("States and provinces", "Purples", 0.2, 0.55),
}
_MOST_NAMED, _MOST_LISTED = 22, 10
_MOST_CIRCLES = 1_000  # more would be a carpet of dots
_OVER_LAND = to_rgba("#e89473")  # how a circle looks
_NOTES = [
    "Neither a text nor a profile shows where its author was.",
    "An author counts once for each place that they name, and not for the places around it or within it.",
    f"Names with a confidence under {SURE:g} are left out.",
    "Seas, ranges and other wide places without an outline have a name in italics and no mark.",
]


def page(places: pl.DataFrame, wording: Wording, backdrop: Backdrop | None) -> Page:
    """One map for each field, from named places with their `authors` and their `first` and `last` slot."""
    if places.is_empty():
        raise PgentError("No post of those dates names a place surely enough to draw it. Write a .csv for the rest.")
    places, (first, last) = described(places), places.select(pl.min("first"), pl.max("last")).row(0)
    fields = {of: own for field, of in FIELDS.items() if len(own := places.filter(field=field))}
    frames = {of: frame_of(own) for of, own in fields.items()}
    sheet = Page(wording, "Places that authors name", dates(first, last + SLOT), next(iter(frames.values())))
    for of, own in fields.items():
        sheet.paragraph(f"Authors, {BY_WHAT[of]}", 8, weight="bold")
        map_ = Map(sheet, Projection.around(frames[of], WIDTH, 5.6 if len(fields) == 1 else 3.6))
        _draw(map_, own, f"authors who {DID[of]}", None if map_.projection.is_wide else backdrop)
    sheet.footer(_NOTES, [*credits_of(map_, backdrop), wording.credit])
    return sheet


def _draw(map_: Map, places: pl.DataFrame, who: str, backdrop: Backdrop | None) -> None:
    listed = "; ".join(f"{name} ({number:,})" for name, number in places["name", "authors"].head(_MOST_LISTED).rows())
    marks = map_.projection.project(shapes_of(places))
    # A city's map lies within its state and its country, whose outlines are too coarse for it.
    seen = shapely.intersects(map_.frame, marks) & (map_.projection.is_wide | (places["scale"] == "point").to_numpy())
    is_circle = seen & (places["scale"] == "point").to_numpy()
    seen &= ~is_circle | (is_circle.cumsum() <= _MOST_CIRCLES)
    beyond = f" Not on the map: {(~seen).sum():,} of the {len(places):,} places." * int(not seen.all())
    map_.page.paragraph(f"Most named: {listed}.{beyond}", 7.5)
    places, marks = places.filter(seen), marks[seen]
    authors, scales = places["authors"].to_numpy(), places["scale"].to_numpy()

    map_.land()
    fills = _shade_outlines(map_, marks, authors, scales, who)
    map_.borders()
    draw_backdrop(map_, backdrop)
    map_.scale_bar()
    if (own := scales == "point").any():
        most = authors[own].max() * (4 if map_.projection.is_world else 1)  # there, large circles would hide countries
        radius = radius_of(authors[own], most)
        map_.circles(shapely.get_coordinates(marks[own]), radius, **CIRCLE)
        marks[own], fills[own] = shapely.buffer(marks[own], radius), _OVER_LAND
        circle_legend(map_.page, f"Smaller places: {who}", most)
    labels = Labels(map_)
    _name(labels, places, marks, fills)
    labels.name_towns(backdrop.landmarks if backdrop else None)


def _shade_outlines(map_: Map, marks: np.ndarray, authors: np.ndarray, scales: np.ndarray, who: str) -> np.ndarray:
    """Shade countries, and regions over them, in one set of classes. Return the fills, where 0 is none."""
    fills, most = np.zeros((len(marks), 4)), authors[np.isin(scales, [*_OUTLINES])].max(initial=1)
    limits = np.unique([round_length(max(step, 1)) for step in np.geomspace(FAINTEST * most, most, 4)])
    for scale, (title, colours, lightest, darkest) in _OUTLINES.items():
        ramp = colormaps[colours](np.linspace(darkest, lightest, len(limits)))[::-1]
        classes = Scale(limits, np.vstack([to_rgba(LAND), ramp]))
        if (own := (scales == scale) & (authors >= limits[0])).any():
            fills[own] = classes.colour(authors[own])
            map_.draw(paths_of(marks[own]), facecolors=fills[own], edgecolors=BORDER, linewidths=0.3)
            map_.page.legend(f"{title}: {who}", classes.limits, classes.colours)
    return fills


def _name(labels: Labels, places: pl.DataFrame, marks: np.ndarray, fills: np.ndarray) -> None:
    """Name the circles first, since an outline has room to give way. Only a circle goes without its number."""
    scales, names = places["scale"].to_numpy(), places["name"].to_numpy()
    numbered = np.array([f"{name} ({number:,})" for name, number in places["name", "authors"].rows()], object)
    shown = np.flatnonzero(fills.any(axis=1))[:_MOST_NAMED]
    labels.keep_clear = marks[scales == "point"][: 2 * MOST_INSISTED]
    covered = shapely.Polygon()
    for scale in ("point", "region", "country"):
        own = shown[scales[shown] == scale]
        whole = shapely.make_valid(marks[own])
        labels.name_marks(
            (names if scale == "point" else numbered)[own], shapely.difference(whole, covered), fills[own]
        )
        labels.named.update(names[own])
        covered = shapely.union_all([covered, *whole])
    for row in np.flatnonzero(scales == "broad")[:MOST_INSISTED]:
        if can_draw(names[row]):
            labels.put(marks[row].x, marks[row].y, [numbered[row]], style="italic")
