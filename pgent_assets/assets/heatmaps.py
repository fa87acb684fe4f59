"""From readings or posts to private heatmaps. Without a config neither asset changes anything."""

from typing import Any

import dagster as dg
from pydantic import Field

from pgent_assets.assets.common import check_rows, check_spec, described, guarded
from pgent_assets.ingestion.readings import load_readings
from pgent_assets.orchestration.resources import StoreParam
from pgent_assets.release.maps import Outcome, release
from pgent_assets.release.publishing import publish
from pgent_lib.catalog.heatmaps import HEATMAP_CELLS, HEATMAPS, READINGS, RELEASED_CELLS
from pgent_lib.core.errors import PgentError
from pgent_lib.heatmap.series import parse_series
from pgent_lib.reading.files import find_files

GROUP = "heatmaps"


class ReadingsConfig(dg.Config):
    files: list[str] = Field([], description="Files, folders or globs whose readings replace the table's.")
    row_is_person: bool = Field(False, description="Without a contributor column: each row is a different person.")


class HeatmapsConfig(dg.Config):
    series: dict[str, Any] = Field(
        {}, description="What to release, such as {bbox: [W, S, E, N], range: [0, 100], epsilon: 0.3, period: day}."
    )
    force: bool = Field(False, description="Release although privacy.release is false.")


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
    outcome = Outcome()
    if config.series:
        if not (store.settings.privacy.release or config.force):
            raise PgentError("Nothing is released while privacy.release is false. Add --force to release these maps.")
        outcome = release(store, parse_series(config.series))
        publish(store)
    return (
        dg.MaterializeResult(asset_key=HEATMAPS.name, metadata=outcome._asdict()),
        dg.MaterializeResult(
            asset_key=HEATMAP_CELLS.name,
            metadata={"dagster/row_count": store.value(f"SELECT count(*) FROM {RELEASED_CELLS}")},
            check_results=[check_rows(store, RELEASED_CELLS)],
        ),
    )
