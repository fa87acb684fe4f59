"""What a report's reader must know before they trust it: work that was never run, is stale or found nothing."""

from collections.abc import Iterator

from pgent_assets.home.intake import city_of_posts, places_inside
from pgent_assets.home.store import Store
from pgent_assets.planning.freshness import Freshness
from pgent_assets.planning.stages import GEOCODES
from pgent_lib.report.content import Findings, Notice

_REMADE_BY = {"events": "run", "counts": "counts --by AREAS --out FILE", "evaluation": "evaluate"}


def notices_of(store: Store, found: Findings) -> Iterator[Notice]:
    if not found.totals["posts"]:
        yield Notice("This home holds no posts.", "run FILE")
        return
    if not city_of_posts(store).bbox:
        yield Notice("Nothing tells which city the posts are from, so there is no map.", "run --city NAME")
    yield from _about_geocodes(store, found)
    for name, command in _REMADE_BY.items():
        if found.states[name] == "stale":
            yield Notice(f"Stale {name}: posts, places or settings have changed since.", command)
    if found.evaluation.warning and len(found.evaluation.scores):
        yield Notice(found.evaluation.warning)
    if city_of_posts(store).bbox and not places_inside(store, city_of_posts(store)):
        yield Notice("There is no gazetteer (a list of the city's places), so the map has no streets.", "places fetch")


def _about_geocodes(store: Store, found: Findings) -> Iterator[Notice]:
    freshness = Freshness(store)
    slots = freshness.timeline.closed_slots()
    outdated = freshness.outdated(GEOCODES, slots)
    stale = len(freshness.recorded(GEOCODES).keys() & outdated)

    def some(count: int) -> str:
        return f"{f'{count:,} of' if count < len(slots) else 'all'} the {len(slots):,} four-hour slots"

    if missing := len(outdated) - stale:
        yield Notice(f"The posts of {some(missing)} are still to be placed.", "run")
    if stale:
        yield Notice(f"Stale geocodes in {some(stale)}: posts, places or settings have changed since.", "run")
    if not (outdated or found.totals["confident"]) and found.totals["to_place"]:
        yield Notice("No post was placed with confidence. More geotags or place names would help.", "places add FILE")
