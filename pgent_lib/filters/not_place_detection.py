"""Build the table `not_places`, which lists town tags and bots. A detection uses no geotag later than its own."""

import polars as pl

from pgent_lib.catalog.events import NOT_PLACES, POINTS_PER_DEGREE
from pgent_lib.core.geometry import with_metres
from pgent_lib.core.posts import inside, slot_number
from pgent_lib.core.slots import ORIGIN, SLOT, SLOTS_PER_DAY, SLOTS_PER_WEEK
from pgent_lib.filters.bots import bots_by_template, bots_by_timing
from pgent_lib.filters.geotag_filter import POINT, drop_since_listed, points_at
from pgent_lib.filters.town_tags import TownNames, names_a_town, place_label, town_tags_by_label, town_tags_by_words
from pgent_lib.settings import Settings

COLUMNS_READ = ("post_id", "user_id", "created_at", "slot", "text", "lat", "lon", "tag_kind", "tag_name")
SMALL_ARCHIVE = 20_000  # geotags
_BY_SETTING = "named in the settings"


def find_not_places(geotags: pl.DataFrame, places: pl.DataFrame | None, settings: Settings) -> pl.DataFrame:
    """Return the rows of `not_places`, largest first. Only the geotags inside the city are tested."""
    options = settings.not_places
    geotags = geotags.select(COLUMNS_READ).filter(inside(settings.city.area)).sort("created_at", "post_id")
    if geotags.is_empty():
        return pl.DataFrame(schema=NOT_PLACES.schema())
    geotags = with_metres(geotags, settings.city.area).with_row_index("row")
    geotags = geotags.with_columns(point=POINT, label=place_label(), author=pl.col("user_id").hash())

    # A detection has the `row` of the geotag that triggered it, and a `reason`.
    by_setting = geotags.select("row", "point", "user_id", reason=pl.lit(_BY_SETTING))
    towns = [by_setting.filter(pl.col("point").is_in(points_at(options.town_tags))).drop("user_id")]
    bots = [by_setting.filter(pl.col("user_id").is_in(options.bots)).drop("point")]
    if options.detect:
        names = TownNames(geotags, places, settings.city.area)
        towns += [town_tags_by_label(geotags, names), town_tags_by_words(geotags, names)]
        bots += [bots_by_template(geotags), bots_by_timing(geotags)]

    town_rows = _first_detections(towns, geotags, "point", points_at(options.venues)).with_columns(kind=pl.lit("town"))
    bot_rows = _first_detections(bots, geotags, "user_id", list(options.people)).with_columns(kind=pl.lit("bot"))
    listed = pl.concat([town_rows, bot_rows], how="diagonal")
    listed = listed.with_columns(since=geotags["slot"].gather(listed["row"]))
    rounded = ((pl.col("lat", "lon") * POINTS_PER_DEGREE + 0.5).floor() / POINTS_PER_DEGREE).round(4)
    listed = listed.with_columns(pl.when(kind="town").then(rounded), void_from=_void_from())
    return NOT_PLACES.completed(listed).sort("kind", "posts", "point", "user_id", descending=[True, True, False, False])


def not_places_by_own_posts(posts: pl.DataFrame, places: pl.DataFrame | None, settings: Settings) -> pl.Series:
    """Mark the posts of bots and on town tags, using only the settings and each author's own posts. For releases."""
    options, user, box = settings.not_places, pl.col("user_id"), settings.city.area
    is_town, bots = POINT.is_in(points_at(options.town_tags)), list(options.bots)
    if options.detect:
        geotags = posts.select(COLUMNS_READ).with_row_index("row").filter(inside(box)).sort("created_at", "post_id")
        geotags = geotags.with_columns(point=POINT, label=place_label(), author=user.hash())
        labelled = geotags.filter(names_a_town(geotags["label"], TownNames(geotags.clear(), places, box)))
        is_town |= pl.int_range(pl.len()).is_in(labelled["row"].implode())
        bots += bots_by_template(geotags)["user_id"].unique().to_list()
    is_town &= ~POINT.is_in(points_at(options.venues))
    return posts.select((is_town | user.is_in(bots) & ~user.is_in(list(options.people))).fill_null(False)).to_series()


def _first_detections(detections: list[pl.DataFrame], geotags: pl.DataFrame, key: str, exempt: list) -> pl.DataFrame:
    """Return the first detection of each point or author, with its totals."""
    first = pl.concat(detections, how="diagonal").sort("row", maintain_order=True).unique(key, keep="first")
    first = first.remove(pl.col(key).is_in(exempt))
    totals = geotags.join(first, on=key, how="semi").group_by(key)
    counts = {"authors": pl.col("user_id").n_unique().cast(pl.Int32), "posts": pl.len().cast(pl.Int32)}
    return first.join(totals.agg(pl.col("lat", "lon").first(), **counts), on=key)


def _void_from() -> pl.Expr:
    """The slot from which earlier geotags are void: the next day's, or the next week's if re-indexing is slow."""
    step = pl.when(pl.col("row") < SMALL_ARCHIVE).then(SLOTS_PER_DAY).otherwise(SLOTS_PER_WEEK)
    return ORIGIN + (slot_number("since") // step + 1) * step * pl.lit(SLOT)


def filter_geotags(geotags: pl.DataFrame, places: pl.DataFrame | None, settings: Settings) -> pl.DataFrame:
    """Detect town tags and bots, and drop their geotags from then on. `places` is the gazetteer, if any."""
    return drop_since_listed(geotags, find_not_places(geotags, places, settings))
