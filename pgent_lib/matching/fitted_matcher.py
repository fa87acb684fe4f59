"""A matcher that is held in memory with its geotags and gazetteer, for repeated calls from Python."""

import datetime as dt
from functools import cached_property

import numpy as np
import polars as pl

from pgent_lib.core.posts import prepare_posts
from pgent_lib.core.slots import week_of
from pgent_lib.events.slot_events import SlotEvents, find_slot_events
from pgent_lib.filters.not_place_detection import filter_geotags
from pgent_lib.matching.explanation import explain, explain_ranking
from pgent_lib.matching.geocoding import GEOCODES, MODELS, fit_models, geocode, history_windows, make_ranker
from pgent_lib.matching.ranker.evidence.base import RankerInputs
from pgent_lib.matching.ranker.ranking import Ranker
from pgent_lib.settings import Settings

_TO_NEXT_WEDNESDAY_AFTERNOON = dt.timedelta(days=9, hours=12)  # from the start of a week
_ANY_SLOT = dt.datetime(2020, 1, 6, 2)
_TEXTS_AT_ONCE = 100_000
_NOBODY = "\0"  # starts no real id


class FittedMatcher:
    """Geocodes posts exactly as the pipeline's stages would.

    A bare text has neither author nor time. It counts as a new author's, on a weekday afternoon after the last geotag,
    so that every geotag is evidence and no event is under way.
    """

    def __init__(self, geotags: pl.DataFrame, places: pl.DataFrame, settings: Settings) -> None:
        self.geotags, self.places, self.settings = geotags, places, settings
        self._filtered = filter_geotags(geotags, places, settings)
        self._models = MODELS.to_frame()

    def place_posts(self, posts: pl.DataFrame) -> pl.DataFrame:
        slots = posts["slot"].unique().sort().to_list()
        if not slots:
            return GEOCODES.to_frame()
        return geocode(posts, self._filtered, *self._events_and_models(slots), slots, self.settings, self.places)

    def explain_post(self, post_id: str, posts: pl.DataFrame) -> pl.DataFrame:
        slots = posts.filter(post_id=post_id)["slot"].to_list()
        return explain(post_id, posts, self._filtered, *self._events_and_models(slots), self.settings, self.places)

    def place_texts(self, texts: pl.Series) -> pl.DataFrame:
        """The columns of a geocode, with a row for each text. It is null for one with no candidate."""
        if len(texts) > _TEXTS_AT_ONCE:
            starts = range(0, len(texts), _TEXTS_AT_ONCE)
            return pl.concat(self.place_texts(texts.slice(start, _TEXTS_AT_ONCE)) for start in starts)
        if texts.is_empty():
            return GEOCODES.to_frame()
        found = self._ranker.geocode(self._as_posts(texts))
        rows = pl.Series(dtype=pl.UInt32).clear(len(texts))
        return found.gather(rows.scatter(found["post_id"].cast(pl.UInt32), np.arange(len(found))))

    def explain_text(self, text: str) -> pl.DataFrame:
        return explain_ranking(self._as_posts(pl.Series([text])), self._ranker)

    def _events_and_models(self, slots: list[dt.datetime]) -> tuple[SlotEvents, pl.DataFrame]:
        if weeks := sorted(set(map(week_of, slots)) - set(self._models["week"])):
            self._models = pl.concat([self._models, fit_models(self._filtered, weeks, self.settings, self.places)])
        return find_slot_events(self._filtered, slots, self.settings), self._models

    @cached_property
    def _template(self) -> pl.DataFrame:
        """The post that gives each bare text its time and its other columns."""
        last = self.geotags["slot"][-1] if len(self.geotags) else _ANY_SLOT
        time = pl.lit(week_of(last) + _TO_NEXT_WEDNESDAY_AFTERNOON).dt.replace_time_zone(self.settings.city.zone)
        post = pl.select(post_id=pl.lit(""), user_id=pl.lit(""), user_name=pl.lit(""), text=pl.lit(""), created_at=time)
        return prepare_posts(post, self.settings.city.zone).with_columns(wanted=True)

    @cached_property
    def _ranker(self) -> Ranker:
        slots = self._template["slot"].to_list()
        events, models = self._events_and_models(slots)
        ((_, history),) = history_windows(self._filtered, slots, self.settings)
        return make_ranker(RankerInputs(history, events, self.places, self.settings), models, [week_of(slots[0])])

    def _as_posts(self, texts: pl.Series) -> pl.DataFrame:
        position = pl.Series(np.arange(len(texts))).cast(pl.String)
        own = {"post_id": position, "user_id": _NOBODY + position, "text": texts.fill_null("")}
        return pl.DataFrame({column.name: column.new_from_index(0, len(texts)) for column in self._template} | own)
