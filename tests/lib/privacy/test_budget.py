from collections import Counter

import numpy as np
import polars as pl
import pytest

from pgent_lib.core.slots import SLOTS_PER_WEEK as WEEK
from pgent_lib.privacy.budget import affordable, author_periods_in
from pgent_lib.settings import PrivacySettings, micros


def turns_of(pairs, epsilon, length=1):
    people = pl.DataFrame([(str(user), int(start)) for user, start in pairs], ["user_id", "start"], orient="row")
    periods = [range(start, start + length) for start in people["start"].unique()]
    return author_periods_in(people, periods, epsilon).rename({"user_id": "account"})


@pytest.mark.parametrize(("lifetime", "most_draws"), [(None, 99), (22, 99), (None, 4)])
@pytest.mark.parametrize("seed", range(3))
def test_it_equals_paying_turn_by_turn(seed, lifetime, most_draws):
    rng = np.random.default_rng(seed)
    due = turns_of(set(zip(rng.integers(20, size=300), rng.integers(3 * WEEK, size=300), strict=True)), 5)
    charges = pl.concat(turns_of([(user, 0)], user) for user in range(1, 12))
    total = Counter(dict(charges.select("account", "cost").rows()))
    weekly, draws, expected = Counter({(user, 0): cost for user, cost in total.items()}), Counter(list(total)), set()
    for user, start, cost in due.sort("start").select("account", "start", "cost").rows():
        fits = weekly[user, start // WEEK] + cost <= micros(15) and total[user] + cost <= micros(lifetime or 1000)
        if fits and draws[user] < most_draws:
            weekly[user, start // WEEK] += cost
            total[user] += cost
            draws[user] += 1
            expected.add((user, start))
    settings = PrivacySettings(lifetime_budget=lifetime, draws_per_author=most_draws)
    assert set(affordable(due, charges, settings, draws=charges).select("account", "start").rows()) == expected


def test_three_tenths_pay_for_exactly_three_draws_of_a_tenth():
    due = turns_of([("a", number) for number in range(5)], 0.1)
    assert len(affordable(due, due.clear(), PrivacySettings(weekly_budget=0.3))) == 3


def test_a_long_period_counts_against_each_week_and_once_against_a_lifetime():
    settings = PrivacySettings(weekly_budget=2, lifetime_budget=3)
    half_a_year = turns_of([("a", 0), ("b", 0)], 1, length=26 * WEEK)
    assert affordable(half_a_year, turns_of([("b", 25 * WEEK)], 2), settings)["account"].to_list() == ["a"]
    later = turns_of([("a", 25 * WEEK), ("a", 26 * WEEK), ("a", 27 * WEEK)], 2)
    assert affordable(later, half_a_year, settings)["start"].to_list() == [26 * WEEK]
