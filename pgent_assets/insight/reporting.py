"""Gathering a report's content from a home's files, and saving the page."""

from dataclasses import replace
from pathlib import Path

import duckdb
import polars as pl

from pgent_assets.home.database import Connection
from pgent_assets.home.intake import city_of_posts
from pgent_assets.home.paths import replacing
from pgent_assets.home.store import Store
from pgent_assets.planning.freshness import evaluation_fingerprint
from pgent_assets.planning.timeline import Timeline
from pgent_assets.release.summary import spending_bands
from pgent_lib.catalog.posts import IS_GEOTAG, in_box
from pgent_lib.events.summary import describe_events
from pgent_lib.report.content import Content
from pgent_lib.report.page import render


def save(content: Content, out: Path) -> None:
    with replacing(out) as draft:
        draft.touch(0o600 if content.private else 0o644)
        draft.write_text(render(content), encoding="utf-8")


def public_content(public_file: Path) -> Content:
    """Its own connection sees the public file and nothing else. A file that does not exist yet reads as empty."""
    with duckdb.connect() as connection:
        reader = Connection(connection)
        if public_file.exists():
            with reader.attached("public", public_file):
                return _read_public(reader)
        reader.attach_empty("public")
        return _read_public(reader)


def _read_public(reader: Connection) -> Content:
    maps = reader.frame("FROM public.heatmaps")
    places = {"slot": pl.Datetime("us")} | dict.fromkeys(("lat", "lon", "authors", "standard_error"), pl.Float64())
    return Content(
        private=False,
        timezone=reader.meta("public", "timezone") or "UTC",
        figures={"heatmaps": len(maps)},
        timeline=pl.DataFrame(schema={"slot": pl.Datetime("us")}),
        released=pl.DataFrame(schema=places),
        backdrop=pl.DataFrame(),
        guarantee=[text for (text,) in reader.rows("FROM public.guarantee")],
        heatmaps=(maps, reader.frame("FROM public.heatmap_cells")) if len(maps) else None,
    )


def private_content(store: Store) -> Content:
    public, timeline = public_content(store.home.file("public")), Timeline(store)
    clusters = store.frame("SELECT slot, cluster_id, lat, lon, radius_m, authors, posts FROM clusters")
    events = describe_events(clusters, store.frame("FROM event_vectors"))
    events = events.with_columns(pl.col("keywords").list.join(", "))
    slots = pl.Series("slot", [timeline.name(number) for number in timeline.closed_slots()], pl.Datetime("us"))
    counts = (
        slots.to_frame()
        .join(store.frame("SELECT slot, posts FROM slot_inputs"), on="slot", how="left")
        .join(events.group_by("slot").len("events"), on="slot", how="left")
    )
    parts = {"scores": "", "curves": "_curves", "calibration": "_calibration", "experiments": "_experiments"}
    evaluation = {part: store.frame(f"FROM evaluation{suffix}") for part, suffix in parts.items()}
    spending = pl.DataFrame(spending_bands(store), ["epsilon in a week", "author-weeks"], orient="row")
    rejected = "SELECT reason, count(*) AS rows FROM rejected_rows GROUP BY reason ORDER BY rows DESC, reason LIMIT 20"
    return replace(
        public,
        private=True,
        timezone=timeline.zone,
        figures={
            "posts": timeline.count("posts"),
            "geotagged": timeline.count("geotags"),
            "events": len(events),
            "confident geocodes": store.value("SELECT count(*) FROM confident_geocodes"),
        },
        timeline=counts.fill_null(0).sort("slot"),
        backdrop=store.frame(
            f"""SELECT round(lat, 4) AS lat, round(lon, 4) AS lon, count(*) AS count FROM posts
            WHERE {IS_GEOTAG} AND {in_box()} GROUP BY ALL""",
            box=list(city_of_posts(store).bbox or (0, 0, 0, 0)),
        ),
        seeds=store.frame("SELECT DISTINCT week, lat, lon FROM seeds"),
        events=events,
        evaluation=evaluation if len(evaluation["scores"]) else None,
        evaluation_is_stale=store.meta("warehouse", "evaluation_fingerprint") != evaluation_fingerprint(store),
        tables=(
            (f"Budget spent, of {store.settings.privacy.weekly_budget:g} a week", spending),
            *public.tables,
            ("Rejected rows", store.frame(rejected)),
        ),
    )
