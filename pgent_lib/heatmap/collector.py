"""The trusted collector of sensor readings: choose the periods and one reading for each person, and add noise."""

import datetime as dt
from fractions import Fraction

import numpy as np
import polars as pl

from pgent_lib.catalog.table import MICRO
from pgent_lib.core import slots
from pgent_lib.core.errors import PgentError
from pgent_lib.core.posts import inside
from pgent_lib.counts.periods import SLOTS, first_slot, period_of
from pgent_lib.heatmap.grid import release_grid
from pgent_lib.heatmap.published import Nodes, Release, in_unit_square, to_release
from pgent_lib.heatmap.series import Series
from pgent_lib.heatmap.tree import release_tree
from pgent_lib.privacy import budget
from pgent_lib.privacy.noise import to_steps
from pgent_lib.settings import micros

MAX_PERIODS = 10_000
_EPOCH = dt.date(1970, 1, 1)


def release_maps(contributions: pl.DataFrame, periods: list[range], series: Series, zone: str) -> Release:
    """One epsilon-DP map for each period, from at most one contribution for each person and period.

    Every call draws new noise and so costs epsilon again: the caller keeps the ledger.
    """
    ordered = contributions.sort("start")
    starts, points = ordered["start"].to_numpy(), ordered.select("lat", "lon", "value").to_numpy()
    own = (points[slice(*np.searchsorted(starts, [period.start, period.start + 1]))] for period in periods)
    return to_release([_release(part, series) for part in own], periods, series, zone)


def _release(points: np.ndarray, series: Series) -> Nodes:
    lat, lon, value = points.T
    x, y = in_unit_square(lat, lon, series.bbox)
    steps, epsilon = to_steps(value, *series.range), Fraction(micros(series.epsilon), MICRO)
    if series.method == "tree":
        return release_tree(x, y, steps, epsilon, series.tree)
    return release_grid(x, y, steps, epsilon, series)


def list_periods(series: Series, slot_numbers: pl.Series, open_slot: int) -> list[range]:
    """The slot numbers of each period that closed before `open_slot`, whether or not anyone contributed to it.

    A missing map would tell that nobody was there, so only the two ends can follow the data, where no date is stated.
    `all` never looks at the data: it runs from 1970 to the open slot.
    """
    first = first_slot(series.first_day) if series.first_day else None
    last = first_slot(series.last_day) + slots.SLOTS_PER_DAY - 1 if series.last_day else None
    if series.period == "all":
        period = range(first_slot(_EPOCH) if first is None else first, open_slot if last is None else last + 1)
        return [period] if period and period.stop <= open_slot else []

    known = slot_numbers.filter(slot_numbers < open_slot).unique().to_list()
    first = min(known, default=open_slot) if first is None else first
    last = max(known, default=first - 1) if last is None else last
    size = SLOTS[series.period]
    starts = range(first // size * size, min(last, open_slot - size) + 1, size) if first <= last else range(0)
    if len(starts) > MAX_PERIODS:
        raise PgentError(
            f"That would be {len(starts):,} maps, and the limit is {MAX_PERIODS:,}. "
            "State the dates with --from and --to, or choose a longer --period."
        )
    return [range(start, start + size) for start in starts]


def assign_periods(rows: pl.DataFrame, periods: list[range]) -> pl.DataFrame:
    """The rows whose `slot_number` lies in one of the periods, with that period's first slot number as `start`."""
    index = period_of(rows["slot_number"], periods)
    starts = np.array([period.start for period in periods], np.int64)
    return rows.filter(index >= 0).with_columns(start=starts[index[index >= 0]])


def from_readings(readings: pl.DataFrame, series: Series) -> pl.DataFrame:
    """Each contributor's middle reading in time, of those inside the box: `start`, `lat`, `lon` and `value`.

    `readings` has `user_id` and `time` too. A mean position could lie where nobody was.
    """
    usable = readings.filter(inside(series.bbox), pl.col("value").is_not_nan()).sort("time", "lat", "lon", "value")
    position = pl.col("row")
    middles = usable.with_row_index("row").group_by("start", "user_id").agg(position.get(position.len() // 2))
    return usable.select("start", "lat", "lon", "value")[middles["row"]]


def author_periods_for(rows: pl.DataFrame, periods: list[range], series: Series) -> pl.DataFrame:
    """The charges of a series. `rows` has `user_id`, `slot_number` and `start`.

    A period without stated ends spans, for each person, the weeks from their own first row to their last: if anyone's
    rows could stretch it, one contributor could push many others over budget and out of the map.
    """
    if series.period != "all" or series.dates_stated:
        return budget.author_periods_in(rows, periods, series.epsilon)
    spans = rows.group_by("user_id", "start").agg(budget.spanning(pl.min("slot_number"), pl.max("slot_number")))
    return spans.with_columns(cost=pl.lit(micros(series.epsilon), pl.Int64))
