"""Place names and numbers on a map, in the order given, and none on top of another."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl
import shapely
from matplotlib.colors import to_rgb
from matplotlib.patheffects import withStroke

from pgent_lib.core.boxes import holds, wrapped
from pgent_lib.figures.maps import Map
from pgent_lib.figures.page import INK, QUIET, can_draw, font_families, width_of, wrap
from pgent_lib.places.towns import towns

SIZE = 5.8
MOST_INSISTED = 5  # the highest areas or places, which are named however crowded the map is
_LINE = SIZE * 1.15 / 72
_LINE_WIDTHS = (0.9, 0.7, 0.55, 0.42, 0.3)
_ANGLES = np.radians([0, 180, 90, 270, 45, 135, 225, 315])
_MOST_TOWNS = 60
_INSIDE = 0.82  # the share of a name that must lie in its area


class Labels:
    """The labels of one map. Positions are in inches, and numbers go into the page's key."""

    def __init__(self, map_: Map) -> None:
        self.map, self.key = map_, map_.page.numbered
        self.keep_clear = np.empty(0, object)  # shapes that a moved number covers only if it must

    def name_areas(
        self, names: Iterable[str], shapes: np.ndarray, fills: Iterable[Any], most_numbers: int | None = None
    ) -> None:
        """An area with no room for its name gets a number: always, or while the key is under `most_numbers`."""
        in_view = shapely.intersection(shapely.make_valid(self.map.projection.project(shapes)), self.map.frame)
        for name, shape, fill in zip(names, in_view, fills, strict=True):
            if not shape.area:
                continue
            largest = max(shapely.get_parts(shape), key=shapely.area)
            spots = shapely.get_coordinates([largest.centroid, shapely.maximum_inscribed_circle(largest, 0.01)])[:2]
            layouts = dict.fromkeys(tuple(wrap(name, SIZE, width)) for width in _LINE_WIDTHS)
            fitting = (
                (x, y, lines)
                for lines in layouts
                for x, y in spots
                if (box := self._box(x, y, lines)).intersection(shape).area >= _INSIDE * box.area
            )
            if any(self.put(x, y, lines, fill) for x, y, lines in fitting):
                continue
            x, y = spots[1]
            if most_numbers is None:
                # A number would hide a small area's colour.
                self.number(name, x, y, fill, radius=min(math.sqrt(shape.area) / 1.5, 0.1), insist=True)
            elif len(self.key) < most_numbers and self.put(x, y, [str(len(self.key) + 1)], fill):
                self.key.append(name)

    def number(self, name: str, x: float, y: float, fill: Any, radius: float, *, insist: bool) -> None:
        """Put a number in or beside a mark of that radius. To `insist` moves it out on a line until there is room."""
        text = [str([*self.key, name].index(name) + 1)]
        if radius <= 0.08 or not self.put(x, y, text, fill, weight="bold"):
            distances = radius + (0.09 + 0.07 * np.arange(12) if insist else np.array([0.06]))
            around = [(x + far * math.cos(angle), y + far * math.sin(angle)) for far in distances for angle in _ANGLES]
            around.sort(key=lambda at: shapely.dwithin(shapely.Point(at), self.keep_clear, 0.05).any())
            for across, up in around:
                if self.put(across, up, text, weight="bold"):
                    short = 0.045 / math.dist((x, y), (across, up))
                    ends = [x, across - (across - x) * short], [y, up - (up - y) * short]
                    self.map.axes.plot(*ends, color=INK, linewidth=0.4, zorder=6, visible=insist)
                    break
            else:
                return
        self.map.taken.append(shapely.Point(x, y))
        if name not in self.key:
            self.key.append(name)

    def name_towns(self, more: pl.DataFrame | None = None) -> None:
        """For finding one's way: the built-in towns, largest first, and then `more`, with `name`, `lat` and `lon`."""
        west, south, east, north = self.map.projection.box
        inside = holds((wrapped(west), south, wrapped(east), north), pl.col("lat"), pl.col("lon"))
        places = towns().filter(inside).sort("population", descending=True).collect()["name", "lon", "lat"].rows()
        further = [] if more is None else more.filter(inside)["name", "lon", "lat"].rows()
        named = set()
        for name, lon, lat in places[:_MOST_TOWNS] + further[:_MOST_TOWNS]:
            if name not in named and can_draw(name):
                named.add(name)
                self.put(*self.map.projection.to_inches(lon, lat), wrap(name, SIZE, 0.9), gap=0.14, color=QUIET)

    def put(self, x: Any, y: Any, lines: Sequence[str], fill: Any = "white", gap: float = 0.012, **style: Any) -> bool:
        """Write a label if there is room, and say whether there was. Its halo has the colour `fill`."""
        box = self._box(x, y, lines)
        if not self.map.frame.contains(box) or shapely.dwithin(box, self.map.taken, gap).any():
            return False
        self.map.taken.append(box)
        ink = "white" if np.dot(to_rgb(fill), (0.3, 0.59, 0.11)) < 0.5 else INK
        font: dict[str, Any] = {"size": SIZE, "family": font_families("".join(lines)), "parse_math": False, "zorder": 7}
        # Letters with an effect become outlines in SVG and PDF, so the halo is a second text beneath the real one.
        halo = {"color": fill, "path_effects": [withStroke(linewidth=1.8, foreground=fill)]}
        for layer in (halo, {"color": ink} | style):
            self.map.axes.text(x, y, "\n".join(lines), ha="center", va="center", linespacing=1.05, **font, **layer)
        return True

    def _box(self, x: float, y: float, lines: Sequence[str]) -> shapely.Geometry:
        across, up = max(width_of(line, SIZE) for line in lines) / 2, len(lines) * _LINE / 2
        return shapely.box(x - across, y - up, x + across, y + up)
