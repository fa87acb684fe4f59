"""What a reader takes from the evaluation tables: whether to believe them, and which confidence to ask for."""

import polars as pl

MIN_AUTHORS = 50  # of a group that matters; resampling fewer gives an interval that is too narrow
MIN_SHARE = 0.2  # of the posts to place, for a group to matter
MAX_INTERVAL = 0.2  # of the hit rate
MIN_ANSWERS = 20  # behind a threshold
_GROUPS = {"strangers": "authors with no geotag", "returning": "authors who geotag"}


def hit_rates(scores: pl.DataFrame, method: str) -> dict[str, dict]:
    """The row of each group of authors."""
    rows = scores.filter(method=method, metric="hit_500m").iter_rows(named=True)
    return {row["author_group"]: row for row in rows}


def stranger_share(scores: pl.DataFrame) -> float:
    """Of the posts to place, the share whose author has no geotag."""
    shares = dict(scores.select("author_group", "share").rows())
    return shares["strangers"] if "strangers" in shares else 1 - shares["returning"]


def doubt(scores: pl.DataFrame, method: str) -> str | None:
    """A sentence that says why the figures are too rough to rely on, if they are."""
    if scores.is_empty() or scores["share"].has_nulls():  # not evaluated, or by version 0.1.0
        return None
    rates, strangers = hit_rates(scores, method), stranger_share(scores)
    for (group, who), share in zip(_GROUPS.items(), (strangers, 1 - strangers), strict=True):
        authors = rates[group]["authors"] if group in rates else 0
        if share >= MIN_SHARE and authors < MIN_AUTHORS:
            return (
                f"Too few geotags to tell: {who} wrote {share:.1%} of the posts to place, and only {authors} "
                "authors could stand in for them. The hit rate and its interval may be far off."
            )
    low, high = rates["all"]["low"], rates["all"]["high"]
    if high - low > MAX_INTERVAL:
        return f"Too few geotags to tell: the hit rate may be anything from {low:.0%} to {high:.0%}."
    return None


def confidence_for(curves: pl.DataFrame, method: str, precision: float) -> dict | None:
    """The row of the lowest threshold on confidence that gave this precision, or None if none did."""
    enough = pl.col("answers").fill_null(MIN_ANSWERS) >= MIN_ANSWERS
    reached = curves.filter(pl.col("precision") >= precision, enough, method=method).sort("confidence")
    return reached.row(0, named=True) if len(reached) else None
