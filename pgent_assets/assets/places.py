"""The gazetteer."""

from pathlib import Path

import dagster as dg
from pydantic import Field

from pgent_assets.assets.common import check_rows, check_spec, described, guarded, runs_alone
from pgent_assets.ingestion.gazetteer_files import fetch_places, has_unread_places, load_places, remove_places
from pgent_assets.orchestration.resources import StoreParam
from pgent_lib.catalog.places import PLACES
from pgent_lib.core.errors import PgentError
from pgent_lib.reading.files import find_gazetteers


class PlacesConfig(dg.Config):
    files: list[str] = Field([], description="Gazetteer files or globs to add.")
    name_column: str | None = Field(None, description="Their column of names, if it has an unusual name.")
    fetch: bool = Field(False, description="Download the city's names from OpenStreetMap. Only its box is sent.")
    server: str | None = Field(None, description="The Overpass server to ask, if not the public one.")
    remove: list[str] = Field([], description="Files whose places are to be taken out again.")


@dg.asset(**described(PLACES, "input"), check_specs=[check_spec(PLACES)])
@guarded
def places(config: PlacesConfig, store: StoreParam) -> dg.MaterializeResult:
    if runs_alone() and not (config.files or config.fetch or config.remove or has_unread_places(store, [])):
        raise PgentError("No gazetteer was named. In the Launchpad, list its `files`, or set `fetch` to true.")
    if config.remove:
        remove_places(store, [Path(file).expanduser().resolve() for file in config.remove])
    fetched = [fetch_places(store, config.server)] if config.fetch else []
    load_places(store, [*find_gazetteers(config.files), *fetched], config.name_column)
    return dg.MaterializeResult(
        metadata={"dagster/row_count": store.value("SELECT count(*) FROM places")},
        data_version=dg.DataVersion(store.meta("warehouse", "places_digest") or "none"),
        check_results=[check_rows(store, PLACES)],
    )
