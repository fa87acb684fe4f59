"""The jobs that write a file for the user, and no asset."""

from pathlib import Path
from typing import Literal

import dagster as dg
from pydantic import Field

from pgent_assets.assets.common import day_of, guarded
from pgent_assets.home.paths import Home
from pgent_assets.orchestration.resources import StoreParam
from pgent_lib.catalog import EXPORTED, release


class ExportConfig(dg.Config):
    out: str = Field(description="The file, in the home unless the path is absolute. Its ending gives its format.")
    table: Literal[*EXPORTED] = Field(  # type: ignore[valid-type]
        release.SANITIZED_GEOCODES.name, description="Only area_counts may be published."
    )
    name: str | None = Field(None, description="Only this series of area_counts.")
    first_day: str | None = Field(None, description="First local date, as 2017-04-22.")
    last_day: str | None = Field(None, description="Last local date, included.")
    show: str | None = Field(None, description="What a figure of counts shades. Unset: as --show's default.")
    title: str | None = Field(None, description="A figure's title.")
    credit: str | None = Field(None, description="A figure's credit line.")


class SheetConfig(dg.Config):
    out: str | None = Field(None, description="The page. Unset: release_sheet.html in the home.")


def jobs(home: Home) -> list[dg.JobDefinition]:
    @dg.op
    @guarded
    def export_table(config: ExportConfig) -> None:
        from pgent_assets.insight import exporting, outputs

        days = day_of(config.first_day), day_of(config.last_day)
        output = outputs.Output(home, _path(home, config.out), config.show, config.title, config.credit)
        lines = exporting.export_table(home, exporting.Choice(EXPORTED[config.table], config.name, *days), output)
        dg.get_dagster_logger().info("\n".join(lines))

    @dg.op
    @guarded
    def release_sheet(config: SheetConfig, store: StoreParam) -> None:
        from pgent_assets.release.summary import write_sheet

        dg.get_dagster_logger().info(f"Wrote {write_sheet(store, _path(home, config.out) if config.out else None)}")

    @dg.job(description="`pgent export`: a table as a file for a spreadsheet or a GIS, or as a map.")
    def export() -> None:
        export_table()

    @dg.job(description="`pgent release sheet`: one page for an ethics board. It spends nothing.")
    def write_release_sheet() -> None:
        release_sheet()

    return [export, write_release_sheet]


def _path(home: Home, out: str) -> Path:
    return home.path / Path(out).expanduser()
