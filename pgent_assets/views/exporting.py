"""Read what `pgent export` and `pgent heatmap draw` turn into a file for other programs, or into a figure."""

import datetime as dt
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from pgent_assets.home.database import Connection, reading_alone
from pgent_assets.home.input_state import require_city
from pgent_assets.home.opening import open_store, released_file
from pgent_assets.home.paths import Home
from pgent_assets.home.store import Store
from pgent_assets.planning import products, stages
from pgent_assets.planning.freshness import Freshness
from pgent_assets.views.outputs import Output, write_counts
from pgent_lib.catalog.counts import AREA_COUNTS, AREA_SHAPES, AREAS, COUNT_RELEASES, COUNTS
from pgent_lib.catalog.heatmaps import HEATMAP_CELLS, HEATMAPS
from pgent_lib.catalog.mentions import MENTIONS, SURE
from pgent_lib.catalog.table import Table
from pgent_lib.core.errors import PgentError
from pgent_lib.counts.areas import Areas
from pgent_lib.counts.periods import dates
from pgent_lib.export import points
from pgent_lib.figures import require_drawable
from pgent_lib.heatmap.published import Release

if TYPE_CHECKING:
    from pgent_lib.figures.page import Page
    from pgent_lib.figures.points import Backdrop

# Each table's first and last moment. A day starts at 02:00.
_SPANS = {"events": ("first_slot", "last_slot")} | dict.fromkeys(
    (COUNTS.name, AREA_COUNTS.name), ("start", "until - INTERVAL 4 HOUR")
)
_TERMS = "name, start, until, period, topic, area_set, partial, of, label_column, per, region, release"
_MADE_BY = {"public": "`pgent release counts`", "restricted": "`pgent release posts`", "warehouse": "`pgent run`"}
_SHAPES = f"""SELECT kind, shape FROM places WHERE shape IS NOT NULL AND kind IN ('street', 'water', 'park', 'beach')
    UNION ALL SELECT kind, shape FROM scenery
    UNION ALL SELECT 'area', shape FROM {AREAS}
    WHERE area_set = (SELECT min(area_set) FROM {AREAS} WHERE area_set NOT LIKE 'h3:%' AND place_id IS NULL)"""
_DOTS = """SELECT lat, lon FROM places
    WHERE shape IS NULL AND NOT EXISTS (FROM places WHERE kind = 'street' AND shape IS NOT NULL)"""
_SOURCES = "SELECT source FROM places UNION SELECT source FROM scenery"
_CHOSEN_MAPS = f"""FROM {HEATMAPS} WHERE name = coalesce($name, name) AND period = coalesce($period, period)
    AND (until - INTERVAL 4 HOUR)::DATE >= coalesce($first_day::DATE, '-infinity')
    AND slot::DATE <= coalesce($last_day::DATE, 'infinity')"""


class Choice(NamedTuple):
    table: Table
    name: str | None
    first_day: dt.date | None
    last_day: dt.date | None


def export_table(home: Home, choice: Choice, output: Output) -> list[str]:
    """A released table is read from its own file alone. Returns what to tell the user."""
    table = choice.table
    if choice.name is not None and table is not AREA_COUNTS:
        raise PgentError("--name chooses a series of released counts. Add --table area_counts, or leave it out.")
    file = None if table.database == "warehouse" else released_file(home, table.database)
    with reading_alone(table.database, file) if file else open_store(home, read_only=True) as reader:
        if table is AREA_COUNTS and reader.meta("public", "format_version") in ("1", "2"):
            raise PgentError(
                "An earlier version made this public file, and its counts can show single geotags. Do not publish "
                "them. Whoever holds its home can release them anew with `pgent release counts`."
            )
        if isinstance(reader, Store) and table not in (COUNTS, MENTIONS):
            require_city(reader, by=f"The table {table.name}", with_evidence=False)
        chosen, stated = _chosen(choice)
        if output.is_figure and table in (COUNTS, AREA_COUNTS):
            _require_one_figure(reader, table, chosen, stated)
        output, remarks = output.of(reader, table.database), _staleness(reader, choice)
        if output.is_figure and table is MENTIONS:
            return output.draw([_mention_map(reader, named_places(reader, chosen, **stated), output)]) + remarks
        rows = reader.frame(chosen, **stated)
        if rows.is_empty():
            if output.is_figure or table in (COUNTS, AREA_COUNTS):
                raise PgentError(_nothing_chosen(reader, table))
            remarks.append(_nothing_chosen(reader, table))
        if table in (COUNTS, AREA_COUNTS):
            return write_counts(output, table, _series(reader, table, rows)) + remarks
        if output.is_figure:
            return output.draw([_point_map(reader, table, rows, output)]) + remarks
    # Programs have read the restricted tables as plain Parquet since the first version.
    return output.write([points(rows)], table.name, geoparquet=table.database != "restricted") + remarks


def _chosen(choice: Choice) -> tuple[str, dict[str, object]]:
    """The query for the chosen rows, and its parameters."""
    table = choice.table
    stated: dict[str, object] = {"first_day": choice.first_day, "last_day": choice.last_day}
    source, (first, last) = str(table), _SPANS.get(table.name, ("slot", "slot"))
    if table is AREA_COUNTS:
        terms = f"SELECT {_TERMS} FROM {COUNT_RELEASES}"
        source = f"(FROM {table} JOIN ({terms}) USING (name, start) WHERE name = coalesce($name, name))"
        stated["name"] = choice.name
    order = ", ".join(table.key or [name for name in ("slot", "post_id", "lat", "lon") if name in table.names])
    query = f"""FROM {source} WHERE ({last})::DATE >= coalesce($first_day::DATE, '-infinity')
        AND {first}::DATE <= coalesce($last_day::DATE, 'infinity') ORDER BY {order}"""
    return query, stated


def _require_one_figure(reader: Connection, table: Table, chosen: str, stated: dict[str, object]) -> None:
    """Refuse counts that make no figure, before their rows are read."""
    sizes = f"{'area_set' if table is COUNTS else 'name'}, count(DISTINCT start), greatest(count(DISTINCT label), 1)"
    series = reader.rows(f"SELECT {sizes} FROM ({chosen}) GROUP BY 1 ORDER BY 1", **stated)
    if len(series) > 1:
        choices = "".join(f"\n  --name {shlex.quote(name)}" for name, *_ in series)
        raise PgentError(f"A figure shows one series of counts. Choose it:{choices}")
    for _, periods, labels in series:
        require_drawable(periods, labels)


def _series(reader: Connection, table: Table, rows: pl.DataFrame) -> list[tuple[pl.DataFrame, Areas]]:
    shapes, key = (AREAS, "area_set") if table is COUNTS else (AREA_SHAPES, "name")
    return [
        (own, Areas.from_frame(own["area_set"][0], reader.frame(f"FROM {shapes} WHERE {key} = $key", key=own[key][0])))
        for own in rows.partition_by(key)
    ]


def sure_mentions(rows: str) -> str:
    """A query for those of some mentions that a map shows. A number stands for each place, post and author."""
    return f"""SELECT *, hash(field, name, lat, lon) AS place, hash(post_id) AS post
        FROM ({rows}) JOIN (SELECT post_id, hash(user_id) AS author FROM posts) USING (post_id)
        WHERE confidence >= {SURE} AND lat IS NOT NULL"""


def named_places(reader: Connection, rows: str, **stated: object) -> pl.DataFrame:
    """The places that a query's sure mentions name, in each field."""
    return reader.frame(
        f"""SELECT place, field, name, lat, lon, min(COLUMNS('^(kind|place_id|region|country)$')),
            count(DISTINCT author) AS authors, min(slot) AS first, max(slot) AS last
        FROM ({sure_mentions(rows)}) GROUP BY place, field, name, lat, lon""",
        **stated,
    )


def _mention_map(reader: Connection, places: pl.DataFrame, output: Output) -> "Page":
    from pgent_lib.figures.mentions import page  # Matplotlib is slow to load

    return page(places, output.wording, _backdrop(reader))


def _point_map(reader: Connection, table: Table, rows: pl.DataFrame, output: Output) -> "Page":
    from pgent_lib.figures.points import page  # Matplotlib is slow to load

    if table.database != "warehouse":
        return page(table.name, rows, output.wording, None)
    if table.name == "geocodes":
        rows = rows.join(reader.frame("SELECT post_id FROM confident_geocodes"), "post_id", "semi")
    return page(table.name, rows, output.wording, _backdrop(reader))


def _backdrop(reader: Connection) -> "Backdrop":
    from pgent_lib.figures.points import Backdrop

    neighbourhoods = reader.frame("SELECT name, lat, lon FROM places WHERE kind = 'neighbourhood' ORDER BY ALL")
    sources = reader.frame(_SOURCES)["source"].drop_nulls().sort().to_list()
    return Backdrop(reader.frame(_SHAPES), neighbourhoods, reader.frame(_DOTS), sources)


def _staleness(reader: Connection, choice: Choice) -> list[str]:
    table = choice.table
    if not isinstance(reader, Store):
        return []
    if table.name in (products.COUNTS.name, products.EVENTS.name):
        is_stale = products.state(reader, products.COUNTS if table is COUNTS else products.EVENTS) != "done"
    else:
        freshness = Freshness(reader)
        slots = freshness.timeline.closed_slots(choice.first_day, choice.last_day)
        is_stale = bool(freshness.outdated(stages.MENTIONS if table is MENTIONS else stages.GEOCODES, slots))
    return [f"The table is behind the home's posts or settings. {_maker(table)} brings it up to date."] * is_stale


def _maker(table: Table) -> str:
    return "`pgent counts`" if table is COUNTS else _MADE_BY[table.database]


def _nothing_chosen(reader: Connection, table: Table) -> str:
    if not reader.value(f"SELECT count(*) FROM {table}"):
        return f"The table {table.name} has no rows. {_maker(table)} is what fills it."
    if table is not AREA_COUNTS:
        return f"The table {table.name} has no rows on those dates. Widen --from and --to."
    spans = reader.rows(f"SELECT name, min(start), max(until) FROM {COUNT_RELEASES} GROUP BY name ORDER BY name")
    held = (f"{name!r}, {dates(start, until)}" for name, start, until in spans)
    return f"No released counts fit those options. There are: {'; '.join(held)}."


def read_maps(
    path: Path,
    name: str | None = None,
    period: str | None = None,
    first_day: dt.date | None = None,
    last_day: dt.date | None = None,
) -> Release:
    """Read the heatmaps that overlap the dates, where a day starts at 02:00."""
    chosen = {"name": name, "period": period, "first_day": first_day, "last_day": last_day}
    if not path.exists():
        raise PgentError(f"{path} does not exist. Give the public.duckdb that `pgent heatmap release` made.")
    with reading_alone("public", path) as file:
        if not file.value("SELECT count(*) FROM duckdb_tables() WHERE table_name = $name", name=HEATMAPS.name):
            raise PgentError(f"{path} is not a public file. Give the home's public.duckdb.")
        maps = file.frame(_CHOSEN_MAPS, **chosen)
        if maps.is_empty():
            raise PgentError(_no_map_chosen(path, file.frame(f"FROM {HEATMAPS}")))
        cells = file.frame(f"FROM {HEATMAP_CELLS} SEMI JOIN maps USING ({', '.join(HEATMAPS.key)})", maps=maps)
    return Release(maps, cells)


def _no_map_chosen(path: Path, maps: pl.DataFrame) -> str:
    if maps.is_empty():
        return f"{path} holds no heatmap. Release one with `pgent heatmap release` or `pgent heatmap crowd`."
    spans = maps.group_by("name", "period").agg(pl.col("slot").min(), pl.col("until").max()).sort("name", "period")
    held = (f"{name!r} by {period}, {slot:%Y-%m-%d} to {until:%Y-%m-%d}" for name, period, slot, until in spans.rows())
    return f"No map fits those options. {path} holds: {'; '.join(held)}."
