"""From readings or posts to private heatmaps."""

from typing import Any

import dagster as dg
from pydantic import Field

from pgent_assets.assets.common import check_rows, check_spec, described, guarded
from pgent_assets.assets.spending import SpendConfig, preview_metadata
from pgent_assets.ingestion.readings import load_readings
from pgent_assets.orchestration.resources import StoreParam
from pgent_assets.release import accountant, maps
from pgent_lib.catalog.heatmaps import HEATMAP_CELLS, HEATMAPS, READINGS, RELEASED_CELLS
from pgent_lib.heatmap.series import parse_series
from pgent_lib.reading.files import find_files

GROUP = "heatmaps"


class ReadingsConfig(dg.Config):
    files: list[str] = Field([], description="Files, folders or globs whose readings replace the table's.")
    row_is_person: bool = Field(False, description="Without a contributor column: each row is a different person.")


class HeatmapsConfig(SpendConfig):
    series: dict[str, Any] = Field(
        {}, description="What to release, such as {bbox: [W, S, E, N], range: [0, 100], epsilon: 0.3, period: day}."
    )


@dg.asset(**described(READINGS, GROUP), check_specs=[check_spec(READINGS)])
@guarded
def readings(config: ReadingsConfig, store: StoreParam) -> dg.MaterializeResult:
    files = [file.resolve() for file in find_files(config.files)] if config.files else []
    rejected = load_readings(store, files, row_is_person=config.row_is_person) if files else 0
    return dg.MaterializeResult(
        metadata={"dagster/row_count": store.value(f"SELECT count(*) FROM {READINGS}"), "rejected": rejected},
        check_results=[check_rows(store, READINGS)],
    )


@dg.multi_asset(
    specs=[
        dg.AssetSpec(**described(table, GROUP), deps=[READINGS.name, "posts", "geocodes"])
        for table in (HEATMAPS, HEATMAP_CELLS)
    ],
    check_specs=[check_spec(HEATMAP_CELLS)],
)
@guarded
def heatmaps(config: HeatmapsConfig, store: StoreParam) -> tuple[dg.MaterializeResult, dg.MaterializeResult]:
    config.apply(store)
    bill = accountant.release(store, lambda: maps.propose(store, parse_series(config.series)), config.confirm)
    return (
        dg.MaterializeResult(asset_key=HEATMAPS.name, metadata=preview_metadata(bill)),
        dg.MaterializeResult(
            asset_key=HEATMAP_CELLS.name,
            metadata={"dagster/row_count": store.value(f"SELECT count(*) FROM {RELEASED_CELLS}")},
            check_results=[check_rows(store, RELEASED_CELLS)],
        ),
    )
