"""The list of town tags and bots. Each verdict rests only on the geotags up to the one that settles it."""

import polars as pl

from pgent_lib.catalog.events import NOT_PLACES, POINTS_PER_DEGREE, point_of
from pgent_lib.core.posts import inside, slot_number
from pgent_lib.core.slots import ORIGIN, SLOT, SLOTS_PER_DAY, SLOTS_PER_WEEK
from pgent_lib.events.archive import with_metres
from pgent_lib.events.not_places.bots import judge_by_clock, judge_by_wording
from pgent_lib.events.not_places.labels import judge_by_labels, label_of, name_a_town
from pgent_lib.events.not_places.town_names import TownNames
from pgent_lib.events.not_places.words import judge_by_words
from pgent_lib.settings import Settings

READ = ("post_id", "user_id", "created_at", "slot", "text", "lat", "lon", "tag_kind", "tag_name")
POINT = pl.sql_expr(point_of("lat", "lon"))
SMALL_ARCHIVE = 20_000  # geotags
_BY_SETTING = "named in the settings"


def find_not_places(geotags: pl.DataFrame, places: pl.DataFrame | None, settings: Settings) -> pl.DataFrame:
    """The rows of `not_places`, largest first. Only the geotags inside the city are judged."""
    options = settings.not_places
    geotags = geotags.select(READ).filter(inside(settings.city.area)).sort("created_at", "post_id")
    if geotags.is_empty():
        return pl.DataFrame(schema=NOT_PLACES.schema())
    geotags = with_metres(geotags, settings).with_row_index("row")
    geotags = geotags.with_columns(point=POINT, label=label_of(), author=pl.col("user_id").hash())

    # A verdict has the `row` of the geotag that settled it, and a `reason`.
    by_setting = geotags.select("row", "point", "user_id", reason=pl.lit(_BY_SETTING))
    towns = [by_setting.filter(pl.col("point").is_in(points_at(options.town_tags))).drop("user_id")]
    bots = [by_setting.filter(pl.col("user_id").is_in(options.bots)).drop("point")]
    if options.detect:
        names = TownNames(geotags, places, settings.city.area)
        towns += [judge_by_labels(geotags, names), judge_by_words(geotags, names)]
        bots += [judge_by_wording(geotags), judge_by_clock(geotags)]

    listed = pl.concat(
        [
            _entries(towns, geotags, "point", points_at(options.venues)).with_columns(kind=pl.lit("town")),
            _entries(bots, geotags, "user_id", list(options.people)).with_columns(kind=pl.lit("bot")),
        ],
        how="diagonal",
    )
    listed = listed.with_columns(since=geotags["slot"].gather(listed["row"]))
    return (
        listed.with_columns(pl.when(kind="town").then(_rounded(pl.col("lat", "lon"))), void_from=_void_from())
        .match_to_schema(NOT_PLACES.schema(), missing_columns="insert", extra_columns="ignore")
        .sort("kind", "posts", "point", "user_id", descending=[True, True, False, False])
    )


def not_places_by_own_posts(posts: pl.DataFrame, places: pl.DataFrame | None, settings: Settings) -> pl.Series:
    """Which posts are a bot's or on a town's tag, going by the settings and by their own author's posts alone."""
    options, user = settings.not_places, pl.col("user_id")
    is_town, bots = POINT.is_in(points_at(options.town_tags)), list(options.bots)
    if options.detect:
        geotags = posts.select(READ).with_row_index("row").filter(inside(settings.city.area))
        geotags = geotags.sort("created_at", "post_id").with_columns(point=POINT, label=label_of(), author=user.hash())
        labelled = geotags.filter(name_a_town(geotags["label"], TownNames(geotags.clear(), places, settings.city.area)))
        is_town |= pl.int_range(pl.len()).is_in(labelled["row"].implode())
        bots += judge_by_wording(geotags)["user_id"].unique().to_list()
    is_town &= ~POINT.is_in(points_at(options.venues))
    return posts.select((is_town | user.is_in(bots) & ~user.is_in(list(options.people))).fill_null(False)).to_series()


def _entries(verdicts: list[pl.DataFrame], geotags: pl.DataFrame, key: str, spared: list) -> pl.DataFrame:
    """The first verdict on each point or author, with its totals."""
    first = pl.concat(verdicts, how="diagonal").sort("row", maintain_order=True).unique(key, keep="first")
    first = first.remove(pl.col(key).is_in(spared))
    totals = geotags.join(first, on=key, how="semi").group_by(key)
    counts = {"authors": pl.col("user_id").n_unique().cast(pl.Int32), "posts": pl.len().cast(pl.Int32)}
    return first.join(totals.agg(pl.col("lat", "lon").first(), **counts), on=key)


def _void_from() -> pl.Expr:
    """The next day, or in a large archive the next week: taking geotags back makes the ranker index the rest anew."""
    step = pl.when(pl.col("row") < SMALL_ARCHIVE).then(SLOTS_PER_DAY).otherwise(SLOTS_PER_WEEK)
    return ORIGIN + (slot_number("since") // step + 1) * step * pl.lit(SLOT)


def points_at(positions: tuple[tuple[float, float], ...]) -> list[int]:
    frame = pl.DataFrame(positions, dict.fromkeys(["lat", "lon"], pl.Float64), orient="row")
    return frame.select(POINT).to_series().to_list()


def _rounded(degrees: pl.Expr) -> pl.Expr:
    return ((degrees * POINTS_PER_DEGREE + 0.5).floor() / POINTS_PER_DEGREE).round(4)
