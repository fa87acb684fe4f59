"""What the Dagster UI loads: the assets of the home that `PGENT_HOME` names, and those in the file `PGENT_ASSETS`."""

import os
import runpy
from contextlib import suppress

import dagster as dg

from pgent_assets.home import settings_file
from pgent_assets.home.paths import Home
from pgent_assets.orchestration import automation, exports
from pgent_assets.orchestration.checks import status_checks
from pgent_assets.orchestration.graph import build_assets
from pgent_assets.orchestration.jobs import JOBS
from pgent_assets.orchestration.partitions import slot_partitions
from pgent_assets.orchestration.resources import definitions_for
from pgent_assets.planning import stages
from pgent_lib.core.errors import PgentError


def build_definitions(home: Home, own_assets: str | None = None) -> dg.Definitions:
    settings = None
    with suppress(PgentError):  # a check and every run say what is wrong, which a failed load would bury
        settings = settings_file.load(home)
    assets = build_assets(home, settings)
    keys = {key.to_user_string(): asset.keys for asset in assets for key in asset.keys}
    unused = set() if settings and settings.matching.method == "paper" else {stages.ALPHA_SET_GEOCODES.name}
    selections = {job: [key for name in job.assets if name not in unused for key in keys.get(name, ())] for job in JOBS}
    theirs = runpy.run_path(own_assets).values() if own_assets else ()
    return definitions_for(
        home,
        assets=[*assets, *(value for value in theirs if isinstance(value, dg.AssetsDefinition))],
        asset_checks=[status_checks(keys)],
        jobs=[
            *(
                dg.define_asset_job(job.name, own, description=job.description)
                for job, own in selections.items()
                if own
            ),
            automation.catch_up,
            *exports.jobs(home),
        ],
        sensors=[automation.inbox_sensor(home), automation.mirror_sensor(home)],
        schedules=[automation.slot_schedule(slot_partitions(home), home)],
    )


defs = build_definitions(Home.locate(), os.environ.get("PGENT_ASSETS"))
