"""Place names and numbers on a map, in the order given, and none on top of another."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl
import shapely
from matplotlib.colors import to_rgb
from matplotlib.patheffects import withStroke

from pgent_lib.core.boxes import holds, wrapped
from pgent_lib.figures import geography
from pgent_lib.figures.maps import LAND, LARGEST_RADIUS, Map
from pgent_lib.figures.page import INK, QUIET, can_draw, font_families, width_of, wrap

SIZE = 5.8
MOST_INSISTED = 5  # the highest areas or places, which are named however crowded the map is
_LINE = SIZE * 1.15 / 72
_LINE_WIDTHS = (0.9, 0.7, 0.55, 0.42, 0.3)
_ANGLES = np.radians([0, 180, 90, 270, 45, 135, 225, 315])
_MOST_TOWNS = 60
_TOWNS_A_SQUARE_INCH, _TOWNS_APART, _NAMED_SQUARE_INCHES = 0.5, 0.6, 0.12  # on a wide map
_INSIDE = 0.82  # the share of a name that must lie in its area


class Labels:
    """The labels of one map. Positions are in inches, and numbers go into the page's key."""

    def __init__(self, map_: Map) -> None:
        self.map, self.key = map_, map_.page.numbered
        self.keep_clear = np.empty(0, object)  # shapes that a moved number covers only if it must
        self.named: set[str] = set()

    def name_areas(
        self, names: Iterable[str], shapes: np.ndarray, fills: Iterable[Any], most_numbers: int | None = None
    ) -> None:
        """An area with no room for its name gets a number: always, or while the key is under `most_numbers`."""
        for name, shape, fill in zip(names, self._in_view(self.map.projection.project(shapes)), fills, strict=True):
            if not shape.area or self._inside(name, shape, fill):
                continue
            x, y = _spots(shape)[1]
            if most_numbers is None:
                # A number would hide a small area's colour.
                self.number(name, x, y, fill, radius=min(math.sqrt(shape.area) / 1.5, 0.1), insist=True)
            elif len(self.key) < most_numbers and self.put(x, y, [str(len(self.key) + 1)], fill):
                self.key.append(name)

    def name_marks(self, names: Iterable[str], marks: np.ndarray, fills: Iterable[Any]) -> None:
        """Name areas and circles, given in inches, within or beside each. The first few are named however far off."""
        for rank, (name, mark, fill) in enumerate(zip(names, self._in_view(marks), fills, strict=True)):
            if mark.area and can_draw(name) and not self._inside(name, mark, fill, weight="bold"):
                (x, y), radius = _spots(mark)[1], min(math.sqrt(mark.area / math.pi), LARGEST_RADIUS)
                self.beside(name, x, y, radius, insist=rank < MOST_INSISTED)

    def _in_view(self, shapes: np.ndarray) -> np.ndarray:
        return shapely.intersection(shapely.make_valid(shapes), self.map.frame)

    def _inside(self, name: str, shape: shapely.Geometry, fill: Any, **style: Any) -> bool:
        """Write a name within a shape if it fits, and say whether it did."""
        spots = _spots(shape)
        fitting = (
            (x, y, lines)
            for lines in dict.fromkeys(tuple(wrap(name, SIZE, width)) for width in _LINE_WIDTHS)
            for x, y in spots
            if (box := self._box(x, y, lines)).intersection(shape).area >= _INSIDE * box.area
        )
        if fits := any(self.put(x, y, lines, fill, **style) for x, y, lines in fitting):
            self.named.add(name)
        return fits

    def number(self, name: str, x: float, y: float, fill: Any, radius: float, *, insist: bool) -> None:
        """Put a number in or beside a mark of that radius, and the name in the key."""
        text = str([*self.key, name].index(name) + 1)
        if radius > 0.08 and self.put(x, y, [text], fill, weight="bold"):
            self.map.taken.append(shapely.Point(x, y))
        elif not self.beside(text, x, y, radius, insist=insist):
            return
        if name not in self.key:
            self.key.append(name)

    def beside(self, name: str, x: float, y: float, radius: float, *, insist: bool = False, **style: Any) -> bool:
        """Write beside a mark of that radius. To `insist` moves the name out on a line until there is room."""
        if not shapely.intersects_xy(self.map.frame, x, y):
            return False
        lines, style = wrap(name, SIZE, 1.1), style or {"weight": "bold"}
        _, _, half_width, half_height = self._box(0, 0, lines, "weight" in style).bounds
        gaps = radius + (0.05 + 0.07 * np.arange(12) if insist else np.array([0.02]))
        ways = [(math.cos(angle), math.sin(angle)) for angle in _ANGLES]
        around = [
            (x + (gap + half_width) * east, y + (gap + half_height) * north, x + gap * east, y + gap * north)
            for gap in gaps
            for east, north in ways
        ]
        around.sort(key=lambda at: shapely.dwithin(shapely.Point(at[:2]), self.keep_clear, 0.05).any())
        for across, up, end_x, end_y in around:
            if self.put(across, up, lines, **style):
                self.map.axes.plot([x, end_x], [y, end_y], color=INK, linewidth=0.4, zorder=6, visible=insist)
                self.map.taken.append(shapely.Point(x, y))
                self.named.add(name)
                return True
        return False

    def name_towns(self, more: pl.DataFrame | None = None) -> None:
        """For finding one's way: the built-in towns, largest first, and then `more`, with `name`, `lat` and `lon`."""
        if self.map.projection.is_wide:
            self._name_the_world()
            return
        west, south, east, north = box = self.map.projection.box
        inside = holds((wrapped(west), south, wrapped(east), north), pl.col("lat"), pl.col("lon"))
        further = [] if more is None else more.filter(inside)["name", "lat", "lon"].rows()
        for name, lat, lon in geography.towns_in(box, _MOST_TOWNS).rows() + further[:_MOST_TOWNS]:
            if name not in self.named and can_draw(name):
                self.named.add(name)
                self.put(*self.map.projection.to_inches(lon, lat), wrap(name, SIZE, 0.9), gap=0.14, color=QUIET)

    def _name_the_world(self) -> None:
        """The countries, a scatter of the largest towns, each at a dot, and the regions that have room."""
        (countries, regions), projection = self.map.projection.outlines, self.map.projection
        self._name_outlines(countries, str.upper, gap=0.05, color=QUIET)
        dots: list[tuple[float, float]] = []
        for name, lat, lon in geography.towns_in(projection.box, 5 * _MOST_TOWNS).rows():
            x, y = map(float, projection.to_inches(lon, lat))
            is_wanted = len(dots) < _TOWNS_A_SQUARE_INCH * self.map.frame.area and can_draw(name)
            is_clear = all(math.dist((x, y), dot) > _TOWNS_APART for dot in dots)
            if is_wanted and is_clear and (name in self.named or self.beside(name, x, y, 0.015, color=INK)):
                dots.append((x, y))
        self.map.circles(np.reshape(dots, (-1, 2)), 0.014, facecolors=INK, edgecolors="white", linewidths=0.3)
        self._name_outlines(regions, str, gap=0.1, color=QUIET, style="italic")

    def _name_outlines(self, outlines: geography.Outlines, spell: Callable[[str], str], **style: Any) -> None:
        shapes = self._in_view(self.map.projection.project(outlines.shapes))
        for name, shape in zip(outlines.places["name"], shapes, strict=True):
            if shape.area > _NAMED_SQUARE_INCHES and name not in self.named and can_draw(name):
                taken = shapely.union_all(
                    shapely.buffer([*self.map.taken, *shapely.convex_hull(self.keep_clear)], 0.05)
                )
                if (free := shape.difference(taken)).area:
                    self._inside(spell(name), free, LAND, **style)

    def put(self, x: Any, y: Any, lines: Sequence[str], fill: Any = "white", gap: float = 0.012, **style: Any) -> bool:
        """Write a label if there is room, and say whether there was. Its halo has the colour `fill`."""
        box = self._box(x, y, lines, "weight" in style)
        if not self.map.frame.contains(box) or shapely.dwithin(box, self.map.taken, gap).any():
            return False
        self.map.taken.append(box)
        ink = "white" if np.dot(to_rgb(fill), (0.3, 0.59, 0.11)) < 0.5 else INK
        font: dict[str, Any] = {"size": SIZE, "family": font_families("".join(lines)), "parse_math": False, "zorder": 7}
        # Letters with an effect become outlines in SVG and PDF, so the halo is a second text beneath the real one.
        halo = {"color": fill, "path_effects": [withStroke(linewidth=1.8, foreground=fill)]}
        for layer in (style | halo, {"color": ink} | style):
            self.map.axes.text(x, y, "\n".join(lines), ha="center", va="center", linespacing=1.05, **font, **layer)
        return True

    def _box(self, x: float, y: float, lines: Sequence[str], is_bold: bool = False) -> shapely.Geometry:
        size = SIZE * (1.15 if is_bold else 1)
        across, up = max(width_of(line, size) for line in lines) / 2, len(lines) * _LINE / 2
        return shapely.box(x - across, y - up, x + across, y + up)


def _spots(shape: shapely.Geometry) -> np.ndarray:
    """Where a name may go: the centroid of the largest part, and its point furthest from any edge."""
    largest = max(shapely.get_parts(shape), key=shapely.area)
    return shapely.get_coordinates([largest.centroid, shapely.maximum_inscribed_circle(largest, 0.01)])[:2]
