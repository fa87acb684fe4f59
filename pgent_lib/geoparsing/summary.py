"""A summary of mentions for the terminal. It quotes the posts' own words, so it must reach no log or metadata."""

from collections.abc import Iterator

import polars as pl

from pgent_lib.catalog.mentions import SURE

LEAST_AUTHORS = 5  # of an unknown name that is shown
LIKELY = 0.3  # an unknown name is seldom sure, but its authors bear each other out
_SHOWN = 10


def describe_mentions(mentions: pl.DataFrame) -> Iterator[str]:
    """List the commonest places and unknown names of each field. `mentions` has a `user_id`, null if none is known."""
    likely = mentions.filter(pl.col("confidence") >= pl.when(pl.col("lat").is_null()).then(LIKELY).otherwise(SURE))
    if likely.is_empty():
        yield "No text names a place with a confidence of 0.5 or more."
    unit = "authors" if likely["user_id"].count() else "posts"
    # A post with no author, among posts that have one, may be anybody's.
    authors = pl.col("user_id" if unit == "authors" else "post_id").drop_nulls().n_unique().alias("authors")
    for field, about in (("text", "Places that texts name"), ("profile", "Places that profiles name")):
        rows = likely.filter(field=field)
        if rows.is_empty():
            continue
        known, unknown = rows.drop_nulls("lat"), rows.filter(pl.col("lat").is_null())
        within = pl.coalesce(
            pl.when(pl.col("kind") != "region").then("region"), pl.when(pl.col("kind") != "country").then("country")
        )
        places = known.group_by("name", "kind", "region", "country", "lat", "lon").agg(authors)
        places = places.select("authors", name=pl.concat_str("name", within, separator=", ", ignore_nulls=True))
        names = unknown.group_by(pl.col("name").str.to_lowercase().alias("key")).agg(authors, pl.min("name"))
        yield f"{about}: {len(places):,}, in {known['post_id'].n_unique():,} posts. The commonest, by {unit}:"
        yield from _listed(places)
        if len(names := names.filter(pl.col("authors") >= LEAST_AUTHORS)):
            yield f"Names that no gazetteer holds, from {LEAST_AUTHORS} {unit} or more. --places FILE can add them:"
            yield from _listed(names)


def _listed(names: pl.DataFrame) -> Iterator[str]:
    shown = names.sort("authors", "name", descending=[True, False]).head(_SHOWN)
    for name, authors in shown.select(pl.col("name").str.replace_all(r"\p{C}", " "), "authors").rows():
        yield f"{authors:>9,}  {name}"
