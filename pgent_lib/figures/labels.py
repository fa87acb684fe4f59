"""Names on a map, the most important first, and none on top of another."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl
import shapely
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patheffects import withStroke

from pgent_lib.figures.ground import Ground
from pgent_lib.figures.page import INK, QUIET, Page

SIZE = 5.8
MOST_INSISTED = 5  # the highest areas or places, which are named however crowded the map is
_LINE = SIZE * 1.15 / 72
_LINE_WIDTHS = (0.9, 0.7, 0.55, 0.42, 0.3)
_ANGLES = np.radians([0, 180, 90, 270, 45, 135, 225, 315])
_INSIDE = 0.82  # the share of a name that must lie in its area


class Labels:
    """`key` lists the names that numbers stand for. Several maps can share one."""

    def __init__(self, page: Page, panel: Axes, ground: Ground, key: list[str]) -> None:
        self.page, self.panel, self.ground, self.key = page, panel, ground, key
        self._frame = shapely.box(0, 0, ground.width, ground.height)
        self.keep_clear = np.empty(0, object)  # shapes that a moved number covers only if it must
        self._taken: list[shapely.Geometry] = []

    def name_areas(
        self, names: Iterable[str], shapes: np.ndarray, fills: Iterable[Any], most_numbers: int | None = None
    ) -> None:
        """An area with no room for its name gets a number: always, or while the key is under `most_numbers`."""
        for name, shape, fill in zip(
            names, shapely.intersection(shapely.make_valid(shapes), self._frame), fills, strict=True
        ):
            if not shape.area:
                continue
            largest = max(shapely.get_parts(shape), key=shapely.area)
            spots = shapely.get_coordinates([largest.centroid, shapely.maximum_inscribed_circle(largest, 0.01)])[:2]
            layouts = dict.fromkeys(tuple(self.page.wrapped(name, SIZE, width)) for width in _LINE_WIDTHS)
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
            for across, up in sorted(
                around, key=lambda at: shapely.dwithin(shapely.Point(at), self.keep_clear, 0.05).any()
            ):
                if self.put(across, up, text, weight="bold"):
                    short = 0.045 / math.dist((x, y), (across, up))
                    ends = [x, across - (across - x) * short], [y, up - (up - y) * short]
                    self.panel.plot(*ends, color=INK, linewidth=0.4, zorder=6, visible=insist)
                    break
            else:
                return
        self._taken.append(shapely.Point(x, y))
        if name not in self.key:
            self.key.append(name)

    def name_landmarks(self, landmarks: pl.DataFrame) -> None:
        """`name`, `lat` and `lon`, for finding one's way."""
        x, y = self.ground.to_inches(landmarks["lon"].to_numpy(), landmarks["lat"].to_numpy())
        for name, across, up in zip(landmarks["name"], x, y, strict=True):
            self.put(across, up, self.page.wrapped(name, SIZE, 0.9), gap=0.14, color=QUIET)

    def put(
        self, x: float, y: float, lines: Sequence[str], fill: Any = "white", gap: float = 0.012, **style: Any
    ) -> bool:
        """Whether there was room. A halo in the colour beneath keeps lines and hatching off the letters."""
        box = self._box(x, y, lines)
        if not self._frame.contains(box) or shapely.dwithin(box, self._taken, gap).any():
            return False
        self._taken.append(box)
        ink = "white" if np.dot(to_rgb(fill), (0.3, 0.59, 0.11)) < 0.5 else INK
        font: dict[str, Any] = {
            "size": SIZE,
            "family": self.page.families,
            "parse_math": False,
            "linespacing": 1.05,
            "zorder": 7,
        }
        # Letters with an effect become outlines in SVG and PDF, so the halo is a second text beneath the real one.
        for layer in (
            {"color": fill, "path_effects": [withStroke(linewidth=1.8, foreground=fill)]},
            {"color": ink} | style,
        ):
            self.panel.text(x, y, "\n".join(lines), ha="center", va="center", **font, **layer)
        return True

    def _box(self, x: float, y: float, lines: Sequence[str]) -> shapely.Geometry:
        across, up = max(self.page.width_of(line, SIZE) for line in lines) / 2, len(lines) * _LINE / 2
        return shapely.box(x - across, y - up, x + across, y + up)
