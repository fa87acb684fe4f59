"""What the figure of a table of points shows and says."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import polars as pl

from pgent_assets.home.database import Connection
from pgent_assets.insight.outputs import Output
from pgent_lib.catalog.counts import AREAS
from pgent_lib.catalog.table import Table
from pgent_lib.core.errors import PgentError
from pgent_lib.core.slots import SLOT
from pgent_lib.counts.periods import dates

if TYPE_CHECKING:
    from pgent_lib.figures.page import Page

MOST_EVENTS = 100
_ONE = pl.lit(1.0)
_SURE = "Only confident geocodes are drawn, since unsure guesses pile up on the busiest places."
# The title, the unit, each row's amount and the note.
_FIGURES = {
    "geocodes": ("Where posts were placed", "posts", _ONE, _SURE),
    "confident_geocodes": ("Where posts were placed", "posts", _ONE, _SURE),
    "events": ("Events", "authors", pl.col("authors"), f"At most {MOST_EVENTS}, numbered from the most unusual."),
    "sanitized_geocodes": ("Drawn places of posts", "posts", _ONE, "Noise adds posts to every place on a menu."),
    "place_counts": ("Authors by place", "authors", pl.col("authors"), "Released authors, summed over the slots."),
    "menus": ("Places on the menus", "slots", _ONE, "How many slots' menus hold each place."),
}
_SHAPES = f"""SELECT kind, shape FROM places WHERE shape IS NOT NULL AND kind IN ('street', 'water', 'park', 'beach')
    UNION ALL SELECT kind, shape FROM scenery
    UNION ALL SELECT 'area', shape FROM {AREAS}
    WHERE area_set = (SELECT min(area_set) FROM {AREAS} WHERE area_set NOT LIKE 'h3:%')"""
_DOTS = """SELECT lat, lon FROM places
    WHERE shape IS NULL AND NOT EXISTS (FROM places WHERE kind = 'street' AND shape IS NOT NULL)"""
_SOURCES = "SELECT source FROM places UNION SELECT source FROM scenery"


def pages(reader: Connection, table: Table, rows: pl.DataFrame, output: Output) -> Iterator["Page"]:
    from pgent_lib.figures import spots

    title, unit, amount, note = _FIGURES[table.name]
    label, slots = pl.col("place_name") if "place_name" in rows else pl.lit(None, pl.String), ["slot"]
    if is_events := table.name == "events":
        rows, slots = rows.head(MOST_EVENTS), ["first_slot", "last_slot"]
        called = pl.coalesce("place_name", pl.col("keywords").list.head(3).list.join(" "))
        label = pl.format("{}, {}", called, pl.col("start").dt.to_string("%-d %b %Y"))
    elif table.name == "geocodes":
        rows = rows.join(reader.frame("SELECT post_id FROM confident_geocodes"), "post_id", "semi")
    points = rows.select("lat", "lon", amount=amount.cast(pl.Float64), label=label).drop_nulls("lat")
    if not is_events:  # noise can make a place's sum negative
        points = points.group_by("lat", "lon", "label").agg(pl.sum("amount")).filter(pl.col("amount") > 0)
    if points.is_empty():
        raise PgentError(f"None of those rows of {table.name} has a place that is sure enough to draw. Write a .csv.")
    first, last = rows.select(first=pl.min(slots[0]), last=pl.max(slots[-1])).row(0)
    caption = output.wording.caption(title, dates(first, last + SLOT), note, output.credit or "", spots.view(points))

    backdrop = spots.Backdrop.blank()
    if table.database == "warehouse":
        backdrop = spots.Backdrop(
            reader.frame(_SHAPES),
            reader.frame("SELECT name, lat, lon FROM places WHERE kind = 'neighbourhood' ORDER BY ALL"),
            reader.frame(_DOTS),
            reader.frame(_SOURCES)["source"].drop_nulls().sort().to_list(),
        )
    return spots.pages(points, unit, caption, backdrop, merge=not is_events)
