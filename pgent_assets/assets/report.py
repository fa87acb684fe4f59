"""The private HTML report."""

from pathlib import Path

import dagster as dg
from pydantic import Field

from pgent_assets.assets.common import guarded
from pgent_assets.orchestration.resources import StoreParam


class ReportConfig(dg.Config):
    out: str | None = Field(None, description="Where to save the page. Unset: report.html in the home.")


@dg.asset(
    deps=["seeds", "event_vectors", "sanitized_geocodes", "evaluation", "heatmaps"],
    group_name="evaluation",
    kinds={"html"},
    description="A private HTML page: the map, the timeline, the accuracy and the budget.",
)
@guarded
def report(config: ReportConfig, store: StoreParam) -> dg.MaterializeResult:
    from pgent_assets.insight import reporting  # imports Bokeh

    out = Path(config.out or store.home.report)
    reporting.save(reporting.private_content(store), out)
    return dg.MaterializeResult(metadata={"path": dg.MetadataValue.path(out), "bytes": out.stat().st_size})
