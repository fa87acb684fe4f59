"""Town tags by their words, where posts have no label. A venue's posts share words that are rare elsewhere.

A pile is judged each time that it has doubled, against the geotags that the rest of the city made just before.
"""

import numpy as np
import polars as pl

from pgent_lib.core.posts import slot_number
from pgent_lib.core.slots import SLOTS_PER_DAY
from pgent_lib.events.not_places.town_names import NEAR_M, USED_ALL_OVER, TownNames, find_names
from pgent_lib.events.phrases import find_phrases
from pgent_lib.text.tokens import tokenize

# A visit is an author's first geotag at a point on a day.
NAMED_VISITS, NAMED_AUTHORS, NAMED_SHARE = 20, 8, 0.6  # enough for a pile whose posts name a town
VISITS, AUTHORS = 80, 20  # for one whose posts do not
SLOTS = 4  # a crowd that lasts less may be an event
MOST_VISITS, CITY_VISITS, LEAST_CITY_VISITS = 320, 3000, 150  # that are read
OWN_WORD_AUTHORS, OWN_WORD_RATIO, OWN_WORD_SURPRISE = 3, 5, 7.0
VENUE_SHARE = 0.2  # of visits with one of the pile's own words
_VERDICTS = pl.Schema({"row": pl.UInt32(), "point": pl.Int64(), "name": pl.String(), "reason": pl.String()})


def judge_by_words(geotags: pl.DataFrame, towns: TownNames) -> pl.DataFrame:
    visits = geotags.filter(pl.struct("point", "author", slot_number() // SLOTS_PER_DAY).is_first_distinct())
    piles = visits.filter(pl.len().over("point") >= NAMED_VISITS)
    verdicts: dict[int, tuple] = {}
    for row, point, town, name in _trials(piles, towns).iter_rows():
        if point not in verdicts:
            so_far = visits.head(int(visits["row"].search_sorted(row, "right")))
            if _is_town_tag(so_far, point, town):
                verdicts[point] = row, point, name, f"its posts {'name the town and ' * bool(name)}read like the city's"
    return pl.DataFrame(list(verdicts.values()), _VERDICTS, orient="row")


def _trials(piles: pl.DataFrame, towns: TownNames) -> pl.DataFrame:
    """The visits at which a pile is judged, with the town that its posts name, if they name one."""
    so_far = {
        "visits": pl.col("row").cum_count(),
        "authors": pl.col("author").is_first_distinct().cum_sum(),
        "slots": pl.col("slot").is_first_distinct().cum_sum(),
        "labelled": pl.col("labelled").cum_max(),  # with its commonest label
    }
    piles = piles.with_columns(labelled=pl.col("label").cum_count().over("point", "label"))
    piles = piles.with_columns(count.over("point").alias(name) for name, count in so_far.items())
    visits, authors = pl.col("visits"), pl.col("authors")
    trials = piles.filter(
        visits.is_in([NAMED_VISITS << doublings for doublings in range(20)]),
        authors >= NAMED_AUTHORS,
        pl.col("slots") >= SLOTS,
        10 * pl.col("labelled") < visits,
    ).select("row", "point", "visits", "authors")

    read = piles.join(trials, on="point", how="semi", maintain_order="left").filter(visits <= MOST_VISITS)
    uses = find_names(tokenize(read["text"]), towns.table["hash"]).group_by("row", "hash").agg(pl.col("length").max())
    named = (
        uses.select("hash", "length", *read.select("point", visit="visits")[uses["row"]])
        .join(trials, on="point")
        .filter(pl.col("visit") <= visits)
        .group_by("row", "point", "hash")
        .agg(pl.col("length").max(), share=pl.len() / visits.first().clip(upper_bound=MOST_VISITS))
        .filter(pl.col("share") >= NAMED_SHARE)
        .sort("length", "share", "hash")  # "North Miami" rather than "Miami"
        .unique("row", keep="last")
    )
    named = towns.spread(named).filter(USED_ALL_OVER).join(towns.table, on="hash").select("row", "hash", "name")
    return (
        trials.join(named, on="row", how="left")
        .filter(pl.col("name").is_not_null() | (visits >= VISITS) & (authors >= AUTHORS))
        .sort("row")
        .select("row", "point", "hash", "name")
    )


def _is_town_tag(visits: pl.DataFrame, point: int, town: int | None) -> bool:
    """`visits` are the city's so far. The last is at the point."""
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
    """As on a campus. The other geotags of a town tag's authors lie all over the town."""
    theirs = others.join(pile, on="author", how="semi")
    shares = theirs.group_by("author").agg(near=(pl.col("distance") <= NEAR_M).mean())["near"]
    return len(shares) >= 3 and shares.sum() > len(shares) / 2


def _stands_out(pile: pl.DataFrame, others: pl.DataFrame) -> bool:
    """Whether it is more than a busy corner, or one of many points to which positions were rounded."""
    around = others.filter(pl.col("distance") <= 2 * NEAR_M)["point"].unique_counts().top_k(4).to_numpy()
    return len(pile) >= max(len(others) / 100, 5 * around.min() if len(around) == 4 else 0)


def _share_with_own_words(pile: pl.DataFrame, city: pl.DataFrame, town: int | None) -> float:
    """The visits that use a word which is rare in the city, the town's name aside. 1 if words are too few to tell."""
    phrases = find_phrases(pl.concat([pile["text"], city["text"]]))
    in_name = np.zeros(len(phrases.tokens.hashes) + 1, bool)
    for first, length in find_names(phrases.tokens, pl.Series([town or 0], dtype=pl.UInt64))["first", "length"].rows():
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
