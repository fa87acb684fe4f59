"""What the Dagster UI loads, for the home that `PGENT_HOME` names."""

import dagster as dg
from dagster_duckdb import DuckDBResource

from pgent_assets.home import settings_file
from pgent_assets.home.paths import Home
from pgent_assets.orchestration import automation
from pgent_assets.orchestration.graph import build_assets
from pgent_assets.orchestration.partitions import slot_partitions
from pgent_assets.orchestration.resources import StoreResource
from pgent_assets.planning import stages


def build_definitions(home: Home) -> dg.Definitions:
    by_slot = [stage.name for stage in stages.wanted(settings_file.load(home))]
    return dg.Definitions(
        assets=build_assets(home),
        jobs=[
            dg.define_asset_job("backfill", by_slot, description="Every stage, from seeds to the public file."),
            dg.define_asset_job(
                "evaluate", dg.AssetSelection.groups("evaluation"), description="Accuracy, then the report."
            ),
            automation.catch_up,
        ],
        sensors=[automation.inbox_sensor(home)],
        schedules=[automation.slot_schedule(slot_partitions(home), home)],
        resources={"store": StoreResource(home=str(home.path), duckdb=DuckDBResource(database=":memory:"))},
        # DuckDB has one writer, and a process for each step would cost seconds of imports.
        executor=dg.in_process_executor,
    )


defs = build_definitions(Home.locate())
