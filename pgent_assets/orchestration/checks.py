"""Each asset's check of what `pgent status` says of it. Dagster's graph has no other sign of stale slots."""

from collections.abc import Collection

import dagster as dg

from pgent_assets.assets.common import guarded
from pgent_assets.orchestration import standing
from pgent_assets.orchestration.resources import StoreParam
from pgent_assets.planning import products, stages
from pgent_assets.planning.freshness import Freshness


def status_checks(defined: Collection[str]) -> dg.AssetChecksDefinition:
    description = "Nothing is stale, and no slot of a stage that `pgent run` computes is missing."
    names = [asset.name for asset in (*stages.STAGES, *products.PRODUCTS) if asset.name in defined]

    @dg.multi_asset_check(
        specs=[dg.AssetCheckSpec(standing.UP_TO_DATE, asset=name, description=description) for name in names],
        can_subset=True,
    )
    @guarded
    def status(context: dg.AssetCheckExecutionContext, store: StoreParam) -> list[dg.AssetCheckResult]:
        return [
            dg.AssetCheckResult(
                asset_key=asset, check_name=check, passed=passed, description=words, severity=dg.AssetCheckSeverity.WARN
            )
            for asset, check, passed, words in standing.verdicts(Freshness(store))
            if dg.AssetCheckKey(dg.AssetKey(asset), check) in context.selected_asset_check_keys
        ]

    return status
