"""Names on a map, the most important first, and none on top of another."""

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
_LINE = SIZE * 1.15 / 72
_LINE_WIDTHS = (0.9, 0.7, 0.55, 0.42, 0.3)
_INSIDE = 0.82  # the share of a name that must lie in its area


class Labels:
    def __init__(self, page: Page, panel: Axes, ground: Ground) -> None:
        self.page, self.panel, self.ground = page, panel, ground
        self._frame = shapely.box(0, 0, ground.width, ground.height)
        self._taken: list[shapely.Geometry] = []

    def name_areas(
        self, names: Sequence[str], shapes: np.ndarray, fills: Iterable[Any], most_numbers: int
    ) -> list[str]:
        """An area with no room for its name gets a number. Returns the key to the numbers. Shapes are in inches."""
        key: list[str] = []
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
            named = any(self.put(x, y, lines, fill) for x, y, lines in fitting)
            if not named and len(key) < most_numbers and self.put(spots[1, 0], spots[1, 1], [str(len(key) + 1)], fill):
                key.append(name)
        return key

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
