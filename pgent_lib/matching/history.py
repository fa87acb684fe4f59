"""Which geotags a week may use."""

import datetime as dt
import itertools
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl

from pgent_lib.core.posts import in_time_order, slot_number
from pgent_lib.core.slots import SLOTS_PER_DAY, SLOTS_PER_WEEK, first_of_week, number_of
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
    for period, evidence in periods(in_time_order(geotags), slots):
        numbers = evidence.select(slot_number()).to_series().to_numpy()
        for first, run in itertools.groupby(period, partial(_first_row, numbers, settings.matching)):
            yield list(run), evidence[first:]


def _first_row(numbers: np.ndarray, options: MatchingSettings, slot: dt.datetime) -> int:
    start = first_of_week(number_of(slot))
    oldest = start - options.history_days * SLOTS_PER_DAY
    surplus = int(np.searchsorted(numbers, start)) - options.max_history_posts
    if surplus > 0:
        oldest = max(oldest, int(numbers[surplus - 1]))
    # Old geotags go a third of the history at a time at most, since each loss means indexing the rest anew.
    if weeks := (start - oldest) // SLOTS_PER_WEEK // 3:
        oldest += -oldest % (SLOTS_PER_WEEK << weeks.bit_length() - 1)
    return max(int(np.searchsorted(numbers, oldest)), surplus)
