import datetime as dt
from collections import Counter

import numpy as np
import polars as pl
import pytest

from pgent_lib.core.posts import week_start
from pgent_lib.core.slots import SLOT
from pgent_lib.privacy.budget import SPENDING, affordable
from pgent_lib.privacy.settings import PrivacySettings, micros

MONDAY = dt.datetime(2024, 1, 1, 2)


def turns_of(pairs, epsilon):
    rows = [(str(user), MONDAY + int(number) * SLOT, micros(epsilon)) for user, number in pairs]
    return pl.DataFrame(rows, ["user_id", "slot", "cost"], orient="row").with_columns(week_start())


@pytest.mark.parametrize("lifetime", [None, 22])
@pytest.mark.parametrize("seed", range(3))
def test_it_equals_paying_turn_by_turn(seed, lifetime):
    rng = np.random.default_rng(seed)
    turns = turns_of(set(zip(rng.integers(20, size=300), rng.integers(126, size=300), strict=True)), 5)
    spending = pl.DataFrame([(str(user), MONDAY, micros(user)) for user in range(12)], SPENDING, orient="row")
    weekly = Counter({(user, week): spent for user, week, spent in spending.rows()})
    total, expected = Counter({user: spent for user, _, spent in spending.rows()}), set()
    for user, slot, cost, week in turns.sort("slot").rows():
        if weekly[user, week] + cost <= micros(15) and total[user] + cost <= micros(lifetime or 1000):
            weekly[user, week] += cost
            total[user] += cost
            expected.add((user, slot))
    paid = affordable(turns, spending, PrivacySettings(lifetime_budget=lifetime))
    assert set(paid.select("user_id", "slot").rows()) == expected


def test_three_tenths_pay_for_exactly_three_draws_of_a_tenth():
    turns = turns_of([("a", number) for number in range(5)], 0.1)
    assert len(affordable(turns, pl.DataFrame(schema=SPENDING), PrivacySettings(weekly_budget=0.3))) == 3
