"""The table `counts`: the exact answer to the latest query, and its summary for the terminal."""

import shlex
from typing import NamedTuple

import polars as pl

from pgent_assets.counts import inputs
from pgent_assets.home.store import Store
from pgent_assets.planning import not_places, products, stages
from pgent_assets.planning.freshness import Freshness
from pgent_lib.catalog.counts import COUNTS
from pgent_lib.counts.areas import Areas
from pgent_lib.counts.change import STANDS_OUT
from pgent_lib.counts.contributions import require_size
from pgent_lib.counts.evidence import GEOCODE_COLUMNS, POST_COLUMNS, from_geocodes, select_posts
from pgent_lib.counts.exact import count_authors
from pgent_lib.counts.periods import asked_periods, dates, describe
from pgent_lib.counts.prior import Ground, busy_boxes, usual_points
from pgent_lib.counts.query import Query
from pgent_lib.counts.topics import about_entries

MOST_LISTED = 5


class Answer(NamedTuple):
    rows: pl.DataFrame  # the columns of `counts`, less the optional ones that do not apply
    areas: Areas
    authors_by_entry: dict[str, int]
    about_labels: str | None


def answer(store: Store, query: Query) -> Answer:
    """It changes nothing. It reads all the posts, since an author's other weeks tell where they usually are."""
    city, freshness = inputs.city_of(store), Freshness(store)
    polygons, (labels, about_labels) = inputs.polygons_of(store, query), inputs.labels_of(store, query)
    slots = freshness.timeline.closed_slots()
    periods = asked_periods(query.period, query.first_day, query.last_day, slots)
    require_size(len(polygons or ()), len(periods))
    needed = {slot for period in periods for slot in period}
    freshness.require(stages.GEOCODES, [slot for slot in slots if slot in needed], by="Counting")
    geocoded = sorted(set(slots).difference(freshness.outdated(stages.GEOCODES, slots)))

    posts = inputs.read_posts(store, (*POST_COLUMNS, *["text"] * bool(query.topic)))
    geocodes = store.frame(
        f"SELECT {', '.join(GEOCODE_COLUMNS)} FROM geocodes WHERE slot IN (SELECT unnest($slots::TIMESTAMP[]))",
        slots=[freshness.timeline.name(slot) for slot in geocoded],
    )
    selection = select_posts(posts, query.topic, labels, query.label_values)
    evidence = from_geocodes(posts, selection, geocodes, not_places.listed(store), city.area)
    del posts, geocodes
    usual = usual_points(evidence.geotags, Ground(store.frame("SELECT kind, lat, lon FROM places"), city.area))
    areas = inputs.areas_in(query, polygons, city.area, lambda: busy_boxes(usual, city.area))
    rows = count_authors(evidence, usual, areas, query.per, periods, slots, geocoded, city.zone)
    stated = {"period": query.period, "topic": query.topic_text, "area_set": areas.name, "of": "written"}
    stated |= {"label_column": labels.column} if labels else {}
    stated |= {"per": query.per} if query.per else {}
    rows = rows.with_columns(pl.lit(value, pl.String).alias(column) for column, value in stated.items())
    rows = rows.select(name for name in COUNTS.names if name in rows)
    return Answer(rows, areas, evidence.authors_by_entry(periods), about_labels)


def record(store: Store, found: Answer) -> None:
    inputs.store_areas(store, found.areas)
    products.save(store, products.COUNTS, {COUNTS: COUNTS.completed(found.rows)})


def summary(found: Answer) -> list[str]:
    rows, areas = found.rows, found.areas
    periods, partial = rows["start"].n_unique(), rows.filter("partial")["start"].n_unique()
    lines = [
        f"Areas: {len(areas):,}, stored for --by {shlex.quote(areas.name)}.",
        *filter(None, [areas.about_overlaps()]),
        f"Periods: {periods:,}, {dates(rows['start'][0], rows['until'][-1])}."
        + f" The archive covers {partial} of them only in part." * bool(partial),
        *[f"Topic: {about_entries(found.authors_by_entry)}."] * bool(found.authors_by_entry),
        *[f"Labels: {found.about_labels}."] * bool(found.about_labels),
    ]
    if not rows["authors"].sum():
        if found.authors_by_entry:
            return [*lines, "Nobody mentions the topic. Check its spelling, or end a word with *."]
        return [*lines, "No post on those dates has one of the labels." if found.about_labels else "Nobody posted."]
    for own in rows.partition_by("label") if "label" in rows else [rows]:
        lines += _about_totals(own, periods)
    return lines + _about_changes(rows.drop_nulls("area"))


def _about_totals(rows: pl.DataFrame, periods: int) -> list[str]:
    """With a topic or labels, the evidence comes first."""
    inside, label = rows.drop_nulls("area"), f" labelled {rows['label'][0]}" if "label" in rows else ""
    everyone, anywhere, located = (
        float(own.sum()) / periods for own in (*rows["authors", "located"], inside["located"])
    )
    column, heading = ("located", "Most located") if "share" in rows else ("authors", "Busiest, as estimated")
    busiest = inside.group_by("area").agg(pl.mean(column)).sort(column, "area", descending=True).head(MOST_LISTED)
    return [
        f"Authors{label} in an average period: {located:,.1f} located in the areas, {anywhere - located:,.1f} in none, "
        f"and {everyone - anywhere:,.1f} unplaced, whom the column authors spreads by the usual pattern.",
        f"{heading}: {'; '.join(f'{area} ({mean:,.1f})' for area, mean in busiest.rows())}.",
    ]


def _about_changes(rows: pl.DataFrame) -> list[str]:
    if not rows["baseline"].count():
        return ["There are no like periods to compare with, so no change is given."]
    size = pl.col("change_score").abs()
    unusual = rows.filter(size >= STANDS_OUT).sort(size, descending=True)
    return [f"Counts that stand out from like periods: {len(unusual):,}."] + [
        f"  {', '.join(filter(None, [row['area'], row.get('label')]))}, "
        f"{describe(row['period'], row['start'], row['until'])}: "
        f"{row['located']:,.0f} located, against a usual {row['baseline']:,.0f}"
        for row in unusual.head(MOST_LISTED).iter_rows(named=True)
    ]
