"""From geotags to events: the four stages in a row."""

import datetime as dt
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from pgent_lib.core.slots import week_of
from pgent_lib.events.clusters import find_clusters
from pgent_lib.events.keywords import find_burst_keywords
from pgent_lib.events.seeds import find_seeds
from pgent_lib.events.vectors import weigh_keywords
from pgent_lib.settings import Settings


class Events(NamedTuple):
    """An event is a cluster that has a vector."""

    seeds: pl.DataFrame
    clusters: pl.DataFrame
    vectors: pl.DataFrame


def detect_events(geotags: pl.DataFrame, slots: Sequence[dt.datetime], settings: Settings) -> Events:
    """The events of the slots, from geotagged posts up to each slot's end."""
    seeds = find_seeds(geotags, sorted({week_of(slot) for slot in slots}), settings)
    clusters = find_clusters(geotags, seeds, slots, settings)
    keywords = find_burst_keywords(geotags, clusters, settings)
    return Events(seeds, clusters, weigh_keywords(geotags, clusters, keywords, settings))
