"""From private estimates to the public file."""

from pydantic import Field

from pgent_assets.assets.by_slot import SlotConfig, written
from pgent_assets.home.store import Store
from pgent_assets.planning import stages
from pgent_assets.planning.batches import batches
from pgent_assets.planning.freshness import Freshness
from pgent_assets.release import posts as releasing
from pgent_assets.release.publishing import publish
from pgent_lib.core.errors import PgentError


class ReleaseConfig(SlotConfig):
    release_again: bool = Field(False, description="Draw anew for released slots, and charge their authors again.")


@written(stages.SANITIZED_GEOCODES, ReleaseConfig)
def sanitized_geocodes(store: Store, freshness: Freshness, slots: list[int], config: ReleaseConfig) -> None:
    if not store.settings.privacy.release:
        raise PgentError("Nothing is released while privacy.release is false. Set it to true, or leave this asset out.")
    todo = list(batches(store, freshness.timeline, stages.SANITIZED_GEOCODES, slots))
    releasing.release(todo, freshness, again=config.release_again)
    publish(store)
