"""The HTML report."""

import dagster as dg
from pydantic import Field

from pgent_assets.assets.common import guarded
from pgent_assets.orchestration.resources import StoreParam
from pgent_assets.planning import products
from pgent_assets.planning.stages import lineage
from pgent_lib.core.errors import PgentError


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
    from pgent_assets.views import reporting  # imports Shapely and Jinja

    home = store.home
    request = reporting.Request.checked(home, **config.model_dump())
    if not config.public:
        request.save(reporting.private_content(store), home)
        products.save(store, products.REPORT, {})
    elif home.file("public").exists():
        request.save(reporting.public_content(home.file("public")), home)
    else:
        raise PgentError("Nothing is released, so there is no public page to make. Release counts or maps first.")
    path = dg.MetadataValue.path(request.out)
    return dg.MaterializeResult(metadata={"path": path, "bytes": request.out.stat().st_size, "public": config.public})
