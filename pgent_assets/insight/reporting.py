"""Gathering a report's content from a home's files, and saving the page."""

from dataclasses import dataclass
from pathlib import Path

import duckdb
import polars as pl

from pgent_assets.home.database import Connection
from pgent_assets.home.intake import city_name, city_of_posts
from pgent_assets.home.paths import Home, check_output, output
from pgent_assets.home.store import Store
from pgent_assets.insight import findings
from pgent_assets.insight.advice import command
from pgent_assets.insight.notices import notices_of
from pgent_assets.planning.timeline import Timeline
from pgent_lib.catalog.heatmaps import HEATMAPS
from pgent_lib.catalog.posts import in_box
from pgent_lib.core.boxes import Edges
from pgent_lib.core.errors import PgentError
from pgent_lib.places.city import name_of
from pgent_lib.report import series
from pgent_lib.report.content import Content, Ground, Notice, Series, Tiles
from pgent_lib.report.page import render

SUFFIXES = (".html", ".htm")


@dataclass(frozen=True)
class Request:
    out: Path
    tiles: Tiles | None

    @classmethod
    def checked(
        cls, home: Home, out: str | None, public: bool, tiles: str | None, tiles_credit: str | None
    ) -> "Request":
        path = Path(out) if out else home.path / "public_report.html" if public else home.report
        check_output(home, path, SUFFIXES)
        return cls(path, Tiles(tiles, tiles_credit) if tiles else None)

    def save(self, content: Content, home: Home) -> None:
        page = render(content, self.tiles)
        with output(home, self.out, SUFFIXES, public=content.findings is None) as draft:
            draft.write_text(page, encoding="utf-8")


def public_content(public_file: Path) -> Content:
    """Its own connection sees the public file and nothing else."""
    with duckdb.connect() as connection, (file := Connection(connection)).attached("public", public_file):
        if (version := int(file.meta("public", "format_version") or 0)) < 2:
            raise PgentError(
                f"{public_file} is in an older format, which names posts. Run this in the home that it came from, "
                "whose ledger upgrades it."
            )
        released, notices = series.latest(_released(file) if version > 2 else _maps(file))
        if version == 2 and file.rows("FROM public.area_counts LIMIT 1"):
            notices.append(Notice("The counts in this file are left out: version 0.2.0's can show single geotags."))
        if not released:
            notices.append(Notice("No counts or maps have been released.", "release counts --by AREAS --epsilon 2"))
        box = series.box_of(released)
        return Content(
            city=file.meta("public", "city") or (box and name_of(box)),
            box=box,
            timezone=file.meta("public", "timezone") or "UTC",
            synthetic=bool(file.meta("public", "synthetic")),
            slots=series.slots_of(released),
            ground=next((Ground(districts=own.areas) for own in released if own.named), Ground()),
            series=released,
            terms=[text for (text,) in file.rows("FROM public.guarantee")],
            notices=notices,
        )


def private_content(store: Store) -> Content:
    timeline = Timeline(store)
    with store.reading("public"):
        shown, notices = series.latest([*_counted(store), *_released(store)])
    box = city_of_posts(store).bbox or series.box_of(shown)
    found = findings.read(store, box)
    return Content(
        city=city_name(store) or (box and name_of(box)),
        box=box,
        timezone=timeline.zone,
        synthetic=bool(store.meta("warehouse", "synthetic")),
        slots=series.slots_of(shown, timeline.periods()),
        ground=_ground(store, box) if box else Ground(),
        series=shown,
        terms=[],
        notices=[*notices_of(store, found), *notices],
        findings=found,
        home_option=command(store.home, "").removeprefix("pgent "),
    )


def _released(file: Connection) -> list[Series]:
    tables = (file.frame(f"FROM public.{table}") for table in ("count_releases", "area_counts", "area_shapes"))
    return [*series.released_counts(*tables), *_maps(file)]


def _maps(file: Connection) -> list[Series]:
    """A file of format 2 lacks two of the columns."""
    maps = pl.concat([HEATMAPS.schema().to_frame(), file.frame("FROM public.heatmaps")], how="diagonal")
    return list(series.heatmaps(maps, file.frame("FROM public.heatmap_cells")))


def _counted(store: Store) -> list[Series]:
    counts = store.frame("FROM counts")
    areas = store.frame("SELECT area, shape FROM areas SEMI JOIN counts USING (area_set)")
    return [series.private_counts(counts, areas)] if len(counts) else []


def _ground(store: Store, box: Edges) -> Ground:
    """The districts are the set of areas that was last counted by, or else the largest set, or the gazetteer's own."""
    places = store.frame(
        f"SELECT name, kind, lat, lon, shape, major, source FROM places WHERE {in_box('lat', 'lon')}", box=list(box)
    )
    districts = store.frame(
        """SELECT area, shape FROM areas WHERE area_set = (
            SELECT area_set FROM areas WHERE area_set NOT LIKE 'h3:%' GROUP BY area_set
            ORDER BY area_set IN (SELECT area_set FROM counts) DESC, count(*) DESC, area_set LIMIT 1
        ) ORDER BY area"""
    )
    if districts.is_empty():
        districts = places.filter(kind="neighbourhood").drop_nulls("shape").select("shape", area="name")
    return Ground(places, store.frame("FROM scenery"), districts)
