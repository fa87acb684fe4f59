"""What was released and spent, in words. It reads the ledger alone."""

import itertools

from pgent_assets.home.store import Store
from pgent_lib.catalog.table import MICRO

WEEKLY_SPENDING = """SELECT sum(cost) AS spent FROM (
    SELECT user_id, cost, week + to_days(7 * unnest(range(weeks))::INT) AS week FROM ledger.charges
) GROUP BY user_id, week"""
TOTAL_SPENDING = "SELECT sum(cost) AS spent FROM ledger.charges GROUP BY user_id"


def about_releases(store: Store) -> list[str]:
    lines = []
    if rows := store.value("SELECT count(*) FROM ledger.released_posts"):
        lines.append(f"Restricted, not for publication: {rows:,} sanitized geocodes in {store.home.file('restricted')}")
    if subjects := store.rows("SELECT DISTINCT subject FROM ledger.disclosures WHERE file = 'public' ORDER BY ALL"):
        lines += [f"Public, safe to publish: {store.home.file('public')}", *(f"  {subject}" for (subject,) in subjects)]
    return lines or ["Nothing is released, and no budget is spent."]


def spending_bands(store: Store) -> list[tuple[str, int]]:
    """How many author-weeks were charged each amount, in at most five bands."""
    weeks = store.rows(f"SELECT spent, count(*) FROM ({WEEKLY_SPENDING}) GROUP BY spent ORDER BY spent")
    bands = []
    for _, band in itertools.groupby(weeks, lambda week: -(-5 * week[0] // weeks[-1][0])):
        spent, counts = zip(*band, strict=True)
        bands.append((" to ".join(f"{amount / MICRO:g}" for amount in sorted({spent[0], spent[-1]})), sum(counts)))
    return bands


def about_budget(store: Store) -> list[str]:
    privacy = store.settings.privacy
    ((people, most),) = store.rows(f"SELECT count(*), max(spent) FROM ({TOTAL_SPENDING})")
    if not people:
        return [f"Budget spent: none, of {privacy.weekly_budget:g} for each author and week."]
    limit = "no lifetime budget" if privacy.lifetime_budget is None else f"lifetime budget {privacy.lifetime_budget:g}"
    return [
        f"Budget spent by {people:,} people, of {privacy.weekly_budget:g} a week:",
        *(f"  epsilon {amounts:<12}{weeks:>9,} author-weeks" for amounts, weeks in spending_bands(store)),
        f"  most in all weeks together: {most / MICRO:g} ({limit})",
    ]
