"""One release of counts: its public inputs, the private evidence, and the noisy rows that it adds to the ledger."""

import datetime as dt
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
import shapely

from pgent_assets.counts import inputs
from pgent_assets.home import input_state, region, rollback_check
from pgent_assets.home.store import Store
from pgent_assets.planning import stages
from pgent_assets.planning.freshness import Freshness
from pgent_assets.release import accounts
from pgent_lib.catalog.counts import RELEASED_COUNTS, RELEASED_PERIODS, RELEASED_SHAPES
from pgent_lib.catalog.table import EDGES, Table
from pgent_lib.core import slots
from pgent_lib.core.posts import slot_number
from pgent_lib.counts import periods as calendar
from pgent_lib.counts.areas import Areas
from pgent_lib.counts.contributions import Contributions, contributions_of
from pgent_lib.counts.denoising import PublicInputs, released_counts
from pgent_lib.counts.evidence import NAMING_COLUMNS, OWN_COLUMNS, Evidence, from_mentions, from_own_posts, select_posts
from pgent_lib.counts.mechanism import Plan, Statistics, add_noise, exact_statistics
from pgent_lib.counts.names import SOURCES, Mentions, read_names
from pgent_lib.counts.prior import Ground, GroundByArea
from pgent_lib.counts.query import ReleaseQuery
from pgent_lib.counts.units import strata_of
from pgent_lib.heatmap.grid import Grid
from pgent_lib.reading.label_files import Labels
from pgent_lib.settings import CitySettings


@dataclass
class CountRelease:
    """Its fields are the public inputs. The posts are read only once it is known that the budget allows it."""

    store: Store
    query: ReleaseQuery
    name: str
    series: str
    city: CitySettings  # in a region's home, only its time zone
    areas: Areas
    days: tuple[dt.date, dt.date]
    periods: list[range]
    region: Sequence[str] = ()  # that names are read for
    grid: Grid | None = None

    @cached_property
    def labels(self) -> tuple[Labels | None, str | None]:
        return inputs.labels_of(self.store, self.query)

    @cached_property
    def evidence(self) -> Evidence:
        store, query, of = self.store, self.query, self.query.of or ""
        first, stop = (slots.name_of(slot, self.city.zone) for slot in (self.periods[0].start, self.periods[-1].stop))
        columns = [*dict.fromkeys([*NAMING_COLUMNS, "text", SOURCES[of]])] if query.counts_names else OWN_COLUMNS
        posts = inputs.read_posts(store, columns, "slot >= $first AND slot < $stop", first=first, stop=stop)
        posts = posts.filter(calendar.period_of(posts.select(slot_number()).to_series(), self.periods) >= 0)
        selection = select_posts(posts, query.topic, self.labels[0], query.label_values)
        people = accounts.with_account(posts.select("user_id"), accounts.paired(store))["account"]
        if query.counts_names:
            mentions, places = self._mentions(posts, of), input_state.mention_places(store)
            return from_mentions(posts.with_columns(user_id=people), selection, of, mentions, places)
        settings = store.settings.model_copy(update={"city": self.city})
        return from_own_posts(posts, people, selection, input_state.city_places(store), settings)

    def _mentions(self, posts: pl.DataFrame, of: str) -> Mentions:
        """Each post's by itself, with the built-in weights. The stored ones serve only if they were made just so."""
        store, names = self.store, posts["slot"].unique().to_list()
        is_same = not store.settings.mentions.weights_file and set(self.region) == set(region.in_force(store))
        if is_same and not Freshness(store).outdated(stages.MENTIONS, sorted(map(slots.number_of, names))):
            return inputs.read_mentions(store, of, names)
        return read_names(posts, of, self.region, input_state.mention_places(store), weights_file=None)

    def plan(self, periods: Sequence[range]) -> Plan:
        query, groups = self.query, self.evidence.selection.groups
        return Plan(query.epsilon, len(periods), groups, needs_prior=not self.grid, of_names=query.counts_names)

    def exact_for(self, areas: Areas, periods: Sequence[range]) -> tuple[Contributions, Statistics[np.ndarray]]:
        contributions = contributions_of(self.evidence, areas, periods)
        return contributions, exact_statistics(self.evidence, contributions, self.plan(periods))

    @cached_property
    def exact(self) -> tuple[Contributions, Statistics[np.ndarray]]:
        return self.exact_for(self.areas, self.periods)

    def measure(self) -> Iterator[tuple[Table, pl.DataFrame]]:
        store, query, plan, labels = self.store, self.query, self.plan(self.periods), self.labels[0]
        noisy = add_noise(self.exact[1], plan)

        # From here on, nothing but the noisy statistics and the public inputs.
        partial = calendar.are_partial(self.periods, calendar.span_of(*self.days))
        ground, strata = None, None
        if query.counts_names:
            strata = strata_of(self.areas, self.region)
        else:
            ground = GroundByArea(Ground(input_state.city_places(store), self.city.area), self.areas)
        values: Sequence[str | None] = [*query.label_values] or [None]
        public = PublicInputs(self.periods, partial, values, self.areas, query.per, ground, self.city.zone, strata)
        earlier = store.frame(
            f"""SELECT start, until, partial, posted, label, located FROM {RELEASED_COUNTS} JOIN {RELEASED_PERIODS}
            USING (series, start) WHERE series = $series ORDER BY start, area NULLS LAST""",
            series=self.series,
        )
        counts, posted = released_counts(noisy, plan, public, earlier)
        stated: dict[str, Any] = {"name": self.name, "series": self.series, "period": query.period}
        stated |= {"topic": query.topic_text, "area_set": self.areas.name, "per": query.per, "of": query.of}
        stated |= {"label_column": labels and labels.column, "epsilon": query.epsilon, "sensitivity": plan.cap}
        stated |= {"release": rollback_check.public_releases(store) + 1, "region": "; ".join(self.region) or None}
        if self.grid:
            stated |= dict(zip(EDGES, self.grid.box, strict=True), cells=self.grid.side)
        periods = calendar.bounds_of(self.periods, self.city.zone).with_columns(partial=partial, posted=posted.round(3))
        shapes = self.areas.to_frame().hstack(pl.DataFrame(shapely.bounds(self.areas.shapes), EDGES, orient="row"))
        for table, rows in ((RELEASED_PERIODS, periods), (RELEASED_COUNTS, counts), (RELEASED_SHAPES, shapes)):
            if table is not RELEASED_SHAPES or earlier.is_empty():
                constants = (pl.lit(value).alias(name) for name, value in stated.items() if name not in rows)
                yield table, table.completed(rows.with_columns(constants))
