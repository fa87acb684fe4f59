"""Which slots a home has, and digests of the posts in any window of them."""

import bisect
import datetime as dt
import itertools
import json
from typing import Literal

from pgent_assets.home.input_state import city_of_posts
from pgent_assets.home.paths import Home
from pgent_assets.home.store import Store
from pgent_lib.core import slots
from pgent_lib.core.drafts import replacing
from pgent_lib.core.session import slot_number

Kind = Literal["posts", "geotags"]
MAX_STRAY_POSTS = 3
MAX_STRAY_SHARE = 0.001


class Timeline:
    """Slots are handled by number; see `pgent_lib.core.slots`."""

    def __init__(self, store: Store) -> None:
        self.zone = city_of_posts(store).zone
        self._max_gap = store.settings.city.max_gap_days * slots.SLOTS_PER_DAY
        columns = f"{slot_number('slot')}, posts, geotags, posts_digest, geotags_digest"
        rows = store.remembered(f"SELECT {columns} FROM slot_inputs ORDER BY slot")
        self._numbers = [row[0] for row in rows]
        self._running = {
            name: [0, *itertools.accumulate(row[column] for row in rows)]
            for column, name in enumerate(("posts", "geotags", "posts_digest", "geotags_digest"), start=1)
        }

    def count(self, kind: Kind, window: range | None = None) -> int:
        return self._running[kind][-1] if window is None else self._sum(kind, window)

    def digest(self, kind: Kind, window: range | None = None) -> int:
        return self._running[f"{kind}_digest"][-1] if window is None else self._sum(f"{kind}_digest", window)

    def grown_since(self, earlier: "Timeline") -> set[int]:
        """The slots that have more posts now. A change of time zone moves posts, but brings none."""
        if earlier.count("posts") and earlier.zone != self.zone:
            return set()
        return {
            n for n in self._numbers if self.count("posts", range(n, n + 1)) > earlier.count("posts", range(n, n + 1))
        }

    def name(self, number: int) -> dt.datetime:
        return slots.name_of(number, self.zone)

    def periods(self) -> list[range]:
        """The ranges of slots that hold the archive, without the few posts far before or after the rest."""
        periods: list[range] = []
        for number in self._numbers:
            if periods and number - periods[-1].stop <= self._max_gap:
                periods[-1] = range(periods[-1].start, number + 1)
            else:
                periods.append(range(number, number + 1))
        sizes = [self.count("posts", period) for period in periods]
        stray = max(MAX_STRAY_POSTS, MAX_STRAY_SHARE * sum(sizes))
        kept = [index for index, size in enumerate(sizes) if size > stray or size == max(sizes)]
        return periods[kept[0] : kept[-1] + 1] if kept else []

    def closed_slots(self, first_day: dt.date | None = None, last_day: dt.date | None = None) -> list[int]:
        """The archive's slots that have ended and that start on the given local dates."""
        now = slots.number_at(dt.datetime.now(dt.UTC), self.zone)
        return [
            number
            for number in itertools.chain(*self.periods())
            if number < now
            and (first_day or dt.date.min) <= (slots.ORIGIN + number * slots.SLOT).date() <= (last_day or dt.date.max)
        ]

    def save_span(self, home: Home) -> None:
        periods = self.periods()
        span = {"zone": self.zone, "start": periods[0].start, "stop": periods[-1].stop} if periods else {}
        with replacing(home.span) as draft:
            draft.write_text(json.dumps({"format_version": 1, **span}))

    def describe(self, numbers: list[int], most: int = 4) -> str:
        spans = [
            " to ".join(f"{self.name(n):%Y-%m-%d %H:%M}" for n in sorted({run[0], run[-1]}))
            for run in consecutive(numbers)
        ]
        return ", ".join(spans[:most]) + (f" and {len(spans) - most} more stretches" if len(spans) > most else "")

    def _sum(self, name: str, window: range) -> int:
        first, stop = (bisect.bisect_left(self._numbers, number) for number in (window.start, window.stop))
        return self._running[name][stop] - self._running[name][first]


def consecutive(numbers: list[int]) -> list[list[int]]:
    runs = itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    return [[number for _, number in run] for _, run in runs]
