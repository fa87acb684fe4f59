"""One frame with all that counting needs to know of each post."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from pgent_lib.core.boxes import Edges, middle, unwrapped, wrapped
from pgent_lib.core.posts import slot_number
from pgent_lib.counts.periods import period_of
from pgent_lib.counts.topics import mentions
from pgent_lib.events.not_places.sifting import unlisted

TAG_BOX = ("tag_west", "tag_south", "tag_east", "tag_north")
POST_COLUMNS = ("post_id", "user_id", "slot", "lat", "lon", "is_repost", "tag_kind", *TAG_BOX)
CANDIDATES = ("candidate_lats", "candidate_lons", "candidate_probabilities")
GEOCODE_COLUMNS = ("post_id", "above_threshold", *CANDIDATES)


class Gathered(NamedTuple):
    """`posts` adds to `POST_COLUMNS` the candidates, `slot_number`, and three flags:

    `counted`: it is the author's own post. `nowhere`: it is a bot's, on a town's tag, or tagged in another city.
    `on_topic`: it has an entry of the topic, or there is no topic.
    """

    posts: pl.DataFrame
    mentions: pl.DataFrame  # a column for each entry of the topic

    def authors_by_entry(self, periods: Sequence[range]) -> dict[str, int]:
        within = self.posts["counted"] & pl.Series(period_of(self.posts["slot_number"].to_numpy(), periods) >= 0)
        return {entry.name: self.posts["user_id"].filter(entry & within).n_unique() for entry in self.mentions}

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
    found = mentions(posts["text"], topic) if topic else pl.DataFrame()
    real = unlisted(posts.select("user_id", "lat", "lon").with_row_index(), not_places)["index"]
    # The paper's matcher gives shares and not probabilities, so only its accepted answers are evidence.
    accepted = geocodes.remove(~pl.col("above_threshold").cast(pl.Boolean)).select("post_id", *CANDIDATES)
    own = ~pl.col("is_repost")
    posts = posts.select(POST_COLUMNS).with_columns(
        slot_number(),
        pl.when(own).then(pl.col("lat", "lon")).name.keep(),
        counted=own,
        nowhere=pl.repeat(True, len(posts), eager=True).scatter(real, False) | _is_tagged_outside(box),
        on_topic=found.select(pl.any_horizontal(pl.all())).to_series() if topic else True,
    )
    return Gathered(posts.join(accepted, "post_id", "left", maintain_order="left"), found)


def _is_tagged_outside(box: Edges) -> pl.Expr:
    west, south, east, north = unwrapped(box)
    tag_west, tag_east = (wrapped(pl.col(edge), middle(box)[1]) for edge in ("tag_west", "tag_east"))
    apart = (tag_east < west) | (tag_west > east) | (pl.col("tag_north") < south) | (pl.col("tag_south") > north)
    return (apart & (tag_west <= tag_east) & pl.col("lat").is_null()).fill_null(False)
