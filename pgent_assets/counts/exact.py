"""The table `counts`: the exact answer to the latest query."""

import datetime as dt
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from pgent_assets.counts import inputs
from pgent_assets.home import input_state, region
from pgent_assets.home.store import Store
from pgent_assets.planning import not_places, products, stages
from pgent_assets.planning.freshness import Freshness
from pgent_assets.planning.timeline import Timeline
from pgent_lib.catalog.counts import COUNTS
from pgent_lib.core.boxes import Edges
from pgent_lib.counts.areas import Areas
from pgent_lib.counts.contributions import require_size
from pgent_lib.counts.evidence import (
    GEOCODE_COLUMNS,
    NAMING_COLUMNS,
    POST_COLUMNS,
    Evidence,
    from_geocodes,
    from_mentions,
    select_posts,
)
from pgent_lib.counts.exact import count_authors
from pgent_lib.counts.periods import asked_periods
from pgent_lib.counts.prior import Ground, busy_boxes, usual_points
from pgent_lib.counts.query import Query
from pgent_lib.figures import require_drawable
from pgent_lib.reading.label_files import Labels


class Answer(NamedTuple):
    rows: pl.DataFrame  # the columns of `counts`, less the optional ones that do not apply
    areas: Areas
    authors_by_entry: dict[str, int]
    about_labels: str | None


def require_figure(store: Store, query: Query, labels: Labels | None) -> None:
    periods = asked_periods(query.period, query.first_day, query.last_day, Timeline(store).closed_slots())
    require_drawable(len(periods), len(query.label_values or labels.values) if labels else 1)


def answer(store: Store, query: Query, labels: Labels | None, about_labels: str | None) -> Answer:
    """It changes nothing. It reads all the posts, since other periods give baselines and an author's habits.

    The query is from `inputs.settled`, and the labels from `inputs.labels_of`.
    """
    city, freshness, polygons = inputs.city_of(store), Freshness(store), inputs.polygons_of(store, query)
    slots = freshness.timeline.closed_slots()
    periods = asked_periods(query.period, query.first_day, query.last_day, slots)
    require_size(len(polygons or ()), len(periods))
    needed = {slot for period in periods for slot in period}
    stage = stages.MENTIONS if query.counts_names else stages.GEOCODES
    freshness.require(stage, [slot for slot in slots if slot in needed], by="Counting")
    placed = sorted(set(slots).difference(freshness.outdated(stage, slots)))

    evidence = _evidence(store, query, labels, [freshness.timeline.name(slot) for slot in placed])
    usual = None if evidence.names else usual_points(evidence.geotags, _ground(store))

    def busy() -> Iterator[Edges]:
        return busy_boxes(_ground(store).points if usual is None else usual, city.area)

    about, named = (region.in_force(store), evidence.names.places) if evidence.names else ((), None)
    areas = inputs.areas_in(query, polygons, city.bbox, busy, about, named)
    rows = count_authors(evidence, usual, areas, query.per, periods, slots, placed, city.zone)
    stated = {"period": query.period, "topic": query.topic_text, "area_set": areas.name, "of": query.of}
    stated |= {"label_column": labels.column} if labels else {}
    stated |= {"per": query.per} if query.per else {}
    rows = rows.with_columns(pl.lit(value, pl.String).alias(column) for column, value in stated.items())
    rows = rows.select(name for name in COUNTS.names if name in rows)
    return Answer(rows, areas, evidence.authors_by_entry(periods), about_labels)


def _evidence(store: Store, query: Query, labels: Labels | None, slots: Sequence[dt.datetime]) -> Evidence:
    """From the mentions or the geocodes of those slots."""
    columns = NAMING_COLUMNS if query.counts_names else POST_COLUMNS
    posts = inputs.read_posts(store, (*columns, *["text"] * bool(query.topic)))
    selection = select_posts(posts, query.topic, labels, query.label_values)
    if of := query.counts_names and query.of:
        mentions = inputs.read_mentions(store, of, slots)
        return from_mentions(posts, selection, of, mentions, input_state.mention_places(store))
    geocodes = store.frame(
        f"SELECT {', '.join(GEOCODE_COLUMNS)} FROM geocodes WHERE slot IN (SELECT unnest($slots::TIMESTAMP[]))",
        slots=list(slots),
    )
    return from_geocodes(posts, selection, geocodes, not_places.listed(store), inputs.city_of(store).area)


def _ground(store: Store) -> Ground:
    return Ground(store.frame("SELECT kind, lat, lon FROM places"), inputs.city_of(store).area)


def record(store: Store, found: Answer) -> None:
    inputs.store_areas(store, found.areas)
    products.save(store, products.COUNTS, {COUNTS: COUNTS.completed(found.rows)})
