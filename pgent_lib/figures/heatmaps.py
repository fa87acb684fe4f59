"""Plot heatmaps: blue below the threshold, red above it, and grey where there is no data."""

import math
from collections.abc import Iterator
from itertools import groupby

import numpy as np
import shapely
from matplotlib import colormaps
from matplotlib.colors import to_rgba
from matplotlib.ticker import MaxNLocator

from pgent_lib.catalog.table import EDGES
from pgent_lib.core.boxes import Edges, wrapped
from pgent_lib.counts.periods import dates, describe
from pgent_lib.figures import Wording
from pgent_lib.figures.labels import Labels
from pgent_lib.figures.maps import HATCHED, Map, Panel, Projection, Scale, lay_out, length_in_words
from pgent_lib.figures.page import QUIET, Page
from pgent_lib.heatmap.published import box_of, in_degrees
from pgent_lib.heatmap.recipient import VERDICTS, Drawing
from pgent_lib.privacy.noise import noise_threshold

MAPS_A_SHEET = 48
_GREY = "#dcdcdc"
_ROUND = MaxNLocator(5, steps=[1, 2, 5, 10])
_UNSURE = HATCHED | {"hatchcolor": "#333333"}
_SERIES = ["name", "period", "kind", "topic", "method", *EDGES, "low", "high", "epsilon"]
_QUANTITIES = {
    "sensor": "Mean value",
    "topic": "Share who mention the topic, of those who were there",
    "crowd": "People who were in each ruled cell",
}


def pages(drawings: list[Drawing], wording: Wording) -> Iterator[Page]:
    """Draw the heatmaps on pages. Each series starts a new one."""
    for _, group in groupby(drawings, lambda drawing: [drawing.map_[part] for part in _SERIES]):
        series = list(group)
        for first in range(0, len(series), MAPS_A_SHEET):
            yield _sheet(series[first : first + MAPS_A_SHEET], wording)


def _sheet(drawings: list[Drawing], wording: Wording) -> Page:
    """Maps of one series on one scale. A lone map has its standard error beside it."""
    first, terms, is_alone = drawings[0], drawings[0].map_, len(drawings) == 1
    box, scale = box_of(terms), _scale(drawings)
    when = f"{_when(first)}, about {max(float(f'{first.people.sum():.2g}'), 0):,.0f} people"
    page = Page(wording, terms["name"], when if is_alone else dates(terms["slot"], drawings[-1].map_["until"]), box)
    across = math.ceil(math.sqrt(1.4 * len(drawings)))
    projection = Projection.in_row(box, across, flat=True)
    panels = [Panel(_when(drawing), is_partial=bool(drawing.map_.get("partial"))) for drawing in drawings]
    maps = lay_out(page, projection, across, panels + [Panel("Uncertainty")] * is_alone)
    for map_, drawing in zip(maps, drawings, strict=False):
        _shade(map_, drawing.estimate, scale, box)
        # With votes, the outline follows the verdict and not the colour.
        above = _region(drawing.verdict == VERDICTS.index("above"), box)
        map_.mark(projection.paths(above), f"Above {first.threshold:g}", edgecolor="black", linewidth=0.5)
        map_.mark(projection.paths(_region(drawing.unsure, box)), "Too close to call", **_UNSURE)
        labels = Labels(map_)
        if terms["kind"] == "crowd":
            _count_crowds(labels, drawing, most=8 if across <= 3 else 2)
        if is_alone:
            _graticule(labels, box)
    page.marks["No data: too few people to tell from noise"] = {"facecolor": _GREY, "linewidth": 0}
    sides = np.ptp(projection.to_inches(box[::2], box[1::2]), axis=1) * projection.metres_per_inch / len(first.verdict)
    size = f" of {' × '.join(map(length_in_words, sides))}" * (terms["kind"] == "crowd")
    page.legend(_QUANTITIES[terms["kind"]] + size, scale.limits, scale.colours)
    if is_alone:
        errors = Scale.rising(first.standard_error)
        errors = errors._replace(colours=colormaps["Purples"](np.linspace(0.1, 0.9, len(errors.colours))))
        _shade(maps[1], first.standard_error, errors, box)
        page.legend("Uncertainty: the standard error", errors.limits, errors.colours)
    scope = "each person and period" if terms.get("sensitivity") is None else "each whole release"
    edges = ", ".join(f"{edge} {terms[edge]:.4f}°" for edge in EDGES)
    notes = [f"Differentially private, with ε = {terms['epsilon']:g} for {scope}.", f"Edges: {edges}."]
    page.footer(notes, ["Map: P-GENT.", projection.credit, wording.credit])
    return page


def _when(drawing: Drawing) -> str:
    terms = drawing.map_
    return describe(terms["period"], terms["slot"], terms["until"]) + " (part)" * bool(terms.get("partial"))


def _scale(drawings: list[Drawing]) -> Scale:
    """The threshold, and round limits on each side of it."""
    threshold, terms = drawings[0].threshold, drawings[0].map_
    highest = max(np.nanmax(drawing.estimate, initial=threshold) for drawing in drawings)
    # The stated range means something for a sensor; people and shares fill little of theirs.
    low, high = terms["low"], terms["high"] if terms["kind"] == "sensor" else highest
    below, above = (
        [at for at in _ROUND.tick_values(start, stop) if start < at < stop]
        for start, stop in ((low, threshold), (threshold, high))
    )
    cool = colormaps["Blues"](np.linspace(0.1, 0.6, len(below) + 1))
    warm = colormaps["YlOrRd"](np.linspace(0.4, 1, len(above) + 1))
    return Scale(np.array([*below, threshold, *above]).round(12), np.vstack([cool, warm]))


def _shade(map_: Map, values: np.ndarray, scale: Scale, box: Edges) -> None:
    map_.image(np.where(np.isnan(values)[..., None], to_rgba(_GREY), scale.colour(values)), box)
    map_.borders()
    if np.isnan(values).all():
        Labels(map_).put(map_.projection.width / 2, map_.projection.height / 2, ["no data"], _GREY)


def _region(cells: np.ndarray, box: Edges) -> list[shapely.Geometry]:
    """The chosen cells as one shape, or none."""
    lon, lat = np.linspace(box[:2], box[2:], len(cells) + 1).T
    row, column = np.nonzero(np.diff(np.pad(cells, [(0, 0), (1, 1)])))  # where each run of cells starts and ends
    runs = shapely.box(lon[column[::2]], lat[row[::2]], lon[column[1::2]], lat[row[::2] + 1])
    return [shapely.union_all(runs)] if len(runs) else []


def _count_crowds(labels: Labels, drawing: Drawing, most: int) -> None:
    """Rule the lattice that the colours count by, and write on the fullest released cells how many they hold in all."""
    map_, box, cells = labels.map, box_of(drawing.map_), drawing.released
    x, y = map_.projection.to_inches(*np.linspace(box[:2], box[2:], len(drawing.verdict) + 1).T)
    map_.axes.vlines(x, y[0], y[-1], "grey", linewidth=min(10 / len(x), 0.3), alpha=0.5, zorder=1)
    map_.axes.hlines(y, x[0], x[-1], "grey", linewidth=min(10 / len(x), 0.3), alpha=0.5, zorder=1)
    least = max(noise_threshold(len(cells.people)), 5) * cells.people_variance[0] ** 0.5
    shapes, counted = shapely.box(*in_degrees(cells.boxes, drawing.map_).values()), list[int]()
    for cell in np.argsort(-cells.people)[: 4 * most]:
        left, bottom, right, top = shapely.bounds(map_.projection.project(shapes[[cell]])[0])
        at = (left + right) / 2, (bottom + top) / 2 if right - left > 0.3 else top + 0.06
        is_wanted = len(counted) < most and cells.people[cell] > least
        if is_wanted and labels.put(*at, [f"{cells.people[cell]:,.0f}"], gap=0.1):
            counted.append(cell)
    meaning = "A released cell, with all its people"
    map_.mark(map_.projection.paths(shapes[counted]), meaning, edgecolor="black", linestyle=":", linewidth=0.6)


def _graticule(labels: Labels, box: Edges) -> None:
    """Longitudes along the top, and latitudes down the left."""
    (west, south, east, north), projection = box, labels.map.projection
    for lon in _ROUND.tick_values(west, east):
        labels.put(projection.to_inches(lon, north)[0], projection.height - 0.06, [f"{wrapped(lon):g}°"], color=QUIET)
    for lat in _ROUND.tick_values(south, north):
        labels.put(0.2, projection.to_inches(west, lat)[1], [f"{lat:g}°"], color=QUIET)
