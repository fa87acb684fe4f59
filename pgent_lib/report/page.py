"""The report as one HTML page that needs no network."""

import base64
import io
from collections.abc import Iterator

import numpy as np
import polars as pl
from bokeh.embed import json_item
from bokeh.layouts import column
from bokeh.resources import Resources
from jinja2 import Environment, PackageLoader

from pgent_lib.core.posts import slot_number
from pgent_lib.report import charts
from pgent_lib.report.city_map import city_map
from pgent_lib.report.content import Content

BUSIEST = 12
HEATMAP_SERIES, MAPS_PER_SERIES, HEATMAP_GRID = 4, 6, 64
SCORES = {
    "hit_500m": "within 500 m",
    "hit_1km": "within 1 km",
    "recall_at_73": "recall at 73% precision",
    "recall_at_92": "recall at 92% precision",
}


def render(content: Content) -> str:
    plots = {}
    if len(content.timeline):
        plots["map"] = city_map(content)
        plots["timeline"] = column(*charts.timelines(content.timeline), sizing_mode="stretch_width")
    if evaluation := content.evaluation:
        plots["precision"] = charts.precision_against_recall(evaluation["curves"])
        plots["calibration"] = charts.calibration(evaluation["calibration"])
        plots["utility"] = charts.utility_against_epsilon(evaluation["experiments"])
    busiest = content.released if content.events is None or content.events.is_empty() else content.events
    busiest = busiest.sort("authors", descending=True, maintain_order=True).head(BUSIEST)
    slots = content.timeline.select(
        number=slot_number(),
        time=pl.col("slot").dt.epoch("ms"),
        label=pl.col("slot").dt.strftime("%a %-d %b %Y, %H:%M"),
    )
    templates = Environment(loader=PackageLoader(__package__, ""), autoescape=True)
    templates.policies["json.dumps_kwargs"] = {}  # unsorted, since Bokeh defines each model before it refers to it
    return templates.get_template("page.html").render(
        content=content,
        bokeh=Resources(mode="inline", components=["bokeh"], log_level="error").render_js(),
        plots={name: json_item(plot) for name, plot in plots.items()},
        slots=slots.to_dict(as_series=False),
        busiest=busiest.with_columns(time=pl.col("slot").dt.epoch("ms")).to_dicts(),
        scores=evaluation and _scores(evaluation["scores"]),
        heatmaps=list(_heatmaps(*content.heatmaps)) if content.heatmaps else [],
    )


def _scores(scores: pl.DataFrame) -> pl.DataFrame:
    shown = scores.filter(pl.col("metric").is_in(list(SCORES)), author_group="all")
    table = shown.pivot("metric", index="method", values="value").rename(SCORES)
    return table.with_columns(method=pl.Series([charts.name_of(method) for method in table["method"]]))


def _heatmaps(maps: pl.DataFrame, cells: pl.DataFrame) -> Iterator[str]:
    """The latest maps of each series as a PNG in base64, with the highest tenth of the cells above the threshold."""
    from pgent_lib.heatmap.picture import sheet  # imports Matplotlib
    from pgent_lib.heatmap.recipient import draw_maps

    for series in maps.sort("name", "period", "slot").partition_by("name", "period")[:HEATMAP_SERIES]:
        latest = series.tail(MAPS_PER_SERIES)
        estimates = np.stack([drawn.estimate for drawn in draw_maps(latest, cells, threshold=0, grid=HEATMAP_GRID)])
        known = estimates[np.isfinite(estimates)]
        threshold = float(f"{np.quantile(known, 0.9) if len(known) else latest['high'][0]:.2g}")
        picture = io.BytesIO()
        sheet(list(draw_maps(latest, cells, threshold=threshold, grid=HEATMAP_GRID))).savefig(picture, format="png")
        yield base64.b64encode(picture.getvalue()).decode()
