"""The private HTML report."""

from pathlib import Path

import dagster as dg
from pydantic import Field

from pgent_assets.assets.common import guarded
from pgent_assets.orchestration.resources import StoreParam
from pgent_assets.planning import products
from pgent_assets.planning.stage import lineage


class ReportConfig(dg.Config):
    out: str | None = Field(None, description="Where to save the page. Unset: in the home.")
    public: bool = Field(False, description="Build it from the public file alone, so that it is safe to share.")
    tiles: str | None = Field(None, description="Address of online map tiles, with {z}, {x} and {y}. Unset: offline.")
    tiles_credit: str | None = Field(None, description="The credit line that those tiles require.")


@dg.asset(
    deps=lineage(products.REPORT),
    group_name="evaluation",
    kinds={"html"},
    description="One HTML page: the map, the events, the accuracy and the budget. Private unless `public` is set.",
)
@guarded
def report(config: ReportConfig, store: StoreParam) -> dg.MaterializeResult:
    from pgent_assets.insight import reporting  # imports Shapely and Jinja
    from pgent_lib.report.content import Tiles

    home = store.home
    out = Path(config.out or (home.path / reporting.PUBLIC_PAGE if config.public else home.report))
    content = reporting.public_content(home.file("public")) if config.public else reporting.private_content(store)
    reporting.save(content, home, out, Tiles(config.tiles, config.tiles_credit) if config.tiles else None)
    products.record(store, products.REPORT)
    return dg.MaterializeResult(metadata={"path": dg.MetadataValue.path(out), "bytes": out.stat().st_size})
