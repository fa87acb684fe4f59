"""Which geotags a week may use, and which authors they show to be away."""

import datetime as dt
import itertools
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl

from pgent_lib.core.geometry import distance_to_box_m
from pgent_lib.core.posts import slot_number
from pgent_lib.core.slots import SLOTS_PER_DAY, first_of_week, number_of
from pgent_lib.events.not_places import periods
from pgent_lib.matching.settings import MatchingSettings
from pgent_lib.settings import Settings


def windows(
    geotags: pl.DataFrame, slots: Sequence[dt.datetime], settings: Settings
) -> Iterator[tuple[list[dt.datetime], pl.DataFrame]]:
    """Runs of the sorted slots with the same history, each with the geotags from its first one on.

    The slots of a run can share one pass over the archive, and still get what each would get alone. A run ends when
    a new week drops old geotags, or when those of a town tag or bot are taken back.
    """
    if not geotags.select(pl.struct("created_at", "post_id").is_sorted()).item():
        geotags = geotags.sort("created_at", "post_id")
    for period, evidence in periods(geotags, slots):
        numbers = evidence.select(slot_number()).to_series().to_numpy()
        for first, run in itertools.groupby(period, partial(_first_row, numbers, settings.matching)):
            yield list(run), evidence[first:]


def _first_row(numbers: np.ndarray, options: MatchingSettings, slot: dt.datetime) -> int:
    start = first_of_week(number_of(slot))
    oldest, end = np.searchsorted(numbers, [start - options.history_days * SLOTS_PER_DAY, start])
    return int(max(oldest, end - options.max_history_posts))


def without_absent(posts: pl.DataFrame, geotags: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """Leave out the posts whose author's latest geotag, as of the slot's end, is recent and far from the city."""
    far = distance_to_box_m(pl.col("lat"), pl.col("lon"), settings.city.area) > 1000 * settings.matching.away_km
    travellers = geotags.filter(far).select("user_id")
    if travellers.is_empty() or not settings.matching.away_days:
        return posts
    whereabouts = geotags.join(travellers, on="user_id", how="semi", maintain_order="left")
    absent = (
        posts.join(travellers, on="user_id", how="semi")
        .select("post_id", "user_id", slot_number())
        .sort("slot_number")
        .join_asof(
            whereabouts.select("user_id", slot_number(), far=far),
            on="slot_number",
            by="user_id",
            tolerance=settings.matching.away_days * SLOTS_PER_DAY,
            check_sortedness=False,
        )
        .filter("far")
    )
    return posts.join(absent, on="post_id", how="anti", maintain_order="left")
