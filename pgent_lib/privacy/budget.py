"""Who can afford a release. Only who posted when, and what was spent, decide it."""

import polars as pl

from pgent_lib.privacy.settings import PrivacySettings, micros

SPENDING = pl.Schema({"user_id": pl.String(), "week": pl.Datetime("us"), "spent": pl.Int64()})


def affordable(turns: pl.DataFrame, spending: pl.DataFrame, settings: PrivacySettings) -> pl.DataFrame:
    """Each author's earliest turns, while the budgets last.

    A turn (user_id, week, slot, cost) is a release still to be made. Pass all of them, not only those about to be
    drawn: an earlier turn holds its share, so the order of a backfill does not matter. `spending` has one row for each
    author and week. Amounts are in millionths.
    """
    turns = turns.filter(pl.col("cost") <= micros(settings.most_for_one_release))
    turns = turns.join(spending, on=["user_id", "week"], how="left")
    turns = _within(turns, settings.weekly_budget, "user_id", "week")
    if settings.lifetime_budget is None:
        return turns
    lifetime = spending.group_by("user_id").agg(pl.col("spent").sum())
    turns = turns.join(lifetime, on="user_id", how="left")
    return _within(turns, settings.lifetime_budget, "user_id")


def _within(turns: pl.DataFrame, budget: float, *account: str) -> pl.DataFrame:
    left, cost = micros(budget) - pl.col("spent").fill_null(0), pl.col("cost")
    # Running sums over many small groups are slow, and few accounts need one.
    turns = turns.with_columns(short=cost.sum().over(account) > left)
    earliest = turns.filter("short").sort("slot").filter(cost.cum_sum().over(account) <= left)
    return pl.concat([turns.filter(~pl.col("short")), earliest]).drop("spent", "short")
