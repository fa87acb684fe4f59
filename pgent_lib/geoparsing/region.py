"""Find the region that a collection is about: a short list of countries and states, from the places that it names."""

from pathlib import Path

import numpy as np
import polars as pl

from pgent_lib.catalog.mentions import SURE
from pgent_lib.geoparsing.geoparser import Geoparser
from pgent_lib.places.world import WORLD, region_label, world

LEAST_AUTHORS = 20  # behind each unit, as the privacy guarantee asks of a default
SAMPLE = 20_000  # posts
_LEAST_SHARE = 0.04  # of the authors who name a place, for a unit
_COVERED = 0.45  # the units together have this share of them, and a country's states this share of its own
_MOST_UNITS = 6


def find_region(posts: pl.DataFrame, weights_file: str | Path | None = None) -> list[str]:
    """Return the region's units, busiest first, or `world`. A post with no `user_id` is its own author."""
    posts = posts[np.linspace(0, len(posts) - 1, min(len(posts), SAMPLE), dtype=int)]
    found = Geoparser(weights_file=weights_file).find(posts["text"]).filter(pl.col("confidence") >= SURE)
    user_id = pl.lit(posts["user_id"].cast(pl.String).gather(found["row"]))
    author = pl.when(user_id.is_null()).then("row").otherwise(user_id.hash())
    return units_of(found.with_columns(author=author))


def units_of(mentions: pl.DataFrame) -> list[str]:
    """Choose the units from mentions with an `author`, a `country`, and a `region_id` if they lie in one state."""
    named = mentions.drop_nulls("country").select("author", "country", "region_id").unique()
    named = named.with_columns(share=1 / pl.len().over("author") / pl.col("author").n_unique())
    columns = "place_id", "kind", "country", "region_id", "population"
    known = world().filter(pl.col("kind").is_in(["country", "region"])).select(columns).collect()
    # Any collection names the most populous countries now and then.
    least_share = _LEAST_SHARE * (pl.col("population").fill_null(0) / 1e6).log10().clip(1)

    def busy(kind: str, key: str) -> pl.DataFrame:
        sums = named.group_by(key).agg(pl.sum("share").round(9), authors=pl.n_unique("author"))
        units = sums.join(known.filter(kind=kind), key)
        return units.filter(pl.col("share") >= least_share, pl.col("authors") >= LEAST_AUTHORS)

    states, units = busy("region", "region_id"), list[tuple[float, str]]()
    for country, share, place_id in busy("country", "country").select("country", "share", "place_id").rows():
        own = states.filter(country=country).select("share", "place_id").rows()
        units += own if sum(part for part, _ in own) >= _COVERED * share else [(share, place_id)]
    units = sorted(units, reverse=True)[:_MOST_UNITS]
    if sum(share for share, _ in units) < _COVERED:
        return [WORLD]
    return [region_label({"place_id": place_id}) for _, place_id in units]
