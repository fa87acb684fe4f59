"""From placed posts to the rows of `events`.

An *episode* is a run of slots in which one spot is crowded. An event is the episodes that belong together.
"""

from collections.abc import Callable

import numpy as np
import polars as pl

from pgent_lib.catalog.events import EVENTS
from pgent_lib.core.geometry import Plane, squared_apart
from pgent_lib.core.posts import inside, slot_number
from pgent_lib.core.slots import SLOTS_PER_DAY
from pgent_lib.events.archive import with_metres
from pgent_lib.events.components import connect
from pgent_lib.events.happenings.naming import name_events
from pgent_lib.events.happenings.spots import number_spots
from pgent_lib.events.happenings.usual import surprise, usual_authors
from pgent_lib.events.happenings.wording import Wording
from pgent_lib.settings import Settings

SPOT_M = 750
NEIGHBOUR_M = 600  # between the middles of two episodes of one event
CROWDED_SCORE, EPISODE_SCORE = 0.8, 1.5
LONGEST_BREAK_SLOTS = SLOTS_PER_DAY + 1  # from one night of a festival to the next
SAMPLE_POSTS = 40_000  # read to tell how common a term is
_SCORE = surprise(pl.col("authors"), pl.col("usual"))


def find_happenings(
    posts: pl.DataFrame, read: Callable[[pl.Series], pl.DataFrame], places: pl.DataFrame, settings: Settings
) -> pl.DataFrame:
    """`posts` have the hashes `post` and `author`, and created_at, slot, lat, lon and is_geotag.

    `read` gives post, text, tag_kind and tag_name for some of them. Few are needed, and all might not fit in memory.
    """
    posts = with_metres(posts.filter(inside(settings.city.area)), settings).drop("lat", "lon")
    if posts.is_empty():
        return pl.DataFrame(schema=EVENTS.schema())
    posts = posts.with_columns(slot_number(), number_spots(posts, SPOT_M))
    crowds, posts_in_all, step = _crowds(posts), len(posts), len(posts) // SAMPLE_POSTS + 1
    posts = posts.join(crowds.drop("usual"), on=["spot", "slot_number"], how="left")
    posts = posts.filter(pl.col("episode").is_not_null() | (pl.col("post") % step == 0))
    posts = posts.join(read(posts["post"]), on="post").sort("created_at", "post")

    members = posts.drop_nulls("episode")
    wording = Wording(members, posts.filter(pl.col("episode").is_null())["text"], step, posts_in_all)
    episodes = _with_events(members, wording).join(crowds.group_by("episode").agg(pl.col("usual").sum()), on="episode")
    members = members.join(episodes.select("episode", "event"), on="episode", maintain_order="left")
    events = (
        _describe(members, settings)
        .join(episodes.group_by("event").agg(pl.col("usual").sum()), on="event")
        .with_columns(score=_SCORE.round(2), usual_authors=pl.col("usual").round(2))
        .filter(pl.col("authors") >= settings.events.min_authors, pl.col("score") >= settings.events.min_score)
        .sort("score", "event", descending=[True, False])
        .with_row_index("event_id", offset=1)
    )
    said = wording.said(episodes.join(events, on="event", how="semi"))
    events = events.join(wording.keywords(said), on="event", how="left", maintain_order="left").with_columns(
        pl.col("keywords").fill_null([]), place_name=name_events(events, members, said, places, settings)
    )
    return events.select(EVENTS.names).cast(EVENTS.schema())


def _crowds(posts: pl.DataFrame) -> pl.DataFrame:
    """The crowded slots of each spot, with their `usual` authors and their `episode`. One quiet slot is no break."""
    counts = posts.group_by("spot", "slot_number").agg(authors=pl.col("author").n_unique()).sort("spot", "slot_number")
    crowds = counts.with_columns(usual=usual_authors(counts)).filter(pl.col("authors") >= 2, _SCORE >= CROWDED_SCORE)
    opens = ((pl.col("spot").diff() != 0) | (pl.col("slot_number").diff() > 2)).fill_null(True)
    score = surprise(pl.col("authors").sum(), pl.col("usual").sum())
    crowds = crowds.with_columns(episode=opens.cum_sum()).filter(score.over("episode") >= EPISODE_SCORE)
    return crowds.select("spot", "slot_number", "usual", pl.col("episode").rle_id())


def _with_events(members: pl.DataFrame, wording: Wording) -> pl.DataFrame:
    """Neighbouring episodes are one `event` if they overlap in time, or follow each other and share a rare term."""
    slots = pl.col("slot_number")
    episodes = members.group_by("episode").agg(pl.col("x", "y").median(), first=slots.min(), last=slots.max())
    days = pl.int_ranges(pl.col("first") // SLOTS_PER_DAY, (pl.col("last") + LONGEST_BREAK_SLOTS) // SLOTS_PER_DAY + 1)
    pairs = (
        episodes.lazy()
        .with_columns(day=days)
        .explode("day")
        .join(episodes.lazy().with_columns(day=pl.col("first") // SLOTS_PER_DAY), on="day")
        .filter(squared_apart() <= NEIGHBOUR_M**2, pl.col("first") <= pl.col("first_right"))
        .select("episode", other="episode_right", gap=pl.col("first_right") - pl.col("last"))
        .collect()
    )
    gap = pl.col("gap")
    links = pl.concat([pairs.filter(gap <= 0), wording.kindred(pairs.filter(gap.is_between(1, LONGEST_BREAK_SLOTS)))])
    event = connect(len(episodes), links["episode"].to_numpy(), links["other"].to_numpy())
    return pl.DataFrame({"episode": np.arange(len(event), dtype=np.uint32), "event": event})


def _describe(members: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    local = pl.col("created_at").dt.convert_time_zone(settings.city.zone).dt.replace_time_zone(None)
    author = pl.col("author")
    x, y = (pl.col(axis).filter(author.is_first_distinct()).quantile(0.5, "lower") for axis in ("x", "y"))
    events = members.group_by("event").agg(
        x,
        y,
        start=local.first(),
        end=local.last(),
        first_slot=pl.col("slot").first(),
        last_slot=pl.col("slot").last(),
        radius_m=((pl.col("x") - x) ** 2 + (pl.col("y") - y) ** 2).sqrt().quantile(0.9).round(),
        authors=author.n_unique(),
        geotag_authors=author.filter("is_geotag").n_unique(),
        posts=pl.len(),
    )
    lat, lon = Plane.around(settings.city.area).to_degrees(events["x"], events["y"])
    return events.with_columns(lat=lat.round(6), lon=lon.round(6))
