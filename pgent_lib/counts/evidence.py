"""What counting needs to know of each post: its author, slot, topic and label, and its places.

Exact counts take where it was written from the geocodes. A release must not, since they rest on other authors' geotags.
"""

import itertools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import polars as pl

from pgent_lib.catalog.geocodes import CANDIDATES
from pgent_lib.catalog.posts import TAG_BOX
from pgent_lib.core.boxes import Edges, wrapped
from pgent_lib.core.errors import PgentError
from pgent_lib.core.posts import slot_number
from pgent_lib.counts.names import Mentions, Names
from pgent_lib.counts.periods import period_of
from pgent_lib.counts.query import MAX_LABELS
from pgent_lib.counts.topics import match_topic
from pgent_lib.filters.geotag_filter import is_listed
from pgent_lib.filters.out_of_area import is_away, tag_meets, with_stated_location
from pgent_lib.reading.label_files import Labels, label_key
from pgent_lib.settings import Settings

POST_COLUMNS = ("post_id", "user_id", "slot", "lat", "lon", "tag_kind", *TAG_BOX)
OWN_COLUMNS = (*POST_COLUMNS, "created_at", "text", "tag_name", "profile_location")
NAMING_COLUMNS = ("post_id", "user_id", "slot")
GEOCODE_COLUMNS = ("post_id", "above_threshold", *CANDIDATES)
# Some place is proposed for almost any post, so a faint candidate says nothing about the author. Its probability counts
# for nothing below the first of these, and in full from the second. A name is proposed for fewer posts than a geocode.
GEOCODE_RAMP, NAME_RAMP = (0.05, 0.35), (0.02, 0.2)
_IN_TAG = (0.3, 0.5, 0.7)  # shares of the way across a box, whose corners are mostly in other districts
_TEXTS_AT_ONCE = 40_000


class Selection(NamedTuple):
    """Which posts count, and under which label. Counts have a group for each label and, if some may not, the rest."""

    on_topic: np.ndarray  # by post. All are, without a topic
    group: np.ndarray  # by post: the index of its label, or `len(labels)` for the rest
    labels: Sequence[str | None]  # [None] without labels
    entries: dict[str, np.ndarray]  # the posts that each entry of the topic found

    @property
    def groups(self) -> int:
        return len(self.labels) + (bool(self.entries) or self.labels[0] is not None)


class Evidence(NamedTuple):
    """`posts` has the number `author`, `slot_number`, the geotag `lat` and `lon`, and `nowhere`.

    A post is nowhere if it is a bot's, on a town's tag, or tagged in another city. `points` has the others' places:
    `post` (its row), `lat`, `lon` and `chance`. A post's chances add up to at most 1. Counts of what is mentioned, or
    of profiles, have `names` in the place of points and geotags.
    """

    posts: pl.DataFrame
    points: pl.DataFrame
    selection: Selection
    names: Names | None = None

    @property
    def geotags(self) -> pl.DataFrame:
        """The posts whose geotag is a real place."""
        return self.posts.filter(pl.col("lat").is_not_null(), ~pl.col("nowhere"))

    def authors_by_entry(self, periods: Sequence[range]) -> dict[str, int]:
        within = period_of(self.posts["slot_number"], periods) >= 0
        entries = self.selection.entries
        return {entry: self.posts["author"].filter(found & within).n_unique() for entry, found in entries.items()}


def select_posts(
    posts: pl.DataFrame, topic: list[str], labels: Labels | None = None, label_values: Sequence[str] = ()
) -> Selection:
    """`posts` needs `text` if there is a topic. Without `label_values`, every value in the labels is counted."""
    entries = match_topic(posts["text"], topic) if topic else {}
    wanted = [found for entry, found in entries.items() if not entry.startswith("-")]
    on_topic = np.logical_or.reduce(wanted) if topic else np.ones(len(posts), bool)
    if labels is None:
        return Selection(on_topic, (~on_topic).astype(np.int64), [None], entries)
    values = list(label_values) or labels.values
    if len(values) > MAX_LABELS:
        raise PgentError(
            f"The column {labels.column} has {len(values):,} labels, and the limit is {MAX_LABELS}. "
            "Choose another with --label-column, or some of them with --label-values."
        )
    keys = label_key(pl.Series(values)).to_list()
    numbers = {key: keys.index(key) for key in keys}
    label = label_key(labels.of(posts)).replace_strict(numbers, default=len(values), return_dtype=pl.Int64).to_numpy()
    return Selection(on_topic, np.where(on_topic, label, len(values)), values, entries)


def from_geocodes(
    posts: pl.DataFrame, selection: Selection, geocodes: pl.DataFrame, not_places: pl.DataFrame, box: Edges
) -> Evidence:
    """The evidence of exact counts. `posts` has `POST_COLUMNS` and no repost, and `geocodes` has `GEOCODE_COLUMNS`."""
    posts = _flagged(posts, is_listed(not_places), box)
    # The paper's matcher gives shares and not probabilities, so only its accepted answers are evidence.
    accepted = geocodes.remove(~pl.col("above_threshold").cast(pl.Boolean))
    to_place = posts.filter(_TO_PLACE).select("post_id", "post")
    post = accepted.select("post_id").join(to_place, "post_id", "left", maintain_order="left")["post"]
    lists = dict(zip(("lat", "lon", "chance"), accepted[CANDIDATES], strict=True))
    spots = pl.DataFrame({name: own.explode(empty_as_null=False, keep_nulls=False) for name, own in lists.items()})
    owners = np.repeat(post.cast(pl.Int32).fill_null(-1), lists["chance"].list.len().fill_null(0))
    guesses = spots.insert_column(0, pl.Series("post", owners)).filter(pl.col("post") >= 0)
    return _evidence(posts, _discounted(guesses, *GEOCODE_RAMP), selection)


def from_own_posts(
    posts: pl.DataFrame, people: pl.Series, selection: Selection, places: pl.DataFrame, settings: Settings
) -> Evidence:
    """The evidence of a release. Each author's rests on their own posts, the gazetteer and the built-in weights alone.

    `posts` has `OWN_COLUMNS` and no repost. `people` has one value for all the ids that one person posts under.
    """
    from pgent_lib.filters.not_place_detection import not_places_by_own_posts  # these load Numba
    from pgent_lib.matching.place_names import NameFinder

    posts = _flagged(posts, pl.lit(not_places_by_own_posts(posts, places, settings)), settings.city.area)
    to_place, geotags = posts.filter(_TO_PLACE), posts.drop_nulls("lat").sort("created_at", "post_id")
    to_place = to_place.filter(~is_away(with_stated_location(to_place, settings), geotags, settings))
    finder = NameFinder(places, settings.city.area)

    def named(batch: pl.DataFrame) -> pl.DataFrame:
        spots = finder.spots(batch)
        return _discounted(spots.select(batch["post"].gather(spots["row"]), "lat", "lon", "chance"), *NAME_RAMP)

    with ThreadPoolExecutor(2) as pool:
        guesses = pl.concat(pool.map(named, [*to_place.iter_slices(_TEXTS_AT_ONCE)] or [to_place]))
    return _evidence(posts.with_columns(user_id=people), guesses, selection)


def from_mentions(
    posts: pl.DataFrame, selection: Selection, of: str, mentions: Mentions, places: pl.DataFrame | None
) -> Evidence:
    """The evidence of what is mentioned, or of profiles. `posts` has `NAMING_COLUMNS`, and `places` is the user's."""
    nothing = pl.lit(None, pl.Float64)
    authors = posts.select(slot_number(), lat=nothing, lon=nothing, nowhere=False, author=_author_number())
    return Evidence(authors, pl.DataFrame(), selection, Names.in_posts(of, posts["post_id"], mentions, places))


def _author_number() -> pl.Expr:
    return pl.col("user_id").cast(pl.Categorical(pl.Categories.random())).to_physical().cast(pl.Int64)


_TO_PLACE = pl.col("lat").is_null() & ~pl.col("nowhere")


def _flagged(posts: pl.DataFrame, is_not_place: pl.Expr, box: Edges) -> pl.DataFrame:
    is_tagged_outside = ~tag_meets(box) & pl.col("lat").is_null()
    return posts.with_row_index("post").with_columns(nowhere=(is_not_place | is_tagged_outside).fill_null(False))


def _discounted(guesses: pl.DataFrame, faint: float, sure: float) -> pl.DataFrame:
    chance = pl.col("chance").cast(pl.Float64)
    return guesses.filter(chance > faint).with_columns(chance * ((chance - faint) / (sure - faint)).clip(0, 1))


def _evidence(posts: pl.DataFrame, guesses: pl.DataFrame, selection: Selection) -> Evidence:
    guesses = guesses.cast({"post": posts["post"].dtype})
    geotags = posts.select("post", "lat", "lon", chance=1.0).filter(~posts["nowhere"]).drop_nulls("lat")
    in_tags = _within_tags(posts.filter(_TO_PLACE, tag_kind="district").drop_nulls(TAG_BOX), guesses)
    points = pl.concat([geotags, guesses, in_tags], how="vertical_relaxed")
    post, chances = points["post"].to_numpy(), points["chance"].to_numpy()
    points = points.with_columns(chance=chances / np.bincount(post, chances).clip(1)[post])  # circles of 500 m overlap
    return Evidence(posts.select(slot_number(), "lat", "lon", "nowhere", author=_author_number()), points, selection)


def _within_tags(tagged: pl.DataFrame, guesses: pl.DataFrame) -> pl.DataFrame:
    """What the guesses leave of a post with a district's tag is spread over the middle of the tag's box."""
    guessed = guesses.join(tagged, "post", "semi").group_by("post").agg(pl.sum("chance"))
    west, south, east, north = map(pl.col, TAG_BOX)
    spots = pl.DataFrame(list(itertools.product(_IN_TAG, _IN_TAG)), ["up", "across"], orient="row")
    return (
        tagged.select("post", *TAG_BOX)
        .join(guessed, "post", "left")
        .join(spots, how="cross")
        .select(
            "post",
            lat=south + pl.col("up") * (north - south),
            lon=wrapped(west + pl.col("across") * ((east - west) % 360)),
            chance=(1 - pl.col("chance").fill_null(0)).clip(0) / len(spots),
        )
    )
