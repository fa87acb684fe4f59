"""Drawings as sheets: cool below the threshold, warm above it, grey where there is no data."""

import math
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, ListedColormap, Normalize, TwoSlopeNorm
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import MaxNLocator
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from pgent_lib.catalog.table import EDGES
from pgent_lib.core.geometry import METRES_PER_DEGREE
from pgent_lib.counts.periods import describe
from pgent_lib.figures.fonts import families_for
from pgent_lib.figures.ground import length_in_words, round_length
from pgent_lib.figures.page import save_figure
from pgent_lib.heatmap.nodes import aspect_of
from pgent_lib.heatmap.published import Map, box_of, in_degrees
from pgent_lib.heatmap.recipient import VERDICTS, Drawing
from pgent_lib.places.city import name_of
from pgent_lib.privacy.noise import noise_threshold

SHEET = 48  # maps, which leaves each about 200 pixels wide
_GREY = "#dcdcdc"
_HATCH = "////"
_SERIES = ["name", "period", "kind", "topic", "method", *EDGES, "low", "high", "epsilon"]
_LABELS_ACROSS = 12  # head counts that fit side by side on a map


class Sheet(NamedTuple):
    figure: Figure

    def save(self, path: Path, creator: str = "P-GENT") -> None:
        save_figure(self.figure, path, metadata={"Creator": creator})


def sheets(drawings: list[Drawing], title: str | None = None, credit: str | None = None) -> Iterator[Sheet]:
    """Each series starts a sheet."""
    for _, group in groupby(drawings, lambda drawing: [drawing.map_[part] for part in _SERIES]):
        series = list(group)
        for first in range(0, len(series), SHEET):
            yield Sheet(sheet(series[first : first + SHEET], title, credit))


def sheet(drawings: list[Drawing], title: str | None = None, credit: str | None = None) -> Figure:
    """Maps of one series on one colour scale. A lone map has its standard error beside it."""
    first, alone = drawings[0], len(drawings) == 1
    is_crowd = first.map_["kind"] == "crowd"
    aspect = float(np.clip(aspect_of(box_of(first.map_)), 0.5, 2))
    columns = 2 if alone else min(len(drawings), math.ceil(math.sqrt(1.3 * len(drawings) / aspect)))
    rows = math.ceil(len(drawings) / columns)
    width = min(5.0, 16 / columns)
    figure = Figure((columns * width + 2.2, rows * (width / aspect + 0.3) + 1.2), dpi=110, layout="constrained")
    grid = figure.add_gridspec(rows, columns)
    panels = [figure.add_subplot(grid[i]) for i in range(max(len(drawings), 2))]

    colours, norm = _colour_scale(drawings)
    for panel, drawing in zip(panels, drawings, strict=False):
        image = _show(panel, drawing.map_, drawing.estimate, colours, norm, ticks=alone)
        _outline(panel, drawing)
        heads = f"about {max(float(f'{drawing.people.sum():.2g}'), 0):,.0f} people"
        when = describe(drawing.map_["period"], drawing.map_["slot"], drawing.map_["until"])
        if drawing.map_.get("partial"):
            when += " (part)"
            panel.spines[:].set(linestyle="--", linewidth=2)
        panel.set_title(when + (f", {heads}" if alone else ""), fontsize=10)
        if is_crowd:
            _show_crowds(panel, drawing, most=8 if columns <= 3 else 2)
    _scale_bar(panels[0], first.map_)
    bar = figure.colorbar(image, ax=panels[0] if alone else panels, shrink=0.8 if rows < 3 else 0.4)
    bar.set_label(_quantity(first))
    bar.set_ticks(_ticks(norm), labels=[f"{at:g}" for at in _ticks(norm)])
    if alone:
        top = np.nanmax(first.standard_error, initial=1e-9)
        errors = _show(
            panels[1], first.map_, first.standard_error, colormaps["Purples"], Normalize(0, top), ticks=False
        )
        panels[1].set_title("Uncertainty", fontsize=10)
        figure.colorbar(errors, ax=panels[1], shrink=0.8, label="standard error")

    legend = [
        Patch(facecolor=colours(0.6), edgecolor="black", label=f"above {first.threshold:g}"),
        Patch(facecolor=colours(0.3), label="below"),
        Patch(facecolor="white", edgecolor="dimgrey", hatch=_HATCH, label="too close to call"),
        Patch(facecolor=_GREY, label="no data: too few people to tell from noise"),
    ]
    legend += [Patch(fill=False, linestyle=":", label="a released cell, with all its people")] * is_crowd
    figure.legend(handles=legend, loc="outside lower center", ncols=len(legend), frameon=False)
    box = ", ".join(f"{edge} {first.map_[edge]:.4f}°" for edge in EDGES)
    city = name_of((first.map_["west"], first.map_["south"], first.map_["east"], first.map_["north"]))
    scope = "each person and period" if first.map_.get("sensitivity") is None else "each whole release"
    heading = f"{title or first.map_['name']}, epsilon {first.map_['epsilon']:g} for {scope}\n"
    heading += f"{city}: " * bool(city) + box + f"\n{credit}" * bool(credit)
    figure.suptitle(heading, family=families_for([heading]), parse_math=False)
    return figure


def _colour_scale(drawings: list[Drawing]) -> tuple[Colormap, Normalize]:
    threshold, estimates = drawings[0].threshold, np.stack([drawing.estimate for drawing in drawings])
    map_ = drawings[0].map_
    margin = (map_["high"] - map_["low"]) / 100
    # The stated range means something for a sensor; people and shares fill little of theirs.
    top = map_["high"] if map_["kind"] == "sensor" else np.nanmax(estimates, initial=threshold)
    halves = [colormaps["Blues"](np.linspace(0.02, 0.6, 128)), colormaps["YlOrRd"](np.linspace(0.4, 1, 128))]
    norm = TwoSlopeNorm(threshold, min(map_["low"], threshold - margin), max(top, threshold + margin))
    return ListedColormap(np.vstack(halves)), norm


def _ticks(norm: Normalize) -> list[float]:
    """The threshold, and round numbers on each side of it."""
    low, threshold, high = (norm.inverse(at) for at in (0, 0.5, 1))
    below = [at for at in MaxNLocator(3).tick_values(low, threshold) if 0 <= norm(at) < 0.45]
    above = [at for at in MaxNLocator(3).tick_values(threshold, high) if 0.55 < norm(at) <= 1]
    return [*below, threshold, *above]


def _show(panel: Axes, map_: Map, values: np.ndarray, colours: Colormap, norm: Normalize, ticks: bool) -> AxesImage:
    west, south, east, north = box_of(map_)
    panel.set_facecolor(_GREY)
    image = panel.imshow(values, colours, norm, origin="lower", extent=(west, east, south, north), interpolation="none")
    panel.set_aspect(1 / math.cos(math.radians((south + north) / 2)))
    if ticks:
        panel.set(xlabel="longitude", ylabel="latitude")
        panel.locator_params(nbins=4)
        panel.ticklabel_format(useOffset=False)
    else:
        panel.set(xticks=[], yticks=[])
    if np.isnan(values).all():
        panel.text(0.5, 0.5, "no data", transform=panel.transAxes, ha="center", va="center", color="dimgrey")
    return image


def _outline(panel: Axes, drawing: Drawing) -> None:
    """Outline the cells that are above, and hatch the unsure. With votes, the line is the verdict, not the colour."""
    above = np.pad(drawing.verdict == VERDICTS.index("above"), 1)
    west, south, east, north = box_of(drawing.map_)
    lon, lat = np.linspace(west, east, len(above) - 1), np.linspace(south, north, len(above) - 1)
    row, column = np.nonzero(above[1:-1, 1:] != above[1:-1, :-1])
    panel.vlines(lon[column], lat[row], lat[row + 1], "black", linewidth=0.7)
    row, column = np.nonzero(above[1:, 1:-1] != above[:-1, 1:-1])
    panel.hlines(lat[row], lon[column], lon[column + 1], "black", linewidth=0.7)
    if drawing.unsure.any():
        unsure, extent = np.kron(drawing.unsure, np.ones((3, 3))), (west, east, south, north)
        hatched = panel.contourf(unsure, [0.5, 1], colors="none", hatches=[_HATCH], origin="lower", extent=extent)
        hatched.set(hatchcolor="dimgrey", hatch_linewidth=0.5)
    panel.set(xlim=(west, east), ylim=(south, north))


def _show_crowds(panel: Axes, drawing: Drawing, most: int) -> None:
    """Rule the lattice that the colours count by, and write on the fullest released cells how many they hold in all."""
    west, south, east, north = box_of(drawing.map_)
    lon, lat = (np.linspace(*ends, len(drawing.verdict) + 1) for ends in ((west, east), (south, north)))
    ruling: dict[str, Any] = {"colors": "grey", "linewidth": min(20 / len(lon), 0.5), "alpha": 0.5, "zorder": 1}
    panel.vlines(lon, south, north, **ruling)
    panel.hlines(lat, west, east, **ruling)
    blocks = drawing.released
    least = max(noise_threshold(len(blocks.people)), 5) * blocks.people_variance[0] ** 0.5
    written: list[np.ndarray] = []
    edges = np.column_stack(list(in_degrees(blocks.boxes, drawing.map_).values()))
    for block in np.argsort(-blocks.people)[: 4 * most]:
        (left, bottom, right, top), middle = edges[block], (blocks.boxes[block, :2] + blocks.boxes[block, 2:]) / 2
        is_apart = all(np.abs(middle - other).max() * _LABELS_ACROSS >= 0.99 for other in written)
        if len(written) < most and is_apart and blocks.people[block] > least:
            written.append(middle)
            panel.add_artist(
                Rectangle((left, bottom), right - left, top - bottom, fill=False, linewidth=0.8, linestyle=":")
            )
            backing = {"facecolor": "white", "linewidth": 0, "pad": 1, "alpha": 0.85}
            is_roomy = (right - left) * _LABELS_ACROSS >= east - west
            at, side = ((bottom + top) / 2, "center") if is_roomy else (top + (north - south) / 100, "bottom")
            panel.text(
                (left + right) / 2, at, f"{blocks.people[block]:,.0f}", size=8, ha="center", va=side, bbox=backing
            )


def _scale_bar(panel: Axes, map_: Map) -> None:
    (west, south, east, north), (width_m, _) = box_of(map_), _size_m(map_)
    bar_m = round_length(width_m / 3)
    length, thickness, label = bar_m / width_m * (east - west), (north - south) / 150, length_in_words(bar_m)
    panel.add_artist(
        AnchoredSizeBar(panel.transData, length, label, "lower left", 0.3, size_vertical=thickness, frameon=False)
    )


def _size_m(map_: Map) -> tuple[float, float]:
    height = (map_["north"] - map_["south"]) * METRES_PER_DEGREE
    return height * aspect_of(box_of(map_)), height


def _quantity(drawing: Drawing) -> str:
    if (kind := drawing.map_["kind"]) != "crowd":
        return "mean value" if kind == "sensor" else "share who mention the topic"
    return "people in each ruled cell of " + " × ".join(
        length_in_words(side / len(drawing.verdict)) for side in _size_m(drawing.map_)
    )
