"""Reading released maps from a public file, as a recipient does."""

import datetime as dt
from pathlib import Path

import duckdb
import polars as pl

from pgent_assets.home.database import Connection
from pgent_lib.catalog.heatmaps import HEATMAP_CELLS, HEATMAPS
from pgent_lib.core.errors import PgentError
from pgent_lib.heatmap.published import Release

_CHOSEN = f"""FROM {HEATMAPS} WHERE name = coalesce($name, name) AND period = coalesce($period, period)
    AND (until - INTERVAL 4 HOUR)::DATE >= coalesce($first_day::DATE, '-infinity')
    AND slot::DATE <= coalesce($last_day::DATE, 'infinity')"""


def read_maps(
    path: Path,
    name: str | None = None,
    period: str | None = None,
    first_day: dt.date | None = None,
    last_day: dt.date | None = None,
) -> Release:
    """The maps that overlap the dates, where a day starts at 02:00."""
    chosen = {"name": name, "period": period, "first_day": first_day, "last_day": last_day}
    if not path.exists():
        raise PgentError(f"{path} does not exist. Give the public.duckdb that `pgent heatmap release` made.")
    with duckdb.connect() as connection, (file := Connection(connection)).attached("public", path):
        if not file.value("SELECT count(*) FROM duckdb_tables() WHERE table_name = $name", name=HEATMAPS.name):
            raise PgentError(f"{path} is not a public file. Give the home's public.duckdb.")
        maps = file.frame(_CHOSEN, **chosen)
        if maps.is_empty():
            raise PgentError(_nothing_chosen(path, file.frame(f"FROM {HEATMAPS}")))
        cells = file.frame(f"FROM {HEATMAP_CELLS} SEMI JOIN maps USING ({', '.join(HEATMAPS.key)})", maps=maps)
    return Release(maps, cells)


def _nothing_chosen(path: Path, maps: pl.DataFrame) -> str:
    if maps.is_empty():
        return f"{path} holds no heatmap. Release one with `pgent heatmap release` or `pgent heatmap crowd`."
    spans = maps.group_by("name", "period").agg(pl.col("slot").min(), pl.col("until").max()).sort("name", "period")
    held = (f"{name!r} by {period}, {slot:%Y-%m-%d} to {until:%Y-%m-%d}" for name, period, slot, until in spans.rows())
    return f"No map fits those options. {path} holds: {'; '.join(held)}."
