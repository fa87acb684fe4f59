"""Releasing slots: menus, draws and charges, written once and together."""

import datetime as dt

import polars as pl

from pgent_assets.home.store import Store
from pgent_assets.planning import stages
from pgent_assets.planning.batches import Batch
from pgent_assets.planning.freshness import Freshness
from pgent_lib.catalog import ledger
from pgent_lib.core.errors import PgentError
from pgent_lib.core.posts import week_start
from pgent_lib.core.slots import number_at
from pgent_lib.privacy import budget
from pgent_lib.privacy.labels import CANDIDATES, draw_labels
from pgent_lib.privacy.menu import choose_menus
from pgent_lib.privacy.randomised_response import keep_probability
from pgent_lib.privacy.settings import micros

_IN_RANGE = "slot BETWEEN $first AND $last"
# Which posts get a row never depends on their text or their geocode, so reposts are in.
_RELEASABLE = f"SELECT post_id, slot, user_id FROM posts WHERE lat IS NULL AND NOT geo_scrubbed AND {_IN_RANGE}"
# A post has one row for good, even if a later export gives it another time.
_UNRELEASED = f"FROM ({_RELEASABLE}) ANTI JOIN ledger.released_posts USING (post_id)"
_CURRENT = "SELECT slot, max(edition) AS edition, arg_max(cost, edition) AS cost FROM ledger.releases GROUP BY slot"


def spending(store: Store, since: dt.datetime = dt.datetime.min) -> pl.DataFrame:
    """What each person was charged in each week, as `budget.affordable` takes it."""
    sql = "SELECT user_id, week, sum(cost)::BIGINT AS spent FROM ledger.charges WHERE week >= $since GROUP BY ALL"
    return store.frame(sql, since=since)


def release(batches: list[Batch], freshness: Freshness, *, again: bool) -> None:
    """Draw for the authors who have no draw yet. `again` opens a new edition of each slot, and draws for all in it."""
    store = freshness.store
    with store.ledger_transaction():
        for done, batch in enumerate(batches, start=1):
            if batch.numbers[-1] >= number_at(dt.datetime.now(dt.UTC), batch.timeline.zone):
                raise PgentError(f"The slot {batch.slots[-1]} is still open. It can be released once it has ended.")
            if store.settings.privacy.epsilon <= store.settings.privacy.most_for_one_release:
                _open_editions(batch, freshness, again)
            draws = _draw(batch, again)
            store.insert(ledger.DRAWS, draws)
            store.insert(ledger.CHARGES, draws.with_columns(purpose=pl.lit("geocodes")))
            if len(draws):
                store.record_terms()
            store.execute(
                f"""INSERT INTO ledger.released_posts BY NAME FROM ({_UNRELEASED})
                SEMI JOIN (FROM ledger.draws WHERE {_IN_RANGE}) USING (slot, user_id)""",
                **batch.bounds,
            )
            freshness.record(batch.stage, batch.numbers)
            store.on_progress(batch.stage.name, done, len(batches) + 1)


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
        store.record_terms()


def _draw(batch: Batch, again: bool) -> pl.DataFrame:
    store, privacy, start = batch.store, batch.settings.privacy, batch.bounds["first"]
    since = batch.weeks[0] if privacy.lifetime_budget is None else dt.datetime.min
    waiting = f"""SELECT DISTINCT user_id, slot FROM ({_UNRELEASED})
        ANTI JOIN (FROM ledger.draws WHERE {_IN_RANGE}) USING (slot, user_id)"""
    if again:
        waiting += f"""UNION SELECT user_id, slot FROM ({_RELEASABLE})
            SEMI JOIN ledger.released_posts USING (post_id, slot, user_id) WHERE slot >= $start"""
    turns = store.frame(
        f"""SELECT user_id, slot, edition, coalesce(cost, $cost) AS cost
        FROM ({waiting}) LEFT JOIN ({_CURRENT}) USING (slot)
        ANTI JOIN (FROM ledger.draws WHERE slot BETWEEN $start AND $last) USING (slot, edition, user_id)""",
        cost=micros(privacy.epsilon),
        first=since,
        start=start,
        last=batch.bounds["last"],
    )
    turns = budget.affordable(turns.with_columns(week_start()), spending(store, since), privacy)
    turns = turns.filter(pl.col("slot") >= start)
    menus = store.frame(
        f"FROM ledger.menus SEMI JOIN ({_CURRENT}) USING (slot, edition) WHERE {_IN_RANGE}", **batch.bounds
    )
    geocodes = store.frame(
        f"""SELECT slot, user_id, {", ".join(CANDIDATES)} FROM (FROM geocodes WHERE {_IN_RANGE})
        JOIN (FROM ({_RELEASABLE}) SEMI JOIN turns USING (slot, user_id)) USING (post_id, slot)""",
        turns=turns,
        **batch.bounds,
    )
    return draw_labels(turns, geocodes, menus, batch.settings)
