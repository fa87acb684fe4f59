"""The names of the city's towns, and where its geotags use them."""

import numpy as np
import polars as pl

from pgent_lib.catalog.places import AREA_KINDS
from pgent_lib.core.boxes import Edges
from pgent_lib.core.geometry import distance_m, squared_apart
from pgent_lib.core.posts import inside
from pgent_lib.events.terms import find_mentions
from pgent_lib.places.towns import name_key, towns_near
from pgent_lib.text.hashes import hash_spans, hash_terms
from pgent_lib.text.tokens import Tokens, tokenize
from pgent_lib.text.vocabulary import Vocabulary

NEAR_M = 1000
USED_ALL_OVER = pl.col("far") >= pl.max_horizontal(3, 2 * pl.col("near"))
QUARTER_PEOPLE = 60_000  # a smaller town that is near two others is a quarter, and its tag is about right
_MARGIN_M = 10_000  # a town's centre may lie outside the box that holds part of it
_MOST_TOKENS = 8  # of a name; without spaces each character is one
_APART_M = distance_m(pl.col("lat"), pl.col("lon"), pl.col("lat_right"), pl.col("lon_right"))


class TownNames:
    """`geotags` are in time order, with `row`, `author`, `point`, `x` and `y`. Hashes ignore case and spaces."""

    def __init__(self, geotags: pl.DataFrame, places: pl.DataFrame | None, box: Edges) -> None:
        self._geotags, self._places = geotags, places
        built_in = towns_near(box, _MARGIN_M, ("name", "other_names", "lat", "lon", "population"))
        known = [built_in.with_columns(kind=_kinds(built_in))]
        if places is not None:
            known.append(places.filter(pl.col("kind").is_in(["town", "region"]), inside(box)))
        towns = pl.concat(known, how="diagonal_relaxed").select("kind", "name", "other_names")
        names = pl.concat(
            [
                towns.select("kind", "name", spelling="name"),
                towns.select("kind", "name", spelling="other_names").explode("spelling").drop_nulls(),
            ]
        )
        names = names.with_columns(hash=hash_terms(names["spelling"])).filter(pl.col("hash") != 0)
        names = names.unique("hash", keep="first", maintain_order=True).select("hash", "name", "kind")
        self.table, self.quarters = names.remove(kind="quarter"), names.filter(kind="quarter")["hash"]

    def without_venues(self, labels: pl.DataFrame) -> pl.DataFrame:
        """Less those whose `spelling` the gazetteer has for a spot near the geotag `row`."""
        if self._places is None or labels.is_empty():
            return labels
        asked = labels.select("row", *self._geotags["lat", "lon"][labels["row"]], key=name_key(pl.col("spelling")))
        spots = self._places.remove(pl.col("kind").is_in(AREA_KINDS)).select("lat", "lon", key=name_key(pl.col("name")))
        return labels.join(asked.join(spots, on="key").filter(_APART_M <= NEAR_M), on="row", how="anti")

    def spread(self, asked: pl.DataFrame) -> pl.DataFrame:
        """Add `near` and `far`: the authors who had used the name `hash` at other points, by the time of geotag `row`.

        A town's name is used all over. That of a landmark, even one that lends it to a district, is used beside it.
        """
        spots = self._geotags.select("row", "author", "point", "x", "y")
        texts = self._geotags["text"].head(0 if asked.is_empty() else asked["row"].to_numpy().max() + 1)
        hashes = asked["hash"].unique()
        starts, names = find_mentions(tokenize(texts), np.arange(len(texts)), hashes.to_numpy(), most=_MOST_TOKENS)
        uses = spots[np.arange(len(texts)).repeat(np.diff(starts))].with_columns(hashes.gather(names))
        is_near = squared_apart("_pile") <= NEAR_M**2
        pile = ["hash", "point"]
        piles = asked.select(pile).unique().join(spots.unique("point", keep="first"), on="point")
        tallies = (
            uses.unique(["hash", "author", "point"], keep="first", maintain_order=True)
            .join(piles, on="hash", suffix="_pile", maintain_order="left")
            .filter(pl.col("point") != pl.col("point_pile"))
            .select("row", "hash", "author", point="point_pile", near=is_near)
            .unique([*pile, "author", "near"], keep="first", maintain_order=True)
            .select("row", *pile, near=pl.col("near").cum_sum().over(pile), far=(~pl.col("near")).cum_sum().over(pile))
        )
        counted = asked.sort("row").join_asof(tallies, on="row", by=pile, check_sortedness=False)
        return counted.with_columns(pl.col("near", "far").fill_null(0))


def _kinds(towns: pl.DataFrame) -> pl.Series:
    """GeoNames lists a city's quarters among its towns."""
    points = towns.select("lat", "lon").with_row_index()
    near = points.join(points, how="cross").filter(_APART_M <= NEAR_M)["index"].to_numpy()
    is_quarter = (np.bincount(near, minlength=len(towns)) > 2) & (towns["population"].to_numpy() < QUARTER_PEOPLE)
    return pl.Series(np.where(is_quarter, "quarter", "town"), dtype=pl.String)


def find_names(tokens: Tokens, names: pl.Series) -> pl.DataFrame:
    """Each occurrence of a name: its text's `row`, its `hash`, and its tokens `first:first + length`."""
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
