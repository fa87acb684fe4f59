"""A stage's slots, cut into batches that fit in memory, and the rows that each batch reads."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from pgent_assets.home.intake import city_places
from pgent_assets.home.store import Store
from pgent_assets.planning import not_places, products, stages
from pgent_assets.planning.stage import Stage, Window
from pgent_assets.planning.timeline import Kind, Timeline
from pgent_lib.catalog.posts import IS_GEOTAG, IS_TO_PLACE, SEEN
from pgent_lib.core import posts
from pgent_lib.core.slots import ORIGIN, SLOT, SLOTS_PER_WEEK, first_of_week, week_of
from pgent_lib.events.slot_events import SlotEvents
from pgent_lib.filters.geotag_filter import drop_since_listed
from pgent_lib.settings import LOOKBACK_POSTS, Settings


@dataclass(frozen=True)
class Batch:
    """Consecutive slots of one stage."""

    store: Store
    timeline: Timeline
    stage: Stage
    numbers: list[int]

    @property
    def settings(self) -> Settings:
        return self.store.settings

    @property
    def slots(self) -> list[dt.datetime]:
        return [self.timeline.name(number) for number in self.numbers]

    @property
    def weeks(self) -> list[dt.datetime]:
        return sorted({week_of(slot) for slot in self.slots})

    @property
    def bounds(self) -> dict[str, dt.datetime]:
        """The parameters of `slot BETWEEN $first AND $last`."""
        return {"first": self.timeline.name(self.numbers[0]), "last": self.timeline.name(self.numbers[-1])}

    def geotags(self) -> pl.DataFrame:
        """Less town tags and bots. Whatever learns from earlier slots must pass them through `as_of`."""
        store = self.store
        key = products.fingerprint(store, products.NOT_PLACES)
        if store.geotags[0] != key:  # every batch of every stage reads a stretch of the same ones
            found = posts.geotagged(store.frame(f"SELECT {SEEN} FROM posts WHERE {IS_GEOTAG}"))
            store.geotags = key, drop_since_listed(found, not_places.listed(store))
        start, stop = store.geotags[1]["slot"].search_sorted(
            pl.Series([*self._span(self.stage.geotags).values()]), "left"
        )
        return store.geotags[1][start:stop]

    def places(self) -> pl.DataFrame:
        assert self.stage.gazetteer, "a stage reads only what its fingerprint covers"
        return city_places(self.store)

    def matcher_inputs(self) -> tuple[pl.DataFrame, pl.DataFrame, SlotEvents, pl.DataFrame]:
        """The posts to place, the geotags, the events and the models."""
        events = SlotEvents(*map(self.read, (stages.SEEDS, stages.CLUSTERS, stages.EVENT_VECTORS)))
        return self._to_place(), self.geotags(), events, self.read(stages.MATCHER_MODELS)

    def read(self, stage: Stage) -> pl.DataFrame:
        """A stage's rows for these slots; for a weekly stage, once for each week."""
        rows = f"FROM {stage.table} WHERE slot BETWEEN $first AND $last"
        if stage.weekly:
            rows = f"SELECT * EXCLUDE (slot) {rows} AND slot IN (SELECT min(slot) {rows} GROUP BY week)"
        order = ["week" if stage.weekly and column == "slot" else column for column in stage.table.key]
        return self.store.frame(rows, **self.bounds).sort(order)

    def _to_place(self) -> pl.DataFrame:
        """Those of these slots, and the latest earlier ones of the same authors."""
        within = f"{IS_TO_PLACE} AND slot >= $start AND slot < $stop"
        return self.store.frame(
            f"""
            SELECT {SEEN} FROM posts WHERE {within} AND (slot >= $first OR rowid IN (
                SELECT unnest(max_by(rowid, (created_at, post_id), {LOOKBACK_POSTS})) FROM posts
                WHERE {within} AND slot < $first
                    AND user_id IN (SELECT user_id FROM posts WHERE {within} AND slot >= $first)
                GROUP BY user_id
            ))
            """,
            first=self.bounds["first"],
            **self._span(self.stage.posts),
        )

    def _span(self, window: Window | None) -> dict[str, dt.datetime]:
        assert window, "a stage reads only the posts that its fingerprint covers"
        first, last = (window(number, self.settings) for number in (self.numbers[0], self.numbers[-1]))
        return {"start": ORIGIN + max(first.start, 0) * SLOT, "stop": ORIGIN + last.stop * SLOT}


def batches(store: Store, timeline: Timeline, stage: Stage, numbers: list[int]) -> Iterator[Batch]:
    """Each batch indexes the history anew, so a dense week is cut only if it must be. Sparse weeks go together."""
    compute = store.settings.compute
    kind: Kind = "posts" if stage.posts else "geotags"
    most = compute.batch_posts * stage.batch_scale
    batch: list[int] = []
    for number in numbers:
        starts_week, first = number == first_of_week(number), batch[0] if batch else number
        if starts_week:
            crowded = 3 * timeline.count(kind, range(first, number + SLOTS_PER_WEEK)) > most
            full = crowded or compute.dask_scheduler is not None  # a cluster has many workers to keep busy
        else:
            full = not stage.weekly and timeline.count(kind, range(first, number + 1)) > most
        if batch and (number != batch[-1] + 1 or full):
            yield Batch(store, timeline, stage, batch)
            batch = []
        batch.append(number)
    if batch:
        yield Batch(store, timeline, stage, batch)
