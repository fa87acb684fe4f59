"""All that counting needs to know of the posts, whatever the areas and the periods."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from pgent_lib.catalog.events import point_of
from pgent_lib.catalog.geocodes import CANDIDATES
from pgent_lib.catalog.posts import TAG_BOX
from pgent_lib.core.boxes import Edges, middle, unwrapped, wrapped
from pgent_lib.core.posts import slot_number
from pgent_lib.counts.evidence import points_of
from pgent_lib.counts.periods import period_of
from pgent_lib.counts.topics import mentions

POST_COLUMNS = ("post_id", "user_id", "slot", "lat", "lon", "is_repost", "tag_kind", *TAG_BOX)
GEOCODE_COLUMNS = ("post_id", "above_threshold", *CANDIDATES)


class Gathered(NamedTuple):
    """`posts` has `user_id`, its number `author`, `slot`, `slot_number`, the geotag `lat` and `lon`, and these flags:

    `counted`: it is no repost, and its author takes part in its period.
    `nowhere`: it is a bot's, on a town's tag, or tagged in another city.
    `placeable`: it is neither that nor a repost.
    `on_topic`: it has an entry of the topic, or there is no topic.
    """

    posts: pl.DataFrame
    points: pl.DataFrame  # of the placeable posts
    mentions: pl.DataFrame  # a column for each entry of the topic

    @property
    def has_topic(self) -> bool:
        return self.mentions.width > 0

    def authors_by_entry(self, periods: Sequence[range]) -> dict[str, int]:
        within = self.posts["counted"] & pl.Series(period_of(self.posts["slot_number"], periods) >= 0)
        return {entry.name: self.posts["author"].filter(entry & within).n_unique() for entry in self.mentions}

    def only(self, turns: pl.DataFrame, periods: Sequence[range]) -> "Gathered":
        """Count only these turns: rows of `user_id` and `start`, the first slot number of one of the periods."""
        turns = turns.select("user_id", "start", taken=True).unique()
        found = self._with_start(periods).join(turns, ["user_id", "start"], "left", maintain_order="left")
        return self._replace(posts=self.posts.with_columns(pl.col("counted") & found["taken"].is_not_null()))

    def posters(self, periods: Sequence[range]) -> pl.DataFrame:
        """`user_id` and `start` of each post in the periods, reposts included: who posted when is public."""
        return self._with_start(periods).drop_nulls()

    def _with_start(self, periods: Sequence[range]) -> pl.DataFrame:
        starts = pl.Series([*(period.start for period in periods), None], dtype=pl.Int64)
        return self.posts.select("user_id", start=starts.gather(period_of(self.posts["slot_number"], periods)))


def gather(
    posts: pl.DataFrame, geocodes: pl.DataFrame, not_places: pl.DataFrame, box: Edges, topic: list[str]
) -> Gathered:
    """`posts` has `POST_COLUMNS`, and `text` if there is a topic. `geocodes` has `GEOCODE_COLUMNS`."""
    found, own = mentions(posts["text"], topic) if topic else pl.DataFrame(), ~pl.col("is_repost")
    posts = posts.select(POST_COLUMNS).with_row_index("post").with_columns(pl.when(own).then(pl.col("lat", "lon")))
    nowhere = pl.any_horizontal(
        pl.col("user_id").is_in(not_places["user_id"].implode()),
        pl.sql_expr(point_of("lat", "lon")).is_in(not_places["point"].implode()),
        _is_tagged_outside(box),
    )
    posts = posts.with_columns(nowhere=nowhere.fill_null(False)).with_columns(placeable=own & ~pl.col("nowhere"))
    flagged = posts.select(
        *("user_id", "slot", slot_number(), "lat", "lon", "nowhere", "placeable"),
        author=pl.col("user_id").cast(pl.Categorical(pl.Categories.random())).to_physical().cast(pl.Int64),
        counted=own,
        on_topic=found.select(pl.any_horizontal(pl.all())).to_series() if topic else True,
    )
    return Gathered(flagged, points_of(posts.filter("placeable"), geocodes), found)


def _is_tagged_outside(box: Edges) -> pl.Expr:
    west, south, east, north = unwrapped(box)
    tag_west, tag_east = (wrapped(pl.col(edge), middle(box)[1]) for edge in ("tag_west", "tag_east"))
    apart = (tag_east < west) | (tag_west > east) | (pl.col("tag_north") < south) | (pl.col("tag_south") > north)
    return apart & (tag_west <= tag_east) & pl.col("lat").is_null()
