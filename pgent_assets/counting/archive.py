"""Reading what counting needs from the warehouse."""

import datetime as dt
from collections.abc import Sequence
from functools import cached_property

import polars as pl

from pgent_assets.home import intake
from pgent_assets.home.store import Store
from pgent_assets.planning import not_places, stages
from pgent_assets.planning.freshness import Freshness
from pgent_lib.catalog.posts import LAT, LON
from pgent_lib.core import slots
from pgent_lib.core.errors import PgentError
from pgent_lib.counts.gathering import GEOCODE_COLUMNS, POST_COLUMNS, Gathered, gather
from pgent_lib.counts.periods import asked_periods
from pgent_lib.counts.question import Scope

# A post whose geotag was scrubbed counts as little as a repost.
_READ_AS = {"lat": LAT, "lon": LON, "is_repost": "is_repost OR geo_scrubbed"}


class Archive:
    def __init__(self, store: Store) -> None:
        if not intake.posts_are_current(store):
            raise PgentError("Counting needs posts, which is missing or stale. Materialize it, or use `pgent run`.")
        self.store, self.city = store, intake.city_of_posts(store)
        self._freshness = Freshness(store)
        self.slots = self._freshness.timeline.closed_slots()

    @cached_property
    def geocoded(self) -> list[int]:
        """The slots whose geocodes are up to date."""
        return sorted(set(self.slots).difference(self._freshness.outdated(stages.GEOCODES, self.slots)))

    def periods(self, scope: Scope) -> list[range]:
        return asked_periods(scope.period, scope.first_day, scope.last_day, self.slots)

    def closed_periods(self, scope: Scope) -> list[range]:
        """Those that have ended. Without a last date, `all` ends with the last whole day."""
        now = slots.number_at(dt.datetime.now(dt.UTC), self.city.zone)
        periods = self.periods(scope)
        if scope.period == "all" and not scope.last_day:
            periods = [range(periods[0].start, min(periods[0].stop, now - now % slots.SLOTS_PER_DAY))]
        return [period for period in periods if period and period.stop <= now]

    def gather(self, scope: Scope, periods: Sequence[range]) -> Gathered:
        """All the posts, since an author's other weeks tell where they usually are. The periods must be geocoded."""
        needed = {slot for period in periods for slot in period}
        self._freshness.require(stages.GEOCODES, [slot for slot in self.slots if slot in needed], by="Counting")
        columns = (f"{_READ_AS.get(name, name)} AS {name}" for name in (*POST_COLUMNS, *["text"] * bool(scope.topic)))
        posts = self.store.frame(f"SELECT {', '.join(columns)} FROM posts")
        geocodes = self.store.frame(
            f"SELECT {', '.join(GEOCODE_COLUMNS)} FROM geocodes WHERE slot IN (SELECT unnest($slots::TIMESTAMP[]))",
            slots=[self._freshness.timeline.name(slot) for slot in self.geocoded],
        )
        return gather(posts, geocodes, not_places.listed(self.store), self.city.area, scope.topic)

    def places(self) -> pl.DataFrame:
        return self.store.frame("SELECT kind, lat, lon FROM places")
