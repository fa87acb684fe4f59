"""Counts by area as a map with the areas' names and, for several periods, a small map of each on the same scale."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from pgent_lib.core.boxes import Edges
from pgent_lib.core.errors import PgentError
from pgent_lib.counts.areas import Areas
from pgent_lib.figures.ground import Ground, paths_of
from pgent_lib.figures.labels import Labels
from pgent_lib.figures.page import LEADING, WIDTH, Caption, Page
from pgent_lib.figures.scales import Scale

PERIODS_A_PAGE, MOST_PAGES = 56, 20
MOST_NAMES, _ALWAYS_NAMED = 90, 20  # the largest come first, and then those that ever stand out
_HATCHED = {"facecolor": "none", "hatch": "//////", "hatchcolor": "#7d8494", "hatch_linewidth": 0.3, "linewidth": 0}
_OUTLINED = {"facecolor": "none", "linewidth": 0.7, "joinstyle": "round"}
_BORDER = "#6f7685"
_GAP, _HEADING, _SMALL_MAPS_HEIGHT, _MOST_ACROSS, _DAYS = 0.06, 0.15, 3.4, 9, 7
_KEY_SIZE, _KEY_WIDTH, _MOST_BELOW = 6, 1.8, 32


class Shading(NamedTuple):
    """What one map shows, for each area."""

    heading: str
    values: np.ndarray
    hatched: np.ndarray
    outlined: np.ndarray


class Choropleth(NamedTuple):
    caption: Caption
    areas: Areas
    overview: Shading
    periods: list[Shading]  # empty if the overview is the only one
    each: str  # their heading
    legend: str
    hatching: str
    outlining: str
    is_change: bool
    view: Edges
    landmarks: pl.DataFrame | None  # named in place of the areas


def pages(chart: Choropleth) -> Iterator[Page]:
    if len(chart.periods) > PERIODS_A_PAGE * MOST_PAGES:
        raise PgentError(
            f"{len(chart.periods):,} periods are too many to draw: the limit is {PERIODS_A_PAGE * MOST_PAGES:,}. "
            "Narrow --from and --to, or choose a longer period."
        )
    values = np.concatenate([shading.values for shading in chart.periods or [chart.overview]])
    scale = Scale.diverging(values) if chart.is_change else Scale.rising(values)
    marks: dict[str, Any] = {}
    if any(shading.hatched.any() for shading in (chart.overview, *chart.periods)):
        marks[chart.hatching] = _HATCHED | {"edgecolor": _BORDER, "linewidth": 0.3}
    if any(shading.outlined.any() for shading in (chart.overview, *chart.periods)):
        marks[chart.outlining] = _OUTLINED | {"edgecolor": scale.accent}
    for first in range(0, max(len(chart.periods), 1), PERIODS_A_PAGE):
        page = Page(chart.caption, chart.areas.names if chart.landmarks is None else chart.landmarks["name"])
        key = [] if first else _overview(page, chart, scale)
        scale.legend(page, chart.legend, marks)
        page.key(key, _KEY_SIZE, most=4)
        _small_maps(page, chart, chart.periods[first : first + PERIODS_A_PAGE], scale)
        yield page


def _overview(page: Page, chart: Choropleth, scale: Scale) -> list[str]:
    """The key to its numbered areas goes beside a narrow map. That of a wide one is returned."""
    if chart.periods:
        page.y += 0.04
        page.paragraph(chart.overview.heading, 8, weight="bold")
    tallest = 4.6 if chart.periods else 5.6
    ground, top = Ground.snug(chart.view, WIDTH, tallest), page.y
    is_narrow = chart.landmarks is None and ground.width <= WIDTH - _KEY_WIDTH
    ground = ground if is_narrow else Ground.around(chart.view, WIDTH, tallest)
    panel, shapes = ground.panel(page, 0, top), ground.projected(chart.areas.shapes)
    page.y += ground.height + 0.1
    _shade(panel, paths_of(shapes), chart.overview, scale, border=0.35)
    ground.scale_bar(panel)
    labels = Labels(page, panel, ground)
    if chart.landmarks is not None:
        labels.name_landmarks(chart.landmarks)
        return []
    overview = chart.overview
    ever = np.any([shading.outlined for shading in (overview, *chart.periods)], axis=0)
    largest = np.argsort(-np.abs(overview.values), kind="stable")
    named = largest[np.argsort((np.arange(len(largest)) >= _ALWAYS_NAMED) & ~ever[largest], kind="stable")][:MOST_NAMES]
    names, fills = [chart.areas.names[index] for index in named], scale.colour(overview.values[named])
    line = _KEY_SIZE * LEADING
    key = labels.name_areas(names, shapes[named], fills, int(ground.height / line) if is_narrow else _MOST_BELOW)
    if not is_narrow:
        return key
    page.key_column(key, 1, ground.width + 0.1, top, WIDTH - ground.width - 0.1, _KEY_SIZE)
    return []


def _small_maps(page: Page, chart: Choropleth, shadings: list[Shading], scale: Scale) -> None:
    if not shadings:
        return
    page.y += 0.04
    page.paragraph(chart.each, 8, weight="bold")
    across = _DAYS if len(chart.periods) > PERIODS_A_PAGE else _columns(len(shadings), chart.view)
    step = WIDTH / across
    ground = _small_ground(chart.view, across)
    paths = paths_of(ground.projected(chart.areas.shapes))
    size = min(7, 7 * ground.width / max(page.width_of(shading.heading, 7) for shading in shadings))
    for index, shading in enumerate(shadings):
        x, y = index % across * step, page.y + index // across * (ground.height + _HEADING + _GAP)
        page.text(x + ground.width / 2, y, shading.heading, size, ha="center")
        panel = ground.panel(page, x, y + _HEADING - 0.03)
        _shade(panel, paths, shading, scale, border=0.12 if across > 4 else 0.25)
        if not index:
            ground.scale_bar(panel, 0.02, size=5)
    page.y = y + ground.height + _HEADING + 0.08


def _columns(maps: int, view: Edges) -> int:
    """The fewest with which the small maps leave the figure on one page."""
    for across in range(2, _MOST_ACROSS):
        if math.ceil(maps / across) * (_small_ground(view, across).height + _HEADING + _GAP) <= _SMALL_MAPS_HEIGHT:
            return across
    return _MOST_ACROSS


def _small_ground(view: Edges, across: int) -> Ground:
    return Ground.around(view, WIDTH / across - _GAP, min(1.15 * WIDTH / across, 2.6))


def _shade(panel: Axes, paths: list[Path], shading: Shading, scale: Scale, border: float) -> None:
    """Larger areas go first, so that one within another stays in view."""
    order = np.argsort([-np.prod(np.ptp(path.vertices, axis=0)) for path in paths], kind="stable")
    border = border if len(paths) < 1000 else border / 3
    fills = scale.colour(shading.values[order])
    ordered = [paths[index] for index in order]
    panel.add_collection(
        PathCollection(ordered, facecolors=fills, edgecolors=_BORDER, linewidths=border), autolim=False
    )
    for chosen, style in ((shading.hatched, _HATCHED), (shading.outlined, _OUTLINED | {"edgecolor": scale.accent})):
        if chosen.any():
            panel.add_artist(PathPatch(Path.make_compound_path(*(paths[i] for i in np.flatnonzero(chosen))), **style))
