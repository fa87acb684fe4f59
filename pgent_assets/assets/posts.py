"""The input."""

import dagster as dg
from pydantic import Field

from pgent_assets.assets.common import check_rows, check_spec, described, guarded
from pgent_assets.ingestion.input_files import ingest
from pgent_assets.orchestration.resources import StoreParam
from pgent_assets.planning.timeline import Timeline
from pgent_lib.catalog.posts import POSTS, REJECTED_ROWS
from pgent_lib.core.errors import PgentError
from pgent_lib.core.hashing import fingerprint_of
from pgent_lib.reading.files import find_inputs


class PostsConfig(dg.Config):
    files: list[str] = Field([], description="Files, folders or globs to read, besides the home's inbox.")
    any_city: bool = Field(False, description="Also take files whose geotags all lie outside the city.")


@dg.multi_asset(
    specs=[dg.AssetSpec(**described(table, "input")) for table in (POSTS, REJECTED_ROWS)],
    check_specs=[check_spec(POSTS)],
)
@guarded
def posts(config: PostsConfig, store: StoreParam) -> tuple[dg.MaterializeResult, dg.MaterializeResult]:
    is_from_ui = dg.OpExecutionContext.get().run.remote_job_origin is not None
    if is_from_ui and not (config.files or store.home.inbox_files() or Timeline(store).count("posts")):
        raise PgentError("No posts were named. In the Launchpad, list their `files`, or put them in the home's inbox.")
    ingest(store, find_inputs(config.files), any_city=config.any_city)
    timeline = Timeline(store)
    return (
        dg.MaterializeResult(
            asset_key=POSTS.name,
            metadata={"dagster/row_count": timeline.count("posts"), "geotagged": timeline.count("geotags")},
            data_version=dg.DataVersion(fingerprint_of(timeline.digest("posts"))),
            check_results=[check_rows(store, POSTS)],
        ),
        dg.MaterializeResult(
            asset_key=REJECTED_ROWS.name,
            metadata={"dagster/row_count": store.value("SELECT count(*) FROM rejected_rows")},
        ),
    )
