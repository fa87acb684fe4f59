"""From private estimates to the restricted file."""

import dagster as dg
from pydantic import Field

from pgent_assets.assets import by_slot, spending
from pgent_assets.assets.common import check_spec, guarded
from pgent_assets.orchestration.graph import Shape
from pgent_assets.orchestration.partitions import numbers_in
from pgent_assets.orchestration.resources import PreviewsParam, StoreParam
from pgent_assets.planning.freshness import Freshness
from pgent_assets.planning.stage import lineage
from pgent_assets.planning.stages import SANITIZED_GEOCODES as STAGE
from pgent_assets.release import posts
from pgent_assets.release.proposal import Proposal


class ReleaseConfig(by_slot.SlotConfig, spending.SpendConfig):
    release_again: bool = Field(False, description="Draw anew for released slots, and charge their authors again.")


def sanitized_geocodes(shape: Shape) -> dg.AssetsDefinition:
    @dg.multi_asset(
        name=STAGE.name,
        specs=[spending.released_spec(STAGE.table, STAGE.group, deps=lineage(STAGE), partitions_def=shape.partitions)],
        backfill_policy=dg.BackfillPolicy.single_run(),
        check_specs=[check_spec(STAGE.table)],
    )
    @guarded
    def compute(
        context: dg.AssetExecutionContext, config: ReleaseConfig, store: StoreParam, previews: PreviewsParam
    ) -> spending.Results:
        slots = numbers_in(context.partition_key_range)

        def propose() -> Proposal:
            freshness = by_slot.prepare(store, STAGE, slots)
            todo = freshness.outdated(STAGE, slots) if config.only_outdated else slots
            return posts.propose(freshness, todo, again=config.release_again)

        if spending.release(store, config, propose, previews):
            freshness = Freshness(store)
            with store.ledger_transaction(revise=False):
                freshness.record(STAGE, slots)
            yield by_slot.result(context, freshness, STAGE, slots)
        else:
            yield by_slot.check_slots(Freshness(store), STAGE, slots)

    return compute
