"""The out-of-area filter: find posts that were evidently written in another city.

A decision uses only the post and its author's geotags.
"""

import polars as pl

from pgent_lib.catalog.posts import TAG_BOX
from pgent_lib.core.boxes import Edges, halves
from pgent_lib.core.geometry import distance_to_box_m
from pgent_lib.core.posts import slot_number
from pgent_lib.core.slots import SLOTS_PER_DAY
from pgent_lib.geoparsing.elsewhere import is_elsewhere
from pgent_lib.settings import Settings

_UNKNOWN = pl.lit(None, pl.Boolean)


def with_stated_location(posts: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """Add `tag_away`, which is null if the place tag does not tell, and `profile_away`."""
    box, has_box = settings.city.area, pl.col("tag_west").is_not_null()
    tag_away, profile_away = _UNKNOWN, pl.lit(False)
    if posts["tag_west"].count() or posts["tag_name"].count():
        names = posts.select(pl.when(~has_box).then("tag_name")).to_series()
        tag_away = (
            pl.when(pl.when(has_box).then(~tag_meets(box)).otherwise(is_elsewhere(names, box)))
            .then(True)
            .when(has_box & pl.col("tag_kind").ne_missing("region"))
            .then(False)
        )
    if settings.matching.away_by_profile and posts["profile_location"].count():
        profile_away = pl.lit(is_elsewhere(posts["profile_location"], box))
    return posts.with_columns(tag_away=tag_away, profile_away=profile_away)


def is_away(posts: pl.DataFrame, geotags: pl.DataFrame, settings: Settings) -> pl.Series:
    """Test posts from `with_stated_location`. The tag decides, else the author's geotags so far, else the profile."""
    return posts.select(pl.coalesce("tag_away", _by_geotags(posts, geotags, settings), "profile_away")).to_series()


def _by_geotags(posts: pl.DataFrame, geotags: pl.DataFrame, settings: Settings) -> pl.Expr:
    """Whether the author's latest geotag is far away. Null if it is old, unless they never geotagged here."""
    options = settings.matching
    far = distance_to_box_m(pl.col("lat"), pl.col("lon"), settings.city.area) > 1000 * options.away_km
    doubtful = pl.concat([geotags.filter(far).select("user_id"), posts.filter("profile_away").select("user_id")])
    if doubtful.is_empty() or not options.away_days:
        return _UNKNOWN
    positions = geotags.join(doubtful, on="user_id", how="semi", maintain_order="left").select(
        "user_id", slot_number(), seen=slot_number(), far=far, never_here=(~far).cum_sum().over("user_id") == 0
    )
    is_recent = pl.col("slot_number") - pl.col("seen") <= options.away_days * SLOTS_PER_DAY
    decided = (
        posts.select("user_id", slot_number())
        .with_row_index()
        .join(positions, on="user_id", how="semi")
        .sort("slot_number")
        .join_asof(positions, on="slot_number", by="user_id", check_sortedness=False)
        .filter(is_recent | pl.col("never_here"))
    )
    return pl.lit(pl.repeat(None, len(posts), dtype=pl.Boolean, eager=True).scatter(decided["index"], decided["far"]))


def tag_meets(box: Edges) -> pl.Expr:
    """Whether the place tag's box overlaps the city's. Either may cross the antimeridian."""
    west, south, east, north = map(pl.col, TAG_BOX)
    across = (
        pl.when(west <= east).then((west <= right) & (east >= left)).otherwise((west <= right) | (east >= left))
        for left, _, right, _ in halves(box)
    )
    return pl.any_horizontal(across) & (south <= box[3]) & (north >= box[1])


def without_away_posts(posts: pl.DataFrame, geotags: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """Blank the posts from other cities and unset `wanted`. They stay, to count among their author's posts."""
    away = is_away(posts, geotags, settings)
    if not away.any():
        return posts
    return posts.with_columns(
        pl.when(~away).then(pl.col("^tag_(kind|name)$")),
        pl.col("wanted") & ~away,
        text=pl.when(~away).then("text").otherwise(pl.lit("")),
    )
