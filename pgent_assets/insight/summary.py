"""What a home holds, in words. Only counts are told, never a post, an author or a position."""

from pgent_assets.home.intake import geotags_inside
from pgent_assets.home.store import Store
from pgent_assets.planning import stages
from pgent_assets.planning.freshness import Freshness
from pgent_assets.planning.timeline import Timeline
from pgent_assets.release.summary import about_releases
from pgent_lib.catalog.posts import IS_GEOTAG, LAT, LON
from pgent_lib.core.slots import number_of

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
    return [*lines, *about_releases(store)]
