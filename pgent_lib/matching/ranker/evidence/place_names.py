"""The gazetteer's places that the post names: venues, neighbourhoods, streets and their corners."""

from typing import Any, ClassVar

import numpy as np
import polars as pl

from pgent_lib.core.arrays import ranges
from pgent_lib.core.geometry import HIT_M
from pgent_lib.matching.ranker.evidence.kind import Ballot, Evidence, Known
from pgent_lib.text.tokens import Tokens

LEAST_CHANCE = 0.01
_NAMING_CHANCE, _NAMING_COVER = 0.1, 0.6  # a fainter name, or a smaller part of one, does not label the answer


class PlaceNames(Evidence):
    """A voter is one spot of one name, likeliest first, and its source is the gazetteer's site."""

    name = "names"
    most_voters = 8
    weights = "chance", "chance_squared", "of_venue", "of_area", "is_first", "fitting"
    context = "likeliest", "rivals"
    facts: ClassVar = {"names": pl.List(pl.String), "name_chance": pl.Float64()}
    sentence = "{names} in the gazetteer ({name_chance:.0%} by the name alone)"

    def read(self, posts: pl.DataFrame, tokens: Tokens) -> Ballot:
        if posts["tag_name"].count():
            spots = likely_spots(self.known, with_tag(posts))
        else:
            spots = likely_spots(self.known, posts["text"], tokens)
        row, chance = spots["row"], spots["chance"]
        firsts = np.diff(row, prepend=-1) > 0
        likeliest = np.bincount(row, chance * firsts, len(posts))
        votes = spots | {
            # Several words of one name, or of one corner, are not independent.
            "pull": np.where(firsts, chance, chance / 2),
            "chance_squared": chance**2,
            "of_venue": chance * spots["is_venue"],
            "of_area": chance * spots["is_area"],
            "is_first": firsts,
            "fitting": chance * (spots["cover"] >= _NAMING_COVER),
        }
        context = {"likeliest": np.sqrt(likeliest), "rivals": np.sqrt(np.bincount(row, chance * ~firsts, len(posts)))}
        return self.ballot_from(votes, len(posts), context)

    def lend(self, reading: Ballot) -> tuple[np.ndarray, np.ndarray]:
        rows = np.flatnonzero(reading.spans[:, 1] > reading.spans[:, 0])
        return rows, reading.voters.take(reading.spans[rows, 0])

    def explain(self, post: pl.DataFrame, voters: np.ndarray, measures: dict[str, float]) -> dict[str, Any]:
        if not len(voters):
            return {"names": []}
        return {"names": names_of(self.known, voters), "name_chance": voters["chance"].max()}


def with_tag(posts: pl.DataFrame) -> pl.Series:
    """The text, followed by the name of a place tag that came without a position."""
    is_bare = pl.col("tag_kind").fill_null("venue").is_in(["venue", "district"]) & pl.col("tag_west").is_null()
    joined = pl.concat_str("text", pl.when(is_bare).then("tag_name"), separator=" @ ", ignore_nulls=True)
    return posts.select(joined).to_series()


def likely_spots(known: Known, texts: pl.Series, tokens: Tokens | None = None) -> dict[str, np.ndarray]:
    """The spots that the texts may name, by `row` and then likeliest first. `source` is the site."""
    if not known.atlas or known.scorer is None:
        fields = "row", "x", "y", "source", "chance", "is_venue", "is_area", "cover"
        return dict.fromkeys(fields, np.zeros(0, np.int32))
    found, traits = known.atlas.match(texts, tokens)
    chance = known.scorer.chances(traits)
    kept = np.flatnonzero(chance >= LEAST_CHANCE)
    kept = kept[np.lexsort((-chance[kept], found["row"][kept]))]
    columns = {name: found[name] for name in ("row", "x", "y")} | {
        "source": found["site"],
        "chance": chance,
        "cover": traits["cover"],
        "is_venue": traits["is_venue"],
        "is_area": traits["is_neighbourhood"] | traits["is_town"],
    }
    return {name: column[kept] for name, column in columns.items()}


def names_of(known: Known, voters: np.ndarray) -> list[str]:
    """The few likeliest names behind some voters whose sources are sites."""
    sites = voters["source"][np.argsort(-voters["pull"], kind="stable")].astype(int)
    return known.atlas.sites.names_of(sites).unique(maintain_order=True).head(3).to_list()


def named_sites(ballot: Ballot, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """For each post, the likeliest site that it names within 500 m of its answer, or -1."""
    sites, (begin, end) = np.full(len(x), -1), ballot.spans.T
    if (end > begin).any():
        post, at = (array[::-1] for array in ranges(begin, end))  # of several, the last one set stays
        voters = ballot.voters.take(at)
        is_near = np.hypot(voters["x"] - x[post], voters["y"] - y[post]) <= HIT_M
        names = is_near & (voters["fitting"] >= _NAMING_CHANCE)
        sites[post[names]] = voters["source"][names]
    return sites
