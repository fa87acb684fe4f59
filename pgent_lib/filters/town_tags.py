"""Detect town tags: points where an app has put a town's centre in place of the author's position.

One test reads labels: Instagram and its like end a post with "@ Doral, Florida" or "@ Yankee Stadium". The other needs
no label: a venue's posts share words that are rare elsewhere, and a town tag's do not. A *visit* is an author's first
geotag at a point on a day, and a *pile* is all the visits at one point.
"""

from functools import cache

import numpy as np
import polars as pl

from pgent_lib.catalog.places import AREA_KINDS
from pgent_lib.core.boxes import Edges
from pgent_lib.core.geometry import distance_m, squared_apart
from pgent_lib.core.posts import inside, slot_number
from pgent_lib.core.slots import SLOTS_PER_DAY
from pgent_lib.places.towns import towns_near
from pgent_lib.places.world import name_key
from pgent_lib.text.phrases import find_phrases
from pgent_lib.text.tokens import Tokens, tokenize
from pgent_lib.text.vocabulary import Vocabulary, find_occurrences, hash_spans, hash_terms

NEAR_M = 1000
USED_ALL_OVER = pl.col("far") >= pl.max_horizontal(3, 2 * pl.col("near"))
QUARTER_PEOPLE = 60_000  # a smaller town that is near two others is a quarter, and its tag is about right
_MARGIN_M = 10_000  # a town's centre may lie outside the box that holds part of it
_MOST_TOKENS = 8  # of a name; without spaces each character is one
_APART_M = distance_m(pl.col("lat"), pl.col("lon"), pl.col("lat_right"), pl.col("lon_right"))

LINK = r"https?://\S*"
_NAME_AND_REGION = r"^(?<spelling>[^,，、،]*)[,，、،]?(?<region>[^,，、،]*)"
AUTHORS_FOR_BARE_NAME = 3  # "@ Doral" may be a bar, and "@ Gràcia, Barcelona" a square
TOWNS_FOR_REGION = 2  # after this many towns "in Florida", "@ Broward County, Florida" needs no gazetteer
AUTHORS_FOR_UNKNOWN_NAME = 2
AUTHORS_FOR_WORDED_LABEL = 2  # one author may be saying "welcome to Miami, Florida" at the airport

# Limits of the test by words.
NAMED_VISITS, NAMED_AUTHORS, NAMED_SHARE = 20, 8, 0.6  # enough for a pile whose posts name a town
VISITS, AUTHORS = 80, 20  # for one whose posts do not
SLOTS = 4  # a crowd that lasts less may be an event
MOST_VISITS, CITY_VISITS, LEAST_CITY_VISITS = 320, 3000, 150  # that are read
OWN_WORD_AUTHORS, OWN_WORD_RATIO, OWN_WORD_SURPRISE = 3, 5, 7.0
VENUE_SHARE = 0.2  # of visits with one of the pile's own words
_DETECTIONS = pl.Schema({"row": pl.UInt32(), "point": pl.Int64(), "name": pl.String(), "reason": pl.String()})


class TownNames:
    """The names of the city's towns, by a hash that ignores case and spaces, and where geotags use them.

    `geotags` are in time order, and have `row`, `author`, `point`, `x` and `y`.
    """

    def __init__(self, geotags: pl.DataFrame, places: pl.DataFrame | None, box: Edges) -> None:
        self._geotags, self._places = geotags, places
        known = [_built_in_towns(box)]
        if places is not None:
            known.append(places.filter(pl.col("kind").is_in(["town", "region"]), inside(box)))
        towns = pl.concat(known, how="diagonal_relaxed").select("kind", "name", "other_names")
        other_names = towns.select("kind", "name", spelling="other_names").explode("spelling").drop_nulls()
        names = pl.concat([towns.select("kind", "name", spelling="name"), other_names])
        names = names.with_columns(hash=hash_terms(names["spelling"])).filter(pl.col("hash") != 0)
        names = names.unique("hash", keep="first", maintain_order=True).select("hash", "name", "kind")
        self.table, self.quarters = names.remove(kind="quarter"), names.filter(kind="quarter")["hash"]

    def without_venues(self, labels: pl.DataFrame) -> pl.DataFrame:
        """Drop the labels whose `spelling` the gazetteer gives to a venue near the geotag `row`."""
        if self._places is None or labels.is_empty():
            return labels
        wanted = labels.select("row", *self._geotags["lat", "lon"][labels["row"]], key=name_key(pl.col("spelling")))
        venues = self._places.remove(pl.col("kind").is_in(AREA_KINDS))
        venues = venues.select("lat", "lon", key=name_key(pl.col("name")))
        return labels.join(wanted.join(venues, on="key").filter(_APART_M <= NEAR_M), on="row", how="anti")

    def count_uses(self, wanted: pl.DataFrame) -> pl.DataFrame:
        """Add `near` and `far`: how many authors had used the name `hash` at other points, up to geotag `row`.

        A town's name is used all over the city. A landmark's name is used mostly beside the landmark.
        """
        points = self._geotags.select("row", "author", "point", "x", "y")
        texts = self._geotags["text"].head(0 if wanted.is_empty() else wanted["row"].to_numpy().max() + 1)
        hashes = wanted["hash"].unique()
        starts, names = find_occurrences(tokenize(texts), np.arange(len(texts)), hashes.to_numpy(), most=_MOST_TOKENS)
        uses = points[np.arange(len(texts)).repeat(np.diff(starts))].with_columns(hashes.gather(names))
        is_near = squared_apart("_pile") <= NEAR_M**2
        pile = ["hash", "point"]
        piles = wanted.select(pile).unique().join(points.unique("point", keep="first"), on="point")
        tallies = (
            uses.unique(["hash", "author", "point"], keep="first", maintain_order=True)
            .join(piles, on="hash", suffix="_pile", maintain_order="left")
            .filter(pl.col("point") != pl.col("point_pile"))
            .select("row", "hash", "author", point="point_pile", near=is_near)
            .unique([*pile, "author", "near"], keep="first", maintain_order=True)
            .select("row", *pile, near=pl.col("near").cum_sum().over(pile), far=(~pl.col("near")).cum_sum().over(pile))
        )
        counted = wanted.sort("row").join_asof(tallies, on="row", by=pile, check_sortedness=False)
        return counted.with_columns(pl.col("near", "far").fill_null(0))


@cache
def _built_in_towns(box: Edges) -> pl.DataFrame:
    """Return the towns around the box, each of `kind` town or quarter, since GeoNames lists quarters as towns."""
    towns = towns_near(box, _MARGIN_M, ("name", "other_names", "lat", "lon", "population"))
    points = towns.select("lat", "lon").with_row_index()
    near = points.join(points, how="cross").filter(_APART_M <= NEAR_M)["index"].to_numpy()
    is_quarter = (np.bincount(near, minlength=len(towns)) > 2) & (towns["population"].to_numpy() < QUARTER_PEOPLE)
    return towns.with_columns(kind=pl.Series(np.where(is_quarter, "quarter", "town"), dtype=pl.String))


def _find_names(tokens: Tokens, names: pl.Series) -> pl.DataFrame:
    """Find each occurrence of a name: its text's `row`, its `hash`, and its tokens `first:first + length`."""
    vocabulary, found = Vocabulary.of(names.to_numpy()), []
    row = np.arange(len(tokens.starts) - 1, dtype=np.uint32).repeat(np.diff(tokens.starts))
    first = np.arange(len(row))
    for length in range(1, _MOST_TOKENS + 1):
        hashes = hash_spans(tokens.hashes, tokens.sizes, first, np.full(len(first), length))
        named = vocabulary.look_up(hashes) > 0
        spans = {"row": row[first[named]], "hash": hashes[named], "first": first[named]}
        found.append(pl.DataFrame(spans).with_columns(length=length))
        first = first[~np.append(tokens.breaks, True)[first + length]]
    return pl.concat(found)


def place_label() -> pl.Expr:
    """The name that a geotag gives its place: a venue tag's, or the text after "@ ". Truncated ones are null."""
    written = _texts_with(r"[@＠] ").str.extract(rf"(?:^|\s)[@＠] ([^@\n…]+?)(?:\s+{LINK})*\s*$")
    return pl.when(tag_kind="venue").then("tag_name").otherwise(written)


def _worded_label() -> pl.Expr:
    """A label in which a short word replaces the @, as in "en Doral, Florida". Swarm's "in" follows a venue."""
    ending = rf"\s(?<word>\p{{Ll}}{{1,6}}) (?<label>\p{{Lu}}[^@#,\n…]{{1,80}}, \p{{Lu}}[\pL ]{{1,30}}) {LINK}$"
    parts = _texts_with(r", \p{Lu}[\pL ]+ http").str.extract_groups(ending).struct
    return pl.when(parts.field("word") != "in").then(parts.field("label"))


def _texts_with(pattern: str) -> pl.Expr:
    """The texts that match a quick pattern. The others are null, so that a slower pattern skips them."""
    return pl.when(pl.col("text").str.contains(pattern)).then("text")


def names_a_town(labels: pl.Series, towns: TownNames) -> pl.Series:
    """Test whether labels name a town or county, and not a place within a town, as "Gràcia, Barcelona" does."""
    name, region = map(hash_terms, labels.fill_null("").str.extract_groups(_NAME_AND_REGION).struct.unnest())
    is_within = pl.Series(region).is_in(towns.table.filter(kind="town")["hash"].implode())
    return pl.Series(name).is_in(towns.table["hash"].implode()) & ~is_within


def town_tags_by_label(geotags: pl.DataFrame, towns: TownNames) -> pl.DataFrame:
    """Detect points where most labels, and a quarter of the authors, name a town or county."""
    labels = _agreed_labels(geotags).join(towns.table, on="hash", how="left")
    is_town = pl.col("name").is_not_null()
    within_town = pl.col("region").is_in(towns.table.filter(kind="town")["hash"].implode())
    has_region = (pl.col("region") != 0) & ~within_town
    regions = labels.filter(is_town, has_region)["region"].implode()
    labels = towns.count_uses(labels.filter(is_town | pl.col("region").is_in(regions)))

    not_local = pl.col("near") <= 3 * (pl.col("far") + 1)
    bare = (pl.col("authors") >= AUTHORS_FOR_BARE_NAME) & USED_ALL_OVER
    named = labels.filter(is_town, (has_region & not_local) | bare)
    learnt = named.filter(has_region).unique(["region", "hash"], keep="first", maintain_order=True)
    learnt = learnt.filter(pl.col("row").cum_count().over("region") == TOWNS_FOR_REGION).select("region", known="row")
    is_unknown = ~is_town & ~pl.col("hash").is_in(towns.quarters.implode())
    others = labels.join(learnt, on="region").filter(
        is_unknown, not_local, pl.col("row") > pl.col("known"), pl.col("authors") >= AUTHORS_FOR_UNKNOWN_NAME
    )
    others = towns.without_venues(others)
    name = pl.coalesce("name", "spelling")
    return pl.concat(
        detections.select("row", "point", name, reason=pl.lit(reason))
        for detections, reason in ((named, "labelled as a town"), (others, "labelled like the towns around it"))
    )


def _agreed_labels(geotags: pl.DataFrame) -> pl.DataFrame:
    """Return the labels that their point's authors agreed on at the time, as hashes of name and region."""
    is_new_author = pl.struct("point", "author").is_first_distinct()
    is_cut = pl.col("label").is_null() & pl.col("text").str.contains(rf"…\s*{LINK}$")
    geotags = geotags.with_columns(any_label=pl.coalesce("label", _worded_label()))
    geotags = geotags.filter(pl.col("point").is_in(geotags.drop_nulls("any_label")["point"].implode()))
    visitors = geotags.remove(is_cut).select(
        *("row", "point", "author"),
        label="any_label",
        needed=pl.when(pl.col("label").is_null()).then(AUTHORS_FOR_WORDED_LABEL).otherwise(1),
        visitors=is_new_author.cum_sum().over("point"),
    )
    parts = pl.col("label").str.extract_groups(_NAME_AND_REGION)
    labels = visitors.drop_nulls("label").with_columns(parts).unnest("label")
    labels = labels.with_columns(hash=hash_terms(labels["spelling"]), region=hash_terms(labels["region"]))
    authors = pl.col("authors")
    return labels.with_columns(
        authors=pl.struct("point", "hash", "author").is_first_distinct().cum_sum().over("point", "hash"),
        labellers=is_new_author.cum_sum().over("point"),
    ).filter(authors >= pl.col("needed"), 2 * authors > pl.col("labellers"), 4 * authors >= pl.col("visitors"))


def town_tags_by_words(geotags: pl.DataFrame, towns: TownNames) -> pl.DataFrame:
    """Detect points whose posts read like the whole city's. A pile is tested each time that it has doubled."""
    visits = geotags.filter(pl.struct("point", "author", slot_number() // SLOTS_PER_DAY).is_first_distinct())
    piles = visits.filter(pl.len().over("point") >= NAMED_VISITS)
    detections: dict[int, tuple] = {}
    for row, point, town, name in _checkpoints(piles, towns).iter_rows():
        if point not in detections:
            so_far = visits.head(int(visits["row"].search_sorted(row, "right")))
            if _is_town_tag(so_far, point, town):
                reason = f"its posts {'name the town and ' * bool(name)}read like the city's"
                detections[point] = row, point, name, reason
    return pl.DataFrame(list(detections.values()), _DETECTIONS, orient="row")


def _checkpoints(piles: pl.DataFrame, towns: TownNames) -> pl.DataFrame:
    """Return the visits at which a pile is tested, with the town that its posts name, if any."""
    so_far = {
        "visits": pl.col("row").cum_count(),
        "authors": pl.col("author").is_first_distinct().cum_sum(),
        "slots": pl.col("slot").is_first_distinct().cum_sum(),
        "labelled": pl.col("labelled").cum_max(),  # with its commonest label
    }
    piles = piles.with_columns(labelled=pl.col("label").cum_count().over("point", "label"))
    piles = piles.with_columns(count.over("point").alias(name) for name, count in so_far.items())
    visits, authors = pl.col("visits"), pl.col("authors")
    checkpoints = piles.filter(
        visits.is_in([NAMED_VISITS << doublings for doublings in range(20)]),
        authors >= NAMED_AUTHORS,
        pl.col("slots") >= SLOTS,
        10 * pl.col("labelled") < visits,
    ).select("row", "point", "visits", "authors")

    read = piles.join(checkpoints, on="point", how="semi", maintain_order="left").filter(visits <= MOST_VISITS)
    uses = _find_names(tokenize(read["text"]), towns.table["hash"]).group_by("row", "hash").agg(pl.col("length").max())
    named = (
        uses.select("hash", "length", *read.select("point", visit="visits")[uses["row"]])
        .join(checkpoints, on="point")
        .filter(pl.col("visit") <= visits)
        .group_by("row", "point", "hash")
        .agg(pl.col("length").max(), share=pl.len() / visits.first().clip(upper_bound=MOST_VISITS))
        .filter(pl.col("share") >= NAMED_SHARE)
        .sort("length", "share", "hash")  # "North Miami" rather than "Miami"
        .unique("row", keep="last")
    )
    named = towns.count_uses(named).filter(USED_ALL_OVER).join(towns.table, on="hash").select("row", "hash", "name")
    return (
        checkpoints.join(named, on="row", how="left")
        .filter(pl.col("name").is_not_null() | (visits >= VISITS) & (authors >= AUTHORS))
        .sort("row")
        .select("row", "point", "hash", "name")
    )


def _is_town_tag(visits: pl.DataFrame, point: int, town: int | None) -> bool:
    """Test a point against the city's `visits` so far. The last visit is at the point."""
    distance = ((pl.col("x") - pl.col("x").last()) ** 2 + (pl.col("y") - pl.col("y").last()) ** 2).sqrt()
    visits = visits.select("author", "point", "text", distance=distance)
    pile, others = visits.filter(point=point), visits.remove(point=point)
    city = others.filter(pl.col("distance") > NEAR_M).tail(CITY_VISITS)
    if len(city) < LEAST_CITY_VISITS or _authors_stay_near(pile, others):
        return False
    if town is None and not _stands_out(pile, others):
        return False
    # A point with much of the city needs more words of its own than an app's stock phrase gives it.
    needed = max(VENUE_SHARE, len(pile) / len(visits))
    return _share_with_own_words(pile.tail(MOST_VISITS), city, town) < needed


def _authors_stay_near(pile: pl.DataFrame, others: pl.DataFrame) -> bool:
    """Test whether the pile's authors mostly geotag nearby, as on a campus. A town tag's authors do not."""
    theirs = others.join(pile, on="author", how="semi")
    shares = theirs.group_by("author").agg(near=(pl.col("distance") <= NEAR_M).mean())["near"]
    return len(shares) >= 3 and shares.sum() > len(shares) / 2


def _stands_out(pile: pl.DataFrame, others: pl.DataFrame) -> bool:
    """Test whether the pile is more than a busy corner, or one of many points to which positions were rounded."""
    around = others.filter(pl.col("distance") <= 2 * NEAR_M)["point"].unique_counts().top_k(4).to_numpy()
    return len(pile) >= max(len(others) / 100, 5 * around.min() if len(around) == 4 else 0)


def _share_with_own_words(pile: pl.DataFrame, city: pl.DataFrame, town: int | None) -> float:
    """Return the share of visits with a word that is rare in the city, the town's name aside. 1 if too few words."""
    phrases = find_phrases(pl.concat([pile["text"], city["text"]]))
    in_name = np.zeros(len(phrases.tokens.hashes) + 1, bool)
    for first, length in _find_names(phrases.tokens, pl.Series([town or 0], dtype=pl.UInt64))["first", "length"].rows():
        in_name[first : first + length] = True
        in_name[first + length] |= np.append(phrases.tokens.breaks, False)[first + length]  # as in ", Florida"
    free = ~in_name[phrases.first] & ~in_name[phrases.first + phrases.length - 1]
    terms = pl.DataFrame({"row": phrases.row[free], "term": phrases.term[free]}).unique()
    here = terms.filter(pl.col("row") < len(pile))
    here = here.with_columns(author=pile["author"].gather(here["row"]))
    elsewhere = terms.filter(pl.col("row") >= len(pile)).group_by("term").len()

    authors, expected = pl.col("authors"), (pl.col("len").fill_null(0) + 0.5) * len(pile) / len(city)
    surprise = authors * (authors / expected).log() - authors + expected  # Poisson's log-likelihood ratio
    own = (
        here.group_by("term")
        .agg(authors=pl.col("author").n_unique())
        .join(elsewhere, on="term", how="left")
        .filter(authors >= OWN_WORD_AUTHORS, authors >= OWN_WORD_RATIO * expected, surprise >= OWN_WORD_SURPRISE)
    )
    is_wordless = town is None and 2 * here["row"].n_unique() < len(pile)
    return 1 if is_wordless else here.join(own, on="term", how="semi")["row"].n_unique() / len(pile)
