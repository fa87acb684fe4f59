"""Events as people read them."""

import polars as pl

MAX_KEYWORDS = 6
_EVENT = ["slot", "cluster_id"]


def describe_events(clusters: pl.DataFrame, vectors: pl.DataFrame) -> pl.DataFrame:
    """The clusters that have keywords, busiest first, each with its heaviest ones.

    A word that is part of one of the event's phrases is not listed again.
    """
    heaviest = vectors.sort("weight", "keyword", descending=[True, False])
    heaviest = heaviest.filter(pl.int_range(pl.len()).over(_EVENT) < 3 * MAX_KEYWORDS)
    words = heaviest.select(*_EVENT, pl.col("keyword").str.split(" ")).filter(pl.col("keyword").list.len() > 1)
    keywords = (
        heaviest.join(words.explode("keyword"), on=[*_EVENT, "keyword"], how="anti", maintain_order="left")
        .group_by(_EVENT)
        .agg(keywords=pl.col("keyword").head(MAX_KEYWORDS))
    )
    return clusters.join(keywords, on=_EVENT).sort("authors", *_EVENT, descending=[True, False, False])
