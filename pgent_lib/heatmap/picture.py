"""Drawings as PNG sheets: cool below the threshold, warm above it, grey where there is no data."""

import math
from itertools import groupby
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, ListedColormap, Normalize, TwoSlopeNorm
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from pgent_lib.core.geometry import EARTH_RADIUS_M
from pgent_lib.core.slots import SLOT
from pgent_lib.heatmap.nodes import aspect_of
from pgent_lib.heatmap.published import EDGES, Map
from pgent_lib.heatmap.recipient import VERDICTS, Drawing

SHEET = 48  # maps, which leaves each about 200 pixels wide
_GREY = "#dcdcdc"
_HATCH = "////"
_SERIES = ["name", "period", "kind", "topic", "method", *EDGES, "low", "high", "epsilon"]


def write_pictures(drawings: list[Drawing], path: Path) -> list[Path]:
    """Each series starts a sheet. Sheets after the first get -2, -3 and so on in their names."""
    paths: list[Path] = []
    for _, group in groupby(drawings, lambda drawing: [drawing.map_[part] for part in _SERIES]):
        series = list(group)
        for first in range(0, len(series), SHEET):
            paths.append(path.with_stem(f"{path.stem}-{len(paths) + 1}") if paths else path)
            sheet(series[first : first + SHEET]).savefig(paths[-1], format="png")
    return paths


def sheet(drawings: list[Drawing]) -> Figure:
    """Maps of one series on one colour scale. A lone map has its standard error beside it."""
    first, alone = drawings[0], len(drawings) == 1
    aspect = float(np.clip(aspect_of(_box(first.map_)), 0.5, 2))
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
        panel.set_title(_period(drawing.map_) + (f", {heads}" if alone else ""), fontsize=10)
    _scale_bar(panels[0], first.map_)
    bar = figure.colorbar(image, ax=panels[0] if alone else panels, shrink=0.8 if rows < 3 else 0.4)
    bar.set_label(_quantity(first.map_))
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
    figure.legend(handles=legend, loc="outside lower center", ncols=4, frameon=False)
    box = ", ".join(f"{edge} {first.map_[edge]:.4f}°" for edge in EDGES)
    figure.suptitle(f"{first.map_['name']}, epsilon {first.map_['epsilon']:g}\n{box}", parse_math=False)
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
    west, south, east, north = _box(map_)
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
    west, south, east, north = _box(drawing.map_)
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


def _scale_bar(panel: Axes, map_: Map) -> None:
    west, south, east, north = box = _box(map_)
    width_m = math.radians(north - south) * EARTH_RADIUS_M * aspect_of(box)
    decade = 10 ** math.floor(math.log10(width_m / 3))
    bar_m = max(step * decade for step in (1, 2, 5) if step * decade <= width_m / 2.99)
    label = f"{bar_m / 1000:g} km" if bar_m >= 1000 else f"{bar_m:g} m"
    length, thickness = bar_m / width_m * (east - west), (north - south) / 150
    panel.add_artist(
        AnchoredSizeBar(panel.transData, length, label, "lower left", 0.3, size_vertical=thickness, frameon=False)
    )


def _box(map_: Map) -> tuple[float, float, float, float]:
    return map_["west"], map_["south"], map_["east"], map_["north"]


def _quantity(map_: Map) -> str:
    return {"sensor": "mean value", "crowd": "people in a cell", "topic": "share who mention the topic"}[map_["kind"]]


def _period(map_: Map) -> str:
    return {
        "slot": "{slot:%a %Y-%m-%d %H:%M}",
        "day": "{slot:%a %Y-%m-%d}",
        "week": "week of {slot:%Y-%m-%d}",
        "all": "{slot:%Y-%m-%d} to {last:%Y-%m-%d}" if map_["slot"].year > 1970 else "all time",
    }[map_["period"]].format(slot=map_["slot"], last=map_["until"] - SLOT)
