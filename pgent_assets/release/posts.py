"""The release of posts: a frozen menu for each slot, and one randomised draw from it for each author."""

import datetime as dt
from collections.abc import Iterator

import polars as pl

from pgent_assets.home.store import Store
from pgent_assets.planning import stages
from pgent_assets.planning.batches import Batch, batches
from pgent_assets.planning.freshness import Freshness
from pgent_assets.release import accounts
from pgent_assets.release.proposal import Proposal, Review
from pgent_lib.catalog import ledger
from pgent_lib.catalog.geocodes import CANDIDATES
from pgent_lib.catalog.release import IS_RELEASABLE
from pgent_lib.catalog.table import Table
from pgent_lib.core.errors import PgentError
from pgent_lib.core.posts import slot_number
from pgent_lib.core.slots import number_at, number_of
from pgent_lib.privacy import budget, terms
from pgent_lib.privacy.draws import draw_labels
from pgent_lib.privacy.menu import choose_menus
from pgent_lib.privacy.randomised_response import keep_probability
from pgent_lib.settings import micros

# `editions` holds the terms in force for the slots that are asked for. `holders` gives a person's draw in a slot to
# their posts under another id.
_RELEASABLE = f"""SELECT post_id, slot, coalesce(holder, user_id) AS user_id
    FROM (FROM posts SEMI JOIN editions USING (slot) WHERE {IS_RELEASABLE} AND slot BETWEEN $first AND $last)
    LEFT JOIN holders USING (slot, user_id)"""
# A post has one row for good, even if a later export gives it another time.
_UNRELEASED = f"FROM ({_RELEASABLE}) ANTI JOIN ledger.released_posts USING (post_id)"
_DRAWS = "(FROM ledger.draws WHERE slot BETWEEN $first AND $last)"
_DRAWN_POSTS = f"{_UNRELEASED} SEMI JOIN {_DRAWS} USING (slot, user_id)"
_HOLDERS = """SELECT slot, mine.user_id, min(draws.user_id) AS holder
    FROM ledger.draws JOIN shared USING (user_id) JOIN shared AS mine USING (account)
    GROUP BY slot, mine.user_id HAVING NOT bool_or(draws.user_id = mine.user_id)"""


def propose(freshness: Freshness, numbers: list[int], *, again: bool = False) -> Proposal:
    """Draws for the slots' authors who have none. `again` opens a new edition of the released slots, for all."""
    store, timeline = freshness.store, freshness.timeline
    if numbers and numbers[-1] >= number_at(dt.datetime.now(dt.UTC), timeline.zone):
        raise PgentError(f"The slot {timeline.name(numbers[-1])} is still open. It can be released once it has ended.")
    todo = list(batches(store, timeline, stages.SANITIZED_GEOCODES, numbers))
    asked = pl.DataFrame({"slot": [timeline.name(number) for number in numbers]}, {"slot": pl.Datetime("us")})
    latest = store.frame(
        """FROM ledger.releases SEMI JOIN asked USING (slot) WHERE edition > 0
        QUALIFY edition = max(edition) OVER (PARTITION BY slot)""",
        asked=asked,
    )
    opened, new_menus = _open_editions(todo, freshness, latest, again)
    editions = pl.concat([latest.join(opened, on="slot", how="anti"), opened])
    menus = pl.concat(
        [store.frame("FROM ledger.menus SEMI JOIN editions USING (slot, edition)", editions=editions), new_menus]
    )
    inputs = {"editions": editions, "holders": store.frame(_HOLDERS, shared=accounts.shared(store))}
    everywhere = inputs | {"first": asked["slot"].min(), "last": asked["slot"].max()}

    def measure(paid: pl.DataFrame) -> Iterator[tuple[Table, pl.DataFrame]]:
        if len(paid):  # or an epsilon that nobody can pay would be frozen
            yield from ((ledger.RELEASES, opened), (ledger.MENUS, new_menus))
        for done, batch in enumerate(todo, start=1):
            yield ledger.DRAWS, _draw(batch, paid.filter(pl.col("slot").is_in(batch.slots)), menus, inputs)
            yield ledger.RELEASED_POSTS, store.frame(_DRAWN_POSTS, **inputs, **batch.bounds)
            store.on_progress(batch.stage.name, done, len(todo) + 1)
        yield ledger.LEFT_OUT, _left_out(store, everywhere)

    return Proposal(
        purpose="geocodes",
        subject=terms.POSTS + ", drawn again" * again,
        periods=[range(number, number + 1) for number in map(number_of, opened["slot"].sort())],
        zone=timeline.zone,
        box=store.settings.city.area,
        due=_due(store, again, everywhere),
        review=lambda paid: _review(store, editions, paid),
        measure=measure,
        epsilon=store.settings.privacy.epsilon,
        guarantee="slot",
        has_free_rows=len(latest) > 0 and bool(store.rows(f"{_DRAWN_POSTS} LIMIT 1", **everywhere)),
    )


def about_empty_menus(store: Store, first: dt.datetime, last: dt.datetime) -> list[str]:
    """Why some slots that were asked for have no rows."""
    slots = store.value(
        f"""SELECT count(DISTINCT slot) FROM posts ANTI JOIN ledger.menus USING (slot)
        WHERE {IS_RELEASABLE} AND slot BETWEEN $first AND $last""",
        first=first,
        last=last,
    )
    return [
        f"Slots that cannot be released, for lack of a menu: {slots:,}. A menu's places must each have been geotagged "
        f"by {store.settings.privacy.min_place_authors} authors. `pgent release counts` needs no geotags."
    ] * bool(slots)


def _open_editions(
    todo: list[Batch], freshness: Freshness, latest: pl.DataFrame, again: bool
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The terms and the menus of the editions to open. A slot with no crowded place gets none."""
    store, settings = freshness.store, freshness.store.settings
    epsilon = settings.privacy.epsilon
    known = {slot: rest for slot, *rest in latest.select("slot", "edition", "cost", "fingerprint").rows()}
    waiting = {slot for (slot,) in store.rows(f"SELECT DISTINCT slot FROM posts WHERE {IS_RELEASABLE}")}
    releases, menus = [], [ledger.MENUS.schema(without=("edition",)).to_frame()]
    for batch in todo:
        wanted = {}
        for number, slot in zip(batch.numbers, batch.slots, strict=True):
            edition, *then = known.get(slot, (0,))
            now = [micros(epsilon), freshness.fingerprint(stages.GEOCODES, number)]
            # Drawing again on the very same terms would be a repeat of the command.
            if slot in waiting and ((edition == 1 or (edition > 1 and then != now)) if again else not edition):
                wanted[slot] = edition + 1, *now
        if wanted:
            menus.append(choose_menus(batch.geotags(), batch.read(stages.CLUSTERS), list(wanted), settings))
            for slot, places in menus[-1].group_by("slot").len().rows():
                edition, cost, fingerprint = wanted[slot]
                releases.append((slot, edition, cost, places, keep_probability(epsilon, places), fingerprint))
    opened = pl.DataFrame(releases, ledger.RELEASES.schema(), orient="row")
    return opened, pl.concat(menus).join(opened, on="slot").select(ledger.MENUS.names)


def _due(store: Store, again: bool, inputs: dict) -> pl.DataFrame:
    waiting = f"SELECT DISTINCT user_id, slot FROM ({_UNRELEASED}) ANTI JOIN {_DRAWS} USING (slot, user_id)"
    if again:
        waiting += f" UNION SELECT user_id, slot FROM ({_RELEASABLE}) SEMI JOIN {_DRAWS} USING (slot, user_id)"
    due = store.frame(
        f"""SELECT user_id, slot, edition, cost FROM ({waiting}) JOIN editions USING (slot)
        ANTI JOIN {_DRAWS} USING (slot, edition, user_id)""",
        **inputs,
    )
    return due.with_columns(*budget.spanning(slot_number(), slot_number()), start=slot_number())


def _draw(batch: Batch, due: pl.DataFrame, menus: pl.DataFrame, inputs: dict) -> pl.DataFrame:
    due = due.select("slot", "user_id", "edition", "cost")
    geocodes = batch.store.frame(
        f"""SELECT slot, user_id, {", ".join(CANDIDATES)} FROM (FROM geocodes WHERE slot BETWEEN $first AND $last)
        JOIN (FROM ({_RELEASABLE}) SEMI JOIN due USING (slot, user_id)) USING (post_id, slot)""",
        due=due,
        **inputs,
        **batch.bounds,
    )
    return draw_labels(due, geocodes, menus, batch.settings)


def _left_out(store: Store, inputs: dict) -> pl.DataFrame:
    return store.frame(
        f"""SELECT slot, $revision AS revision, count(user_id) AS authors
        FROM editions SEMI JOIN ledger.menus USING (slot)
        LEFT JOIN (SELECT DISTINCT slot, user_id FROM ({_RELEASABLE}) ANTI JOIN {_DRAWS} USING (slot, user_id))
        USING (slot) GROUP BY slot""",
        revision=store.revision("ledger") + 1,
        **inputs,
    )


def _review(store: Store, editions: pl.DataFrame, paid: pl.DataFrame) -> Review:
    lines = {"Draws": f"{len(paid):,}; an author gets {store.settings.privacy.draws_per_author} at most, ever"}
    if len(paid):
        keep, places = paid.join(editions, on="slot").select(pl.mean("keep_probability"), pl.max("places")).row(0)
        lines["Error"] = (
            f"a draw is the estimated place {keep:.0%} of the time, on menus of up to {places} places; "
            "`pgent evaluate` tells how often that is right"
        )
    return Review(lines)
