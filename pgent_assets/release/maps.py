"""What the releases of sensor maps and of crowd maps share."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from pgent_assets.home import intake
from pgent_assets.home.store import Store
from pgent_lib.catalog.heatmaps import RELEASED_CELLS, RELEASED_MAPS
from pgent_lib.catalog.table import Table
from pgent_lib.core import slots
from pgent_lib.core.errors import PgentError
from pgent_lib.counts.question import Scope
from pgent_lib.heatmap.published import Release
from pgent_lib.heatmap.series import Series


def series_of(store: Store, options: Mapping[str, Any]) -> Series:
    """From a command's or a job's options, with the defaults of its `kind`: `sensor` or `crowd`."""
    stated = {key: value for key, value in options.items() if value not in (None, (), [], {})}
    if stated["kind"] == "sensor":
        defaults: dict[str, Any] = {"period": "slot", "name": "sensor"}
        if "range" not in stated:
            raise PgentError("Bad range for the heatmap: a value is missing.")
    else:
        topic = Scope.parse({"topic": stated.get("topic")}, "the heatmap").topic_text
        defaults = {
            "name": f"topic {topic}" if topic else "crowd",
            "epsilon": 1,
            "bbox": intake.city_of_posts(store).bbox,
        }
        stated |= {"kind": "topic" if topic else stated["kind"], "range": None, "box_stated": "bbox" in stated}
    return Series.parse(defaults | stated, "the heatmap")


def unreleased(store: Store, series: Series, periods: list[range]) -> list[range]:
    sql = f"SELECT slot FROM {RELEASED_MAPS} WHERE name = $name AND period = $period"
    released = {slots.number_of(slot) for (slot,) in store.rows(sql, name=series.name, period=series.period)}
    if released and series.period == "all" and series.first_day is None:  # however the data has grown or shrunk
        return []
    return [period for period in periods if period.start not in released]


def described(series: Series) -> dict[str, Any]:
    """A proposal's fields that follow from the series alone."""
    topic = f", of the share who mention {series.topic_text}" if series.topic else ""
    return {
        "purpose": f"heatmap {series.name}",
        "subject": f'Maps named "{series.name}" by {series.period}{topic}',
        "box": series.bbox,
        "epsilon": series.epsilon,
        "series": series.name,
    }


def ledger_rows(release: Release) -> Iterator[tuple[Table, pl.DataFrame]]:
    return zip((RELEASED_MAPS, RELEASED_CELLS), release, strict=True)
