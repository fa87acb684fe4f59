"""The names of the city's towns, and where its geotags use them."""

import numpy as np
import polars as pl

from pgent_lib.core.boxes import Edges
from pgent_lib.core.posts import inside
from pgent_lib.places.towns import towns_near
from pgent_lib.text.hashes import hash_spans, hash_terms
from pgent_lib.text.tokens import Tokens, tokenize
from pgent_lib.text.vocabulary import Vocabulary

NEAR_M = 1000
USED_ALL_OVER = pl.col("far") >= pl.max_horizontal(3, 2 * pl.col("near"))
_MARGIN_M = 10_000  # a town's centre may lie outside the box that holds part of it
_MOST_TOKENS = 4


class TownNames:
    """`geotags` are in time order, with `row`, `point`, `x` and `y`. A name's hash ignores case and spaces."""

    def __init__(self, geotags: pl.DataFrame, places: pl.DataFrame | None, box: Edges) -> None:
        self._geotags = geotags
        known = [towns_near(box, _MARGIN_M).with_columns(kind=pl.lit("town"))]
        if places is not None:
            known.append(places.filter(pl.col("kind").is_in(["town", "region"]), inside(box)))
        names = pl.concat(
            [
                frame.select("kind", "name", spelling=spelling).explode("spelling").drop_nulls()
                for spelling in (pl.concat_list("name"), pl.col("other_names"))
                for frame in known
                if set(spelling.meta.root_names()) <= set(frame.columns)
            ]
        )
        names = names.with_columns(hash=hash_terms(names["spelling"])).filter(pl.col("hash") != 0)
        self.table = names.unique("hash", keep="first", maintain_order=True).select("hash", "name", "kind")

    def spread(self, asked: pl.DataFrame) -> pl.DataFrame:
        """Add `near` and `far`: the authors who had used the name `hash` at other points, by the time of geotag `row`.

        A town's name is used all over. That of a landmark, even one that lends it to a district, is used beside it.
        """
        spots = self._geotags.select("row", "user_id", "point", "x", "y")
        texts = self._geotags["text"].head(0 if asked.is_empty() else asked["row"].to_numpy().max() + 1)
        uses = find_names(tokenize(texts), asked["hash"]).select("row", "hash").join(spots, on="row").sort("row")
        is_near = (pl.col("x") - pl.col("x_pile")) ** 2 + (pl.col("y") - pl.col("y_pile")) ** 2 <= NEAR_M**2
        pile = ["hash", "point"]
        piles = asked.select("row", "hash").join(spots, on="row").sort("row").unique(pile, keep="first")
        tallies = (
            uses.unique(["hash", "user_id", "point"], keep="first", maintain_order=True)
            .join(piles, on="hash", suffix="_pile", maintain_order="left")
            .filter(pl.col("point") != pl.col("point_pile"))
            .select("row", "hash", "user_id", point="point_pile", near=is_near)
            .unique([*pile, "user_id", "near"], keep="first", maintain_order=True)
            .select("row", *pile, near=pl.col("near").cum_sum().over(pile), far=(~pl.col("near")).cum_sum().over(pile))
        )
        counted = asked.sort("row").join_asof(tallies, on="row", by=pile, check_sortedness=False)
        return counted.with_columns(pl.col("near", "far").fill_null(0))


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
