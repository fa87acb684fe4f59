"""The checks that show what `pgent status` says. Dagster's graph has no other sign of stale slots or refused files."""

from collections.abc import Collection, Iterator

import dagster as dg

from pgent_assets.assets.common import guarded
from pgent_assets.orchestration import standing
from pgent_assets.orchestration.mirror import severity_of
from pgent_assets.orchestration.resources import StoreParam
from pgent_assets.planning import products, stages


def status_checks(defined: Collection[str]) -> dg.AssetChecksDefinition:
    names = [asset.name for asset in (*stages.STAGES, *products.PRODUCTS) if asset.name in defined]
    checks = [
        ("posts", standing.HOME_OPENS, "pgent.toml is valid, and the ledger is neither lost nor out of date."),
        ("posts", standing.INBOX_READ, "No file in the inbox was refused."),
        *(
            (name, standing.UP_TO_DATE, "Nothing is stale, and no slot that a run computes is missing.")
            for name in names
        ),
    ]
    specs = [dg.AssetCheckSpec(check, asset=asset, description=words) for asset, check, words in checks]

    @dg.multi_asset_check(specs=specs, can_subset=True, description="What `pgent status` says of each asset.")
    def status(context: dg.AssetCheckExecutionContext, store: StoreParam) -> Iterator[dg.AssetCheckResult]:
        for asset, check, passed, words in guarded(standing.verdicts)(store=store):
            if dg.AssetCheckKey(dg.AssetKey(asset), check) in context.selected_asset_check_keys:
                yield dg.AssetCheckResult(
                    asset_key=asset, check_name=check, passed=passed, description=words, severity=severity_of(check)
                )

    return status
