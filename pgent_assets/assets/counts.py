"""Counts of authors by area: exact and private, or released with noise."""

from typing import Any

import polars as pl
from pydantic import Field

from pgent_assets.assets import picture, spending
from pgent_assets.assets.common import Results, ScopeConfig, check_rows, materialized, settle_region, table_assets
from pgent_assets.assets.spending import SpendConfig, preview_metadata
from pgent_assets.counts import exact, inputs
from pgent_assets.orchestration import pipeline
from pgent_assets.orchestration.resources import PreparedParam, PreviewsParam, StoreParam
from pgent_assets.planning import products
from pgent_assets.planning.stages import lineage
from pgent_assets.release.counts import propose
from pgent_lib.catalog.counts import AREA_COUNTS, AREA_SHAPES, AREAS, COUNT_RELEASES, COUNTS
from pgent_lib.counts.areas import Areas
from pgent_lib.counts.query import Query, ReleaseQuery


class CountsConfig(ScopeConfig):
    by: str = Field(description="country, region, town, a file of polygons, a stored set of areas, or cells as h3:8.")
    of: str | None = Field(
        None,
        description="written: where posts were written. mentioned: the places that they name. profile: the home in the "
        "author's profile. Unset: written if the home has a city, else mentioned.",
    )
    period: str = Field("week", description="The time that one count covers: slot, day, week or all.")
    name_column: str | None = Field(None, description="The file's column of names. Unset: the one that looks so.")
    layer: str | None = Field(None, description="The file's layer, if several hold polygons.")
    save_as: str | None = Field(None, description="The name to store the areas under. Unset: the file's.")
    labels: str | None = Field(None, description="A table of labels by post_id or user_id, to count each by itself.")
    label_column: str | None = Field(None, description="Its column of labels. Unset: `label`, or its only other one.")
    label_values: list[str] = Field([], description="The labels to count. A release must list them.")
    per: str | None = Field(None, description="A column of numbers in the areas' file, for a rate in each thousand.")


class AreaCountsConfig(CountsConfig, SpendConfig):
    epsilon: float = Field(description="Privacy loss of the whole release, for adding or removing one author.")
    name: str | None = Field(None, description="Name of a new series. Unset: from its areas, period and topic.")


@table_assets([COUNTS, AREAS], "counts", lineage(products.COUNTS))
def counts(config: CountsConfig, store: StoreParam, prepared: PreparedParam) -> Results:
    found = prepared.counts or pipeline.prepare_counts(store, Query.parse(config.model_dump(), "the counts"))()
    exact.record(store, found)
    located, authors = found.rows.select(pl.sum("located", "authors")).row(0)
    metadata: dict[str, Any] = {"of": found.rows["of"][0], "map": picture.map_of_counts(found.areas, found.rows)}
    if metadata["of"] == "written":
        metadata["located share"] = round(located / (authors or 1), 2)
    yield materialized(store, COUNTS, metadata)
    yield materialized(store, AREAS)


@table_assets([AREA_COUNTS, COUNT_RELEASES, AREA_SHAPES], "counts", ["posts", "places"])
def area_counts(
    config: AreaCountsConfig, store: StoreParam, prepared: PreparedParam, previews: PreviewsParam
) -> Results:
    def query() -> ReleaseQuery:
        return ReleaseQuery.parse(config.model_dump(exclude=set(SpendConfig.model_fields)), "the counts")

    settle_region(store)
    if not (bill := spending.release(store, config, lambda: propose(store, query()), prepared, previews)):
        yield check_rows(store, AREA_COUNTS)
        return
    if bill.proposal.areas:
        inputs.store_areas(store, bill.proposal.areas)
    name, metadata = bill.proposal.series, preview_metadata(bill)
    rows, shapes, terms = (
        store.frame(f"FROM ({table.source}) WHERE name = $name", name=name)
        for table in (AREA_COUNTS, AREA_SHAPES, COUNT_RELEASES)
    )
    if len(rows):
        metadata["map"] = picture.map_of_counts(Areas.from_frame(name, shapes), rows.join(terms, "start"))
    yield materialized(store, AREA_COUNTS, metadata)
    yield materialized(store, COUNT_RELEASES)
    yield materialized(store, AREA_SHAPES)
