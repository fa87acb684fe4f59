"""Counts by area as a map with the areas' names and, for several periods, a small map of each on the same scale."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.patches import PathPatch, Rectangle
from matplotlib.path import Path

from pgent_lib.core.boxes import Edges
from pgent_lib.counts.areas import Areas
from pgent_lib.figures.ground import Ground, paths_of
from pgent_lib.figures.labels import MOST_INSISTED, Labels
from pgent_lib.figures.page import INK, LEADING, QUIET, WIDTH, Caption, Page
from pgent_lib.figures.scales import Scale

PERIODS_A_PAGE = 56
MOST_NAMES, _NAMED_FIRST = 90, 20  # the largest come first, and then those that ever stand out
_PARTIAL: dict[str, Any] = {
    "fill": False,
    "edgecolor": INK,
    "linestyle": (0, (3, 2)),
    "linewidth": 0.7,
    "clip_on": False,
}
_HATCHED = {"facecolor": "none", "hatch": "//////", "hatchcolor": "#7d8494", "hatch_linewidth": 0.3, "linewidth": 0}
_FADED = _HATCHED | {"hatchcolor": "white", "hatch_linewidth": 1.6}  # grey lines alone vanish on a dark colour
_OUTLINED: dict[str, Any] = {"facecolor": "none", "linewidth": 1.3, "joinstyle": "round"}
_BORDER = "#6f7685"
_GAP, _HEADING, _SMALL_MAPS_HEIGHT, _MOST_ACROSS, _DAYS = 0.06, 0.15, 3.4, 9, 7
_KEY_SIZE, _KEY_WIDTH, _MOST_BELOW = 6, 1.8, 32


class Shading(NamedTuple):
    """What one map shows, for each area."""

    heading: str
    values: np.ndarray  # NaN is left unshaded
    hatched: np.ndarray
    outlined: np.ndarray
    is_partial: bool
    note: str = ""  # goes under the map

    def highest(self, most: int = MOST_INSISTED) -> np.ndarray:
        """The areas with the largest values. By default, the few that are always named."""
        order = np.argsort(-np.abs(self.values), kind="stable")
        return order[np.abs(self.values[order]) > 0][:most]


class Section(NamedTuple):
    heading: str
    maps: list[Shading]


class Choropleth(NamedTuple):
    caption: Caption
    areas: Areas
    overview: Section  # a map for each label
    periods: list[Section]  # one for each label, or none if there is one period
    legend: str
    hatching: str
    outlining: str
    is_change: bool
    view: Edges
    landmarks: pl.DataFrame | None  # named in place of the areas


def pages(chart: Choropleth) -> Iterator[Page]:
    """The overview has a scale of its own, since a mean over many periods is far below their peaks."""
    small_maps = [shading for section in chart.periods for shading in section.maps]
    across = _DAYS if len(small_maps) > PERIODS_A_PAGE else _columns(chart.periods, chart.view)
    texts = [*chart.areas.names, chart.legend, *(shading.heading for shading in chart.overview.maps)]
    texts += [] if chart.landmarks is None else chart.landmarks["name"].to_list()
    for number, sections in enumerate(_sheets(chart.periods)):
        page = Page(chart.caption, texts)
        if not number:
            _overview(page, chart)
        if sections:
            scale = _scale(chart, small_maps)
            for section in sections:
                _small_maps(page, chart, section, across, scale)
            _legend(page, chart, small_maps, scale)
        yield page


def rounded(value: float) -> str:
    """Whole numbers from 10 on, and two digits below."""
    return f"{value:,.0f}" if abs(value) >= 10 else f"{round(value, 6):.2g}"


def _sheets(sections: list[Section]) -> list[list[Section]]:
    """A section is split only if it is longer than a sheet."""
    sheets: list[list[Section]] = [[]]
    for heading, maps in sections:
        for first in range(0, len(maps), PERIODS_A_PAGE):
            part = maps[first : first + PERIODS_A_PAGE]
            if len(part) + sum(len(section.maps) for section in sheets[-1]) > PERIODS_A_PAGE:
                sheets.append([])
            sheets[-1].append(Section(heading, part))
    return sheets


def _scale(chart: Choropleth, maps: list[Shading]) -> Scale:
    values = np.concatenate([shading.values for shading in maps])
    return Scale.diverging(values) if chart.is_change else Scale.rising(values)


def _legend(page: Page, chart: Choropleth, maps: list[Shading], scale: Scale) -> None:
    marks: dict[str, Any] = {}
    if any(shading.hatched.any() for shading in maps):
        marks[chart.hatching] = _HATCHED | {"edgecolor": _BORDER, "linewidth": 0.3}
    if any(shading.outlined.any() for shading in maps):
        marks[chart.outlining] = _OUTLINED | {"edgecolor": scale.accent}
    if any(shading.is_partial for shading in maps):
        marks["The dates cover only part of this period"] = _PARTIAL
    scale.legend(page, chart.legend, marks)


def _overview(page: Page, chart: Choropleth) -> None:
    heading, maps = chart.overview
    scale = _scale(chart, maps)
    if heading := heading if len(maps) > 1 else ": ".join(filter(None, [heading, maps[0].heading])):
        page.paragraph(heading, 8, weight="bold")
    key = _label_maps(page, chart, scale) if len(maps) > 1 else _large_map(page, chart, scale)
    _legend(page, chart, maps, scale)
    page.key(key, _KEY_SIZE, most=4)


def _large_map(page: Page, chart: Choropleth, scale: Scale) -> list[str]:
    """The key to its numbered areas goes beside a narrow map. That of a wide one is returned."""
    (shading,), tallest = chart.overview.maps, 4.6 if chart.periods else 5.6
    ground, top = Ground.snug(chart.view, WIDTH, tallest), page.y
    is_narrow = chart.landmarks is None and ground.width <= WIDTH - _KEY_WIDTH
    ground = ground if is_narrow else Ground.around(chart.view, WIDTH, tallest)
    key: list[str] = []
    most_numbers = int(ground.height / (_KEY_SIZE * LEADING)) if is_narrow else _MOST_BELOW
    _named_map(page, chart, shading, scale, ground, (0, top), key, most_numbers)
    page.y += ground.height + 0.1
    page.paragraph(f"{_highest(chart, shading)} {shading.note}", 7.5)
    if not is_narrow:
        return key
    page.key_column(key, 1, ground.width + 0.1, top, WIDTH - ground.width - 0.1, _KEY_SIZE)
    return []


def _label_maps(page: Page, chart: Choropleth, scale: Scale) -> list[str]:
    """A map for each label. Returns their one key."""
    maps, key = chart.overview.maps, list[str]()
    across = 2 if len(maps) in (2, 4) else 3 if len(maps) <= 12 else 6
    ground = _small_ground(chart.view, across, tallest=3.6)
    for first in range(0, len(maps), across):
        top = bottom = page.y
        for column, shading in enumerate(maps[first : first + across]):
            x, page.y = column * WIDTH / across, top + _HEADING + ground.height + _GAP
            page.text(x, top, page.shortened(shading.heading, 9, ground.width), 7.5, weight="bold")
            _named_map(page, chart, shading, scale, ground, (x, top + _HEADING), key, 0)
            page.paragraph(
                f"{_highest(chart, shading)} {shading.note}", 6 if across < 6 else 4.5, x, ground.width - 0.1
            )
            bottom = max(bottom, page.y)
        page.y = bottom + _GAP
    return key


def _named_map(
    page: Page,
    chart: Choropleth,
    shading: Shading,
    scale: Scale,
    ground: Ground,
    corner: tuple[float, float],
    key: list[str],
    most_numbers: int,
) -> None:
    panel, shapes = ground.panel(page, *corner), ground.projected(chart.areas.shapes)
    _shade(panel, paths_of(shapes), shading, scale, border=0.35 if ground.width > 2.5 else 0.2)
    ground.scale_bar(panel)
    labels, names = Labels(page, panel, ground, key), np.array(chart.areas.names, object)
    fills, highest = scale.colour(shading.values), shading.highest()
    labels.keep_clear = shapes[shading.highest(_NAMED_FIRST)]
    labels.name_areas(names[highest], shapes[highest], fills[highest])
    if chart.landmarks is not None:
        labels.name_landmarks(chart.landmarks)
    elif most_numbers:
        ever = np.any([own.outlined for _, maps in (chart.overview, *chart.periods) for own in maps], axis=0)
        largest = np.lexsort([-shapely.area(shapes), -np.abs(shading.values)])
        order = largest[np.argsort((np.arange(len(largest)) >= _NAMED_FIRST) & ~ever[largest], kind="stable")]
        others = order[~np.isin(order, highest)][:MOST_NAMES]
        is_blank = np.isnan(shading.values[others]) & ~ever[others]
        for chosen, most in ((others[~is_blank], most_numbers), (others[is_blank][:_NAMED_FIRST], 0)):
            labels.name_areas(names[chosen], shapes[chosen], fills[chosen], most)


def _highest(chart: Choropleth, shading: Shading) -> str:
    listed = "; ".join(
        f"{chart.areas.names[area]} ({rounded(shading.values[area])}{', hatched' * int(shading.hatched[area])})"
        for area in shading.highest()
    )
    return (
        f"{'Largest' if chart.is_change else 'Highest'}: {listed}."
        if listed
        else "No area has enough evidence to be shaded."
    )


def _small_maps(page: Page, chart: Choropleth, section: Section, across: int, scale: Scale) -> None:
    page.y += 0.04
    page.paragraph(section.heading, 8, weight="bold")
    ground = _small_ground(chart.view, across)
    paths = paths_of(ground.projected(chart.areas.shapes))
    size = min(7, 7 * ground.width / max(page.width_of(shading.heading, 7) for shading in section.maps))
    step = _HEADING + ground.height + _GAP + 0.1 * bool(section.maps[0].note)
    for index, shading in enumerate(section.maps):
        x, y = index % across * WIDTH / across, page.y + index // across * step
        page.text(x + ground.width / 2, y, shading.heading, size, ha="center")
        panel = ground.panel(page, x, y + _HEADING - 0.03)
        _shade(panel, paths, shading, scale, border=0.12 if across > 4 else 0.25)
        page.text(x + ground.width / 2, y + _HEADING + ground.height, shading.note, 5.5, ha="center", color=QUIET)
        if not index:
            ground.scale_bar(panel, 0.02, size=5)
    page.y = y + step + 0.02


def _columns(sections: list[Section], view: Edges) -> int:
    """The fewest with which the small maps leave the figure on one page."""
    for across in range(2, _MOST_ACROSS):
        rows = sum(math.ceil(len(section.maps) / across) for section in sections)
        if rows * (_small_ground(view, across).height + _HEADING + _GAP) <= _SMALL_MAPS_HEIGHT:
            return across
    maps = len(sections[0].maps)
    return max(math.ceil(maps / math.ceil(maps / _MOST_ACROSS)), 4)


def _small_ground(view: Edges, across: int, tallest: float = 2.6) -> Ground:
    return Ground.around(view, WIDTH / across - _GAP, min(1.15 * WIDTH / across, tallest))


def _shade(panel: Axes, paths: list[Path], shading: Shading, scale: Scale, border: float) -> None:
    """Larger areas go first, so that one within another stays in view."""
    order = np.argsort([-np.prod(np.ptp(path.vertices, axis=0)) for path in paths], kind="stable")
    border = border if len(paths) < 1000 else border / 3
    fills = scale.colour(shading.values[order])
    ordered = [paths[index] for index in order]
    panel.add_collection(
        PathCollection(ordered, facecolors=fills, edgecolors=_BORDER, linewidths=border), autolim=False
    )
    for chosen, style in ((shading.hatched & ~np.isnan(shading.values), _FADED), (shading.hatched, _HATCHED)):
        if chosen.any():
            panel.add_artist(PathPatch(Path.make_compound_path(*itertools.compress(paths, chosen)), **style))
    # The outline goes round a second coat, so that it cannot cover a small area's colour.
    outlined, fills = list(itertools.compress(ordered, shading.outlined[order])), fills[shading.outlined[order]]
    panel.add_collection(PathCollection(outlined, **_OUTLINED, edgecolor=scale.accent), autolim=False)
    panel.add_collection(
        PathCollection(outlined, facecolors=fills, edgecolors=_BORDER, linewidths=border), autolim=False
    )
    if shading.is_partial:
        panel.add_artist(Rectangle((0, 0), 1, 1, transform=panel.transAxes, **_PARTIAL))
