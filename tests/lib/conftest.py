import numpy as np
import polars as pl
import pytest
import shapely

from pgent_lib.catalog.events import NOT_PLACES
from pgent_lib.catalog.geocodes import GEOCODES
from pgent_lib.catalog.posts import POSTS
from pgent_lib.core import slots
from pgent_lib.counts.areas import Areas
from pgent_lib.counts.evidence import from_geocodes, select_posts


@pytest.fixture(scope="session")
def strips():
    """Areas `a` to `d`, from west to east, in a box of one square degree at the equator."""
    west = np.arange(4) / 4
    return Areas("strips", list("abcd"), shapely.box(west, 0, west + 0.25, 1))


@pytest.fixture(scope="session")
def evidence_of():
    """The evidence of exact counts, from rows of `user_id` and any other columns of a post.

    `slot` is a number, a `lon` alone lies halfway up the box, and `guesses` are pairs of longitude and probability.
    """

    def make(rows, *, topic=(), labels=None, not_places=()):
        posts = rows if isinstance(rows, pl.DataFrame) else pl.DataFrame(rows, infer_schema_length=None)
        defaults = {"slot": 0, "text": "", "is_repost": False, "guesses": None, "above_threshold": None}
        defaults = dict.fromkeys(POSTS.names) | defaults
        posts = posts.with_columns(pl.lit(value).alias(name) for name, value in defaults.items() if name not in posts)
        posts = posts.with_columns(
            pl.col("is_repost").fill_null(False),
            post_id=pl.int_range(pl.len()),
            slot=slots.ORIGIN + pl.col("slot").fill_null(0).cast(pl.Int64) * slots.SLOT,
            lat=pl.when(pl.col("lon").is_not_null()).then(pl.col("lat").fill_null(0.5)),
        ).cast(POSTS.schema())
        pairs = pl.col("guesses").cast(pl.List(pl.List(pl.Float32))).list
        geocodes = posts.drop_nulls("guesses").select(
            "post_id",
            "above_threshold",
            candidate_lats=pairs.eval(pl.element().list.first() * 0 + 0.5),
            candidate_lons=pairs.eval(pl.element().list.first()),
            candidate_probabilities=pairs.eval(pl.element().list.last()),
        )
        geocodes = geocodes.cast({name: GEOCODES.schema()[name] for name in geocodes.columns})
        listed = pl.DataFrame([{"since": slots.ORIGIN} | row for row in not_places], NOT_PLACES.schema())
        posts = posts.remove("is_repost")
        return from_geocodes(posts, select_posts(posts, list(topic), labels), geocodes, listed, (0, 0, 1, 1))

    return make
