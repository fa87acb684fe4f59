"""Events as people read them."""

import polars as pl

MAX_KEYWORDS = 6
_CLUSTER = ["slot", "cluster_id"]


def describe_events(clusters: pl.DataFrame, vectors: pl.DataFrame) -> pl.DataFrame:
    """The clusters that have keywords, busiest first, each with its heaviest ones."""
    events = clusters.join(heaviest_keywords(vectors, _CLUSTER), on=_CLUSTER)
    return events.sort("authors", *_CLUSTER, descending=[True, False, False])


def heaviest_keywords(weights: pl.DataFrame, event: list[str]) -> pl.DataFrame:
    """The list `keywords` for each value of the columns `event`. A word of one of its phrases is not listed again."""
    heaviest = weights.sort("weight", "keyword", descending=[True, False])
    heaviest = heaviest.filter(pl.int_range(pl.len()).over(event) < 3 * MAX_KEYWORDS)
    words = heaviest.select(*event, pl.col("keyword").str.split(" ")).filter(pl.col("keyword").list.len() > 1)
    return (
        heaviest.join(words.explode("keyword"), on=[*event, "keyword"], how="anti", maintain_order="left")
        .group_by(event)
        .agg(keywords=pl.col("keyword").head(MAX_KEYWORDS))
    )
