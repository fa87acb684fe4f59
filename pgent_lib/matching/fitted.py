"""The ranker held in memory with its evidence, to be asked again and again."""

import datetime as dt
from functools import cached_property

import numpy as np
import polars as pl

from pgent_lib.core.posts import prepare_posts
from pgent_lib.core.slots import week_of
from pgent_lib.events.detection import Events, detect_events
from pgent_lib.events.not_places import sift
from pgent_lib.matching import explanation
from pgent_lib.matching.geocoding import GEOCODES, geocode, judge_of
from pgent_lib.matching.history import windows
from pgent_lib.matching.models import MODELS, fit_models
from pgent_lib.matching.ranker.answers import Judge, rank
from pgent_lib.matching.ranker.evidence.kind import Known
from pgent_lib.matching.ranker.replay import Replay
from pgent_lib.settings import Settings

_TO_NEXT_WEDNESDAY_AFTERNOON = dt.timedelta(days=9, hours=12)  # from the start of a week
_ANY_SLOT = dt.datetime(2020, 1, 6, 2)
_TEXTS_AT_ONCE = 100_000
_NOBODY = "\0"  # starts no real id


class Fitted:
    """Posts are placed as the stages would place them.

    A bare text has neither author nor time. It counts as a stranger's, on a weekday afternoon after the last geotag,
    so that every geotag is evidence and none of their events is under way.
    """

    def __init__(self, geotags: pl.DataFrame, places: pl.DataFrame, settings: Settings) -> None:
        self.geotags, self.places, self.settings = geotags, places, settings
        self._evidence = sift(geotags, places, settings)
        self._models = MODELS.to_frame()

    def place_posts(self, posts: pl.DataFrame) -> pl.DataFrame:
        slots = posts["slot"].unique().sort().to_list()
        if not slots:
            return GEOCODES.to_frame()
        return geocode(posts, self._evidence, *self._prepared(slots), slots, self.settings, self.places)

    def explain_post(self, post_id: str, posts: pl.DataFrame) -> pl.DataFrame:
        slots = posts.filter(post_id=post_id)["slot"].to_list()
        return explanation.explain(post_id, posts, self._evidence, *self._prepared(slots), self.settings, self.places)

    def place_texts(self, texts: pl.Series) -> pl.DataFrame:
        """The columns of a geocode, with a row for each text. It is null for one with no candidate."""
        if len(texts) > _TEXTS_AT_ONCE:
            return pl.concat(
                self.place_texts(part.to_series()) for part in texts.to_frame().iter_slices(_TEXTS_AT_ONCE)
            )
        found = rank(self._as_posts(texts), *self._warm) if len(texts) else pl.DataFrame()
        if not found.width:
            return GEOCODES.to_frame().clear(len(texts))
        rows = pl.Series(dtype=pl.UInt32).clear(len(texts))
        return found.gather(rows.scatter(found["post_id"].cast(pl.UInt32), np.arange(len(found))))

    def explain_text(self, text: str) -> pl.DataFrame:
        return explanation.explain_ranking(self._as_posts(pl.Series([text])), *self._warm)

    def _prepared(self, slots: list[dt.datetime]) -> tuple[Events, pl.DataFrame]:
        if weeks := sorted(set(map(week_of, slots)) - set(self._models["week"])):
            self._models = pl.concat([self._models, fit_models(self._evidence, weeks, self.settings, self.places)])
        return detect_events(self._evidence, slots, self.settings), self._models

    @cached_property
    def _blank(self) -> pl.DataFrame:
        """The post that each bare text fills in."""
        last = self.geotags["slot"][-1] if len(self.geotags) else _ANY_SLOT
        time = pl.lit(week_of(last) + _TO_NEXT_WEDNESDAY_AFTERNOON).dt.replace_time_zone(self.settings.city.zone)
        post = pl.select(
            *(pl.lit("").alias(name) for name in ("post_id", "user_id", "user_name", "text")), created_at=time
        )
        return prepare_posts(post, self.settings.city.zone).with_columns(wanted=True)

    @cached_property
    def _warm(self) -> tuple[Replay, Judge]:
        slots = self._blank["slot"].to_list()
        events, models = self._prepared(slots)
        judge = judge_of(models, [week_of(slots[0])], self.settings)
        ((_, history),) = windows(self._evidence, slots, self.settings)
        return Replay(Known(history, events, self.places, self.settings), judge.weights), judge

    def _as_posts(self, texts: pl.Series) -> pl.DataFrame:
        position = pl.Series(np.arange(len(texts))).cast(pl.String)
        own = {"post_id": position, "user_id": _NOBODY + position, "text": texts.fill_null("")}
        return pl.DataFrame({column.name: column.new_from_index(0, len(texts)) for column in self._blank} | own)
