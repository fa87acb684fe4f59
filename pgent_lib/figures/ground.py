"""The piece of ground that a map shows: its projection, its shapes as paths, and its scale bar."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.path import Path
from matplotlib.patheffects import withStroke

from pgent_lib.core.boxes import Edges, wrapped
from pgent_lib.core.geometry import METRES_PER_DEGREE
from pgent_lib.figures.page import INK, Page

_LEAST_DEGREES = 0.01
_FINEST = 1 / 400  # inches


@dataclass(frozen=True)
class Ground:
    """Equirectangular and true to scale at its middle, with north up. x and y are inches from its south-west corner."""

    box: Edges  # west < east
    width: float

    @classmethod
    def around(cls, box: Edges, width: float, tallest: float, margin: float = 0.02) -> Self:
        """As large as fits. A box that is narrower than the width gets more ground on both sides."""
        west, south, east, north = box
        squeeze = math.cos(math.radians((south + north) / 2))
        across, up = (max(side, _LEAST_DEGREES) * (1 + 2 * margin) for side in ((east - west) * squeeze, north - south))
        across, up = max(across, up * width / tallest) / squeeze, max(up, across / 5)
        lon, lat = (west + east) / 2, (south + north) / 2
        return cls((lon - across / 2, lat - up / 2, lon + across / 2, lat + up / 2), width)

    @classmethod
    def snug(cls, box: Edges, widest: float, tallest: float) -> Self:
        """The same, and no wider than the box needs."""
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

    def to_inches(self, lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        (west, south, east, _), (across, up) = self.box, self.inches_per_degree
        return (wrapped(lon, (west + east) / 2) - west) * across, (lat - south) * up

    def projected(self, shapes: np.ndarray) -> np.ndarray:
        """Without the detail that print cannot show."""
        return shapely.simplify(shapely.transform(shapes, self.to_inches, interleaved=False), _FINEST)

    def panel(self, page: Page, x: float, y: float) -> Axes:
        panel = page.panel(x, y, self.width, self.height)
        panel.set(xlim=(0, self.width), ylim=(0, self.height), autoscale_on=False)
        return panel

    def scale_bar(self, panel: Axes, x: float = 0.05, size: float = 7) -> None:
        metres_per_inch = METRES_PER_DEGREE / self.inches_per_degree[1]
        metres = round_length(self.width * metres_per_inch / 5)
        end, halo = x + metres / metres_per_inch, [withStroke(linewidth=2, foreground="white")]
        panel.plot([x, x, end, end], [0.09, 0.05, 0.05, 0.09], color=INK, linewidth=0.8, path_effects=halo, zorder=8)
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.5, "alpha": 0.8}
        panel.text(
            (x + end) / 2,
            0.09,
            length_in_words(metres),
            size=size,
            color=INK,
            ha="center",
            va="bottom",
            bbox=backing,
            zorder=8,
        )


def paths_of(polygons: np.ndarray) -> list[Path]:
    """One for each, with its parts and holes."""
    paths = []
    for shape in shapely.orient_polygons(polygons):
        rings = shapely.get_rings(shapely.get_parts(shape))
        paths.append(Path.make_compound_path(*(Path(shapely.get_coordinates(ring), closed=True) for ring in rings)))
    return paths


def round_length(most: float) -> float:
    decade = 10 ** math.floor(math.log10(most))
    return max(step * decade for step in (1, 2, 5) if step * decade <= most * 1.001)


def length_in_words(metres: float) -> str:
    return f"{float(f'{metres / 1000:.2g}'):g} km" if metres >= 1000 else f"{float(f'{metres:.2g}'):g} m"
