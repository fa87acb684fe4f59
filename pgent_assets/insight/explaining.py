"""A post's candidates and their evidence, in words."""

from collections.abc import Iterator

from pgent_assets.home.store import Store
from pgent_assets.planning import stages
from pgent_assets.planning.batches import Batch
from pgent_assets.planning.freshness import Freshness
from pgent_lib.catalog.posts import LAT
from pgent_lib.core.errors import PgentError
from pgent_lib.core.slots import number_of
from pgent_lib.matching.explanation import explain, in_words


def explain_post(store: Store, post_id: str) -> Iterator[str]:
    found = store.rows(
        f"SELECT slot, {LAT} IS NOT NULL, is_repost, geo_scrubbed FROM posts WHERE post_id = $id", id=post_id.strip()
    )
    if not found:
        raise PgentError("No post has that id. Take a post_id from the geocodes table.")
    slot, *exclusions = found[0]
    for applies, reason in zip(exclusions, ("has a geotag", "is a repost", "had its geotag scrubbed"), strict=True):
        if applies:
            raise PgentError(f"That post {reason}, so it is not geocoded. Take a post_id from the geocodes table.")
    freshness, numbers = Freshness(store), [number_of(slot)]
    freshness.require(stages.GEOCODES, numbers, by="An explanation")
    batch = Batch(store, freshness.timeline, stages.GEOCODES, numbers)
    candidates = explain(post_id.strip(), *batch.matcher_inputs(), store.settings, batch.places())

    yield f"Slot {slot:%Y-%m-%d %H:%M}, matching.method = {store.settings.matching.method}. This is private."
    if candidates.is_empty():
        yield "No guess: its tag, or its author's geotags or profile, point to another city, or there was no evidence."
    for candidate in candidates.iter_rows(named=True):
        heading = "\n{rank}. {lat:.5f}, {lon:.5f}  probability {probability:.2f}".format_map(candidate)
        yield f"{heading}  {candidate['place_name'] or ''}".rstrip()
        yield from (f"   {kind:<10}{evidence}" for kind, evidence in in_words(candidate))
