"""Releasing slots: menus, draws and charges, written once and together."""

import datetime as dt

import polars as pl

from pgent_assets import stages
from pgent_assets.catalog import ledger
from pgent_assets.stages.batches import Batch
from pgent_assets.stages.freshness import Freshness
from pgent_assets.storage.store import Store
from pgent_lib.errors import PgentError
from pgent_lib.posts import week_start
from pgent_lib.privacy import budget
from pgent_lib.privacy.labels import CANDIDATES, draw_labels
from pgent_lib.privacy.menu import choose_menus
from pgent_lib.privacy.randomised_response import keep_probability
from pgent_lib.privacy.settings import micros
from pgent_lib.slots import number_at

# Which posts get a row never depends on their text or their geocode, so reposts are in.
_RELEASABLE = "FROM posts WHERE lat IS NULL AND NOT geo_scrubbed AND slot BETWEEN $first AND $last"
_CURRENT = "SELECT slot, max(edition) AS edition, arg_max(cost, edition) AS cost FROM ledger.releases GROUP BY slot"


def spending(store: Store, since: dt.datetime = dt.datetime.min) -> pl.DataFrame:
    """What each person was charged in each week, as `budget.affordable` takes it."""
    sql = "SELECT user_id, week, sum(cost)::BIGINT AS spent FROM ledger.charges WHERE week >= $since GROUP BY ALL"
    return store.frame(sql, since=since)


def release(batch: Batch, freshness: Freshness, *, again: bool) -> None:
    """Draw for the authors who have no draw yet. `again` opens a new edition of each slot, in which nobody has one."""
    store = batch.store
    if batch.numbers[-1] >= number_at(dt.datetime.now(dt.UTC), batch.timeline.zone):
        raise PgentError(f"The slot {batch.slots[-1]} is still open. It can be released once it has ended.")
    with store.ledger_transaction():
        _open_editions(batch, freshness, again)
        draws = _draw(batch)
        store.insert(ledger.DRAWS, draws)
        store.insert(ledger.CHARGES, draws.with_columns(purpose=pl.lit("geocodes")))
        store.execute(
            f"""INSERT INTO ledger.released_posts BY NAME SELECT post_id, slot, user_id FROM ({_RELEASABLE})
            SEMI JOIN (FROM ledger.draws WHERE slot BETWEEN $first AND $last) USING (slot, user_id)
            ANTI JOIN ledger.released_posts USING (post_id)""",
            **batch.bounds,
        )
        freshness.record(batch.stage, batch.numbers)


def _open_editions(batch: Batch, freshness: Freshness, again: bool) -> None:
    """Freeze a menu and an epsilon for each slot that has posts and no menu yet."""
    store, settings, timeline = batch.store, batch.settings, batch.timeline
    editions = dict(store.rows(f"SELECT slot, edition FROM ({_CURRENT})"))
    numbers = {
        slot: number
        for number, slot in zip(batch.numbers, batch.slots, strict=True)
        if timeline.count("posts", range(number, number + 1)) and (again or not editions.get(slot))
    }
    if not numbers:
        return
    menus = choose_menus(batch.geotags(), batch.read(stages.CLUSTERS), list(numbers), settings)
    sizes = dict(menus.group_by("slot").len().rows())
    releases = [
        {
            "slot": slot,
            "edition": editions.get(slot, 0) + 1 if slot in sizes else 0,
            "cost": micros(settings.privacy.epsilon),
            "places": sizes.get(slot, 0),
            "keep_probability": keep_probability(settings.privacy.epsilon, sizes.get(slot, 0)),
            "fingerprint": freshness.fingerprint(stages.GEOCODES, number),
        }
        for slot, number in numbers.items()
        if slot in sizes or slot not in editions
    ]
    if releases:
        opened = pl.DataFrame(releases)
        store.insert(ledger.RELEASES, opened)
        store.insert(ledger.MENUS, menus.join(opened, on="slot"))
    if sizes:
        store.freeze_timezone()


def _draw(batch: Batch) -> pl.DataFrame:
    store, privacy = batch.store, batch.settings.privacy
    since = batch.weeks[0] if privacy.lifetime_budget is None else dt.datetime.min
    turns = store.frame(
        f"""SELECT user_id, slot, edition, coalesce(cost, $cost) AS cost
        FROM (SELECT DISTINCT user_id, slot {_RELEASABLE}) LEFT JOIN ({_CURRENT}) USING (slot)
        ANTI JOIN (FROM ledger.draws WHERE slot BETWEEN $first AND $last) USING (slot, edition, user_id)""",
        cost=micros(privacy.epsilon),
        first=since,
        last=batch.bounds["last"],
    )
    turns = budget.affordable(turns.with_columns(week_start()), spending(store, since), privacy)
    turns = turns.filter(pl.col("slot") >= batch.bounds["first"])
    menus = store.frame(
        f"FROM ledger.menus SEMI JOIN ({_CURRENT}) USING (slot, edition) WHERE slot BETWEEN $first AND $last",
        **batch.bounds,
    )
    geocodes = store.frame(
        f"""SELECT post_id, slot, user_id, {", ".join(CANDIDATES)}
        FROM (FROM geocodes WHERE slot BETWEEN $first AND $last)
        JOIN (SELECT post_id, slot, user_id FROM ({_RELEASABLE}) SEMI JOIN turns USING (slot, user_id))
            USING (post_id, slot)""",
        turns=turns,
        **batch.bounds,
    )
    return draw_labels(turns, geocodes, menus, batch.settings)
