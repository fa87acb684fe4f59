"""The named jobs. A command's run bears the name of the job that does the same in the UI."""

from collections.abc import Collection
from pathlib import Path
from typing import Literal, NamedTuple

import dagster as dg
from pydantic import Field

from pgent_assets.assets.common import SPENDS, day_of, guarded
from pgent_assets.home.opening import open_store
from pgent_assets.home.paths import Home
from pgent_assets.orchestration import pipeline
from pgent_assets.orchestration.resources import StoreParam
from pgent_assets.planning import products, stages
from pgent_lib.catalog import EXPORTED
from pgent_lib.catalog.counts import AREA_COUNTS

_PRIVATE_STAGES = tuple(stage.name for stage in stages.STAGES if not stage.is_release)


class Job(NamedTuple):
    name: str
    assets: tuple[str, ...]  # each with the others that are written with it
    description: str


JOBS = (
    Job("ingest", ("posts",), "`pgent ingest`: reads files of posts."),
    Job("add_places", ("places",), "`pgent places`: reads a gazetteer."),
    Job("find_mentions", (stages.MENTIONS.name,), "Finds the places that posts name, in the slots that you choose."),
    Job("refresh_events", (products.EVENTS.name,), "Finds unusual crowds in the geotags and the confident geocodes."),
    Job("find_events", (products.EVENTS.name,), "Another name for `refresh_events`."),
    Job(
        "backfill",
        (products.NOT_PLACES.name, *_PRIVATE_STAGES, products.EVENTS.name),
        "The private stages of `pgent run`, for the slots that you choose. It spends nothing.",
    ),
    Job("count_by_area", (products.COUNTS.name,), "`pgent counts`: private counts of authors by area."),
    Job("write_report", (products.REPORT.name,), "`pgent report`: the private page, or the public one."),
    Job("evaluate", (products.EVALUATION.name, products.REPORT.name), "`pgent evaluate`, then `pgent report`."),
    Job("load_readings", ("readings",), "Reads the sensor readings for a map. It spends nothing."),
    Job("release_posts_spends_budget", ("sanitized_geocodes",), f"`pgent release posts`. {SPENDS}"),
    Job("release_counts_spends_budget", ("area_counts",), f"`pgent release counts`. {SPENDS}"),
    Job("release_maps_spends_budget", ("heatmaps",), f"`pgent heatmap release` and `pgent heatmap crowd`. {SPENDS}"),
)


def job_for(assets: Collection[str]) -> str:
    """The name of the first job that has all the assets."""
    return next((job.name for job in JOBS if set(assets).issubset(job.assets)), "_and_".join(assets))


class ExportConfig(dg.Config):
    out: str = Field(description="The file, in the home unless the path is absolute. Its ending gives its format.")
    table: Literal[*EXPORTED] = Field(  # type: ignore[valid-type]
        AREA_COUNTS.name, description="Only area_counts may be published."
    )
    name: str | None = Field(None, description="Only this series of area_counts.")
    first_day: str | None = Field(None, description="First local date, as 2017-04-22.")
    last_day: str | None = Field(None, description="Last local date, included.")
    show: str | None = Field(None, description="What a figure of counts shades. Unset: what suits the counts.")
    title: str | None = Field(None, description="A figure's title.")
    credit: str | None = Field(None, description="A figure's credit line.")


class SheetConfig(dg.Config):
    out: str | None = Field(None, description="The page. Unset: release_sheet.html in the home.")


def export_jobs(home: Home) -> list[dg.JobDefinition]:
    """The jobs that write a file and no asset. Their imports are late, since every command loads this module."""

    @dg.op
    @guarded
    def export_table(config: ExportConfig) -> None:
        from pgent_assets.views import exporting, outputs

        days = day_of(config.first_day), day_of(config.last_day)
        if config.table == stages.MENTIONS.name:
            with open_store(home) as store:
                pipeline.refresh_mentions(store, *days)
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
