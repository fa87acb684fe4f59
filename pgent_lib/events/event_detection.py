"""Event detection across slots: find unusual crowds, join them into events, and give each a name and keywords.

The city is divided into *spots*. An *episode* is a run of slots in which one spot has unusually many authors, and an
event is a group of neighbouring episodes.
"""

import itertools
import math
from collections.abc import Callable

import numpy as np
import polars as pl

from pgent_lib.catalog.events import EVENTS
from pgent_lib.core.geometry import Plane, squared_apart, with_metres
from pgent_lib.core.posts import inside, slot_number
from pgent_lib.core.slots import SLOTS_PER_DAY, SLOTS_PER_WEEK
from pgent_lib.events.osp_cluster import connected_components
from pgent_lib.events.slot_events import heaviest_keywords
from pgent_lib.filters.town_tags import place_label
from pgent_lib.places.reverse_geocoding import name_crowds
from pgent_lib.settings import Settings
from pgent_lib.text.phrases import find_phrases
from pgent_lib.text.tokens import HANDLE, UNSPACED, tokenize
from pgent_lib.text.vocabulary import find_occurrences

SPOT_M = 750
NEIGHBOUR_M = 600  # between the middles of two episodes of one event
CROWDED_SCORE, EPISODE_SCORE = 0.8, 1.5
LONGEST_BREAK_SLOTS = SLOTS_PER_DAY + 1  # from one night of a festival to the next
SAMPLE_POSTS = 40_000  # read to tell how common a term is

_ROW = 2**32
_AROUND = [row * _ROW + column for row, column in itertools.product((-1, 0, 1), repeat=2)]

PRIOR_AUTHORS = 2  # a spot's pattern for an hour or weekday counts once about this many authors have shown it
DISPERSION = 10  # the negative binomial's shape: ordinary crowds vary by a third more than chance alone makes them
ROUNDS = 4

LEAST_RATIO = 4  # how much commoner a keyword is in its event than in the city
IS_DISTINCTIVE = (pl.col("ratio") >= LEAST_RATIO) | (pl.col("posts") == pl.col("uses"))

NAMING_M = 500


def surprise(authors: pl.Expr, usual: pl.Expr) -> pl.Expr:
    """-log10 of Chernoff's bound on the chance of so many authors or more."""
    shape = DISPERSION
    nats = authors * (authors / usual).log() - (authors + shape) * ((authors + shape) / (usual + shape)).log()
    return pl.when(authors > usual).then(nats / math.log(10)).otherwise(0)


_SCORE = surprise(pl.col("authors"), pl.col("usual"))


def detect_events(
    posts: pl.DataFrame, read: Callable[[pl.Series], pl.DataFrame], places: pl.DataFrame, settings: Settings
) -> pl.DataFrame:
    """Return the rows of `events`, from posts with the hashes `post` and `author`, a time and a position.

    `posts` also have `slot` and `is_geotag`. `read` fetches text, tag_kind and tag_name for some posts, because all
    texts might not fit in memory.
    """
    posts = with_metres(posts.filter(inside(settings.city.area)), settings.city.area).drop("lat", "lon")
    if posts.is_empty():
        return pl.DataFrame(schema=EVENTS.schema())
    posts = posts.with_columns(slot_number(), _number_spots(posts, SPOT_M))
    crowds, posts_in_all, step = _find_episodes(posts), len(posts), len(posts) // SAMPLE_POSTS + 1
    posts = posts.join(crowds.drop("usual"), on=["spot", "slot_number"], how="left")
    posts = posts.filter(pl.col("episode").is_not_null() | (pl.col("post") % step == 0))
    posts = posts.join(read(posts["post"]), on="post").sort("created_at", "post")

    members = posts.drop_nulls("episode")
    terms = EpisodeTerms(members, posts.filter(pl.col("episode").is_null())["text"], step, posts_in_all)
    episodes = _link_episodes(members, terms).join(crowds.group_by("episode").agg(pl.col("usual").sum()), on="episode")
    members = members.join(episodes.select("episode", "event"), on="episode", maintain_order="left")
    events = (
        _describe(members, settings)
        .join(episodes.group_by("event").agg(pl.col("usual").sum()), on="event")
        .with_columns(score=_SCORE.round(2), usual_authors=pl.col("usual").round(2))
        .filter(pl.col("authors") >= settings.events.min_authors, pl.col("score") >= settings.events.min_score)
        .sort("score", "event", descending=[True, False])
        .with_row_index("event_id", offset=1)
    )
    shared = terms.shared_terms(episodes.join(events, on="event", how="semi"))
    events = events.join(terms.keywords(shared), on="event", how="left", maintain_order="left").with_columns(
        pl.col("keywords").fill_null([]), place_name=_name_events(events, members, shared, places, settings)
    )
    return events.select(EVENTS.names).cast(EVENTS.schema())


def _find_episodes(posts: pl.DataFrame) -> pl.DataFrame:
    """Return each spot's crowded slots, with their `usual` authors and `episode`. One quiet slot is no break."""
    counts = posts.group_by("spot", "slot_number").agg(authors=pl.col("author").n_unique()).sort("spot", "slot_number")
    crowds = counts.with_columns(usual=usual_authors(counts)).filter(pl.col("authors") >= 2, _SCORE >= CROWDED_SCORE)
    opens = ((pl.col("spot").diff() != 0) | (pl.col("slot_number").diff() > 2)).fill_null(True)
    score = surprise(pl.col("authors").sum(), pl.col("usual").sum())
    crowds = crowds.with_columns(episode=opens.cum_sum()).filter(score.over("episode") >= EPISODE_SCORE)
    return crowds.select("spot", "slot_number", "usual", pl.col("episode").rle_id())


class EpisodeTerms:
    """The terms of the posts that have an `episode`, each with its `uses` in the whole archive."""

    def __init__(self, members: pl.DataFrame, sample: pl.Series, step: int, posts_in_all: int) -> None:
        """`sample` holds one in `step` of the other posts' texts."""
        self._phrases = phrases = find_phrases(members["text"])
        entries = np.flatnonzero(phrases.tokens.kinds[phrases.first] != HANDLE)  # a handle names a person
        terms = pl.DataFrame({"entry": entries, "post": phrases.row[entries], "term": phrases.term[entries]})
        terms = terms.with_columns(length=phrases.length[entries]).unique(["post", "term"], keep="first")
        terms = terms.hstack(members.select("episode", "author")[terms["post"]])

        uses = terms["term"].value_counts(name="uses")
        occurrences = find_occurrences(tokenize(sample), np.arange(len(sample)), uses["term"].to_numpy())
        uses = uses.with_columns(pl.col("uses") + step * np.bincount(occurrences.terms, minlength=len(uses)))
        self._terms, self._posts = terms.join(uses, on="term"), posts_in_all

    def sharing_rare_terms(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Keep the pairs of `episode` and `other` that hold most uses of a shared term, such as a festival's name."""
        used = self._terms.group_by("episode", "term", "uses").agg(posts=pl.len(), authors=pl.col("author").n_unique())
        used = used.filter(pl.col("authors") >= 2)
        both = pairs.join(used, on="episode").join(used, left_on=["other", "term"], right_on=["episode", "term"])
        return both.filter(2 * (pl.col("posts") + pl.col("posts_right")) >= pl.col("uses")).select(pairs.columns)

    def shared_terms(self, episodes: pl.DataFrame) -> pl.DataFrame:
        """Return the terms that two `authors` of an `event` use, with the `ratio` of their frequency to the city's."""
        return (
            self._terms.join(episodes.select("episode", "event"), on="episode")
            .with_columns(event_posts=pl.col("post").n_unique().over("event"))
            .group_by("event", "term", "uses", "event_posts")
            .agg(
                pl.col("entry").sort_by(-pl.col("length"), "entry").first(),  # "food truck" rather than #foodtruck
                posts=pl.len(),
                authors=pl.col("author").n_unique(),
            )
            .filter(pl.col("authors") >= 2)
            .with_columns(ratio=pl.col("posts") / pl.col("event_posts") / (pl.col("uses") / self._posts))
        )

    def keywords(self, shared: pl.DataFrame) -> pl.DataFrame:
        """Return each `event` with its most distinctive `keywords`."""
        kept = shared.filter(IS_DISTINCTIVE).with_columns(weight=pl.col("authors") * pl.col("ratio").log1p())
        return heaviest_keywords(kept.with_columns(keyword=self._phrases.spell(kept["entry"].to_numpy())), ["event"])


def _link_episodes(members: pl.DataFrame, terms: EpisodeTerms) -> pl.DataFrame:
    """Give neighbouring episodes one `event` if they overlap in time, or follow each other and share a rare term."""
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
    consecutive = pairs.filter(gap.is_between(1, LONGEST_BREAK_SLOTS))
    links = pl.concat([pairs.filter(gap <= 0), terms.sharing_rare_terms(consecutive)])
    event = connected_components(len(episodes), links["episode"].to_numpy(), links["other"].to_numpy())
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


def _number_spots(posts: pl.DataFrame, width_m: float) -> pl.Series:
    """Return each post's `spot`. From the busiest square down, each free square takes its free neighbours."""
    row, column = ((pl.col(axis) * 3 // width_m).cast(pl.Int64) for axis in ("y", "x"))
    posts = posts.select("author", square=row * _ROW + column)
    busiest = posts.group_by("square").agg(pl.col("author").n_unique()).sort(-pl.col("author").cast(int), "square")
    spot_of: dict[int, int] = {}
    for spot, square in enumerate(busiest["square"].to_list()):
        if square not in spot_of:
            for step in _AROUND:
                spot_of.setdefault(square + step, spot)
    squares, spots = (np.fromiter(numbers, np.int64) for numbers in (spot_of, spot_of.values()))
    return posts["square"].replace_strict(squares, spots, return_dtype=pl.Int64).alias("spot")


def usual_authors(counts: pl.DataFrame) -> np.ndarray:
    """For each row of `spot`, `slot_number` and `authors`, the authors to be expected from the other days.

    That is the spot's share of the city's authors, adjusted for the hour and the weekday, times the slot's authors.
    So a gap in the archive or a busy day everywhere surprises nowhere. Each round trims the crowds that the last one
    found unusual, so that one festival does not make another look ordinary.
    """
    spot, slot, seen = (counts[name].to_numpy() for name in ("spot", "slot_number", "authors"))
    spot, day = _numbered(spot), _numbered(slot // SLOTS_PER_DAY)
    cycles = [(slot % period, _numbered(spot * period + slot % period)) for period in (SLOTS_PER_DAY, SLOTS_PER_WEEK)]
    slot, spot_day = _numbered(slot), _numbered(spot * (day.max() + 1) + day)

    authors = seen.astype(float)
    for _ in range(ROUNDS):
        city = _totals(slot, authors)
        other_days = authors.sum() - _totals(day, authors)
        share = (_totals(spot, authors) - _totals(spot_day, authors) + 1) / (other_days + spot.max() + 1)
        for time, spot_time in cycles:
            expected = share * (_totals(time, authors) - city)
            share = share * (_totals(spot_time, authors) - authors + PRIOR_AUTHORS) / (expected + PRIOR_AUTHORS)
        usual = np.minimum(share, 1) * city
        authors = np.minimum(seen, 1 + usual + 2 * np.sqrt(usual + usual**2 / DISPERSION))
    return usual


def _numbered(keys: np.ndarray) -> np.ndarray:
    return np.unique(keys, return_inverse=True)[1]


def _totals(group: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The sum of each value's group."""
    return np.bincount(group, values)[group]


def _name_events(
    events: pl.DataFrame, members: pl.DataFrame, shared: pl.DataFrame, places: pl.DataFrame, settings: Settings
) -> pl.Series:
    """Name each event by a nearby place that its authors name, else its geotags' label, else its middle."""
    own = pl.concat([_named_by_authors(events, shared, places, settings), _named_by_labels(members)])
    own = own.unique("event", keep="first")
    names = events.select("event").join(own, on="event", how="left", maintain_order="left")["name"]
    if not names.has_nulls():
        return names
    return names.fill_null(name_crowds(events.select("lat", "lon"), places, settings.city.area))


def _named_by_authors(
    events: pl.DataFrame, shared: pl.DataFrame, places: pl.DataFrame, settings: Settings
) -> pl.DataFrame:
    """Find the nearby place whose every word the event's authors used, and one word more than others do."""
    spots = places.select("name", "other_names", "kind", "lat", "lon").remove(pl.col("kind").is_in(["town", "region"]))
    around = pl.DataFrame(list(itertools.product((-1, 0, 1), repeat=2)), ["east", "north"], orient="row")
    column, row = ((pl.col(axis) // NAMING_M).cast(pl.Int64) for axis in ("x", "y"))
    near = (
        events.join(around, how="cross")
        .select("event", "x", "y", column=column + pl.col("east"), row=row + pl.col("north"))
        .join(with_metres(spots, settings.city.area).with_columns(column=column, row=row), on=["column", "row"])
        .with_columns(spelling=pl.concat_list("name", pl.col("other_names").fill_null([])))
        .explode("spelling")
        .group_by("event", "name", "spelling")
        .agg(distance=squared_apart().sqrt().min())
        .filter(pl.col("distance") <= NAMING_M)
    )
    names = near["spelling"].unique()
    phrases = find_phrases(names)
    words = pl.DataFrame({"spelling": names.gather(phrases.row), "term": phrases.term})
    words = words.filter(phrases.length == 1 + (phrases.tokens.kinds[phrases.first] == UNSPACED)).unique()
    return (
        near.join(words, on="spelling")
        .join(shared, on=["event", "term"], how="left")
        .group_by("event", "name", "spelling", "distance")
        .agg(
            is_said=pl.col("authors").is_not_null().all() & IS_DISTINCTIVE.any(),
            weight=(pl.col("authors").min() * pl.col("ratio").sort().log1p().sum()).round(6),
        )
        .filter("is_said")
        .sort(-pl.col("weight"), "distance", "name")
        .unique("event", keep="first")
        .select("event", "name")
    )


def _named_by_labels(members: pl.DataFrame) -> pl.DataFrame:
    labels = members.filter("is_geotag").select("event", "author", name=place_label()).drop_nulls()
    labels = labels.group_by("event", "name").agg(pl.col("author").n_unique()).filter(pl.col("author") >= 2)
    return labels.sort("author", "name").unique("event", keep="last").select("event", "name")
