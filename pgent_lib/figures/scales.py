"""Classes of colour with round limits, and their legend. The colours stay apart in grey and for the colour-blind."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from matplotlib import colormaps
from matplotlib.patches import Rectangle

from pgent_lib.figures.page import QUIET, Page

MOST_LIMITS = 6
_STEPS = ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3))
_SWATCH = 0.4, 0.11


class Scale(NamedTuple):
    limits: np.ndarray  # between the classes
    colours: np.ndarray
    accent: str  # for outlines that show on all of them

    @classmethod
    def rising(cls, values: np.ndarray) -> Self:
        limits = _round_limits(values, MOST_LIMITS)
        return cls(limits, colormaps["YlGnBu"](np.linspace(0.08, 0.92, len(limits) + 1)), "#e6007e")

    @classmethod
    def diverging(cls, values: np.ndarray) -> Self:
        half = _round_limits(np.abs(values), MOST_LIMITS // 2)
        return cls(
            np.append(-half[::-1], half), colormaps["RdBu_r"](np.linspace(0.08, 0.92, 2 * len(half) + 1)), "black"
        )

    def colour(self, values: np.ndarray) -> np.ndarray:
        """White for NaN."""
        return np.where(np.isnan(values)[:, None], 1, self.colours[np.searchsorted(self.limits, values, "right")])

    def legend(self, page: Page, title: str, marks: Mapping[str, Mapping[str, Any]]) -> None:
        """`marks` are the other things on the map, each with the style of its patch."""
        (width, height), top = _SWATCH, page.y + 0.15
        page.text(0, page.y, title, 7.5)
        for index, colour in enumerate(self.colours):
            _swatch(page, index * width, top, width, facecolor=colour, edgecolor=QUIET, linewidth=0.3)
        for index, limit in enumerate(self.limits, start=1):
            page.text(index * width, top + height + 0.03, f"{limit:,.12g}".replace("-", "−"), 7, ha="center")
        left = max(len(self.colours) * width, page.width_of(title, 7.5)) + 0.4
        for index, (meaning, style) in enumerate(marks.items()):
            _swatch(page, left, top + index * 0.16, 0.25, **style)
            page.text(left + 0.32, top + index * 0.16 + height / 2, meaning, 7, va="center")
        page.y = top + max(height + 0.25, len(marks) * 0.16 + 0.04)


def _swatch(page: Page, x: float, y: float, width: float, **style: Any) -> None:
    page.figure.add_artist(Rectangle((x, y), width, _SWATCH[1], transform=page.inches, **style))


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
