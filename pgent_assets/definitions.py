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


def build_definitions(home: Home, own_assets: str | None = None) -> dg.Definitions:
    settings = None
    with suppress(PgentError):  # a check and every run say what is wrong, which a failed load would bury
        settings = settings_file.load(home)
    assets = build_assets(home, settings)
    keys = {key.to_user_string(): asset.keys for asset in assets for key in asset.keys}
    unused = set() if settings and settings.matching.method == "paper" else {stages.ALPHA_SET_GEOCODES.name}
    jobs = [
        dg.define_asset_job(job.name, selection, description=job.description)
        for job in JOBS
        if (selection := [key for name in job.assets if name not in unused for key in keys.get(name, ())])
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
