"""The paper's events, which last one slot: run its four stages in a row, and list each event's keywords."""

import datetime as dt
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from pgent_lib.core.slots import week_of
from pgent_lib.events.clusters import find_clusters
from pgent_lib.events.keywords import find_burst_keywords, weigh_keywords
from pgent_lib.events.seeds import find_seeds
from pgent_lib.settings import Settings

MAX_KEYWORDS = 6


class SlotEvents(NamedTuple):
    """The tables of the paper's stages. A slot event is a cluster that has a vector."""

    seeds: pl.DataFrame
    clusters: pl.DataFrame
    vectors: pl.DataFrame


def find_slot_events(geotags: pl.DataFrame, slots: Sequence[dt.datetime], settings: Settings) -> SlotEvents:
    """The events of the slots, from geotagged posts up to each slot's end."""
    seeds = find_seeds(geotags, sorted({week_of(slot) for slot in slots}), settings)
    clusters = find_clusters(geotags, seeds, slots, settings)
    keywords = find_burst_keywords(geotags, clusters, settings)
    return SlotEvents(seeds, clusters, weigh_keywords(geotags, clusters, keywords, settings))


def heaviest_keywords(weights: pl.DataFrame, event: list[str]) -> pl.DataFrame:
    """List the heaviest `keywords` for each value of the columns `event`. Words of a listed phrase are left out."""
    heaviest = weights.sort("weight", "keyword", descending=[True, False])
    heaviest = heaviest.filter(pl.int_range(pl.len()).over(event) < 3 * MAX_KEYWORDS)
    words = heaviest.select(*event, pl.col("keyword").str.split(" ")).filter(pl.col("keyword").list.len() > 1)
    return (
        heaviest.join(words.explode("keyword"), on=[*event, "keyword"], how="anti", maintain_order="left")
        .group_by(event)
        .agg(keywords=pl.col("keyword").head(MAX_KEYWORDS))
    )
