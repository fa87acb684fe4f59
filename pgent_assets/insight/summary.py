"""What a home holds, in words. Only counts are told, never a post, an author or a position."""

import itertools

from pgent_assets.home.intake import geotags_inside
from pgent_assets.home.store import Store
from pgent_assets.planning import stages
from pgent_assets.planning.freshness import Freshness
from pgent_assets.planning.timeline import Timeline
from pgent_lib.catalog.posts import IS_GEOTAG, LAT, LON
from pgent_lib.core.slots import number_of
from pgent_lib.privacy.settings import MICRO

PILE_SHARE = 0.05
PILE_POSTS = 20


def about_posts(store: Store) -> list[str]:
    timeline = Timeline(store)
    posts, geotags = timeline.count("posts"), timeline.count("geotags")
    lines = [f"Posts: {posts:,}, of which {geotags:,} are geotagged."]
    if posts and not geotags:
        lines.append("There are no geotags at all, so places can come only from a gazetteer.")
    if geotags and (far := geotags - geotags_inside(store)):
        lines.append(f"Far away: {far:,} geotags lie outside the city. They are kept, but are no evidence.")
    pile = store.value(f"SELECT max(n) FROM (SELECT count(*) AS n FROM posts WHERE {IS_GEOTAG} GROUP BY {LAT}, {LON})")
    if pile and pile >= max(PILE_POSTS, PILE_SHARE * geotags):
        lines.append(f"A pile of {pile:,} geotags shares one point: a city-level tag, a bot or a very busy venue.")
    if strays := posts - sum(timeline.count("posts", period) for period in timeline.periods()):
        lines.append(
            f"Stray dates: {strays:,} posts lie more than city.max_gap_days from the rest and get no slot run."
        )
    rejected = store.value("SELECT count(*) FROM rejected_rows")
    return [*lines, f"Rejected rows: {rejected:,}" + (" (see the table rejected_rows)." if rejected else ".")]


def about_city(store: Store) -> list[str]:
    city = store.settings.city
    if not (city.bbox and city.timezone):
        return [f"City: not settled until the first run. Slots are in {city.timezone or Timeline(store).zone} for now."]
    return [f"City: time zone {city.timezone}, box {','.join(f'{edge:g}' for edge in city.bbox)} (W,S,E,N)."]


def about_slots(store: Store) -> list[str]:
    freshness = Freshness(store)
    slots = freshness.timeline.closed_slots()
    if not slots:
        return ["Slots: none has closed yet."]
    lines = [f"Slots: {len(slots):,}, {freshness.timeline.describe(slots)}."]
    for stage in stages.wanted(store.settings):
        outdated = freshness.outdated(stage, slots)
        stale = len(freshness.recorded(stage).keys() & outdated)
        done, missing = len(slots) - len(outdated), len(outdated) - stale
        lines.append(f"  {stage.name:<20}{done:>7,} done{stale:>7,} stale{missing:>7,} missing")
    released = store.rows(
        "SELECT slot, arg_max(fingerprint, edition) FROM ledger.releases WHERE edition > 0 GROUP BY 1"
    )
    changed = sorted(
        number_of(slot) for slot, then in released if then != freshness.fingerprint(stages.GEOCODES, number_of(slot))
    )
    if changed:
        lines.append(
            f"Released but now stale: {len(changed):,} slots, {freshness.timeline.describe(changed)}. "
            "Their rows stand; `pgent release-again` draws anew and charges again."
        )
    return lines


def about_results(store: Store) -> list[str]:
    events = store.value("SELECT count(DISTINCT (slot, cluster_id)) FROM event_vectors")
    geocodes, confident = (store.value(f"SELECT count(*) FROM {name}") for name in ("geocodes", "confident_geocodes"))
    warehouse = store.home.file("warehouse")
    lines = [f"Private: {events:,} events and {geocodes:,} geocodes ({confident:,} confident) in {warehouse}"]
    if (public := store.home.file("public")).exists():
        with store.attached("public", public):
            ((rows, placed),) = store.rows("SELECT count(*), count(lat) FROM public.sanitized_geocodes")
            maps = store.value("SELECT count(*) FROM public.heatmaps")
        also = f" and {maps:,} heatmaps" if maps else ""
        lines.append(f"Public: {rows:,} sanitized geocodes ({placed:,} name a place){also} in {public}")
    privacy = store.settings.privacy
    if not privacy.release:
        lines.append("Nothing new is released, because privacy.release is false.")
    elif privacy.epsilon > privacy.most_for_one_release:
        lines.append("Nothing new is released, because privacy.epsilon is more than the budget.")
    elif store.value("SELECT max(edition) = 0 FROM ledger.releases"):
        lines.append(f"Nothing is released, because no place has geotags by {privacy.min_place_authors} authors.")
    return lines


def spending_bands(store: Store) -> list[tuple[str, int]]:
    """How many author-weeks were charged each amount, in at most five bands."""
    weeks = store.rows(
        """SELECT spent, count(*) FROM (SELECT sum(cost) AS spent FROM ledger.charges GROUP BY user_id, week)
        GROUP BY spent ORDER BY spent"""
    )
    bands = []
    for _, band in itertools.groupby(weeks, lambda week: -(-5 * week[0] // weeks[-1][0])):
        spent, counts = zip(*band, strict=True)
        bands.append((" to ".join(f"{amount / MICRO:g}" for amount in sorted({spent[0], spent[-1]})), sum(counts)))
    return bands


def about_budget(store: Store) -> list[str]:
    privacy = store.settings.privacy
    ((people, most),) = store.rows(
        "SELECT count(*), max(spent) FROM (SELECT sum(cost) AS spent FROM ledger.charges GROUP BY user_id)"
    )
    if not people:
        return [f"Budget spent: none, of {privacy.weekly_budget:g} for each author and week."]
    limit = "no lifetime budget" if privacy.lifetime_budget is None else f"lifetime budget {privacy.lifetime_budget:g}"
    return [
        f"Budget spent by {people:,} people, of {privacy.weekly_budget:g} a week:",
        *(f"  epsilon {amounts:<12}{weeks:>9,} author-weeks" for amounts, weeks in spending_bands(store)),
        f"  most in all weeks together: {most / MICRO:g} ({limit})",
    ]
