"""Counts by area and heatmaps, in the one form that the map shades."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl
import shapely

from pgent_lib.catalog.counts import H3
from pgent_lib.catalog.table import EDGES
from pgent_lib.core.boxes import Edges, wrapped
from pgent_lib.core.posts import slot_number
from pgent_lib.core.slots import SLOTS_PER_DAY
from pgent_lib.counts.change import STANDS_OUT
from pgent_lib.report.content import Notice, Series
from pgent_lib.report.packing import (
    Packed,
    Packer,
    largest_first,
    pack,
    pack_columns,
    pack_shapes,
    points_on,
    rows_before,
)

MAX_ROWS = 300_000  # in all series together
_STANDS_OUT = (pl.col("change_score") > STANDS_OUT).fill_null(False).cast(pl.UInt8).alias("standsOut")
_ESTIMATES = (
    "area",
    "start",
    "until",
    pl.col("authors").round(2).alias("value"),
    pl.col("located", "low", "high").round(2),
    _STANDS_OUT,
)


def private_counts(counts: pl.DataFrame, areas: pl.DataFrame) -> Series:
    first = counts.row(0, named=True)
    name, title = first["area_set"], f"{_who(first['topic'])} by area"
    rows = counts.drop_nulls("area").select(_ESTIMATES)
    return Series("counts", name, title, "authors", first["period"], areas, rows, _are_named(first["area_set"]))


def released_counts(periods: pl.DataFrame, counts: pl.DataFrame, shapes: pl.DataFrame) -> Iterator[Series]:
    for (name,), own in periods.sort("name", "start").partition_by("name", as_dict=True).items():
        rows = counts.drop_nulls("area").join(own.select("name", "start", "until"), on=["name", "start"])
        rows = rows.select(*_ESTIMATES, "measured", variance=pl.col("standard_error") ** 2)
        title = f"{_who(own['topic'][0])} by area"
        named = _are_named(own["area_set"][0])
        areas = shapes.filter(name=name).select("area", "shape")
        yield Series("counts", name, title, "authors", own["period"][0], areas, rows, named, *_terms(own))


def heatmaps(maps: pl.DataFrame, cells: pl.DataFrame) -> Iterator[Series]:
    """Each series in the cells that were published."""
    for own in maps.sort("name", "period", "slot").partition_by("name", "period"):
        first = own.row(0, named=True)
        rows = cells.filter("is_leaf").join(
            own.select("name", "period", "slot", "until"), on=["name", "period", "slot"]
        )
        boxes = rows.select(EDGES).unique(maintain_order=True).with_row_index("area")
        rows = rows.join(boxes, on=EDGES)
        areas = boxes.select(
            "area", shape=pl.Series(shapely.to_wkb(shapely.box(*boxes[EDGES].to_numpy().T)).tolist(), dtype=pl.Binary)
        )
        total, error = ("value_sum", "excess_se") if first["kind"] == "topic" else ("people", "people_se")
        figures = {"value": pl.col(total), "measured": pl.col(total), "variance": pl.col(error) ** 2}
        if is_readings := first["kind"] == "sensor":
            figures |= {"value": pl.col("value_sum"), "excessVariance": pl.col("excess_se") ** 2}
        yield Series(
            "heatmaps",
            first["name"],
            f"{'Mean reading' if is_readings else _who(first['topic'])} by cell",
            "mean reading" if is_readings else "authors",
            first["period"],
            areas,
            rows.select("area", "until", **figures, start="slot"),
            False,
            *_terms(own),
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
            notices.append(
                Notice(f"{series.label}. Only the periods from {since:%Y-%m-%d} on fit in this page.", "export --help")
            )
        kept.append(series)
    return kept, notices


def box_of(all_series: list[Series]) -> Edges | None:
    if not all_series:
        return None
    lon, lat = shapely.get_coordinates(shapely.from_wkb(pl.concat(s.areas["shape"] for s in all_series).to_numpy())).T
    lon = wrapped(lon, lon[0])
    return float(wrapped(lon.min())), float(lat.min()), float(wrapped(lon.max())), float(lat.max())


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
    areas, shapes = largest_first(series.areas, packer)
    rows = series.rows.with_columns(
        pl.col("area").replace_strict(areas["area"], range(len(areas))),
        start=slot_number("start"),
        until=slot_number("until"),
    ).sort("start", "area")
    periods = rows.select("start", stop="until").unique("start", maintain_order=True)
    return {
        name: getattr(series, name)
        for name in ("layer", "label", "title", "unit", "period", "named", "range", "pooled", "undated")
    } | {
        "names": pack(areas["area"]),
        "shapes": pack_shapes(shapes),
        "centres": packer.points(points_on(shapes)),
        "periods": pack_columns(periods) | {"rowsBefore": rows_before(rows["start"], periods["start"])},
        "rows": pack_columns(rows.drop("start", "until")),
    }


def _are_named(area_set: str) -> bool:
    return not area_set.startswith(H3)


def _who(topic: str | None) -> str:
    return f"Authors who mention {topic}" if topic else "Authors"


def _terms(periods: pl.DataFrame) -> tuple[str, float]:
    """In words, and the highest epsilon."""
    epsilons = periods["epsilon"].unique().sort().to_list()
    period = periods["period"][0].replace("all", "period")
    length = f"{len(periods):,} {period}{'s' * (len(periods) > 1)}"
    listed = " or ".join(f"{epsilon:g}" for epsilon in epsilons)
    return f"{length}, at an epsilon of {listed} for each person and {period}.", epsilons[-1]
