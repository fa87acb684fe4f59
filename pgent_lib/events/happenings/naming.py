"""Where an event was, in its own crowd's words if they say."""

import itertools

import polars as pl

from pgent_lib.core.geometry import squared_apart
from pgent_lib.events.archive import with_metres
from pgent_lib.events.happenings.wording import IS_TELLING
from pgent_lib.events.not_places.labels import label_of
from pgent_lib.events.phrases import find_phrases
from pgent_lib.places.naming import name_crowds
from pgent_lib.settings import Settings
from pgent_lib.text.tokens import UNSPACED

NEAR_M = 500


def name_events(
    events: pl.DataFrame, members: pl.DataFrame, said: pl.DataFrame, places: pl.DataFrame, settings: Settings
) -> pl.Series:
    """The place nearby that its authors name, or else their geotags' label, or else whatever lies at its middle."""
    own = pl.concat([_mentioned(events, said, places, settings), _labelled(members)]).unique("event", keep="first")
    names = events.select("event").join(own, on="event", how="left", maintain_order="left")["name"]
    if not names.has_nulls():
        return names
    return names.fill_null(name_crowds(events.select("lat", "lon"), places, settings.city.area))


def _mentioned(events: pl.DataFrame, said: pl.DataFrame, places: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """Each word of the name must have been said, and one of them seldom elsewhere."""
    spots = places.select("name", "other_names", "kind", "lat", "lon").remove(pl.col("kind").is_in(["town", "region"]))
    around = pl.DataFrame(list(itertools.product((-1, 0, 1), repeat=2)), ["east", "north"], orient="row")
    column, row = ((pl.col(axis) // NEAR_M).cast(pl.Int64) for axis in ("x", "y"))
    near = (
        events.join(around, how="cross")
        .select("event", "x", "y", column=column + pl.col("east"), row=row + pl.col("north"))
        .join(with_metres(spots, settings).with_columns(column=column, row=row), on=["column", "row"])
        .with_columns(spelling=pl.concat_list("name", pl.col("other_names").fill_null([])))
        .explode("spelling")
        .group_by("event", "name", "spelling")
        .agg(distance=squared_apart().sqrt().min())
        .filter(pl.col("distance") <= NEAR_M)
    )
    names = near["spelling"].unique()
    phrases = find_phrases(names)
    words = pl.DataFrame({"spelling": names.gather(phrases.row), "term": phrases.term})
    words = words.filter(phrases.length == 1 + (phrases.tokens.kinds[phrases.first] == UNSPACED)).unique()
    return (
        near.join(words, on="spelling")
        .join(said, on=["event", "term"], how="left")
        .group_by("event", "name", "spelling", "distance")
        .agg(
            is_said=pl.col("authors").is_not_null().all() & IS_TELLING.any(),
            weight=(pl.col("authors").min() * pl.col("ratio").sort().log1p().sum()).round(6),
        )
        .filter("is_said")
        .sort(-pl.col("weight"), "distance", "name")
        .unique("event", keep="first")
        .select("event", "name")
    )


def _labelled(members: pl.DataFrame) -> pl.DataFrame:
    labels = members.filter("is_geotag").select("event", "author", name=label_of()).drop_nulls()
    labels = labels.group_by("event", "name").agg(pl.col("author").n_unique()).filter(pl.col("author") >= 2)
    return labels.sort("author", "name").unique("event", keep="last").select("event", "name")
