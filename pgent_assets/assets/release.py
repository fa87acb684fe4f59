"""From private estimates to the restricted file."""

from pydantic import Field

from pgent_assets.assets.by_slot import SlotConfig, written
from pgent_assets.assets.spending import SpendConfig
from pgent_assets.home.store import Store
from pgent_assets.planning import stages
from pgent_assets.planning.freshness import Freshness
from pgent_assets.release import accountant, posts


class ReleaseConfig(SlotConfig, SpendConfig):
    release_again: bool = Field(False, description="Draw anew for released slots, and charge their authors again.")


@written(stages.SANITIZED_GEOCODES, ReleaseConfig)
def sanitized_geocodes(store: Store, freshness: Freshness, slots: list[int], config: ReleaseConfig) -> None:
    accountant.release(store, lambda: posts.propose(freshness, slots, again=config.release_again), config.confirm)
    with store.ledger_transaction(revise=False):
        freshness.record(stages.SANITIZED_GEOCODES, slots)
