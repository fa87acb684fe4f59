"""The release of maps of sensor readings."""

import datetime as dt

import polars as pl

from pgent_assets.home.input_state import stated_city
from pgent_assets.home.store import Store
from pgent_assets.planning.timeline import MAX_STRAY_POSTS, MAX_STRAY_SHARE
from pgent_assets.release.proposal import Proposal, Review
from pgent_lib.catalog.heatmaps import HEATMAPS, READINGS, RELEASED_CELLS, RELEASED_MAPS
from pgent_lib.core import slots
from pgent_lib.core.errors import PgentError
from pgent_lib.core.posts import slot_at, slot_number
from pgent_lib.heatmap.collector import assign_periods, author_periods_for, from_readings, list_periods, release_maps
from pgent_lib.heatmap.series import Series
from pgent_lib.places.city import zone_of


def propose(store: Store, series: Series) -> Proposal:
    """Propose maps for the closed periods that have none of this name yet."""
    # A home without a time zone takes that of the stated box, which tells nothing about the readings.
    zone = store.settings.city.timezone or zone_of(store.settings.city.bbox or series.bbox)
    stated = stated_city(store)
    if zone != zone_of(series.bbox) and not (stated.timezone or stated.bbox):
        raise PgentError(f"The home's time zone, {zone}, comes from its posts and is not the box's. State --timezone.")
    rows = store.frame(f"FROM {READINGS}")
    rows = rows.with_columns(slot_number(pl.lit(slot_at(rows["time"], zone))))
    open_slot = slots.number_at(dt.datetime.now(dt.UTC), zone)
    periods = _unreleased(store, series, list_periods(series, rows["slot_number"], open_slot))
    rows = assign_periods(rows, periods)

    def contributions(paid: pl.DataFrame) -> pl.DataFrame:
        return from_readings(rows.join(paid, on=["user_id", "start"], how="semi"), series)

    has_strays = _has_stray_dates(rows["slot_number"], store.settings.city.max_gap_days)
    return Proposal(
        subject=f'Maps named "{series.name}" by {series.period}',
        periods=periods,
        zone=zone,
        due=author_periods_for(rows, periods, series),
        review=lambda paid: _review(series, contributions(paid), len(periods), has_strays),
        measure=lambda paid: zip(
            (RELEASED_MAPS, RELEASED_CELLS), release_maps(contributions(paid), periods, series, zone), strict=True
        ),
        box=series.bbox,
        epsilon=series.epsilon,
        guarantee="contributor",
        purpose=f"heatmap {series.name}",
        series=series.name,
    )


def _unreleased(store: Store, series: Series, periods: list[range]) -> list[range]:
    sql = f"SELECT slot FROM ({HEATMAPS.source}) WHERE name = $name AND period = $period"
    released = {slots.number_of(slot) for (slot,) in store.rows(sql, name=series.name, period=series.period)}
    if released and series.period == "all" and series.first_day is None:  # however the data has grown or shrunk
        return []
    return [period for period in periods if period.start not in released]


def _review(series: Series, mapped: pl.DataFrame, count: int, has_strays: bool) -> Review:
    low, high = series.range
    lines = {
        "In the box": f"{len(mapped) / count:,.0f} people on an average map",
        "Error": f"about {2 / series.epsilon:.2g} people in each cell, and "
        f"{2**0.5 * (high - low) / series.epsilon:.3g} in the sum of their values",
    }
    mistakes = []
    if mapped.is_empty():
        mistakes.append(
            "Nobody is in the box on those dates. Check --bbox WEST,SOUTH,EAST,NORTH, its signs, and the dates."
        )
    else:
        clamped = mapped.select((~pl.col("value").is_between(low, high)).mean()).item()
        lines["Clamped"] = f"{clamped:.0%} of the values lie outside {low:g} to {high:g}"
        if clamped > 0.5:
            mistakes.append("Most values lie outside --range, and would be clamped. Check the range and its unit.")
    if series.period != "all" and not series.dates_stated:
        lines["Exposed"] = "the first and last map tell that someone contributed then; --from and --to avoid that"
        if has_strays:
            mistakes.append(
                f"A few readings lie months from the rest, which makes {count:,} maps. State --from and --to."
            )
    return Review(lines, mistakes)


def _has_stray_dates(numbers: pl.Series, max_gap_days: int) -> bool:
    after_gap = (numbers.sort().diff() > max_gap_days * slots.SLOTS_PER_DAY).arg_true()
    stray = max(MAX_STRAY_POSTS, MAX_STRAY_SHARE * len(numbers))
    return len(after_gap) > 0 and min(after_gap[0], len(numbers) - after_gap[-1]) <= stray
