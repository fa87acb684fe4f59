"""The places that each post's text or profile names, and how they split the post's weight over areas."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from scipy import sparse

from pgent_lib.counts.areas import Areas
from pgent_lib.counts.scale import COARSER, PLACE_COLUMNS, areas_of, with_radii

# For each kind of count, its `field` in mentions, and the column of posts that it is read from.
FIELDS, SOURCES = {"mentioned": "text", "profile": "profile"}, {"mentioned": "text", "profile": "profile_location"}
IDENTITY = PLACE_COLUMNS[:6]  # a place of the user's gazetteer has no id
_POSTS_AT_ONCE = 200_000


class Mentions(NamedTuple):
    """Rows of the table `mentions`, of one field and with a position, without repeating what is known of a place."""

    rows: pl.DataFrame  # `post_id`, `place` (a hash of its `IDENTITY`) and `confidence`
    places: pl.DataFrame  # `place` and `PLACE_COLUMNS`

    @classmethod
    def of(cls, mentions: pl.DataFrame, field: str) -> Self:
        own = mentions.filter(field=field).drop_nulls("lat").with_columns(place=pl.struct(IDENTITY).hash())
        return cls(own["post_id", "place", "confidence"], own.select("place", *PLACE_COLUMNS).unique("place"))


def read_names(
    posts: pl.DataFrame, of: str, region: Sequence[str], places: pl.DataFrame | None, weights_file: str | None
) -> Mentions:
    """Read the one field that counts. `posts` has `post_id` and `SOURCES[of]`."""
    from pgent_lib.geoparsing.geoparser import Geoparser  # loads Numba

    parser, fields = Geoparser(region, places, weights_file), posts.select("post_id", SOURCES[of])
    fields = fields if of == "mentioned" else fields.with_columns(text=pl.lit(""))
    batches = [*fields.iter_slices(_POSTS_AT_ONCE)] or [fields]
    rows, named = zip(*(Mentions.of(parser.mentions(batch), FIELDS[of]) for batch in batches), strict=True)
    return Mentions(pl.concat(rows), pl.concat(named).unique("place"))


class Names(NamedTuple):
    of: str  # `mentioned` or `profile`
    rows: pl.DataFrame  # `post` and `place`, which are row numbers, and `confidence`. Each pair once, in order
    places: pl.DataFrame  # `PLACE_COLUMNS` and `radius_m`

    @classmethod
    def in_posts(cls, of: str, post_ids: pl.Series, mentions: Mentions, gazetteer: pl.DataFrame | None) -> Self:
        places = mentions.places.sort("place")
        rows = (
            mentions.rows.lazy()
            .join(post_ids.to_frame("post_id").lazy().with_row_index("post"), "post_id")
            .join(places.lazy().select("place").with_row_index("row"), "place")
            .group_by("post", place="row")
            .agg(pl.max("confidence").cast(pl.Float64))
            .sort("post", "place")
        )
        return cls(of, rows.collect(), with_radii(places.drop("place"), gazetteer))

    def by_area(self, areas: Areas, posts: int) -> tuple[sparse.csr_array, np.ndarray]:
        """Each post's shares by area, with a last column for naming only something coarser. They add up to at most 1.

        Also each post's rank: an author's weight goes to their posts of the highest.
        """
        area = areas_of(self.places, areas)
        rows = self.rows.with_columns(area=area[self.rows["place"].to_numpy()])
        fine = self._distinct(rows.filter(pl.col("area") != COARSER))
        rank = np.zeros(posts, np.int8)
        rank[rows["post"]], rank[fine["post"]] = 1, 2
        coarse = rows.filter(rank[rows["post"]] == 1).group_by("post").agg(share=pl.max("confidence"))
        fine = fine.with_columns(share=pl.col("confidence") / pl.len().over("post")).filter(pl.col("area") >= 0)
        post, share = (np.append(fine[name], coarse[name]) for name in ("post", "share"))
        column = np.append(fine["area"], np.full(len(coarse), len(areas)))
        return sparse.csr_array((share, (post, column)), (posts, len(areas) + 1)), rank * (self.of == "mentioned")

    def _distinct(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Make "Houston, Texas" one place: the finer one, and as sure as either if they count for the same area."""
        wider = rows.select("post", wider="place", wider_area="area", wider_confidence="confidence")
        nested = (
            rows.filter(pl.col("post").is_duplicated()).join(self._nesting(), "place").join(wider, ["post", "wider"])
        )
        surer = nested.filter(area=pl.col("wider_area")).group_by("post", "place").agg(pl.max("wider_confidence"))
        return (
            rows.join(nested.select("post", place="wider"), ["post", "place"], "anti", maintain_order="left")
            .join(surer, ["post", "place"], "left", maintain_order="left")
            .select("post", "area", confidence=pl.max_horizontal("confidence", "wider_confidence"))
        )

    def _nesting(self) -> pl.DataFrame:
        """Each `place` with each `wider` one that it lies in."""
        places = self.places.with_row_index("place")
        is_country = (pl.col("kind") == "country") & pl.col("place_id").is_not_null()
        wider = places.select(wider="place", key=pl.when(is_country).then("country").otherwise("place_id"))
        parents = places.unpivot(["town_id", "county_id", "region_id", "country"], index="place", value_name="key")
        return parents.join(wider, "key").filter(pl.col("place") != pl.col("wider")).select("place", "wider")
