"""The map. Its layers hold every slot; the page's script chooses which rows show."""

import numpy as np
import polars as pl
from bokeh.models import CDSView, ColumnDataSource, HoverTool, IndexFilter, LogColorMapper, ScaleBar
from bokeh.palettes import interp_palette
from bokeh.plotting import figure

from pgent_lib.core.geometry import Plane
from pgent_lib.core.posts import slot_number
from pgent_lib.core.slots import SLOTS_PER_WEEK
from pgent_lib.report.content import Content
from pgent_lib.report.style import BLUE, GREEN, LINE, ORANGE, chart, tidy_legend

CELL_M = 90
MAX_PIXELS = 700  # along a side of the backdrop
EVENTS_PER_SLOT = 40


def city_map(content: Content) -> figure:
    backdrop = content.backdrop
    lat, lon = (float(np.median(backdrop[axis])) if len(backdrop) else 0 for axis in ("lat", "lon"))
    plane = Plane(lat, lon)
    plot = chart(
        name="map",
        height=620,
        match_aspect=True,
        tools="pan,wheel_zoom,zoom_in,zoom_out,reset",
        toolbar_location="right",
        active_scroll="wheel_zoom",
        background_fill_color="#fbfbfd",
    )
    plot.axis.visible = plot.grid.visible = False
    plot.toolbar.logo, plot.outline_line_color = None, LINE
    plot.add_layout(ScaleBar(range=plot.x_range, location="bottom_left", border_line_color=None, bar_length=0.15))
    if len(backdrop):
        _backdrop(plot, plane, content)
    if content.seeds is not None:
        weeks = content.seeds.with_columns(first=slot_number("week"), last=slot_number("week") + SLOTS_PER_WEEK - 1)
        plot.scatter(**_layer("seeds", weeks, plane), marker="cross", size=7, color=GREEN, legend_label="seeds")
    one_slot = {"first": slot_number(), "last": slot_number()}
    released = content.released.with_columns(**one_slot, size=_size("authors"))
    dots = plot.scatter(
        **_layer("released", released, plane), size="size", color=BLUE, fill_alpha=0.3, legend_label="released authors"
    )
    plot.add_tools(_hover(dots, [("released authors", "@authors{0.0} ± @standard_error{0.0}")]))
    if content.events is not None:
        _events(plot, plane, content.events.with_columns(**one_slot))
    return tidy_legend(plot, 4)


def _backdrop(plot: figure, plane: Plane, content: Content) -> None:
    x, y = plane.to_metres(content.backdrop["lat"], content.backdrop["lon"])
    counts = content.backdrop["count"].to_numpy()
    if content.private:
        cell = max(CELL_M, max(np.ptp(x), np.ptp(y)) / MAX_PIXELS)
        rows, columns = (np.arange(values.min() - cell, values.max() + 2 * cell, cell) for values in (y, x))
        density = np.histogram2d(y, x, (rows, columns), weights=counts)[0].clip(max=255).astype(np.uint8)
        shades = LogColorMapper(interp_palette(["#d5dae3", "#5b6478"], 32), low=1, high=255, low_color=(0, 0, 0, 0))
        plot.image([density], columns[0], rows[0], np.ptp(columns), np.ptp(rows), color_mapper=shades)
    else:
        plot.scatter(x, y, size=5, color="#aab2c2", legend_label="places on any menu")
    # The view opens on the bulk of the city, not on its furthest point.
    shares = [0.03, 0.97] if content.private else [0, 1]
    bulk = [np.quantile(values, shares, weights=np.sqrt(counts), method="inverted_cdf") for values in (x, y)]
    corners = plot.scatter(*(np.add(edges, [-500, 500]) for edges in bulk), alpha=0)
    plot.x_range.renderers = plot.y_range.renderers = [corners]


def _events(plot: figure, plane: Plane, events: pl.DataFrame) -> None:
    """`events` comes busiest first."""
    events = events.with_columns(rank=pl.int_range(pl.len()).over("slot")).filter(pl.col("rank") < EVENTS_PER_SLOT)
    label = pl.when(pl.col("rank") < 3).then(pl.col("keywords").str.split(", ").list.first().str.slice(0, 24))
    layer = _layer(
        "events",
        events.with_columns(size=_size("authors"), label=label.fill_null(""), offset=_size("authors") / 2 + 5),
        plane,
    )
    rings = plot.scatter(**layer, size="size", color=ORANGE, fill_alpha=0.08, line_width=2, legend_label="events")
    plot.text(
        **layer,
        text="label",
        x_offset="offset",
        text_baseline="middle",
        text_font_size="12px",
        text_color=ORANGE,
        background_fill_color="white",
        background_fill_alpha=0.85,
        legend_label="events",
    )
    tooltips = [("keywords", "@keywords"), ("authors", "@authors"), ("posts", "@posts"), ("radius", "@radius_m{0} m")]
    plot.add_tools(_hover(rings, tooltips))


def _layer(name: str, rows: pl.DataFrame, plane: Plane) -> dict:
    """Each row shows from slot number `first` to `last`."""
    x, y = plane.to_metres(rows["lat"], rows["lon"])
    numbers = rows.select(pl.selectors.numeric()).drop("lat", "lon").with_columns(x=x, y=y).cast(pl.Float32)
    data: dict = {column.name: column.to_numpy() for column in numbers}
    data |= rows.select(pl.selectors.string()).to_dict(as_series=False)
    view = CDSView(filter=IndexFilter([], name=f"{name} filter"))
    return {"x": "x", "y": "y", "source": ColumnDataSource(data, name=name), "view": view}


def _size(column: str) -> pl.Expr:
    """Areas in proportion, with a floor that keeps small ones visible."""
    return (6 + 40 * (pl.col(column) / pl.col(column).max().clip(30)).sqrt()).alias("size")


def _hover(renderer: object, tooltips: list[tuple[str, str]]) -> HoverTool:
    return HoverTool(renderers=[renderer], tooltips=tooltips, visible=False)
