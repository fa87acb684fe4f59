"""Draw every static map: its projection, colours, shapes, marks and scale bar, and rows of maps on a page."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import shapely
from matplotlib import colormaps
from matplotlib.collections import PathCollection
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.patheffects import withStroke

from pgent_lib.core.boxes import Edges, wrapped
from pgent_lib.core.geometry import METRES_PER_DEGREE
from pgent_lib.figures.page import INK, QUIET, WIDTH, Page, shorten, width_of

MAPS_A_SHEET = 56
GAP = 0.06  # inches between maps
BORDER = "#6f7685"
HATCHED = {"hatch": "//////", "hatchcolor": "#7d8494", "hatch_linewidth": 0.3, "edgecolor": BORDER, "linewidth": 0}
_PARTIAL = {"edgecolor": INK, "linestyle": (0, (3, 2)), "linewidth": 0.7, "clip_on": False}
_LEAST_DEGREES = 0.01
_FINEST = 1 / 400  # inches
_MOST_LIMITS = 6
_STEPS = ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3))


@dataclass(frozen=True)
class Projection:
    """Equirectangular and true to scale at its middle, with north up. x and y are inches from its south-west corner."""

    box: Edges  # west < east
    width: float

    @classmethod
    def around(cls, box: Edges, width: float, tallest: float, margin: float = 0.02) -> Self:
        """Fit the box to a width and a greatest height. A narrow box gets more ground on both sides."""
        west, south, east, north = box
        squeeze = math.cos(math.radians((south + north) / 2))
        across, up = (max(side, _LEAST_DEGREES) * (1 + 2 * margin) for side in ((east - west) * squeeze, north - south))
        across, up = max(across, up * width / tallest) / squeeze, max(up, across / 5)
        lon, lat = (west + east) / 2, (south + north) / 2
        return cls((lon - across / 2, lat - up / 2, lon + across / 2, lat + up / 2), width)

    @classmethod
    def in_row(cls, box: Edges, across: int) -> Self:
        """Fit the box to one of `across` maps side by side."""
        return cls.around(box, WIDTH / across - GAP, min(1.15 * WIDTH / across, 3.6))

    @classmethod
    def snug(cls, box: Edges, widest: float, tallest: float) -> Self:
        """Fit the box as `around` does, but make the map no wider than the box needs."""
        tall = cls.around(box, widest, math.inf)
        return cls.around(box, max(widest * min(tallest / tall.height, 1), tallest / 2), tallest)

    @property
    def inches_per_degree(self) -> tuple[float, float]:
        west, south, east, north = self.box
        across = self.width / (east - west)
        return across, across / math.cos(math.radians((south + north) / 2))

    @property
    def height(self) -> float:
        return (self.box[3] - self.box[1]) * self.inches_per_degree[1]

    @property
    def metres_per_inch(self) -> float:
        return METRES_PER_DEGREE / self.inches_per_degree[1]

    def to_inches(self, lon: Any, lat: Any) -> tuple[np.ndarray, np.ndarray]:
        (west, south, east, _), (across, up) = self.box, self.inches_per_degree
        return (wrapped(np.asarray(lon), (west + east) / 2) - west) * across, (np.asarray(lat) - south) * up

    def project(self, shapes: Any) -> np.ndarray:
        """Convert shapes to inches, and drop the detail that print cannot show."""
        return shapely.simplify(shapely.transform(shapes, self.to_inches, interleaved=False), _FINEST)

    def paths(self, shapes: Any) -> np.ndarray:
        """One path for each polygon or line, with its parts and holes."""
        shapes = shapely.orient_polygons(self.project(np.asarray(shapes, object)))
        outlines = np.where(shapely.get_dimensions(shapes) == 2, shapely.boundary(shapes), shapes)
        lines, shape_of = shapely.get_parts(outlines, return_index=True)
        points, line_of = shapely.get_coordinates(lines, return_index=True)
        codes = np.where(np.diff(line_of, prepend=-1), Path.MOVETO, Path.LINETO)
        starts = np.searchsorted(shape_of[line_of], np.arange(len(shapes) + 1))
        return np.fromiter((Path(points[a:b], codes[a:b]) for a, b in itertools.pairwise(starts)), object)


class Scale(NamedTuple):
    """Classes of colour with round limits. They stay apart in grey and for the colour-blind."""

    limits: np.ndarray  # between the classes
    colours: np.ndarray
    accent: str = "black"  # for outlines that show on all of them

    @classmethod
    def rising(cls, values: np.ndarray) -> Self:
        limits = _round_limits(values, _MOST_LIMITS)
        return cls(limits, colormaps["YlGnBu"](np.linspace(0.08, 0.92, len(limits) + 1)), "#e6007e")

    @classmethod
    def diverging(cls, values: np.ndarray) -> Self:
        half = _round_limits(np.abs(values), _MOST_LIMITS // 2)
        return cls(np.append(-half[::-1], half), colormaps["RdBu_r"](np.linspace(0.08, 0.92, 2 * len(half) + 1)))

    def colour(self, values: np.ndarray) -> np.ndarray:
        """The colour of each value's class, and white for NaN."""
        return np.where(np.isnan(values)[..., None], 1, self.colours[np.searchsorted(self.limits, values, "right")])


def _round_limits(values: np.ndarray, most: int) -> np.ndarray:
    """The finest round steps that reach from the small values to the largest. The top class holds a few at least."""
    if not len(values := values[values > 0]):
        return np.ones(1)
    high = max(np.quantile(values, 1 - min(0.01, 3 / len(values))), values.max() / 4, 1e-5)
    low = min(max(np.quantile(values, 0.3), min(0.5, high / 10)), high / 2)
    for steps in _STEPS:
        limits = np.outer(10.0 ** np.arange(-6, 12), steps).ravel().round(7)
        limits = limits[(limits >= low * 0.7) & (limits <= high)]
        if len(limits) <= most:
            break
    return limits[-most:]


class Map:
    """One map, at the page's current height."""

    def __init__(self, page: Page, projection: Projection, x: float = 0) -> None:
        self.page, self.projection = page, projection
        self.axes = page.axes(x, projection.width, projection.height)
        self.frame = shapely.box(0, 0, projection.width, projection.height)
        self.taken: list[shapely.Geometry] = []  # where no label may go

    def draw(self, paths: np.ndarray, **style: Any) -> None:
        self.axes.add_collection(PathCollection(list(paths), **style), autolim=False)

    def image(self, colours: np.ndarray, box: Edges) -> None:
        """A grid of colours, south row first."""
        (left, right), (bottom, top) = self.projection.to_inches(box[::2], box[1::2])
        self.axes.imshow(colours, extent=(left, right, bottom, top), origin="lower", interpolation="none")

    def mark(self, paths: Sequence[Path] | np.ndarray, meaning: str, **style: Any) -> None:
        """Hatch or outline shapes, and have the next legend say what that means."""
        if len(paths):
            self.page.marks[meaning] = style = {"facecolor": "none", "joinstyle": "round", **style}
            self.axes.add_artist(PathPatch(Path.make_compound_path(*paths), **style))

    def scale_bar(self) -> None:
        metres = round_length(self.projection.width * self.projection.metres_per_inch / 5)
        x, size = (0.1, 7) if self.projection.width > 2 else (0.02, 5)
        end, halo = x + metres / self.projection.metres_per_inch, [withStroke(linewidth=2, foreground="white")]
        self.axes.plot(
            [x, x, end, end], [0.09, 0.05, 0.05, 0.09], color=INK, linewidth=0.8, path_effects=halo, zorder=8
        )
        self.taken.append(shapely.box(x, 0, end, 0.22))
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.5, "alpha": 0.8}
        self.axes.text(x, 0.11, length_in_words(metres), size=size, color=INK, va="bottom", bbox=backing, zorder=8)


class Panel(NamedTuple):
    """The heading and note of one of several maps."""

    heading: str
    note: str = ""  # goes under the map
    is_partial: bool = False  # the dates cover only part of its period


def lay_out(page: Page, projection: Projection, across: int, panels: Sequence[Panel]) -> list[Map]:
    """Add a blank map for each panel, in rows. The first has the scale bar."""
    maps, room = [], WIDTH / across - GAP
    size = np.clip(7 * room / max(width_of(panel.heading or "?", 7) for panel in panels), 4.5, 8 if across < 4 else 7)
    for first in range(0, len(panels), across):
        top = bottom = page.y
        for column, (heading, note, is_partial) in enumerate(panels[first : first + across]):
            x, page.y = column * WIDTH / across, top
            page.paragraph(shorten(heading, size, room + 0.02), size, x)
            maps.append(map_ := Map(page, projection, x))
            if is_partial:
                edge = Path(shapely.get_coordinates(map_.frame))
                map_.mark([edge], "The dates cover only part of this period", **_PARTIAL)
            page.paragraph(note, 7.5 if across == 1 else 5.5, x, room - GAP, color=INK if across < 4 else QUIET)
            bottom = max(bottom, page.y)
        page.y = bottom + GAP
    maps[0].scale_bar()
    return maps


def round_length(most: float) -> float:
    decade = 10 ** math.floor(math.log10(most))
    return max(step * decade for step in (1, 2, 5) if step * decade <= most * 1.001)


def length_in_words(metres: float) -> str:
    return f"{float(f'{metres / 1000:.2g}'):g} km" if metres >= 1000 else f"{float(f'{metres:.2g}'):g} m"
