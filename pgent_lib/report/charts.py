"""The timeline and the charts of an evaluation."""

import itertools

import polars as pl
from bokeh.models import CustomJS, Range1d, Span
from bokeh.plotting import figure

from pgent_lib.core.slots import SLOT
from pgent_lib.report.style import INK, MUTED, SERIES, chart, tidy_legend

SLOT_MS = SLOT.total_seconds() * 1000
NAMES = {"paper": "paper's matcher", "release": "P-GENT release", "alpha_set": "paper's alpha-set, not private"}


def name_of(method: str) -> str:
    return NAMES.get(method, method.replace("_", " "))


def timelines(counts: pl.DataFrame) -> list[figure]:
    """One strip for each count, since their scales differ. A click moves the map's slider."""
    middles = counts["slot"].dt.epoch("ms").to_numpy() + SLOT_MS / 2
    marker = Span(name="marker", dimension="height", line_color=INK, line_width=1.5)
    strips = []
    for column, colour in zip(counts.drop("slot"), SERIES, strict=False):
        strip = chart(height=115, x_axis_type="datetime", y_axis_label=column.name, min_border_left=70)
        strip.vbar(x=middles, width=SLOT_MS, top=column.cast(pl.Float32).to_numpy(), color=colour, line_width=0.5)
        strip.x_range.range_padding, strip.y_range.start = 0.005, 0
        strip.yaxis.ticker.desired_num_ticks = 3
        strip.add_layout(marker)
        strip.js_on_event("tap", CustomJS(code="window.showTime(cb_obj.x)"))
        strips.append(strip)
    return strips


def precision_against_recall(curves: pl.DataFrame) -> figure:
    plot = chart(height=380, x_axis_label="recall", y_axis_label="precision", y_range=Range1d(0, 1.02))
    for ((method,), rows), colour in zip(curves.group_by("method", maintain_order=True), itertools.cycle(SERIES)):
        _series(plot, rows["recall"], rows["precision"], colour, name_of(str(method)), marked=len(rows) < 10)
    plot.x_range.start = 0
    return tidy_legend(plot, 3)


def calibration(bins: pl.DataFrame) -> figure:
    unit = {"x_range": Range1d(0, 1.02), "y_range": Range1d(0, 1.02)}
    plot = chart(height=380, x_axis_label="confidence", y_axis_label="share within 500 m", **unit)
    plot.line([0, 1], [0, 1], color=MUTED, line_dash="dashed", legend_label="perfect")
    rows = bins.filter(method="ranker").sort("bin")
    _series(plot, rows["confidence"], rows["hit_rate"], SERIES[0], "ranker", marked=True)
    return tidy_legend(plot, 2)


def utility_against_epsilon(experiments: pl.DataFrame) -> figure:
    plot = chart(height=380, x_axis_label="epsilon", y_axis_label="share", x_axis_type="log", y_range=Range1d(0, 1.02))
    for method, colour in zip(("release", "alpha_set"), SERIES, strict=False):
        for metric, dash in (("precision", "solid"), ("recall", "dashed")):
            rows = experiments.filter(experiment="epsilon", method=method, metric=metric).drop_nulls().sort("setting")
            _series(plot, rows["setting"], rows["value"], colour, f"{name_of(method)}: {metric}", True, dash)
    plot.xaxis.major_label_overrides = {10**power: f"{10**power:g}" for power in range(-2, 2)}
    return tidy_legend(plot, 1)


def _series(
    plot: figure, x: pl.Series, y: pl.Series, colour: str, label: str, marked: bool, dash: str = "solid"
) -> None:
    plot.line(x.to_numpy(), y.to_numpy(), color=colour, line_width=2, line_dash=dash, legend_label=label)
    if marked:
        plot.scatter(x.to_numpy(), y.to_numpy(), color=colour, size=5, legend_label=label)
