"""Releasing a series of maps: their terms, noisy cells and charges, written once and together."""

import datetime as dt
from typing import NamedTuple

import polars as pl

from pgent_assets.home import intake
from pgent_assets.home.store import Store
from pgent_assets.planning import stages
from pgent_assets.planning.freshness import Freshness
from pgent_assets.planning.timeline import Timeline
from pgent_assets.release.posts import spending
from pgent_lib.catalog.heatmaps import READINGS, RELEASED_CELLS, RELEASED_MAPS
from pgent_lib.catalog.ledger import CHARGES, FORGOTTEN
from pgent_lib.core import slots
from pgent_lib.core.errors import PgentError
from pgent_lib.core.posts import slot_at, slot_number
from pgent_lib.heatmap.charges import charge
from pgent_lib.heatmap.collector import release_maps
from pgent_lib.heatmap.contributions import from_posts, from_readings
from pgent_lib.heatmap.periods import assign_periods, list_periods
from pgent_lib.heatmap.series import Series
from pgent_lib.places.city import complete_city


class Outcome(NamedTuple):
    """For the operator alone: the counts of people are exact. A person counts once in each period."""

    new_maps: int = 0
    earlier_maps: int = 0
    people_charged: int = 0
    people_mapped: int = 0
    people_without_budget: int = 0


def release(store: Store, series: Series) -> Outcome:
    """Release the closed periods that have no map of this name yet."""
    privacy = store.settings.privacy
    if series.epsilon > (budget := privacy.most_for_one_release):
        raise PgentError(f"Nobody can pay epsilon {series.epsilon:g} from a budget of {budget:g}. Lower --epsilon.")
    zone = _settle_zone(store, series)
    open_slot = slots.number_at(dt.datetime.now(dt.UTC), zone)
    sql = f"SELECT slot FROM {RELEASED_MAPS} WHERE name = $name AND period = $period"
    released = {slots.number_of(slot) for (slot,) in store.rows(sql, name=series.name, period=series.period)}
    if released and series.period == "all" and series.first_day is None:  # however the data has grown or shrunk
        return Outcome(earlier_maps=len(released))

    if series.kind == "sensor":
        rows = store.frame(f"FROM {READINGS} WHERE user_id NOT IN ({FORGOTTEN})")
        rows = rows.with_columns(slot_number(pl.lit(slot_at(rows["time"], zone))))
        seen = rows["slot_number"]
    else:
        seen = _archive_slots(store)
        series = _over_archive(series, seen, open_slot)
    closed = list_periods(series, seen, open_slot)
    periods = [period for period in closed if period.start not in released]
    if not periods:
        return Outcome(earlier_maps=len(closed))

    if series.kind != "sensor":
        rows = _placed_posts(store, series, assign_periods(seen.to_frame(), periods)["slot_number"].sort().to_list())
    rows = assign_periods(rows, periods)
    charges, refused = charge(rows, periods, series, spending(store), privacy)
    rows = rows.join(refused, on=refused.columns, how="anti")
    contributions = (from_readings if series.kind == "sensor" else from_posts)(rows, series)
    maps, cells = release_maps(contributions, periods, series, zone)
    with store.ledger_transaction():
        store.insert(RELEASED_MAPS, maps)
        store.insert(RELEASED_CELLS, cells)
        store.insert(CHARGES, charges.with_columns(purpose=pl.lit(f"heatmap {series.name}")))
        store.record_terms()
    charged = charges.n_unique(refused.columns)
    return Outcome(len(periods), len(closed) - len(periods), charged, len(contributions), len(refused))


def _settle_zone(store: Store, series: Series) -> str:
    """A home without a time zone takes that of the stated box, which tells nothing about the readings."""
    city = store.settings.city
    if city.timezone is None:
        zone = complete_city(city.model_copy(update={"bbox": city.bbox or series.bbox}), pl.DataFrame()).timezone
        store.change_settings(store.settings.model_copy(update={"city": city.model_copy(update={"timezone": zone})}))
    return store.settings.city.zone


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
            coalesce(posts.lat, guess.lat) AS lat, coalesce(posts.lon, guess.lon) AS lon
        FROM posts LEFT JOIN confident_geocodes AS guess USING (post_id)
        WHERE posts.slot IN (SELECT unnest($slots::TIMESTAMP[]))""",
        slots=[freshness.timeline.name(number) for number in numbers],
    ).with_columns(slot_number())
