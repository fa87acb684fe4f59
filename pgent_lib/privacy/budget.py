"""Decide who can afford a release, from who took part when and what they spent. Amounts are in millionths."""

from collections.abc import Sequence

import polars as pl

from pgent_lib.core import slots
from pgent_lib.core.errors import PgentError
from pgent_lib.settings import PrivacySettings, micros

MAX_WEEKS = 50_000_000  # of all due together
_WEEK = slots.SLOT * slots.SLOTS_PER_WEEK


def spanning(first: pl.Expr, last: pl.Expr) -> list[pl.Expr]:
    """The columns `week` and `weeks` of a charge that runs from one slot number to another."""
    first, last = first // slots.SLOTS_PER_WEEK, last // slots.SLOTS_PER_WEEK
    return [(slots.ORIGIN + first * _WEEK).alias("week"), (last - first + 1).cast(pl.Int32).alias("weeks")]


def author_periods_in(people: pl.DataFrame, periods: Sequence[range], epsilon: float) -> pl.DataFrame:
    """A charge for each person and period. `people` has `user_id`, and `start`, the period's first slot number."""
    bounds = pl.DataFrame([(p[0], p[-1]) for p in periods], {"start": pl.Int64, "last": pl.Int64}, orient="row")
    bounds = bounds.select("start", *spanning(pl.col("start"), pl.col("last")), cost=pl.lit(micros(epsilon), pl.Int64))
    return people.select("user_id", pl.col("start").cast(pl.Int64)).unique().join(bounds, on="start")


def by_week(charges: pl.DataFrame) -> pl.DataFrame:
    """A row for each week that a charge spans."""
    if (charges["weeks"] == 1).all():
        return charges
    if charges["weeks"].cast(pl.Int64).sum() > MAX_WEEKS:
        raise PgentError("The period spans too many weeks to charge everyone for each. Narrow --from and --to.")
    later = charges.with_columns(later=pl.int_ranges("weeks")).explode("later")
    return later.with_columns(week=pl.col("week") + pl.col("later") * _WEEK).drop("later")


def affordable(
    due: pl.DataFrame,
    charges: pl.DataFrame,
    settings: PrivacySettings,
    draws: pl.DataFrame | None = None,
    public_total: int = 0,
) -> pl.DataFrame:
    """The earliest of each account's `due` charges, while its budgets last.

    These and the earlier `charges` have `account`, `week`, `weeks` and `cost`, and `due` has `start` too. A cost counts
    against each of its weeks, and once against a lifetime, as the `public_total` does for everybody. With `draws`, a
    row for each earlier one, the limit on draws applies too.
    """
    due = due.filter(pl.col("cost") <= micros(settings.most_for_one_release)).with_row_index("row")
    cost, week = pl.col("cost"), ["account", "week"]
    weeks = by_week(due.select("row", "start", "weeks", "cost", *week))
    due = _without(due, _beyond(weeks, by_week(charges), week, cost, micros(settings.weekly_budget)))
    if settings.lifetime_budget is not None:
        due = _without(due, _beyond(due, charges, ["account"], cost, micros(settings.lifetime_budget) - public_total))
    if draws is not None:
        one = pl.col("account").is_not_null().cast(pl.Int64)
        due = _without(due, _beyond(due, draws, ["account"], one, settings.draws_per_author))
    return due.drop("row")


def _beyond(due: pl.DataFrame, earlier: pl.DataFrame, key: list[str], amount: pl.Expr, limit: int) -> pl.Series:
    """The due charges that would take their account past a limit."""
    due = due.select("row", "start", *key, amount=amount)
    due = due.join(earlier.group_by(key).agg(spent=amount.sum()), on=key, how="left")
    left, amount = limit - pl.col("spent").fill_null(0), pl.col("amount")
    # Running sums over many small groups are slow, and few accounts need one.
    short = due.filter(amount.sum().over(key) > left).sort("start", "row")
    return short.filter(amount.cum_sum().over(key) > left)["row"]


def _without(due: pl.DataFrame, refused: pl.Series) -> pl.DataFrame:
    return due.join(refused.to_frame(), on="row", how="anti")
