"""The assets that read files: the posts and the gazetteer."""

from pathlib import Path

import dagster as dg
from pydantic import Field

from pgent_assets.assets.common import Results, materialized, runs_alone, table_assets
from pgent_assets.ingestion.gazetteer_files import (
    FileOptions,
    fetch_places,
    has_unread_places,
    load_places,
    remove_places,
)
from pgent_assets.ingestion.input_files import ingest
from pgent_assets.orchestration.resources import StoreParam
from pgent_assets.planning.timeline import Timeline
from pgent_lib.catalog.places import PLACES
from pgent_lib.catalog.posts import POSTS, REJECTED_ROWS
from pgent_lib.core.errors import PgentError
from pgent_lib.core.hashing import fingerprint_of
from pgent_lib.reading.files import find_gazetteers, find_inputs


class PostsConfig(dg.Config):
    files: list[str] = Field([], description="Files, folders or globs to read, besides the home's inbox.")
    any_city: bool = Field(False, description="Also take files whose geotags all lie outside the city.")


@table_assets([POSTS, REJECTED_ROWS], "input")
def posts(config: PostsConfig, store: StoreParam) -> Results:
    is_from_ui = dg.OpExecutionContext.get().run.remote_job_origin is not None
    if is_from_ui and not (config.files or store.home.inbox_files() or Timeline(store).count("posts")):
        raise PgentError("No posts were named. In the Launchpad, list their `files`, or put them in the home's inbox.")
    ingest(store, find_inputs(config.files), any_city=config.any_city)
    timeline = Timeline(store)
    version = dg.DataVersion(fingerprint_of(timeline.digest("posts")))
    yield materialized(store, POSTS, {"geotagged": timeline.count("geotags")}, data_version=version)
    yield materialized(store, REJECTED_ROWS)


class PlacesConfig(dg.Config):
    files: list[str] = Field([], description="Gazetteer files or globs to add.")
    name_column: str | None = Field(None, description="Their column of names, if it has an unusual name.")
    encoding: str | None = Field(None, description="Their text encoding, if they are CSV or TSV and not UTF-8.")
    datum: str | None = Field(None, description="The system of their positions in China: wgs84, gcj02 or bd09.")
    fetch: bool = Field(False, description="Download the city's names from OpenStreetMap. Only its box is sent.")
    server: str | None = Field(None, description="The Overpass server to ask, if not the public one.")
    remove: list[str] = Field([], description="Files whose places are to be taken out again.")


@table_assets([PLACES], "input")
def places(config: PlacesConfig, store: StoreParam) -> Results:
    if runs_alone() and not (config.files or config.fetch or config.remove or has_unread_places(store, [])):
        raise PgentError("No gazetteer was named. In the Launchpad, list its `files`, or set `fetch` to true.")
    if config.remove:
        remove_places(store, [Path(file).expanduser().resolve() for file in config.remove])
    fetched = [fetch_places(store, config.server)] if config.fetch else []
    options = FileOptions(config.name_column, config.encoding, config.datum)
    load_places(store, [*find_gazetteers(config.files), *fetched], options)
    yield materialized(store, PLACES, data_version=dg.DataVersion(store.meta("warehouse", "places_digest") or "none"))
