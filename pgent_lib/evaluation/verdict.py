"""What a reader takes from the evaluation tables: whether to believe them, and which confidence to ask for."""

import polars as pl

MIN_AUTHORS = 50  # of a group that matters
MIN_SHARE = 0.2  # of the posts to place, for a group to matter
MAX_INTERVAL = 0.2  # a share with a wider interval is given as that interval alone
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
                "authors could stand in for them. The hit rate may be far off."
            )
    return None


def confidence_for(curves: pl.DataFrame, method: str, precision: float) -> dict | None:
    """The row of the lowest threshold whose whole interval reaches this precision, or None if the test has none."""
    return _lowest_threshold(curves.filter(pl.col("low") >= precision, method=method))


def precision_at(curves: pl.DataFrame, method: str, threshold: float) -> dict | None:
    """The row of the guesses with at least this confidence, or None if the test had none."""
    return _lowest_threshold(curves.filter(pl.col("confidence") >= threshold, method=method))


def _lowest_threshold(curve: pl.DataFrame) -> dict | None:
    """Its `value` is the precision, so that it reads like a row of scores. Earlier versions stored no interval."""
    rows = curve.drop_nulls("low").sort("confidence").rename({"precision": "value", "answers": "posts"})
    return rows.row(0, named=True) if len(rows) else None


def percent(share: float | None) -> str:
    return "–" if share is None else "over 99%" if 0.995 <= share < 1 else f"{share:.0%}"


def quoted(row: dict) -> str:
    """A share as a percentage, or as a range where the test cannot pin it down."""
    return _range(row) if row["high"] - row["low"] > MAX_INTERVAL else percent(row["value"])


def sample(row: dict) -> str:
    """A share's interval and sample, in words. Version 0.1.0 stored no number of authors."""
    authors = f" by {row['authors']:,} author{'s' * (row['authors'] != 1)}" if row["authors"] else ""
    interval = "a 95% interval" if quoted(row) == _range(row) else f"95% interval {_range(row)}"
    return f"{interval}, from {row['posts']:,} post{'s' * (row['posts'] != 1)}{authors}"


def _range(row: dict) -> str:
    return f"{row['low']:.0%} to {row['high']:.0%}"
