"""Turn counts by area and heatmaps into series, the one form that the map shades."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl
import shapely

from pgent_lib.catalog.counts import H3, WORLD
from pgent_lib.catalog.table import EDGES
from pgent_lib.core.boxes import Edges, unwrapped, wrapped
from pgent_lib.core.posts import slot_number
from pgent_lib.core.slots import SLOTS_PER_DAY
from pgent_lib.counts.units import PLURALS
from pgent_lib.evaluation.metrics import counted
from pgent_lib.figures import DID, geography
from pgent_lib.privacy.noise import MOST_DRAWS, noise_threshold
from pgent_lib.report import packing
from pgent_lib.report.content import Notice, Series
from pgent_lib.report.packing import Packed, Packer, pack, pack_columns

MAX_ROWS = 300_000  # in all series together
CLEAR = 5  # standard errors, over all periods
NO_LABEL = "no label"
_WERE_THERE = f"authors who {DID['written']}"
COUNTS = (
    pl.col("authors").alias("value"),
    pl.col("located", "low", "high", "baseline"),
    pl.col("change_score").alias("score"),
)
# Shares are packed as numbers of authors, which add up over periods.
_SHARES = "everyone", (pl.col("share", "share_low", "share_high") * pl.col("everyone")).round(3)
_PER_AUTHOR = (pl.col("rate") / pl.col("authors")).fill_nan(None).max().over("area")
_RATES = "rate", (pl.col("low", "high") * _PER_AUTHOR).name.prefix("rate_")


def private_counts(counts: pl.DataFrame, areas: pl.DataFrame) -> Series:
    if counts["of"][0] != "written" and counts.drop_nulls("area")["authors"].sum():  # most areas are never named
        counts = counts.filter(pl.col("area").is_null() | (pl.col("authors").sum().over("area") > 0))
        areas = areas.join(counts, "area", "semi")
    name = counts["area_set"][0]
    return _counts(PLURALS[name.removeprefix(WORLD)] if name.startswith(WORLD) else name, counts, areas)


def released_counts(periods: pl.DataFrame, counts: pl.DataFrame, shapes: pl.DataFrame) -> Iterator[Series]:
    for (name,), own in periods.sort("name", "start").partition_by("name", as_dict=True).items():
        rows = counts.join(own, on=["name", "start"])
        # The row with no area is measured together with the unplaced, who are no evidence for it.
        at_most_located = pl.min_horizontal("measured", "located")
        measured = pl.when(pl.col("area").is_null()).then(at_most_located).otherwise("measured")
        noise = measured.alias("measured"), (pl.col("standard_error") ** 2).alias("variance")
        series = _counts(name, rows, shapes.filter(name=name).select("area", "shape"), *noise)
        yield replace(series, terms=_terms(own), region=own["region"][-1])


def _counts(name: str, counts: pl.DataFrame, areas: pl.DataFrame, *noise: pl.Expr) -> Series:
    """Make a series of counts. With a topic or labels it opens on located authors, as the estimate is mostly prior."""
    first = counts.row(0, named=True)
    topic, label_column, per = first["topic"], first["label_column"], first["per"]
    columns: list[str | pl.Expr] = [*COUNTS, *noise]
    who = f"authors who {DID[first['of']]}"
    if first["of"] == "written":
        measures = {"value": f"estimated {who}", "located": f"located {who}"}
    else:  # nobody is spread
        measures = {"value": who}
        columns += ["coarser"]
    if topic or label_column:
        measures = dict(reversed(measures.items())) | {"share": f"of the {measures['value']}"}
        columns += _SHARES
    if per:
        measures["rate"] = f"{measures['value']}, per 1,000 {per}"
        columns += _RATES
    rows = counts.select("area", "start", "until", "partial", pl.col("label").fill_null(NO_LABEL), *columns)
    named = not first["area_set"].startswith(H3)
    series = Series("counts", name, _who(topic), measures, first["period"], areas, rows, named)
    frame = geography.frame_of_counts(counts, areas["area"], shapely.from_wkb(areas["shape"].to_numpy()))
    return replace(series, label_column=label_column, of=first["of"], frame=frame)


def heatmaps(maps: pl.DataFrame, cells: pl.DataFrame) -> Iterator[Series]:
    """Make a series for each heatmap name and period, with the published cells as its areas."""
    for own in maps.sort("name", "period", "slot").partition_by("name", "period"):
        first = own.row(0, named=True)
        key = ["name", "period", "slot"]
        rows = cells.filter("is_leaf").join(own.select(*key, "until", "partial"), on=key)
        boxes = rows.select(EDGES).unique(maintain_order=True).with_row_index("area")
        rows = rows.join(boxes, on=EDGES)
        west, south, east, north = boxes[EDGES].to_numpy().T
        shapes = shapely.to_wkb(shapely.box(*unwrapped((west, south, east, north))))
        areas = boxes.select("area", shape=pl.Series(shapes.tolist(), dtype=pl.Binary))
        total, error = ("value_sum", "excess_se") if first["kind"] == "topic" else ("people", "people_se")
        figures = {"value": pl.col(total), "measured": pl.col(total), "variance": pl.col(error) ** 2}
        if is_readings := first["kind"] == "sensor":
            figures |= {"value": pl.col("value_sum"), "excessVariance": pl.col("excess_se") ** 2}
        yield Series(
            "heatmaps",
            first["name"],
            "Mean reading" if is_readings else _who(first["topic"]),
            {"value": "mean reading" if is_readings else "located " * bool(first["sensitivity"]) + _WERE_THERE},
            first["period"],
            areas,
            rows.select("area", "until", "partial", **figures, start="slot", label=pl.lit(NO_LABEL)),
            terms=_terms(own),
            shows_geotags=not is_readings and own["sensitivity"].has_nulls(),
            range=(own["low"].to_numpy().min(), own["high"].to_numpy().max()) if is_readings else None,
            pooled=len(rows) == len(boxes) * len(own),
        )


def latest(all_series: list[Series]) -> tuple[list[Series], list[Notice]]:
    """Where they would not all fit in a page, the longest series keep only their latest periods, and say so."""
    kept, notices = [], []
    total = sum(len(series.rows) for series in all_series)
    for series in all_series:
        room = max(MAX_ROWS // len(all_series), MAX_ROWS - total + len(series.rows))
        if len(series.rows) > room:
            since = series.rows["start"].sort()[-room]
            series = replace(series, rows=series.rows.filter(pl.col("start") >= since))
            text = f"{series.caption}. Only the periods from {since:%Y-%m-%d} on fit in this page."
            notices.append(Notice(text, "export --help"))
        kept.append(series)
    return kept, notices


def box_of(all_series: list[Series]) -> Edges | None:
    """The box around the series whose areas are a city's, if any are."""
    if not (outlines := [series.areas["shape"] for series in all_series if not series.frame]):
        return None
    west, south, east, north = map(float, geography.extent(shapely.from_wkb(pl.concat(outlines).to_numpy())))
    return wrapped(west), south, wrapped(east), north


def slots_of(all_series: list[Series], posted: Sequence[range] = ()) -> range:
    """The days from the first post or period to the last. A period that reaches past the posts adds none."""
    spans = list(posted)
    for series in all_series:
        start, until = series.rows.select(slot_number("start").min().alias("start"), slot_number("until").max()).row(0)
        if not (series.undated or (posted and start < posted[-1].stop and until > posted[0].start)):
            spans.append(range(start, until))
    if all_series and not spans:
        return range(until - 1, until)
    first, stop = min((span.start for span in spans), default=0), max((span.stop for span in spans), default=0)
    return range(first - first % SLOTS_PER_DAY, stop + -stop % SLOTS_PER_DAY)


def pack_series(series: Series, packer: Packer) -> Packed:
    """Pack a series for the map. The row with no area is numbered last, and labels from the largest."""
    areas, shapes = packing.largest_first(series.areas, packer)
    sizes = series.rows.group_by("label").agg(pl.col("value").sum())
    labels = sizes.sort(pl.col("label") == NO_LABEL, -pl.col("value"), "label")["label"]
    rows = series.rows.with_columns(
        pl.col("area").replace_strict(areas["area"], range(len(areas)), default=len(areas)),
        pl.col("label").replace_strict(labels, range(len(labels))),
        pl.col("partial").fill_null(False).cast(pl.UInt8),
        start=slot_number("start"),
        until=slot_number("until"),
    ).sort("start", "label", "area")
    periods = rows.select("start", "partial", stop="until").unique("start", maintain_order=True)
    cells = series.rows.drop_nulls("area")["start"].value_counts()["count"].to_numpy().max(initial=1)
    copied = "layer", "caption", "title", "period", "named", "range", "pooled", "undated", "label_column", "is_subset"
    is_wide = bool(series.frame and geography.is_wide(series.frame))
    return {name: getattr(series, name) for name in (*copied, "heading", "of")} | {
        "hasOwnView": bool(series.frame),
        "measures": list(series.measures.items()),
        "labels": pack(labels),
        "noiseThresholds": [noise_threshold(cells, draws + 1) for draws in range(MOST_DRAWS)],
        "view": packer.corners(series.frame) if series.frame else packer.points(_view(series, packer)),
        "names": pack(areas["area"]),
        "shapes": packer.wide_shapes(shapes) if is_wide else packing.pack_shapes(shapes),
        "centres": packer.points(packing.points_on(shapes)),
        "periods": pack_columns(periods) | {"rowsBefore": packing.rows_before(rows["start"], periods["start"])},
        "rows": pack_columns(rows.drop("start", "until", "partial")),
    }


def _who(topic: str | None) -> str:
    return f"Authors who mention {topic}" if topic else "Authors"


def _terms(periods: pl.DataFrame) -> str:
    """State a series' epsilon. That of sensor maps and older maps, which have no sensitivity, is per period."""
    period = periods["period"][0].replace("all", "period")
    listed = " or ".join(f"{epsilon:g}" for epsilon in periods["epsilon"].unique().sort())
    unit = f"each person and {period}" if periods["sensitivity"].has_nulls() else "a whole release"
    return f"{counted(len(periods), period)}, at an epsilon of {listed} for {unit}."


def _view(series: Series, packer: Packer) -> pl.DataFrame:
    """The corners of a view around the estimated authors or, for a heatmap, the cells clear of the noise."""
    weight = pl.col("value").sum()
    if series.layer == "heatmaps":
        measured = pl.col("measured").sum()
        weight = pl.when(measured > CLEAR * pl.col("variance").sum().sqrt()).then(measured.sqrt())
    areas = series.areas.join(series.rows.group_by("area").agg(weight=weight), on="area")
    if (busy := areas.filter(pl.col("weight") > 0)).is_empty():
        busy = series.areas.with_columns(weight=1)
    lon, lat = shapely.bounds(packer.read_areas(busy["shape"])).reshape(-1, 2).T
    points = pl.DataFrame({"lon": lon, "lat": lat, "weight": busy["weight"].to_numpy().repeat(2)})
    return packing.view_around(points, points.clear())
