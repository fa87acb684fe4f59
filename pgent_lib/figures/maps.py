"""Draw every static map: its projection, colours, shapes, marks and scale bar, and rows of maps on a page."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import shapely
from matplotlib import colormaps
from matplotlib.collections import PathCollection
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.patheffects import withStroke
from pyproj import Proj

from pgent_lib.core.boxes import Edges, wrapped
from pgent_lib.core.geometry import EARTH_RADIUS_M
from pgent_lib.figures import geography
from pgent_lib.figures.page import INK, QUIET, WIDTH, Page, shorten, width_of

MAPS_A_SHEET = 56
GAP = 0.06  # inches between maps
LARGEST_RADIUS = 0.2
BORDER, FAINT = "#6f7685", "#c3c6ce"
HATCHED = {"hatch": "//////", "hatchcolor": "#7d8494", "hatch_linewidth": 0.3, "edgecolor": BORDER, "linewidth": 0}
_PARTIAL = {"edgecolor": INK, "linestyle": (0, (3, 2)), "linewidth": 0.7, "clip_on": False}
SEA, LAND = "#dfebf3", "#f4f3f0"
_LEAST_M, _VAST_DEGREES, _REGIONS_M_PER_INCH = 1100, 130, 1_500_000
_PROJECTIONS = {"eqc": "equirectangular", "laea": "Lambert azimuthal equal-area", "eqearth": "Equal Earth"}
_FINEST = 1 / 400  # inches
_MOST_LIMITS = 6
_STEPS = ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3))


@dataclass(frozen=True)
class Projection:
    """From degrees to inches from a map's south-west corner, with north up at its middle.

    A city is equirectangular, and true to scale at its middle. Wider maps keep areas true: Lambert's azimuthal
    projection up to a continent, and Equal Earth beyond.
    """

    name: str  # as PROJ has it
    lat: float
    lon: float
    extent: Edges  # in metres
    width: float
    is_wide: bool = False  # enough for the built-in coasts

    @classmethod
    def around(cls, box: Edges, width: float, tallest: float, margin: float = 0.02, *, flat: bool = False) -> Self:
        """Fit the box to a width and a greatest height. A narrow box gets more ground on both sides.

        A `flat` map is equirectangular at any size, so that a grid of degrees stays a grid.
        """
        (west, south, east, north), is_wide = box, geography.is_wide(box)
        is_vast = east - west > _VAST_DEGREES or north - south > _VAST_DEGREES / 1.5
        name = "eqc" if flat or not is_wide else "eqearth" if is_vast else "laea"
        lon, lat = (west + east) / 2, (south + north) / 2
        x, y = _proj(name, lat)(*np.meshgrid(np.linspace(west, east, 21) - lon, np.linspace(south, north, 21)))
        across, up = (max(np.ptp(axis), _LEAST_M) * (1 + 2 * margin) for axis in (x, y))
        across, up = max(across, up * width / tallest), max(up, across / 5)
        middle = (y.min() + y.max()) / 2
        return cls(name, lat, lon, (-across / 2, middle - up / 2, across / 2, middle + up / 2), width, is_wide)

    @classmethod
    def in_row(cls, box: Edges, across: int, *, flat: bool = False) -> Self:
        """Fit the box to one of `across` maps side by side."""
        return cls.around(box, WIDTH / across - GAP, min(1.15 * WIDTH / across, 3.6), flat=flat)

    @classmethod
    def snug(cls, box: Edges, widest: float, tallest: float) -> Self:
        """Fit the box as `around` does, but make the map no wider than the box needs."""
        tall = cls.around(box, widest, math.inf)
        return cls.around(box, max(widest * min(tallest / tall.height, 1), tallest / 2), tallest)

    @property
    def metres_per_inch(self) -> float:
        return (self.extent[2] - self.extent[0]) / self.width

    @property
    def height(self) -> float:
        return (self.extent[3] - self.extent[1]) / self.metres_per_inch

    @property
    def is_world(self) -> bool:
        """Whether it shows so much of the Earth that no one scale holds."""
        return self.name == "eqearth"

    @property
    def credit(self) -> str | None:
        if not self.is_wide:
            return None
        return f"Coasts, borders and towns: {geography.CREDIT}. Projection: {_PROJECTIONS[self.name]}."

    @cached_property
    def box(self) -> Edges:
        """A box in degrees around all the ground that it shows, with west < east."""
        if self.is_world:
            return self.lon - 180, -90, self.lon + 180, 90
        left, bottom, right, top = self.extent
        grid = np.meshgrid(np.linspace(left, right, 41), np.linspace(bottom, top, 41))
        lon, lat = (axis[np.isfinite(axis)] for axis in _proj(self.name, self.lat)(*grid, inverse=True))
        across, up = min(1.1 * lon.max(), 180), 0.05 * np.ptp(lat)
        return self.lon - across, max(lat.min() - up, -90), self.lon + across, min(lat.max() + up, 90)

    @cached_property
    def outlines(self) -> tuple[geography.Outlines, geography.Outlines]:
        """The countries in view, and their regions if those are large enough to tell apart."""
        countries = geography.countries().within(self.box)
        if self.metres_per_inch > _REGIONS_M_PER_INCH:
            return countries, geography.Outlines(countries.places.clear(), countries.shapes[:0])
        return countries, geography.regions_of(countries).within(self.box)

    @cached_property
    def base_paths(self) -> list[np.ndarray]:
        """The sea, the countries and the regions. Small maps share their projection, and so this work."""
        return [self.paths([shapely.box(*self.box)]), *(self.paths(own.shapes) for own in self.outlines)]

    def to_inches(self, lon: Any, lat: Any) -> tuple[np.ndarray, np.ndarray]:
        east = np.asarray(lon, float) - self.lon
        x, y = _proj(self.name, self.lat)(wrapped(east.round(9)), np.asarray(lat, float))
        return (x - self.extent[0]) / self.metres_per_inch, (y - self.extent[1]) / self.metres_per_inch

    def project(self, shapes: np.ndarray) -> np.ndarray:
        """Convert shapes to inches, and drop the detail that print cannot show."""
        if self.is_wide:  # the far side of the Earth is cut off, and long edges must bend
            shapes = shapely.segmentize(geography.clipped(shapes, self.box), 1)
        return shapely.simplify(shapely.transform(shapes, self.to_inches, interleaved=False), _FINEST)

    def paths(self, shapes: Any) -> np.ndarray:
        return paths_of(self.project(np.asarray(shapes, object)))


def paths_of(shapes: np.ndarray) -> np.ndarray:
    """One path for each polygon or line in inches, with its parts and holes."""
    shapes = shapely.orient_polygons(shapes)
    outlines = np.where(shapely.get_dimensions(shapes) == 2, shapely.boundary(shapes), shapes)
    lines, shape_of = shapely.get_parts(outlines, return_index=True)
    points, line_of = shapely.get_coordinates(lines, return_index=True)
    codes = np.where(np.diff(line_of, prepend=-1), Path.MOVETO, Path.LINETO)
    starts = np.searchsorted(shape_of[line_of], np.arange(len(shapes) + 1))
    return np.fromiter((Path(points[a:b], codes[a:b]) for a, b in itertools.pairwise(starts)), object)


@cache
def _proj(name: str, lat: float) -> Proj:
    true_at = {"eqc": {"lat_ts": lat}, "laea": {"lat_0": lat}}.get(name, {})
    return Proj({"proj": name, "R": EARTH_RADIUS_M} | true_at)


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
    low = min(max(np.quantile(values, 0.3, method="lower"), min(0.5, high / 10)), high / 2)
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

    def land(self) -> None:
        """On a wide map, the built-in sea and land. Draw them first."""
        if self.projection.is_wide:
            sea, countries, _ = self.projection.base_paths
            self.draw(sea, facecolors=SEA, linewidths=0)
            self.draw(countries, facecolors=LAND, edgecolors=LAND, linewidths=0.3)

    def borders(self) -> None:
        """On a wide map, the built-in coasts and borders. Draw them over whatever is filled."""
        if self.projection.is_wide:
            _, countries, regions = self.projection.base_paths
            thin = 0.5 if self.projection.width < 2 or self.projection.is_world else 1
            self.draw(regions, facecolors="none", edgecolors="#9a9fab", linewidths=0.35 * thin)
            self.draw(countries, facecolors="none", edgecolors=QUIET, linewidths=0.5 * thin)

    def circles(self, centres: np.ndarray, radius: Any, **style: Any) -> None:
        self.axes.scatter(centres[:, 0], centres[:, 1], (2 * 72 * radius) ** 2, zorder=5, **style)

    def image(self, colours: np.ndarray, box: Edges) -> None:
        """A grid of colours, south row first."""
        (left, right), (bottom, top) = self.projection.to_inches(box[::2], box[1::2])
        self.axes.imshow(colours, extent=(left, right, bottom, top), origin="lower", interpolation="none", zorder=1)

    def mark(self, paths: Sequence[Path] | np.ndarray, meaning: str, **style: Any) -> None:
        """Hatch or outline shapes, and have the next legend say what that means."""
        if len(paths):
            self.page.marks[meaning] = style = {"facecolor": "none", "joinstyle": "round", **style}
            self.axes.add_artist(PathPatch(Path.make_compound_path(*paths), **style))

    def scale_bar(self) -> None:
        if self.projection.is_world:
            return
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
            map_.land()
            if is_partial:
                edge = Path(shapely.get_coordinates(map_.frame))
                map_.mark([edge], "The dates cover only part of this period", **_PARTIAL)
            page.paragraph(note, 7.5 if across == 1 else 5.5, x, room - GAP, color=INK if across < 4 else QUIET)
            bottom = max(bottom, page.y)
        page.y = bottom + GAP
    maps[0].scale_bar()
    return maps


def radii(amounts: Any, most: float, largest: float = LARGEST_RADIUS) -> np.ndarray:
    """A circle's area goes with its amount, but none is too small to see."""
    return np.maximum(largest * np.sqrt(amounts / most), 0.007)


def round_length(most: float) -> float:
    decade = 10 ** math.floor(math.log10(most))
    return max(step * decade for step in (1, 2, 5) if step * decade <= most * 1.001)


def length_in_words(metres: float) -> str:
    return f"{float(f'{metres / 1000:.2g}'):,g} km" if metres >= 1000 else f"{float(f'{metres:.2g}'):g} m"
