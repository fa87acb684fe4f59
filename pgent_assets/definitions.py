"""What the Dagster UI loads: the assets of the home that `PGENT_HOME` names, and those in the file `PGENT_ASSETS`."""

import os
import runpy
from collections.abc import Collection, Iterator
from contextlib import suppress

import dagster as dg

from pgent_assets.assets.common import guarded
from pgent_assets.home import settings_file
from pgent_assets.home.paths import Home
from pgent_assets.orchestration import automation, status
from pgent_assets.orchestration.graph import build_assets
from pgent_assets.orchestration.jobs import JOBS, export_jobs
from pgent_assets.orchestration.mirror import severity_of
from pgent_assets.orchestration.resources import StoreParam, definitions_for
from pgent_assets.planning import products, stages
from pgent_lib.core.errors import PgentError
from pgent_lib.settings import Settings


def build_definitions(home: Home, own_assets: str | None = None) -> dg.Definitions:
    settings = None
    with suppress(PgentError):  # a check and every run say what is wrong, which a failed load would bury
        settings = settings_file.load(home)
    declared = (*stages.STAGES, *products.PRODUCTS)
    assets = _without(
        build_assets(home, settings), {a.name for a in declared if settings and not stages.applies(a, settings)}
    )
    keys = {key.to_user_string(): asset.keys for asset in assets for key in asset.keys}
    wanted = stages.wanted(settings or Settings())
    unused = {stage.name for stage in stages.STAGES if stage not in wanted}
    jobs = [
        dg.define_asset_job(job.name, [key for name in names for key in keys[name]], description=job.description)
        for job in JOBS
        if job.assets[0] in keys
        and (names := [job.assets[0], *(name for name in job.assets[1:] if name not in unused)])
    ]
    theirs = runpy.run_path(own_assets).values() if own_assets else ()
    return definitions_for(
        home,
        assets=[*assets, *(value for value in theirs if isinstance(value, dg.AssetsDefinition))],
        asset_checks=[status_checks(keys)],
        jobs=[*jobs, automation.catch_up, *export_jobs(home)],
        sensors=[automation.inbox_sensor(home), automation.mirror_sensor(home)],
        schedules=[automation.slot_schedule(home)],
    )


def _without(assets: list[dg.AssetsDefinition], names: Collection[str]) -> list[dg.AssetsDefinition]:
    """Leave some assets out, also as upstream ones, which the graph would still draw."""
    gone = {key for asset in assets if asset.op.name in names for key in asset.keys}

    def unlinked(spec: dg.AssetSpec) -> dg.AssetSpec:
        return spec.replace_attributes(deps=[dep for dep in spec.deps if dep.asset_key not in gone])

    return [asset.map_asset_specs(unlinked) for asset in assets if not asset.keys & gone] if gone else assets


def status_checks(defined: Collection[str]) -> dg.AssetChecksDefinition:
    """Checks that show stale slots and unread input, of which Dagster's graph has no other sign."""
    names = [asset.name for asset in (*stages.STAGES, *products.PRODUCTS) if asset.name in defined]
    checks = [
        *(("posts", check, words) for check, words in status.INPUT_CHECKS.items()),
        *((name, status.UP_TO_DATE, "Nothing is stale, and no slot that a run computes is missing.") for name in names),
    ]
    specs = [
        dg.AssetCheckSpec(check, asset=asset, description=f"Passing means: {words}") for asset, check, words in checks
    ]

    @dg.multi_asset_check(
        name="status", specs=specs, can_subset=True, description="What `pgent status` says of each asset."
    )
    @guarded
    def run(context: dg.AssetCheckExecutionContext, store: StoreParam) -> Iterator[dg.AssetCheckResult]:
        for asset, check, passed, words in status.verdicts(store):
            if dg.AssetCheckKey(dg.AssetKey(asset), check) in context.selected_asset_check_keys:
                yield dg.AssetCheckResult(
                    asset_key=asset, check_name=check, passed=passed, description=words, severity=severity_of(check)
                )

    return run


defs = build_definitions(Home.locate(), os.environ.get("PGENT_ASSETS"))
