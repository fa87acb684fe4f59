"""The release of a series of maps: their terms and their noisy cells."""

import datetime as dt
from collections.abc import Iterator

import polars as pl

from pgent_assets.home import intake
from pgent_assets.home.store import Store
from pgent_assets.planning import stages
from pgent_assets.planning.freshness import Freshness
from pgent_assets.planning.timeline import MAX_STRAY_POSTS, MAX_STRAY_SHARE, Timeline
from pgent_assets.release.proposal import Proposal, Review
from pgent_lib.catalog import terms
from pgent_lib.catalog.heatmaps import READINGS, RELEASED_CELLS, RELEASED_MAPS
from pgent_lib.catalog.table import Table
from pgent_lib.core import slots
from pgent_lib.core.errors import PgentError
from pgent_lib.core.posts import slot_at, slot_number
from pgent_lib.heatmap.charges import turns_for
from pgent_lib.heatmap.collector import release_maps
from pgent_lib.heatmap.contributions import from_posts, from_readings
from pgent_lib.heatmap.periods import assign_periods, list_periods
from pgent_lib.heatmap.series import Series
from pgent_lib.places.city import zone_of


def propose(store: Store, series: Series) -> Proposal:
    """The closed periods that have no map of this name yet."""
    # A home without a time zone takes that of the stated box, which tells nothing about the readings.
    zone = store.settings.city.timezone or zone_of(store.settings.city.bbox or series.bbox)
    open_slot = slots.number_at(dt.datetime.now(dt.UTC), zone)
    sql = f"SELECT slot FROM {RELEASED_MAPS} WHERE name = $name AND period = $period"
    released = {slots.number_of(slot) for (slot,) in store.rows(sql, name=series.name, period=series.period)}
    is_done = released and series.period == "all" and series.first_day is None  # however the data has grown or shrunk

    if is_sensor := series.kind == "sensor":
        rows = store.frame(f"FROM {READINGS}")
        rows = rows.with_columns(slot_number(pl.lit(slot_at(rows["time"], zone))))
        seen = rows["slot_number"]
    else:
        seen = _archive_slots(store)
        series = _over_archive(series, seen, open_slot)
    periods = [] if is_done else [p for p in list_periods(series, seen, open_slot) if p.start not in released]
    if not is_sensor:
        rows = _placed_posts(store, series, assign_periods(seen.to_frame(), periods)["slot_number"].sort().to_list())
    rows = assign_periods(rows, periods)

    def contributions(paid: pl.DataFrame) -> pl.DataFrame:
        theirs = rows.join(paid, on=["user_id", "start"], how="semi")
        return (from_readings if is_sensor else from_posts)(theirs, series)

    def measure(paid: pl.DataFrame) -> Iterator[tuple[Table, pl.DataFrame]]:
        yield from zip(
            (RELEASED_MAPS, RELEASED_CELLS), release_maps(contributions(paid), periods, series, zone), strict=True
        )

    return Proposal(
        purpose=f"heatmap {series.name}",
        subject=f'Maps named "{series.name}" by {series.period}',
        periods=periods,
        zone=zone,
        box=series.bbox,
        turns=turns_for(rows, periods, series),
        review=lambda paid: _review(
            series, contributions(paid), rows["slot_number"], len(periods), store.settings.city.max_gap_days
        ),
        measure=measure,
        epsilon=series.epsilon,
        protects=terms.CONTRIBUTOR if is_sensor else terms.AUTHOR,
    )


def _review(series: Series, mapped: pl.DataFrame, numbers: pl.Series, maps: int, max_gap_days: int) -> Review:
    noise = {"sensor": 2, "crowd": 8**0.5, "topic": 4}[series.kind] / series.epsilon
    lines = {
        "In the box": f"{len(mapped) / maps:,.0f} people on an average map",
        "Error": f"about {noise:.2g} people in each cell",
    }
    mistakes = []
    if mapped.is_empty():
        mistakes.append(
            "Nobody is in the box on those dates. Check --bbox WEST,SOUTH,EAST,NORTH, its signs, and the dates."
        )
    elif series.kind == "topic" and not mapped["value"].sum():
        mistakes.append("Nobody mentions the topic. Check its spelling.")
    elif series.kind == "sensor":
        low, high = series.range
        clamped = mapped.select((~pl.col("value").is_between(low, high)).mean()).item()
        lines["Error"] += f", and {2**0.5 * (high - low) / series.epsilon:.3g} in the sum of their values"
        lines["Clamped"] = f"{clamped:.0%} of the values lie outside {low:g} to {high:g}"
        if clamped > 0.5:
            mistakes.append("Most values lie outside --range, and would be clamped. Check the range and its unit.")
    if series.kind == "sensor" and series.period != "all" and not series.dates_stated:
        lines["Exposed"] = "the first and last map tell that someone contributed then; --from and --to avoid that"
        if _has_stray_dates(numbers, max_gap_days):
            mistakes.append(
                f"A few readings lie months from the rest, which makes {maps:,} maps. State --from and --to."
            )
    return Review(lines, mistakes)


def _has_stray_dates(numbers: pl.Series, max_gap_days: int) -> bool:
    after_gap = (numbers.sort().diff() > max_gap_days * slots.SLOTS_PER_DAY).arg_true()
    stray = max(MAX_STRAY_POSTS, MAX_STRAY_SHARE * len(numbers))
    return len(after_gap) > 0 and min(after_gap[0], len(numbers) - after_gap[-1]) <= stray


def _archive_slots(store: Store) -> pl.Series:
    if not intake.posts_are_current(store):
        raise PgentError("heatmaps needs posts, which is missing or stale. Materialize it first, or use `pgent run`.")
    return pl.Series("slot_number", Timeline(store).closed_slots(), pl.Int64)


def _over_archive(series: Series, archive: pl.Series, open_slot: int) -> Series:
    """Who posted when is public, so `all` can take its missing dates from the archive."""
    if series.period != "all" or archive.is_empty():
        return series
    first, last = (
        (slots.ORIGIN + number * slots.SLOT).date()
        for number in (archive[0], min(archive[-1], open_slot - slots.SLOTS_PER_DAY))
    )
    return series.model_copy(update={"first_day": series.first_day or first, "last_day": series.last_day or last})


def _placed_posts(store: Store, series: Series, numbers: list[int]) -> pl.DataFrame:
    """Every post, since everyone who posted is charged. One whose geotag was scrubbed counts as little as a repost."""
    freshness = Freshness(store)
    freshness.require(stages.GEOCODES, numbers, by="A map of posts")
    return store.frame(
        f"""SELECT user_id, created_at, posts.slot, {"text" if series.topic else "'' AS text"},
            is_repost OR geo_scrubbed AS is_repost,
            coalesce(posts.lat, venue_lat, guess.lat) AS lat, coalesce(posts.lon, venue_lon, guess.lon) AS lon
        FROM posts LEFT JOIN confident_geocodes AS guess USING (post_id)
        WHERE posts.slot IN (SELECT unnest($slots::TIMESTAMP[]))""",
        slots=[freshness.timeline.name(number) for number in numbers],
    ).with_columns(slot_number())
